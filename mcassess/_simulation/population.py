"""The rows on which out-of-sample errors are measured."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._basics.shapes import Array
from .._blocks.block import Rows
from .._engine.constant import Constant
from .._linear.factor import by_chunks_of_rows

PARTS = 20  # of a sampled population, whose spread gives the error of having sampled it


@dataclass(frozen=True)
class Population:
    """Points at which a fit's squared errors, times scale^2, sum to its risk."""

    rows: Rows
    mean: Array  # (1, t, 1)
    scale: np.ndarray  # (t,)
    parts: int = 1
    sampled_rows: int = 0  # where it is a sample, not exact
    # Where the noise depends on X, as multiples of sigma:
    spread: np.ndarray | None = None  # (t, 1), unless the points are a factor of the rows
    mean_square_spread: np.ndarray | None = None  # (parts,)

    def with_spread(self, spread: np.ndarray, compressed: bool) -> Self:
        """From that of each of its rows."""
        return replace(self, spread=None if compressed else spread, mean_square_spread=(spread**2).mean(0))

    @classmethod
    def of_rows(cls, rows: Rows, mean: Array) -> Self:
        """Every row of every design."""
        mean = np.asarray(mean).reshape(1, -1, 1)
        count = mean.size
        return cls(rows.like(np.asarray(rows.raw).reshape(count, -1)), mean, np.full(count, count**-0.5))

    @classmethod
    def compressed(cls, rows: Rows, mean: Array, y_origin: float) -> Self:
        """The squared error of a prediction that is linear in the columns sees only the rows' factor."""
        deviations = np.asarray(mean).reshape(-1, 1) - y_origin
        count = len(deviations)
        X = np.asarray(rows.centred).reshape(count, -1)
        R = by_chunks_of_rows(
            lambda part: np.hstack([X[part], deviations[part]])[None], count, X.shape[1] + 1
        )[0]
        R[:, -1] += y_origin * R[:, 0]  # the first column of X is the constant
        return cls.of_factor(R / count**0.5, rows.origin)

    @classmethod
    def of_factor(cls, R: np.ndarray, origin: np.ndarray) -> Self:
        """R'R is the mean of the outer product of [centred row, its mean]."""
        rows = Rows(origin, given_centred=Constant(np.ascontiguousarray(R[None, :, :-1])))
        return cls(rows, R[None, :, -1:].copy(), np.ones(len(R)))

    @classmethod
    def joined(cls, parts: list[Self], sampled_rows: int, compressed: bool) -> Self:
        centred = Constant(np.concatenate([part.rows.centred for part in parts], 1))
        raw = None if compressed else Constant(np.concatenate([part.rows.raw for part in parts], 1))
        mean = np.concatenate([part.mean for part in parts], 1)
        scale = np.concatenate([part.scale for part in parts]) / len(parts) ** 0.5
        rows = Rows(parts[0].rows.origin, raw, centred)
        spread = _end_to_end([part.spread for part in parts])
        mean_square = _end_to_end([part.mean_square_spread for part in parts])
        return cls(rows, mean, scale, len(parts), sampled_rows, spread, mean_square)


def _end_to_end(arrays: list[Array]) -> np.ndarray | None:
    return None if arrays[0] is None else np.concatenate(arrays)
