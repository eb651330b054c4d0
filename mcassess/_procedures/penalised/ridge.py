"""Ridge regression."""

from dataclasses import dataclass

import numpy as np

from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._engine.tracing import any_exception, array_module, at_hand
from ..._families.gaussian import GAUSSIAN
from ..._linear.fits import LinearFits
from ..._linear.solve import solve
from ..base import factorising
from .base import Penalised
from .grid import Penalty, along_a_grid
from .likelihood import RidgeLikelihood
from .spectrum import has_more_columns_than_rows, inverse_or_zero, spectrum_of, sum_of_eigenvalues
from .standardise import scaled_moments


class Ridge(Penalised):
    """The procedure of ridge regression, which keeps every term and shrinks its coefficient towards 0.

    Give it as the `procedure` of `fit`, `assess` and the like. It minimises `RSS + alpha |b|^2` over the
    slopes b, as scikit-learn's Ridge. In other families the deviance takes the place of the RSS. Criteria
    take the trace of the hat matrix as k, the number of parameters.

    Args:
        alpha: A penalty, or a list to choose from.
        n_alphas: Instead, that many (50), from 1000 down to 0.0001 times a column's mean sum of squares, or
            further down where the best penalty may lie there.
        select: How to choose among several. Give a criterion, such as "gcv" or "aic"; "cv" for the least
            cross-validated error, or "cv1se" for the largest penalty within one standard error of that;
            "validation" for a simulation's validation set; or None to keep them all.
        standardize: Whether to scale the columns to unit variance, in each refit anew.
        folds: For "cv" and "cv1se": a count, a label for each row, or a splitter.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> mca.fit(X, y, mca.Ridge(alpha=100)).coef[["x1", "x2"]].round(2).tolist()  # about halved
        [1.0, -0.48]
        >>> round(mca.fit(X, y, mca.Ridge(), seed=1).tuning["alpha"], 1)  # chosen by cross-validation
        2.7
    """

    def _penalty(self, sample: Sample) -> Penalty:
        if isinstance(self.select, int):
            raise ValueError(
                f'select={self.select} is a size, but ridge keeps every term. Give "cv" or a criterion.'
            )
        return (_SquaredSlopes if sample.is_gaussian else RidgeLikelihood)(self.standardize)


@dataclass(frozen=True)
class _SquaredSlopes(Penalty):
    """With X'X = V diag(d) V', the slopes are V diag(1/(d + alpha)) V' X'y at any penalty."""

    selects = False
    usual_ratio = 1e-7
    stretch = 1e-3
    sound_when_wide = ("aicc", "gcv")

    def largest(self, block: Block) -> np.ndarray:
        return 1e3 * sum_of_eigenvalues(block, self.standardize) / max(1, block.sample.p)

    def fits(self, block: Block, alphas: np.ndarray, blends: tuple[float, ...] = (0.0,)) -> LinearFits:
        spectrum = spectrum_of(block, self.standardize, alphas.min(0))
        shrinkage = inverse_or_zero(spectrum.values[..., None] + alphas.T[:, None])
        slopes = (spectrum.vectors @ (spectrum.rotated[..., None] * shrinkage)).transpose(2, 1, 0)
        k = array_module().einsum("nr,nra->an", spectrum.values, shrinkage) + block.sample.intercept
        return LinearFits(spectrum.scaling.coefficients(slopes), k, GAUSSIAN, tuning={"alpha": alphas})

    def single(self, block: Block, alphas: np.ndarray, blends: tuple[float, ...]) -> LinearFits:
        """A refit needs no k, so one solve will do, in a third of the time that the eigenvalues take."""
        is_refit = block.counts is not None
        if is_refit and not has_more_columns_than_rows(block.sample):
            fits = self._by_elimination(block, alphas)
            if fits is not None:
                return fits
        return self.fits(block, alphas)

    def _by_elimination(self, block: Block, alphas: np.ndarray) -> LinearFits | None:
        """None unless every problem's moments are safe."""
        data = scaled_moments(block, self.standardize)
        p = block.sample.p
        on_diagonal = np.diag(np.arange(p + 1) < p)[..., None]
        M = data.moments + on_diagonal * (alphas[0] / block.totals.weight)
        slopes, safe = solve(M, np.eye(p), np.zeros(p), np.zeros(1))
        if any_exception(~safe & block.live):
            return None
        coef = data.scaling.coefficients(at_hand(slopes))
        return LinearFits(coef, None, GAUSSIAN, tuning={"alpha": alphas})

    def leverage(self, block: Block, fits: LinearFits) -> np.ndarray:
        sample = block.sample
        alpha = fits.tuning["alpha"][0]
        spectrum = spectrum_of(block, self.standardize, alpha)
        first = slice(None, None, block.per_design)  # problem of each design
        X = at_hand(block.rows.centred)[..., 1:] - spectrum.scaling.centre.T[first, None, :-1]
        X /= spectrum.scaling.scale.T[first, None]
        shrinkage = inverse_or_zero(spectrum.values + alpha[:, None])[first]
        spread = array_module().einsum("gnr,gr->gn", (X @ spectrum.vectors[first]) ** 2, shrinkage)
        return sample.weights * (spread + 1 / sample.total_weight if sample.intercept else spread)

    def cost(self, sample: Sample, models: int) -> Cost:
        n = sample.n
        p = sample.p
        if not has_more_columns_than_rows(sample):
            cost = Cost.of_least_squares(sample, factorising(p))
            if models > 1:  # LAPACK finds the eigenvalues under either back end
                cost = cost.plus(1e-7 * (p + 1) ** 2, speedup=1, compile_seconds=0)
            return along_a_grid(cost, sample, models, 15 * (p + 1))
        seconds = 1e-9 * n * (p * (10 + 0.1 * (2 * n + models)) + n * (100 + n))
        return Cost(seconds, max(n, models) * p, factorising(p), models, speedup=1)
