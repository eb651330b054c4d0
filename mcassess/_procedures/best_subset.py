"""Exact best-subset selection."""

import numpy as np

from .._blocks.block import Block
from .._input.given import GivenRows
from .._linear.criteria import CRITERIA
from .._search import exact
from .subset import SubsetProcedure


class BestSubset(SubsetProcedure):
    """The best of all subsets of the terms, by branch and bound.

    Args:
        select: A criterion, by which the search also prunes; "cv" or "cv1se"; "validation", in a
            simulation; a size; or None for the best model of every size.
        include: Terms in every model.
        exclude: Terms in none.
        max_size: The most terms, included ones counted.
        folds: For "cv" and "cv1se": a count, a label for each row, or a splitter.
    """

    def _prepare(self, rows: GivenRows) -> None:
        super()._prepare(rows)
        exact.require_feasible(self._space, self.sample.n, self.select in CRITERIA)
        self._search_seconds = exact.seconds(self._space, self.select in CRITERIA)

    def _search(self, block: Block, whole_path: bool) -> tuple[np.ndarray, None]:
        criterion = None if whole_path else self._criterion
        return exact.best_terms(block, self._space, criterion, self.width), None

    @property
    def _path_seconds(self) -> float:
        return super()._path_seconds + self._search_seconds
