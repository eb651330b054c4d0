"""A path of models along a grid of penalties."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..._basics.caching import remembered
from ..._basics.shapes import Array
from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._engine.control_flow import repeat_while
from ..._engine.tracing import any_noted, array_module, exceptions, noting_exceptions
from ..._linear.fits import LinearFits
from ..path import Tuning
from .grid_end import ends_too_soon

_MOST_STRETCHES = 7


@dataclass(frozen=True)
class Penalty(ABC):
    """Fits at given penalties, and says where a grid of them starts. Equal ones share a block's fits."""

    selects: ClassVar[bool]
    usual_ratio: ClassVar[float]  # of a grid's least penalty to its largest
    stretch: ClassVar[float]  # by which that falls, each time that the grid ends too soon
    sound_when_wide: ClassVar[tuple[str, ...]]  # criteria that grow without bound towards a perfect fit

    standardize: bool

    @abstractmethod
    def largest(self, block: Block) -> np.ndarray:
        """(N,) at which the model holds nothing, or next to nothing."""

    @abstractmethod
    def fits(self, block: Block, alphas: np.ndarray, blends: tuple[float, ...] = (0.0,)) -> LinearFits:
        """A step for each of (A, N) penalties and, within it, each share of a least-squares refit."""

    def single(self, block: Block, alphas: np.ndarray, blends: tuple[float, ...]) -> LinearFits:
        """The same for a procedure that has one model."""
        return self.fits(block, alphas, blends)

    def ends_too_soon(self, block: Block, fits: LinearFits) -> Array:
        """(N,) flags for the grids that should go further."""
        return ends_too_soon(block, fits, self.standardize)

    @abstractmethod
    def leverage(self, block: Block, fits: LinearFits) -> np.ndarray: ...

    @abstractmethod
    def cost(self, sample: Sample, models: int) -> Cost: ...


def along_a_grid(of_one: Cost, sample: Sample, models: int, nanoseconds_each: float) -> Cost:
    """The cost of so many models, from that of one."""
    if models == 1:
        return of_one
    cost = of_one.plus(1e-9 * models * (nanoseconds_each + 0.5 * sample.n), speedup=5, compile_seconds=1.25)
    return replace(cost, values=max(cost.values, sample.n * models), models=models)


@dataclass(frozen=True, eq=False)
class Grid:
    """The user's `alphas`; or else `count` of each problem's own."""

    sample: Sample
    penalty: Penalty
    alphas: np.ndarray | None
    count: int
    blends: tuple[float, ...]

    @property
    def labels(self) -> np.ndarray:
        return np.arange(self.n_steps)

    @property
    def n_steps(self) -> int:
        return self.count * len(self.blends)

    @cached_property
    def cost(self) -> Cost:
        return self.penalty.cost(self.sample, self.n_steps)

    @cached_property
    def simplest_first(self) -> np.ndarray:
        xp = np if self.alphas is None else array_module()
        strength = -np.arange(self.count) if self.alphas is None else self.alphas
        return xp.lexsort((np.tile(self.blends, self.count), -strength.repeat(len(self.blends))))

    def given_alphas(self, block: Block) -> np.ndarray:
        assert self.alphas is not None
        return self.alphas[:, None].repeat(block.size, 1)

    def fits(self, block: Block, tuning: Tuning) -> LinearFits:
        if tuning:
            return self.penalty.fits(block, tuning["alpha"][:: len(self.blends)], self.blends)
        if self.alphas is not None:
            return self.penalty.fits(block, self.given_alphas(block), self.blends)
        plain = _along_own_grid(block, self.penalty, self.count)
        if self.blends == (0.0,):
            return plain
        return self.penalty.fits(block, plain.tuning["alpha"], self.blends)


class _Grids(NamedTuple):
    """N grids, some of which may have to go further."""

    ratio: Array  # of the least penalty to the largest
    short: Array
    stretches: Array
    excepted: Array
    fits: dict[str, Any]  # the arrays of the fits along them


@remembered
def _along_own_grid(block: Block, penalty: Penalty, count: int) -> LinearFits:
    """Each problem's grid is stretched for as long as it ends too soon."""
    xp = array_module()
    largest = penalty.largest(block)

    def goes_on(grids: _Grids) -> Array:
        return grids.short.any() & (grids.stretches < _MOST_STRETCHES) & (count > 1)

    def stretched(grids: _Grids) -> _Grids:
        ratio = xp.where(grids.short, grids.ratio * penalty.stretch, grids.ratio)
        with noting_exceptions() as noted:
            fits = penalty.fits(block, ratio ** np.linspace(0, 1, count)[:, None] * largest)
            short = penalty.ends_too_soon(block, fits)
        arrays = {
            "coef": fits.coef,
            "k": fits.k,
            "selected": fits.selected,
            "tuning": fits.tuning,
            "separated": fits.separated,
        }
        return _Grids(
            ratio, short, grids.stretches + 1, grids.excepted | any_noted(noted, block.size), arrays
        )

    none = xp.zeros(block.size, bool)
    start = _Grids(xp.full(block.size, penalty.usual_ratio, float), none, xp.array(-1), none, {})
    grids = repeat_while(xp, goes_on, stretched, start)
    exceptions(grids.excepted)
    return LinearFits(family=block.sample.family, **grids.fits)
