"""What the procedures that choose a subset of terms have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..._basics import checks, tolerances
from ..._basics.caching import remembered
from ..._basics.shapes import Array
from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._blocks.terms import Terms
from ..._engine.tracing import any_exception, at_hand
from ..._glm.fits import fit_masks, start_for
from ..._input.given import GivenRows
from ..._linear.criteria import CRITERIA
from ..._linear.fits import LinearFits
from ..._linear.least_squares import fit_subsets, leverage_of, subsets_by_moments
from ..._linear.squares import full_rank
from ..._search.forms import forms_of
from ..._search.space import Space
from ..base import Fitter, Procedure, Traits, keeps_its_rank
from ..glm.cost import suits_one_kernel
from ..path import Tuning
from ..selection import Selection, checked_inner_folds, checked_select


@dataclass(frozen=True)
class Search(ABC):
    """A way to find subsets in a space. Procedures whose searches are equal share a block's path."""

    space: Space

    @abstractmethod
    def one_model(self, block: Block, selection: Selection) -> LinearFits:
        """That which a criterion or a test chooses; otherwise the largest."""

    @abstractmethod
    def each_size(self, block: Block) -> LinearFits: ...

    @abstractmethod
    def cost(self, sample: Sample, models: int) -> Cost: ...

    def check(self, block: Block) -> None:  # noqa: B027
        """Refuse data that it cannot start from."""

    @property
    def traceable(self) -> bool:
        return True

    @property
    def inverts(self) -> bool:
        """Whether it starts from the inverse of all its columns' moments."""
        return False

    @property
    def sizes(self) -> np.ndarray:
        return np.arange(self.space.min_size, self.space.max_size + 1)


def fit_terms(block: Block, selected: np.ndarray, trace: Any = None) -> LinearFits:
    """Least squares or maximum likelihood on (S, N, T) flags."""
    masks = selected[..., block.sample.terms.owner]
    if block.sample.is_gaussian:
        fits = fit_subsets(block, masks)
    else:
        fits = fit_masks(block, masks, start_for(block, np.ones(block.sample.p, bool)))
    return replace(fits, selected=selected, trace=trace)


class SubsetProcedure(Procedure):
    """The arguments of a search. Subclasses say which search."""

    _other_selects: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        select: str | int | None = "bic",
        *,
        include: Iterable[str | int] = (),
        exclude: Iterable[str | int] = (),
        max_size: int | None = None,
        folds: Any = 10,
    ) -> None:
        self.select = checked_select(select, self._other_selects)
        self.folds = checked_inner_folds(folds)
        self.include = tuple(checks.listed(include))
        self.exclude = tuple(checks.listed(exclude))
        self.max_size = None if max_size is None else checks.whole_number("max_size", max_size, 0)

    @abstractmethod
    def _search(self, space: Space, sample: Sample) -> Search: ...

    def companions(self, terms: Terms) -> np.ndarray:
        return Space.of(terms, self.include, self.exclude).companions()

    def bind(self, sample: Sample, given: GivenRows) -> Fitter:
        space = Space.of(sample.terms, self.include, self.exclude, self.max_size)
        space = replace(space, max_size=self._largest_size(space, sample))
        selection = Selection.of(self, sample, given, space.most_columns)
        direct = isinstance(self.select, int) or self.select in (*CRITERIA, *self._other_selects)
        return SubsetFitter(sample, self._search(space, sample), selection, direct)

    def _largest_size(self, space: Space, sample: Sample) -> int:
        if not isinstance(self.select, int):
            return min(space.max_size, max(space.min_size, sample.n - sample.intercept))
        if not space.min_size <= self.select <= space.max_size:
            raise ValueError(
                f"select={self.select} is not a possible size. Give {space.min_size} to {space.max_size}."
            )
        return self.select


@dataclass(frozen=True)
class _BySize:
    """A search's path: its model of each size."""

    search: Search
    cost: Cost

    @property
    def labels(self) -> np.ndarray:
        return self.search.sizes

    @property
    def simplest_first(self) -> np.ndarray:
        return np.arange(len(self.search.sizes))

    def fits(self, block: Block, tuning: Tuning) -> LinearFits:
        return _each_size(block, self.search)


@remembered
def _each_size(block: Block, search: Search) -> LinearFits:
    return search.each_size(block)


@dataclass(eq=False)
class SubsetFitter(Fitter):
    """A fit to the terms that a search chooses."""

    search: Search
    selection: Selection
    direct: bool  # whether the model is found without fitting one of each size

    @cached_property
    def _search_cost(self) -> Cost:
        return self.search.cost(self.sample, 1 if self.direct else len(self.search.sizes))

    @cached_property
    def traits(self) -> Traits:
        traits = self.selection.traits(self.sample, self.search.sizes)
        return replace(traits, selects=True, unpenalised_columns=self.search.space.most_columns)

    @cached_property
    def cost(self) -> Cost:
        return self.selection.cost(self.sample, self._search_cost)

    @property
    def traceable(self) -> bool:
        if not (self.sample.is_gaussian or suits_one_kernel(self.sample)):
            return False
        return self.search.traceable and self.selection.traceable and keeps_its_rank(self.sample)

    def check(self, block: Block) -> None:
        self.search.check(block)
        self.selection.check(block)

    def solve(self, block: Block) -> LinearFits:
        if self.direct:
            return self.search.one_model(block, self.selection)
        return self.selection.chosen(_BySize(self.search, self._search_cost), block)

    @property
    def along_its_path(self) -> Fitter | None:
        return replace(self, direct=False) if self.direct and self.selection.criterion else None

    def rank(self, block: Block, fits: LinearFits) -> np.ndarray | None:
        sample = self.sample
        if sample.p >= sample.n:
            return None
        if not block.is_alone and not any_exception(~self._clearly_independent(block) & block.live):
            return np.full(block.size, sample.p + sample.intercept)
        return full_rank(block)

    def _clearly_independent(self, block: Block) -> Array:
        """(N,) flags, from what the search has already."""
        space = self.search.space
        if self.search.inverts and block.sample.is_gaussian and space.allowed.all():
            return at_hand(forms_of(block, space, invert=True).condition) < tolerances.STEPWISE_CONDITION
        return subsets_by_moments(block, np.ones((block.size, block.sample.p), bool)).safe

    def leverage(self, block: Block, fits: LinearFits) -> np.ndarray:
        assert fits.selected is not None
        return leverage_of(block, fits.selected[0, 0][self.sample.terms.owner])
