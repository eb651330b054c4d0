"""What ridge and the lasso share: standardised moments and a grid of penalties."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import finite
from .._data.block import Block
from .._engine import checks
from .tuned import Tuned

_DEFAULT_ALPHAS = 50
_CANCELLATION = 1e-6


class Standardised(NamedTuple):
    moments: np.ndarray  # (p + 1, p + 1, N) of the scaled columns and the response, per unit of weight
    centre: np.ndarray  # (p + 1, N), from the rows' origin
    scale: np.ndarray  # (p, N); infinite for a constant column, which thus drops out

    def coefficients(self, slopes: np.ndarray) -> np.ndarray:
        """(S, q, N) from (S, p, N) slopes of the scaled columns."""
        coef = np.empty((len(slopes), len(self.centre), slopes.shape[2]))
        np.divide(slopes, self.scale, out=coef[:, 1:])
        coef[:, 0] = self.centre[-1] - np.einsum("spn,pn->sn", coef[:, 1:], self.centre[:-1])
        return coef


def standardised(block: Block, standardize: bool) -> Standardised:
    """Columns are scaled by their weighted root mean square, about the mean if there is an intercept."""

    def compute() -> Standardised:
        M = np.asarray(block.moments)
        total, index = M[0, 0], np.arange(len(M) - 1)
        centre, squares = M[0, 1:] / total * block.setting.intercept, M[1 + index, 1 + index] / total
        M = M[1:, 1:] / total
        M -= np.multiply(centre[:, None], centre, out=np.empty_like(M))
        # A column that hardly varies in a resample is centred again from the rows.
        again = np.flatnonzero((M[index, index] < _CANCELLATION * squares).any(0) & block.live)
        if len(again):
            factor = block.factor(again)
            M[..., again] = (factor.R.swapaxes(1, 2) @ factor.R).transpose(1, 2, 0) / factor.total
            centre[:, again] = factor.centre.T
        variance, offset = M[index, index][:-1], (centre + block.rows.origin.T)[:-1]
        scale = np.where(variance > 1e-26 * offset**2, np.sqrt(abs(variance)) if standardize else 1, np.inf)
        both = np.vstack([1 / scale, np.ones(block.size)])
        M *= both
        M *= both[:, None]
        return Standardised(M, centre, scale)

    return block.remember(("standardised", standardize), compute)


def numbers_between(name: str, value: Any, most: float) -> tuple[float, ...]:
    array = np.atleast_1d(finite(name, value))
    if array.ndim != 1 or not len(array) or array.min() < 0 or array.max() > most:
        limit = "of 0 or more" if most == np.inf else f"from 0 to {most:g}"
        raise ValueError(
            f"{name}={checks.brief(value)} is not allowed: give a number {limit}, or a list of them."
        )
    return tuple(array.tolist())


class Penalised(Tuned):
    factorises = True
    _blends: tuple[float, ...] = (0.0,)  # models for each penalty

    def __init__(
        self,
        alpha: float | Iterable[float] | None = None,
        *,
        n_alphas: int | None = None,
        select: str | int | None = "cv",
        standardize: bool = True,
        folds: Any = 10,
    ) -> None:
        if alpha is not None and n_alphas is not None:
            raise ValueError(
                f"alpha={checks.brief(alpha)} and n_alphas={n_alphas!r} are both given. Give one of them."
            )
        self.alpha, self.n_alphas, self.standardize = alpha, n_alphas, checks.flag("standardize", standardize)
        self._alphas = None if alpha is None else np.array(numbers_between("alpha", alpha, np.inf))
        default = _DEFAULT_ALPHAS if n_alphas is None else checks.whole_number("n_alphas", n_alphas)
        self._count = default if self._alphas is None else len(self._alphas)
        self._single = alpha is not None and np.ndim(np.asarray(alpha)) == 0 and len(self._blends) == 1
        if self._single and select not in ("cv", None):
            raise ValueError(
                f"select={select!r} has nothing to choose from with alpha={alpha!r}. Give a list, "
                f"or n_alphas."
            )
        super().__init__(select, folds)
        self.random &= not self._single

    def _prepare(self, rows: np.ndarray, n_given: int) -> None:
        if self._single:
            return
        self._prepare_path(np.arange(self._count * len(self._blends)), rows, n_given)
        alphas = -np.arange(self._count) if self._alphas is None else self._alphas
        self._simplest_first = np.lexsort(
            (np.tile(self._blends, self._count), -alphas.repeat(len(self._blends)))
        )

    def solve(self, block: Block) -> Any:
        return self.path(block, {}) if self._single else super().solve(block)

    def _grid(self, tuning: dict[str, np.ndarray], largest: np.ndarray, ratio: float) -> np.ndarray:
        """(A, N) penalties: the outer fit's, the user's, or geometric from `largest` down."""
        if tuning:
            return tuning["alpha"][:: len(self._blends)]
        if self._alphas is None:
            return np.geomspace(1, ratio, self._count)[:, None] * largest
        return self._alphas[:, None].repeat(len(largest), 1)
