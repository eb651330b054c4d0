"""Divide the free terms of one problem between heads and a tail, and share the work out in tasks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..._engine.limits import in_words, require_time
from ..._engine.run import run
from ..._engine.target import Workload, present_target
from ..._linear.factor import Factor
from ..enumeration.driver import COUNTLESS
from ..space import Space
from .heads import Heads
from .tail import Tail, columns_in_order, widest_first

REMEDY = "Give a max_size, or exclude some terms."
_LEAST_LANES = 32  # heads in a task that has a tail
_MOST_SURVEYED = 64  # free terms. Only a max_size makes more of them feasible, and then a tail gains nothing.
_LEAST_TAIL = 4
_VALUES_A_LEAF = 11  # in the tree of a tail of single columns
_MOST_VALUES_A_LEAF = 32
_HEAD_VALUES = 1 << 18  # in a task
_SECONDS_WORTH_A_CLUSTER = 2


class TreeCost(NamedTuple):
    """What one kind of sum costs in a tail."""

    seconds: float  # for each subset, under NumPy
    speedup: float
    compile_seconds: float
    task_subsets: int  # on a CPU
    task_seconds: float = 2e-3  # however small it is

    def seconds_for(self, tail: Tail) -> float:
        return self.seconds * tail.values / _VALUES_A_LEAF


@dataclass(frozen=True)
class Survey:
    """What the model with every allowed term loses without each of the F free ones."""

    rss: float
    rss_without: np.ndarray  # (F,)
    inflation: np.ndarray  # (F,) the sum of its columns' variance inflation; infinite if any is dependent

    @classmethod
    def of(cls, factor: Factor, space: Space) -> Self:
        """Of too many terms it says that none has an effect, and that none can be trusted."""
        count = len(space.free)
        if count > _MOST_SURVEYED:
            return cls(0.0, np.zeros(count), np.full(count, np.inf))
        owner = space.terms.owner
        is_own = owner == space.free[:, None]
        whole = space.allowed[owner]
        fits = Heads.fit(factor, np.vstack([whole, whole & ~is_own]))
        inflation = is_own @ (fits.unit_variances()[0, 1:] * factor.squares[0, :-1])
        is_independent = fits.rank[0] - fits.rank[1:] == space.free_widths
        return cls(fits.rss[0], fits.rss[1:], np.where(is_independent, inflation, np.inf))

    def among(self, kept: np.ndarray) -> Self:
        return replace(self, rss_without=self.rss_without[kept], inflation=self.inflation[kept])

    def sound_terms(self, space: Space, condition: float) -> np.ndarray:
        """Those whose moments keep to that condition, whatever the head. Narrow, weak ones come first."""
        order = np.argsort(self.inflation, kind="stable")
        order = order[space.unbound[order]]
        sound = order[self.inflation[order].cumsum() < condition / 2]
        return space.free[sound[np.lexsort((self.rss_without[sound], space.free_widths[sound]))]]


@dataclass(frozen=True)
class Split:
    """Each model of a space is one of `heads`, with those subsets of the tail that `max_size` allows."""

    space: Space
    terms: np.ndarray  # of the tail, in its order
    rows: int  # of the factor
    cost: TreeCost

    @classmethod
    def of(cls, space: Space, candidates: np.ndarray, rows: int, cost: TreeCost) -> Self:
        """With as many of the candidates for the tail as are quickest, and as the present target holds."""
        target = present_target()
        if target.accelerator:
            cost = cost._replace(task_subsets=max(cost.task_subsets, target.block_values))
        longest = min(len(candidates), int(np.log2(cost.task_subsets / _LEAST_LANES)))
        lengths = range(longest, min(_LEAST_TAIL, longest) - 1, -1)
        splits = (cls(space, widest_first(space, candidates[:length]), rows, cost) for length in lengths)
        most_values = _MOST_VALUES_A_LEAF * cost.task_subsets / _LEAST_LANES
        fitting = [split for split in splits if split.tail.values <= most_values]
        if len(fitting) > 1 and space.room >= len(space.free):  # then a longer tail visits nothing in vain
            fitting = fitting[:1]
        return min([*fitting, cls(space, candidates[:0], rows, cost)], key=lambda one: one.workload.seconds)

    @cached_property
    def tail(self) -> Tail:
        return Tail.of(self.space, self.terms)

    @cached_property
    def columns(self) -> np.ndarray:
        return columns_in_order(self.space, self.terms)

    @cached_property
    def heads(self) -> Space:
        return replace(self.space, free=np.setdiff1d(self.space.free, self.terms))

    @cached_property
    def _head_values(self) -> int:
        """In the rows and register of one head, with its targets."""
        width = self.heads.most_columns
        return (width + len(self.columns) + 1) * (self.rows + width + 2)

    @cached_property
    def workload(self) -> Workload:
        heads = self.heads
        count = min(heads.count(), COUNTLESS)
        steps = 0.6e-9 * self._head_values * (heads.most_columns + 2)
        fitting = count * (1.5e-6 + 2e-8 * len(self.space.terms.columns) + 2 * steps)
        if not len(self.terms):
            return Workload(fitting)
        on_the_host = fitting + count * (
            1e-8 * len(self.columns) ** 3 + self.cost.task_seconds / self.at_once
        )
        tree = Workload(
            count * self.cost.seconds_for(self.tail), self.cost.speedup, self.cost.compile_seconds
        )
        return Workload.of_all([Workload(on_the_host), tree])

    def require_feasible(self, job: str) -> None:
        work = self.workload
        subsets = f"{in_words(self.space.count())} subsets of {len(self.space.free)} terms"
        require_time(work.seconds / work.speedup, f"{job} {subsets}", REMEDY)

    @cached_property
    def at_once(self) -> int:
        """Heads in a task."""
        fitting = max(1, _HEAD_VALUES // (self._head_values + len(self.space.terms.columns)))
        if len(self.terms):
            fitting = max(_LEAST_LANES, min(fitting, self.cost.task_subsets >> len(self.terms) + 2))
        return min(fitting, self.heads.count())

    def run[Part](self, work: Callable[[np.ndarray], Part], collect: Callable[[Part], object]) -> None:
        """Collect what the work makes of each task's (L, T) heads."""
        count = self.heads.count()
        tasks = self.heads.listed(self.at_once)
        run(
            work,
            list(tasks) if count <= self.at_once else tasks,
            lambda _, part: collect(part),
            label="Subsets",
            share=lambda heads: len(heads) / count,
            remote=self.workload.seconds > _SECONDS_WORTH_A_CLUSTER,
        )

    def padded(self, by_head: np.ndarray) -> np.ndarray:
        """(..., L) with the heads repeated, so that a kernel is compiled for one length."""
        if not present_target().compiled:
            return by_head
        return by_head[..., np.arange(self.at_once) % by_head.shape[-1]]


def at_best(space: Space, n: int, cost: TreeCost) -> Split:
    """The split if every column is well conditioned, which is all that can be known without the data."""
    unbound = space.free[space.unbound]
    return Split.of(space, widest_first(space, unbound)[::-1], min(n, len(space.terms.columns) + 1), cost)
