"""Many data sets of one shape, given as arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._blocks.block import Block, Rows, Sample
from .._blocks.terms import Terms
from .._engine.batches import chunks
from . import sizes
from .arrays import checked_weights, floats
from .design import Design
from .missing import Missing
from .prepare import prepare


@dataclass(frozen=True, eq=False)
class Stack:
    """R data sets that share their number of rows and their weights."""

    X: np.ndarray  # (R, n, p)
    y: np.ndarray
    sample: Sample
    complete: np.ndarray | None  # (R, n), if any row is not
    missing: dict[str, int]  # by column

    @staticmethod
    def recognises(X: Any) -> bool:
        return getattr(X, "ndim", 0) == 3 or (
            isinstance(X, list | tuple) and len(X) > 0 and np.ndim(X[0]) == 2
        )

    @classmethod
    def of(cls, X: Any, y: Any, intercept: bool, weights: Any, sigma2: float | None) -> Self:
        X, y = floats("X", X), floats("y", y)
        if y.shape != X.shape[:2] or not y.size:
            raise ValueError(
                f"X has shape {X.shape} and y {y.shape}. For a stack, give (R, n, p) and (R, n), with rows."
            )
        weights = checked_weights(weights, X.shape[1])
        terms = Terms.numbered(X.shape[2])
        complete = None
        missing = Missing(int((weights > 0).sum()) * len(y))
        if not (weights > 0).all():
            X, y, weights = X[:, weights > 0], y[:, weights > 0], weights[weights > 0]
        if not np.isfinite(np.einsum("rnp->", X) + y.sum()):
            infinite = np.isinf(X).any(2) | np.isinf(y)
            if infinite.any():
                dataset, row = np.argwhere(infinite)[0]
                raise ValueError(
                    f"Data set {dataset} is infinite in row {row} (from 0). Correct the value, "
                    f"or set it to NaN."
                )
            missing.note_columns(terms.columns, np.isnan(X).reshape(y.size, -1))
            missing.note("y", np.isnan(y).ravel())
            complete = ~missing.rows.reshape(y.shape)
            if not complete.any(1).all():
                raise ValueError(
                    f"Data set {complete.any(1).argmin()} has no complete rows. Take it out of the stack."
                )
            missing.warn()
        sigma2 = None if sigma2 is None else checks.number("sigma2", sigma2)
        sample = Sample(terms, checks.flag("intercept", intercept), weights, None, sigma2)
        sizes.require_ordinary("y", y.T)
        return cls(X, y, sample, complete, missing.by_column)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_dropped(self) -> int:
        return 0 if self.complete is None else int((~self.complete).sum())

    def block(self, span: slice) -> Block:
        """With its moments, from NumPy, so that no compiled kernel depends on the number of rows."""
        sample = self.sample
        X, y, counts = self.X[span], self.y[span], None
        if self.complete is not None:  # a dropped row counts 0 times, and stands in as a complete one
            counts = self.complete[span, :, None]
            first = np.arange(len(y)), counts[..., 0].argmax(1)
            X, y = np.where(counts, X, X[first][:, None]), np.where(counts[..., 0], y, y[first][:, None])
        if (units := sizes.column_units(X)) is not None:  # which no RSS depends on
            X = X / units[:, None]
        block = replace(Block.of_data(sample, Rows.about_means(X, y, sample), y), counts=counts)
        block.moments = np.concatenate(
            [_moments(block, part) for part in chunks(len(y), 4 * X[0].size)]
        ).T.copy()
        return block

    def design(self, index: int) -> Design:
        rows = slice(None) if self.complete is None else self.complete[index]
        sample = self.sample
        return prepare(
            self.X[index, rows],
            self.y[index, rows],
            intercept=sample.intercept,
            weights=sample.weights[rows],
            sigma2=sample.sigma2,
            may_hold_response=True,
        )


def _moments(block: Block, sets: slice) -> np.ndarray:
    """(sets, q + 1, q + 1), without storing the whole block's centred rows."""
    X, weights = np.asarray(block.rows.raw)[sets], block.sample.weights
    rows = np.empty((len(X), X.shape[2] + 2, X.shape[1]))
    rows[:, 0], rows[:, -1] = 1, np.asarray(block.y)[sets, :, 0]
    np.subtract(X.swapaxes(1, 2), block.rows.origin[sets, :-1, None], out=rows[:, 1:-1])
    if block.counts is not None or (weights != 1).any():
        rows *= np.sqrt(weights if block.counts is None else weights * block.counts[sets, None, :, 0])
    return rows @ rows.swapaxes(1, 2)
