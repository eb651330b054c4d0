"""Choose among the leading terms, as for the degree of a polynomial."""

import numpy as np

from .._blocks.block import Block
from .._linear import least_squares
from .._linear.criteria import Criteria, first_best
from .base import Fits
from .subset import SubsetProcedure


class Nested(SubsetProcedure):
    """The first j terms, for the j that `select` chooses. Takes `BestSubset`'s options."""

    factorises = True

    def _search(self, block: Block, whole_path: bool) -> tuple[np.ndarray, None]:
        space = self._space
        selected = np.tile(space.forced, (len(self._labels), 1))
        selected[:, space.free] = np.tri(len(selected), len(space.free), -1, bool)
        if whole_path or self._criterion is None:
            return selected[-self.width :, None].repeat(block.size, 1), None
        ends = selected @ space.terms.widths
        rss, rank = least_squares.leading_fits(
            block, np.append(space.forced_columns, space.free_columns)[: ends[-1]]
        )
        badness = Criteria.of(block, (self._criterion,)).badness(self._criterion, rss[ends], rank[ends])
        return selected[None, first_best(badness)], None

    def _fits(self, block: Block, whole_path: bool) -> Fits:
        if not (block.shares_moments and whole_path):
            return super()._fits(block, whole_path)
        # One product a model, and safe at any degree.
        selected = self._search(block, whole_path)[0]
        models = (
            least_squares.fit_columns(block, terms[self.sample.terms.owner]) for terms in selected[:, 0]
        )
        coef, rank = map(np.concatenate, zip(*models, strict=True))
        return Fits(coef, rank, selected)
