"""Exact best-subset selection."""

from dataclasses import dataclass, replace

import numpy as np

from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._engine.target import RunsOn, present_target
from ..._glm.criteria import criteria_of
from ..._linear.criteria import CRITERIA, Criterion
from ..._linear.fits import LinearFits
from ..._search import bitsets, exact, few_terms
from ..._search.likelihood import exact as by_deviance
from ..._search.objective import Objective
from ..._search.space import Space
from ..glm.cost import cost_of_fits
from ..selection import Selection
from .base import Search, SubsetProcedure, fit_terms


class BestSubset(SubsetProcedure):
    """The procedure that chooses the best of all subsets of the terms, exactly.

    Give it as the `procedure` of `fit`, `assess` and the like. A term is one column, or all the columns of a
    factor or spline. If it selects by a criterion, the search also prunes by it.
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
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> mca.fit(X, y, mca.BestSubset("bic")).selected
        ('x1', 'x2')
        >>> mca.fit(X, y, mca.BestSubset(2, include=["x6"])).selected
        ('x1', 'x6')
    """

    def _search(self, space: Space, sample: Sample) -> Search:
        by_criterion = self.select in CRITERIA
        if not sample.is_gaussian:
            by_deviance.require_feasible(space, cost_of_fits(sample).seconds)
            return _ExactByDeviance(space, by_criterion)
        exact.require_feasible(space, sample.n, by_criterion)
        return _ExactSearch(space, by_criterion)


@dataclass(frozen=True)
class _ExactSearch(Search):
    """A criterion prunes more than the RSS of each size does."""

    by_criterion: bool

    def one_model(self, block: Block, selection: Selection) -> LinearFits:
        return fit_terms(block, exact.best_terms(block, self.space, selection.criterion, 1))

    def each_size(self, block: Block) -> LinearFits:
        return fit_terms(block, exact.best_terms(block, self.space, None, len(self.sizes)))

    @property
    def traceable(self) -> bool:
        return few_terms.suits(self.space, compiled=True)

    @property
    def inverts(self) -> bool:
        return few_terms.suits(self.space, present_target().compiled)

    def cost(self, sample: Sample, models: int) -> Cost:
        fitting = Cost.of_least_squares(sample, RunsOn.KERNELS, models)
        searching = exact.workload_of_one(self.space, self.by_criterion)
        return fitting.plus(searching.seconds, searching.speedup, searching.compile_seconds)


@dataclass(frozen=True)
class _ExactByDeviance(Search):
    """The same for the other families."""

    by_criterion: bool

    def one_model(self, block: Block, selection: Selection) -> LinearFits:
        name = selection.criterion
        if name is None:
            objective = Objective.of_each_size(self.space, block.size, 1, least_size=self.space.max_size)
        else:
            objective = Objective.of_any_size(
                self.space, block.size, Criterion(name, criteria_of(block, (name,)))
            )
        return self._winners(block, objective, n_steps=1)

    def each_size(self, block: Block) -> LinearFits:
        return self._winners(block, Objective.of_each_size(self.space, block.size, 1), len(self.sizes))

    def _winners(self, block: Block, objective: Objective, n_steps: int) -> LinearFits:
        found = objective.found(by_deviance.search(block, objective))
        selected = np.tile(self.space.forced, (n_steps, block.size, 1))
        step = 0 if n_steps == 1 else bitsets.sizes(found.codes) - self.space.min_size
        selected[step, found.problem] = bitsets.unpack(found.codes, len(self.space.terms))
        return fit_terms(block, selected)

    @property
    def traceable(self) -> bool:
        return False

    def cost(self, sample: Sample, models: int) -> Cost:
        fits = by_deviance.expected_fits(self.space, self.by_criterion)
        cost = cost_of_fits(sample, fits, models, kernels=3)
        return replace(cost, alone_seconds=cost.seconds)
