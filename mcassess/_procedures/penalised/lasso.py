"""The lasso and the relaxed lasso."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.optimize import nnls

from ..._basics import checks
from ..._basics.caching import remembered
from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._engine.run import checkpoint
from ..._engine.tracing import array_module, exceptions
from ..._families.gaussian import GAUSSIAN
from ..._linear.fits import LinearFits
from ..._linear.least_squares import leverage_of
from ..._linear.moments import is_wide
from ..base import factorising
from .base import Penalised, numbers_between
from .grid import Penalty, along_a_grid
from .lasso_path import LassoSolutions, along_the_path, most_knots
from .likelihood import LassoLikelihood
from .standardise import scaled_factors, scaled_moments


class Lasso(Penalised):
    """The procedure of the lasso, which shrinks the coefficients and sets some of them to 0.

    Give it as the `procedure` of `fit`, `assess` and the like. It minimises `RSS/(2n) + alpha |b|_1` over the
    slopes b, as scikit-learn's Lasso, exactly, by following its path. In other families the deviance takes
    the place of the RSS, as in glmnet, and a grid goes down to 0.0001.

    Args:
        alpha: A penalty, or a list to choose from.
        n_alphas: Instead, that many (50), from the least that selects nothing down to 0.001 of it, or further
            down where the best penalty may lie there.
        select: How to choose among several. Give a criterion, such as "bic"; "cv" for the least
            cross-validated error, or "cv1se" for the largest penalty within one standard error of that;
            "validation" for a simulation's validation set; a largest size; or None to keep them all.
        standardize: Whether to scale the columns to unit variance, in each refit anew.
        folds: For "cv" and "cv1se": a count, a label for each row, or a splitter.
        relax: The share of the least-squares refit on the selected columns to blend in. A list gives each
            penalty a step for each share.
        max_size: The most terms in a model that `select` may choose.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> model = mca.fit(X, y, mca.Lasso(select="cv1se"), seed=1)
        >>> model.selected
        ('x1', 'x2')
        >>> model.coef[["x1", "x2"]].round(2).tolist()
        [1.68, -0.61]
    """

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
        self.relax = relax
        self._blends = numbers_between("relax", relax, 1)
        super().__init__(alpha, n_alphas=n_alphas, select=select, standardize=standardize, folds=folds)
        if max_size is not None:
            self.max_size = checks.whole_number("max_size", max_size, 0)
            if self._is_single or select is None:
                raise ValueError(f"max_size={max_size} has no effect unless a penalty is selected. Omit it.")

    def _penalty(self, sample: Sample) -> Penalty:
        return (_AbsoluteSlopes if sample.is_gaussian else LassoLikelihood)(self.standardize)


@dataclass(frozen=True)
class _AbsoluteSlopes(Penalty):
    """k counts the slopes that are not 0."""

    selects = True
    usual_ratio = 1e-3
    stretch = 1e-2
    sound_when_wide = ("aicc",)

    def largest(self, block: Block) -> np.ndarray:
        return abs(scaled_moments(block, self.standardize).moments[-1, :-1]).max(0, initial=0)

    def fits(self, block: Block, alphas: np.ndarray, blends: tuple[float, ...] = (0.0,)) -> LinearFits:
        slopes, refit, active = _solutions(block, self.standardize, alphas)
        shares = np.array(blends)
        relax = np.tile(shares[:, None], alphas.shape)
        if blends != (0.0,):
            blended = slopes[:, None] + shares[:, None, None] * (refit - slopes)[:, None]
            slopes = blended.reshape(len(slopes) * len(blends), *slopes.shape[1:])
            active = active.repeat(len(blends), 0)
            alphas = alphas.repeat(len(blends), 0)
        return LinearFits(
            coef=scaled_moments(block, self.standardize).scaling.coefficients(slopes.swapaxes(1, 2)),
            k=active.sum(2) + block.sample.intercept,
            family=GAUSSIAN,
            selected=block.sample.terms.touched(active),
            tuning={"alpha": alphas, "relax": relax},
        )

    def leverage(self, block: Block, fits: LinearFits) -> np.ndarray:
        return leverage_of(block, fits.coef[0, 1:, 0] != 0)

    def cost(self, sample: Sample, models: int) -> Cost:
        q = sample.p + 1
        knots = min(sample.n, q)
        if is_wide(sample.p):  # a CPU then never forms the swept matrix, and one penalty is soon reached
            sweeping = q * knots * (40.0 if models == 1 else 40.0 + knots)
        else:
            sweeping = q * q * (50 + 2.3 * knots)
        fitting = Cost.of_least_squares(sample, factorising(sample.p))
        cost = fitting.plus(1e-9 * sweeping, speedup=5, compile_seconds=0.1)
        return along_a_grid(cost, sample, models, 200 + 32 * q)


@remembered
def _solutions(block: Block, standardize: bool, alphas: np.ndarray) -> LassoSolutions:
    """Moments cannot tell a column from a rounded copy of it. Where the path goes astray, use the rows."""
    data = scaled_moments(block, standardize)
    found = along_the_path(data.moments, alphas, block.live)
    failed = array_module().isnan(found.slopes[..., :1]).any(2) & block.live
    problems = exceptions(failed.any(0))
    if not len(problems):
        return found
    slopes, refit, active = (array.copy() for array in found)
    for problem, R in zip(problems, scaled_factors(block, problems, data.scaling), strict=True):
        checkpoint()
        R /= np.sqrt(block.totals.weight[problem])
        refits: dict[bytes, np.ndarray] = {}
        for step in np.flatnonzero(failed[:, problem]):
            solution = _by_least_distance(R[:, :-1], R[:, -1], alphas[step, problem])
            used = solution != 0
            if used.tobytes() not in refits:
                refits[used.tobytes()] = np.linalg.lstsq(R[:, :-1] * used, R[:, -1])[0] * used
            slopes[step, problem] = solution
            refit[step, problem] = refits[used.tobytes()]
            active[step, problem] = used
    return LassoSolutions(slopes, refit, active)


def _by_least_distance(X: np.ndarray, y: np.ndarray, alpha: float) -> np.ndarray:
    """The b that minimises |y - Xb|^2/2 + alpha |b|_1, by orthogonal factorisations. NaN if that fails.

    Xb is the shortest vector z with |X'(y - z)| <= alpha. Such a problem, min |z| subject to Gz >= h,
    is solved by the u >= 0 that brings [G'; h'] u nearest to the last unit vector: z = G'u/(1 - h'u).
    Here G' is [X, -X], so the two halves of u are the positive and negative parts of b.
    """
    size = np.linalg.norm(y) or 1
    both_signs = np.hstack([X, -X])
    bounds = (y @ both_signs - alpha) / size
    try:
        u, _ = nnls(np.vstack([both_signs, bounds]), np.eye(len(y) + 1)[-1], maxiter=most_knots(X.shape[1]))
    except RuntimeError:
        return np.full(X.shape[1], np.nan)
    positive, negative = np.split(u, 2)
    return (positive - negative) * size / (1 - bounds @ u)
