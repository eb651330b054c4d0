"""Exact best-subset selection."""

from dataclasses import dataclass

from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._engine.target import RunsOn, present_target
from ..._linear.criteria import CRITERIA
from ..._linear.fits import LinearFits
from ..._search import exact, few_terms
from ..._search.space import Space
from ..selection import Selection
from .base import Search, SubsetProcedure, fit_terms


class BestSubset(SubsetProcedure):
    """The best of all subsets of the terms, exactly.

    Args:
        select: A criterion, by which the search also prunes; "cv" or "cv1se"; "validation", in a
            simulation; a size; or None for the best model of every size.
        include: Terms in every model.
        exclude: Terms in none.
        max_size: The most terms, included ones counted.
        folds: For "cv" and "cv1se": a count, a label for each row, or a splitter.
    """

    def _search(self, space: Space, sample: Sample) -> Search:
        by_criterion = self.select in CRITERIA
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
