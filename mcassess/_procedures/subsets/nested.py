"""Choose among the leading terms, as for the degree of a polynomial."""

from dataclasses import dataclass

import numpy as np

from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._engine.tracing import at_hand, is_tracing
from ..._families.gaussian import GAUSSIAN
from ..._glm.criteria import criteria_of
from ..._glm.fits import deviances
from ..._linear.criteria import Criteria, first_best
from ..._linear.fits import LinearFits
from ..._linear.least_squares import least_squares, nested_models
from ..._search.space import Space
from ..base import factorising
from ..glm.cost import cost_of_fits
from ..selection import Selection
from .base import Search, SubsetProcedure, fit_terms


class Nested(SubsetProcedure):
    """The procedure that keeps the first so many terms, for those with an order, such as a polynomial's.

    Give it as the `procedure` of `fit`, `assess` and the like.
    The criteria are "aic", "aicc" and "bic"; and for least squares also "cp", "mallows_cp", "gcv", "adj_r2"
    and "r2".

    Args:
        select: How the size is chosen. Give a criterion; "cv" for the least cross-validated error, or "cv1se"
            for the smallest model within one standard error of that; "validation" for a simulation's
            validation set; a number of terms; or None to keep a model of every size.
        include: Terms that are in every model, by name or 0-based position.
        exclude: Terms that are in none.
        max_size: The most terms in a model, included ones counted.
        folds: For "cv" and "cv1se": a count, a label for each row, or a splitter.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> x = rng.uniform(-2, 2, 100)
        >>> y = x**3 + rng.normal(size=100)
        >>> powers = x[:, None] ** [1, 2, 3, 4, 5, 6]
        >>> mca.fit(powers, y, mca.Nested("bic")).selected  # a cubic, with its lower powers
        ('x1', 'x2', 'x3')
    """

    def _search(self, space: Space, sample: Sample) -> Search:
        return _LeadingTerms(space)


@dataclass(frozen=True)
class _LeadingTerms(Search):
    """The forced terms, and the first 0, 1, 2, ... of the others."""

    def _models(self) -> np.ndarray:
        """(S, T) flags."""
        space = self.space
        models = np.tile(space.forced, (len(self.sizes), 1))
        models[:, space.free] = np.tri(len(models), len(space.free), -1, bool)
        return models

    def one_model(self, block: Block, selection: Selection) -> LinearFits:
        models = self._models()
        criterion = selection.criterion
        if criterion is None:
            return fit_terms(block, models[-1:, None].repeat(block.size, 1))
        if not block.sample.is_gaussian:
            fits = self.each_size(block)
            badness = criteria_of(block, (criterion,)).badness(criterion, deviances(block, fits), fits.k)
            return fits.pick(first_best(badness))
        widths = models @ self.space.terms.widths
        columns = np.append(self.space.forced_columns, self.space.free_columns)[: widths[-1]]
        rss, rank = nested_models(block, columns)
        badness = Criteria.of(block, (criterion,)).badness(criterion, rss[widths], rank[widths])
        return fit_terms(block, at_hand(models)[None, first_best(badness)])

    def each_size(self, block: Block) -> LinearFits:
        models = self._models()
        selected = models[:, None].repeat(block.size, 1)
        if not (block.shares_rows and block.sample.is_gaussian) or is_tracing():
            return fit_terms(block, selected)
        # With one X each model takes one product, which unlike moments is safe at any degree.
        each = [least_squares(block, terms[self.space.terms.owner]).on_host() for terms in models]
        coef = np.concatenate([fits.coef for fits in each])
        return LinearFits(coef, np.concatenate([fits.k for fits in each]), GAUSSIAN, selected)

    def cost(self, sample: Sample, models: int) -> Cost:
        if not sample.is_gaussian:
            return cost_of_fits(sample, len(self.sizes), len(self.sizes))
        fitting = Cost.of_least_squares(sample, factorising(self.space.most_columns), models)
        return fitting.plus(3e-8 * (sample.p + 1) ** 2, speedup=0.8, compile_seconds=0.5)
