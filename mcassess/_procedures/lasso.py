"""The lasso and the relaxed lasso."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._data import least_squares
from .._data.block import Block
from .._engine.run import checkpoint
from .._kernels import lasso, moments
from .._kernels.backend import accelerated, numpy_if
from .base import Fits
from .penalised import Penalised, numbers_between, standardised


class Lasso(Penalised):
    """Minimises RSS/(2n) + alpha |b|_1, as scikit-learn's Lasso, exactly, by following its path.

    Args:
        alpha: A penalty, or a list to choose from.
        n_alphas: Instead, that many (50), from the least that selects nothing down to 0.001 of it.
        select: Among several: a criterion, "cv", "cv1se", "validation", a largest size, or None for
            them all.
        standardize: Whether to scale the columns to unit variance, in each refit anew.
        folds: For "cv" and "cv1se".
        relax: The share of the least-squares refit on the selected columns to blend in. A list
            gives each penalty a step for each share.
    """

    selects = True

    def __init__(
        self,
        alpha: float | Iterable[float] | None = None,
        *,
        n_alphas: int | None = None,
        select: str | int | None = "cv",
        standardize: bool = True,
        folds: Any = 10,
        relax: float | Iterable[float] = 0.0,
    ) -> None:
        self.relax, self._blends = relax, numbers_between("relax", relax, 1)
        super().__init__(alpha, n_alphas=n_alphas, select=select, standardize=standardize, folds=folds)

    def path(self, block: Block, tuning: dict[str, np.ndarray]) -> Fits:
        data, terms, blends = (
            standardised(block, self.standardize),
            self.setting.terms,
            np.array(self._blends),
        )
        alphas = self._grid(tuning, abs(data.moments[-1, :-1]).max(0, initial=0), 1e-3)
        key = "lasso", self.standardize, alphas.tobytes()
        slopes, refit, active = block.remember(key, lambda: _solutions(data.moments, alphas, block.live))
        if blends.any() or len(blends) > 1:
            slopes = slopes[:, None] + blends[:, None, None] * (refit - slopes)[:, None]
            slopes, active = np.concatenate(slopes), active.repeat(len(blends), 0)
        tuning = {"alpha": alphas.repeat(len(blends), 0), "relax": np.tile(blends[:, None], alphas.shape)}
        k = active.sum(2) + self.setting.intercept
        return Fits(data.coefficients(slopes.swapaxes(1, 2)), k, terms.touched(active), tuning)

    def leverage(self, block: Block, fits: Fits) -> np.ndarray:
        return least_squares.leverage(block, fits.coef[0, 1:, 0] != 0)

    @property
    def _path_seconds(self) -> float:
        n, p = self.setting.n, self.setting.p
        return 1e-9 * (
            0.1 * n * p * (p + self.width) + 20 * n + 10 * self.width * p + 8 * min(n, p) * (p + 5) ** 2
        )


def _most_knots(p: int) -> int:
    return 12 * (p + 1)


def _solutions(
    M: np.ndarray, alphas: np.ndarray, live: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(A, N, p) slopes, their least-squares refits and which are active; NaN where not optimal."""
    p, N = len(M) - 1, M.shape[2]
    if not p:
        return (
            np.zeros((len(alphas), N, 0)),
            np.zeros((len(alphas), N, 0)),
            np.zeros((len(alphas), N, 0), bool),
        )
    segments, segment = [], np.zeros(alphas.shape, np.intp)
    wide = p > moments.WIDE and not accelerated()
    for knot, found in itertools.islice((lasso.knots_of_wide if wide else lasso.knots)(M), _most_knots(p)):
        checkpoint()
        segments.append(found)
        # A penalty that equals a knot, as the first of a grid does, belongs to the simpler side.
        unfinished = knot > alphas * (1 + 1e-12)
        if not unfinished[:, live].any():
            break
        segment += unfinished
    index = np.minimum(segment, len(segments) - 1), np.arange(N)
    refit, slopes, active = (np.stack([np.asarray(s[part]) for s in segments])[index] for part in range(3))
    slopes *= alphas[..., None]
    slopes += refit
    with numpy_if(wide):
        slopes[~lasso.optimal(M, slopes, alphas)] = np.nan
    return slopes, refit, active
