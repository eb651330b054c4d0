"""What the procedures that choose a subset of terms have in common."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .._basics import checks
from .._blocks.block import Block
from .._blocks.terms import Terms
from .._input.given import GivenRows
from .._linear import least_squares
from .._linear.criteria import CRITERIA, full_rank
from .._search.space import Space
from .base import Fits
from .tuned import Tuned


class SubsetProcedure(Tuned):
    """Least squares on the terms that a search chooses. Subclasses write `_search`."""

    selects = least_squares = True
    _rules: tuple[str, ...] = ()

    def __init__(
        self,
        select: str | int | None = "bic",
        *,
        include: Iterable[str | int] = (),
        exclude: Iterable[str | int] = (),
        max_size: int | None = None,
        folds: Any = 10,
    ) -> None:
        super().__init__(select, folds, self._rules)
        self.include, self.exclude = tuple(checks.listed(include)), tuple(checks.listed(exclude))
        self.max_size = None if max_size is None else checks.whole_number("max_size", max_size, 0)

    def companions(self, terms: Terms) -> np.ndarray:
        return Space.of(terms, self.include, self.exclude).companions()

    def _prepare(self, rows: GivenRows) -> None:
        space = Space.of(self.sample.terms, self.include, self.exclude, self.max_size)
        largest = min(space.max_size, max(space.min_size, self.sample.n - self.sample.intercept))
        if isinstance(self.select, int):
            if not space.min_size <= self.select <= space.max_size:
                raise ValueError(
                    f"select={self.select} is not a possible size. Give {space.min_size} to {space.max_size}."
                )
            largest = self.select
        self._space = replace(space, max_size=largest)
        self.most_columns = self._space.most_columns
        self._prepare_path(np.arange(space.min_size, largest + 1), self.most_columns, rows)
        if self._searches_directly:
            self.width = 1

    @property
    def _searches_directly(self) -> bool:
        """Whether the model is found without fitting the whole path."""
        return isinstance(self.select, int) or self.select in (*CRITERIA, *self._rules)

    def _search(self, block: Block, whole_path: bool) -> tuple[np.ndarray, Any]:
        """The (S, N, T) terms of each size, or of the one model that `select` means; and a trace."""
        raise NotImplementedError

    def _fits(self, block: Block, whole_path: bool) -> Fits:
        selected, trace = self._search(block, whole_path)
        return Fits(
            *least_squares.fit_subsets(block, selected[..., self.sample.terms.owner]), selected, {}, trace
        )

    def path(self, block: Block, tuning: dict[str, np.ndarray]) -> Fits:
        return block.remember((type(self).__name__, self._space.key), lambda: self._fits(block, True))

    def solve(self, block: Block) -> Fits:
        return self._fits(block, False) if self._searches_directly else super().solve(block)

    def rank(self, block: Block, fits: Fits) -> np.ndarray | None:
        if self.sample.p >= self.sample.n:
            return None
        if block.size > 1:  # the search has its moments, which usually settle it
            everything = np.ones((block.size, self.sample.p), bool)
            if least_squares.by_moments(block, everything)[1][block.live].all():
                return np.full(block.size, self.sample.p + self.sample.intercept)
        return full_rank(block)
