"""The lasso and the relaxed lasso."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .._basics import checks
from .._blocks.block import Block
from .._engine.run import checkpoint
from .._engine.target import RunsOn, present_target, running_on
from .._linear import least_squares, moments
from . import lasso_kernels as lasso
from .base import Fits
from .penalised import Penalised, numbers_between
from .standardise import Scaling, scaled_factors, scaled_moments


class Lasso(Penalised):
    """Minimises RSS/(2n) + alpha |b|_1, as scikit-learn's Lasso, exactly, by following its path.

    Args:
        alpha: A penalty, or a list to choose from.
        n_alphas: Instead, that many (50), from the least that selects nothing down to 0.001 of it, or
            further down where the best penalty may lie there.
        select: Among several: a criterion, "cv", "cv1se", "validation", a largest size, or None for
            them all.
        standardize: Whether to scale the columns to unit variance, in each refit anew.
        folds: For "cv" and "cv1se".
        relax: The share of the least-squares refit on the selected columns to blend in. A list
            gives each penalty a step for each share.
        max_size: The most terms in a model that `select` may choose.
    """

    selects = True
    _usual_ratio = 1e-3
    _stretch = 1e-2
    _sound_when_wide = ("aicc",)

    def __init__(
        self,
        alpha: float | Iterable[float] | None = None,
        *,
        n_alphas: int | None = None,
        select: str | int | None = "cv",
        standardize: bool = True,
        folds: Any = 10,
        relax: float | Iterable[float] = 0.0,
        max_size: int | None = None,
    ) -> None:
        self.relax, self._blends = relax, numbers_between("relax", relax, 1)
        super().__init__(alpha, n_alphas=n_alphas, select=select, standardize=standardize, folds=folds)
        if max_size is not None:
            self.max_size = checks.whole_number("max_size", max_size, 0)
            if self._single or select is None:
                raise ValueError(f"max_size={max_size} has no effect unless a penalty is selected. Omit it.")

    def _largest_penalty(self, block: Block) -> np.ndarray:
        return abs(scaled_moments(block, self.standardize).moments[-1, :-1]).max(0, initial=0)

    def _solutions(self, block: Block, alphas: np.ndarray) -> "_Solutions":
        def compute() -> _Solutions:
            data = scaled_moments(block, self.standardize)
            found = _along_the_path(data.moments, alphas, block.live)
            return _with_failures_solved_from_rows(found, block, alphas, data.scaling)

        return block.remember(("lasso", self.standardize, alphas.tobytes()), compute)

    def _fits(
        self, block: Block, slopes: np.ndarray, active: np.ndarray, tuning: dict[str, np.ndarray]
    ) -> Fits:
        coef = scaled_moments(block, self.standardize).scaling.coefficients(slopes.swapaxes(1, 2))
        k = active.sum(2) + self.sample.intercept
        return Fits(coef, k, self.sample.terms.touched(active), tuning)

    def _fits_at(self, block: Block, alphas: np.ndarray) -> Fits:
        found = self._solutions(block, alphas)
        return self._fits(
            block, found.slopes, found.active, {"alpha": alphas, "relax": np.zeros(alphas.shape)}
        )

    def path(self, block: Block, tuning: dict[str, np.ndarray]) -> Fits:
        plain = super().path(block, tuning)
        if self._blends == (0.0,):
            return plain
        alphas = plain.tuning["alpha"]
        blends = np.array(self._blends)
        found = self._solutions(block, alphas)
        slopes = found.slopes[:, None] + blends[:, None, None] * (found.refit - found.slopes)[:, None]
        tuning = {"alpha": alphas.repeat(len(blends), 0), "relax": np.tile(blends[:, None], alphas.shape)}
        return self._fits(block, np.concatenate(slopes), found.active.repeat(len(blends), 0), tuning)

    def leverage(self, block: Block, fits: Fits) -> np.ndarray:
        return least_squares.leverage(block, fits.coef[0, 1:, 0] != 0)

    @property
    def _path_seconds(self) -> float:
        n, p = self.sample.n, self.sample.p
        return 1e-9 * (
            0.1 * n * p * (p + self.width) + 20 * n + 10 * self.width * p + 8 * min(n, p) * (p + 5) ** 2
        )


def _most_knots(p: int) -> int:
    return 12 * (p + 1)


class _Solutions(NamedTuple):
    """(A, N, p) each. The slopes are NaN where they are not optimal."""

    slopes: np.ndarray
    refit: np.ndarray  # by least squares on the active columns
    active: np.ndarray


def _along_the_path(M: np.ndarray, alphas: np.ndarray, live: np.ndarray) -> _Solutions:
    p, N = len(M) - 1, M.shape[2]
    if not p:
        nothing = np.zeros((len(alphas), N, 0))
        return _Solutions(nothing, nothing, nothing.astype(bool))
    segments, segment = [], np.zeros(alphas.shape, np.intp)
    wide = p > moments.WIDE and not present_target().accelerator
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
    with running_on(RunsOn.BLAS if wide else RunsOn.KERNELS):
        slopes[~lasso.optimal(M, slopes, alphas)] = np.nan
    return _Solutions(slopes, refit, active)


def _with_failures_solved_from_rows(
    found: _Solutions, block: Block, alphas: np.ndarray, scaling: Scaling
) -> _Solutions:
    """Moments cannot tell a column from a rounded copy of it, and the path may then go astray."""
    failed = np.isnan(found.slopes[..., :1]).any(2) & block.live
    problems = np.flatnonzero(failed.any(0))
    if not len(problems):
        return found
    slopes, refit, active = (array.copy() for array in found)
    for problem, R in zip(problems, scaled_factors(block, problems, scaling), strict=True):
        checkpoint()
        R /= np.sqrt(block.totals[1][problem])
        refits: dict[bytes, np.ndarray] = {}
        for step in np.flatnonzero(failed[:, problem]):
            solution = _by_least_distance(R[:, :-1], R[:, -1], alphas[step, problem])
            used = solution != 0
            if used.tobytes() not in refits:
                refits[used.tobytes()] = np.linalg.lstsq(R[:, :-1] * used, R[:, -1])[0] * used
            slopes[step, problem] = solution
            refit[step, problem] = refits[used.tobytes()]
            active[step, problem] = used
    return _Solutions(slopes, refit, active)


def _by_least_distance(X: np.ndarray, y: np.ndarray, alpha: float) -> np.ndarray:
    """The b that minimises |y - Xb|^2/2 + alpha |b|_1, by orthogonal factorisations. NaN if that fails.

    Xb is the shortest vector z with |X'(y - z)| <= alpha. Such a problem, min |z| subject to Gz >= h,
    is solved by the u >= 0 that brings [G'; h'] u nearest to the last unit vector: z = G'u/(1 - h'u).
    Here G' is [X, -X], so the two halves of u are the positive and negative parts of b.
    """
    from scipy.optimize import nnls

    size = np.linalg.norm(y) or 1
    both_signs = np.hstack([X, -X])
    bounds = (y @ both_signs - alpha) / size
    try:
        u, _ = nnls(np.vstack([both_signs, bounds]), np.eye(len(y) + 1)[-1], maxiter=_most_knots(X.shape[1]))
    except RuntimeError:
        return np.full(X.shape[1], np.nan)
    positive, negative = np.split(u, 2)
    return (positive - negative) * size / (1 - bounds @ u)
