"""Forward selection and backward elimination."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._basics import checks
from .._blocks.block import Block
from .._linear.criteria import full_rank
from .._search import bitsets
from .._search.stepwise import walk as stepwise
from .subset import SubsetProcedure


class Stepwise(SubsetProcedure):
    _rules = ("f",)
    _backward: bool

    def __init__(
        self,
        select: str | int | None = "bic",
        *,
        include: Iterable[str | int] = (),
        exclude: Iterable[str | int] = (),
        max_size: int | None = None,
        folds: Any = 10,
        level: float = 0.05,
    ) -> None:
        super().__init__(select, include=include, exclude=exclude, max_size=max_size, folds=folds)
        self.level = checks.number("level", level, 0, 1)
        if level != 0.05 and select != "f":
            raise ValueError(f'level={level!r} has no effect with select={select!r}. Give select="f".')

    def _search(self, block: Block, whole_path: bool) -> tuple[np.ndarray, stepwise.Walk]:
        space = self._space
        p_value = self.level if self.select == "f" else None
        walk = stepwise.search(block, space, self._backward, self._criterion, p_value)
        codes = walk.codes()
        if whole_path or isinstance(self.select, int):
            codes = (codes[::-1] if self._backward else codes)[: len(self._labels)]
        return bitsets.unpack(codes[-self.width :], len(space.terms)), walk

    @property
    def _path_seconds(self) -> float:
        return super()._path_seconds + 4e-9 * (self.sample.p + 5) ** 2 * len(self._labels)


class Forward(Stepwise):
    """Add one term at a time. Takes `BestSubset`'s options, and `select="f"`.

    A criterion stops the search at the first step that does not improve it, as R's `step`. With
    "f" a term enters while its p-value is below `level`. Paths and sizes go by the p-value too.
    """

    _backward = False


class Backward(Stepwise):
    """Drop one term at a time from the model with them all. Takes `Forward`'s options."""

    _backward = True

    def check(self, block: Block) -> None:
        space, n = self._space, self.sample.n
        columns = len(space.forced_columns) + len(space.free_columns) + self.sample.intercept
        if columns >= n and (full_rank(block) >= n).any():
            raise ValueError(
                f"Backward starts from {columns} columns on {n} rows, which leaves no residual degrees "
                "of freedom. Use Forward or Lasso, or exclude terms."
            )
        super().check(block)
