"""What ridge and the lasso share: their arguments, and a fit at one penalty or a choice among several."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._basics import checks
from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._input.arrays import finite
from ..._input.given import GivenRows
from ..._linear.fits import LinearFits
from ..._search.space import Space
from ..base import Fitter, Procedure, Traits, keeps_its_rank, require_ordinary_columns
from ..glm.cost import suits_one_kernel
from ..selection import Selection, checked_inner_folds, checked_select
from .grid import Grid, Penalty

_DEFAULT_ALPHAS = 50


def numbers_between(name: str, value: Any, most: float) -> tuple[float, ...]:
    array = np.atleast_1d(finite(name, value))
    if array.ndim != 1 or not len(array) or array.min() < 0 or array.max() > most:
        limit = "of 0 or more" if most == np.inf else f"from 0 to {most:g}"
        raise ValueError(
            f"{name}={checks.brief(value)} is not allowed: give a number {limit}, or a list of them."
        )
    return tuple(array.tolist())


class Penalised(Procedure):
    """The arguments of a penalised fit. Subclasses say which penalty."""

    max_size: int | None = None
    _blends: tuple[float, ...] = (0.0,)

    def __init__(
        self,
        alpha: float | Iterable[float] | None = None,
        *,
        n_alphas: int | None = None,
        select: str | int | None = "cv",
        standardize: bool = True,
        folds: Any = 10,
    ) -> None:
        if alpha is not None and n_alphas is not None:
            raise ValueError(
                f"alpha={checks.brief(alpha)} and n_alphas={n_alphas!r} are both given. Give one of them."
            )
        self.alpha = alpha
        self.n_alphas = n_alphas
        self.standardize = checks.flag("standardize", standardize)
        if isinstance(alpha, str):
            raise ValueError(
                f"alpha={alpha!r} is not a penalty. Give a number, or select={alpha!r} to choose one."
            )
        self._alphas = None if alpha is None else numbers_between("alpha", alpha, np.inf)
        self._count = _DEFAULT_ALPHAS if n_alphas is None else checks.whole_number("n_alphas", n_alphas)
        if self._is_single and select not in ("cv", None):
            raise ValueError(
                f"select={select!r} has nothing to choose from with alpha={alpha!r}. "
                "Give a list, or n_alphas."
            )
        self.select = checked_select(select)
        self.folds = checked_inner_folds(folds)

    @property
    def _is_single(self) -> bool:
        return self.alpha is not None and np.ndim(np.asarray(self.alpha)) == 0 and len(self._blends) == 1

    @abstractmethod
    def _penalty(self, sample: Sample) -> Penalty: ...

    def bind(self, sample: Sample, given: GivenRows) -> Fitter:
        if not self.standardize:
            remedy = "Give it in other units, or standardize."
            require_ordinary_columns(sample, "standardize=False cannot penalise", remedy)
        count = self._count if self._alphas is None else len(self._alphas)
        alphas = None if self._alphas is None else np.array(self._alphas)
        grid = Grid(sample, self._penalty(sample), alphas, count, self._blends)
        if self._is_single:
            return PenalisedFitter(sample, grid, Selection(None, None, False, None, None), single=True)
        most_columns = sample.p
        if self.max_size is not None:
            most_columns = Space.of(sample.terms, max_size=self.max_size).most_columns
        return PenalisedFitter(sample, grid, Selection.of(self, sample, given, most_columns), single=False)


@dataclass(eq=False)
class PenalisedFitter(Fitter):
    """A choice from a grid of penalties; or, if `single`, the grid's only model."""

    grid: Grid
    selection: Selection
    single: bool

    @cached_property
    def traits(self) -> Traits:
        penalty = self.grid.penalty
        traits = self.selection.traits(self.sample, self.grid.labels)
        return replace(
            traits,
            selects=penalty.selects,
            adapts=penalty.selects or self.selection.select is not None,
            steps=None if self.single else traits.steps,
            # Standardising again without a row would change the penalty.
            exact_leverage=self.sample.is_gaussian
            and self.single
            and not penalty.selects
            and not penalty.standardize,
        )

    @cached_property
    def cost(self) -> Cost:
        return self.selection.cost(self.sample, self.grid.cost)

    @property
    def traceable(self) -> bool:
        if not (self.sample.is_gaussian or suits_one_kernel(self.sample)):
            return False
        return self.selection.traceable and keeps_its_rank(self.sample)

    def check(self, block: Block) -> None:
        def gets_far() -> bool:
            if self.selection.select in self.grid.penalty.sound_when_wide:
                return False
            return bool((self.grid.fits(block, {}).k > self.sample.n / 2).any())

        self.selection.check(block, gets_far)

    def solve(self, block: Block) -> LinearFits:
        if self.single:
            return self.grid.penalty.single(block, self.grid.given_alphas(block), self.grid.blends)
        return self.selection.chosen(self.grid, block)

    def leverage(self, block: Block, fits: LinearFits) -> np.ndarray:
        return self.grid.penalty.leverage(block, fits)
