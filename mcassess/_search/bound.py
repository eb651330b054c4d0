"""Branch and bound on moments, for many problems on one frontier. `_kernels.bound` has the algebra.

The tree decides columns, strongest first. Whole terms and the order of interactions are enforced
by discarding children and models that break them.
"""

from collections.abc import Callable

import numpy as np

from .._engine.budget import cache_values
from .._kernels import bound
from .._kernels.backend import COMPILED, aligned_empty
from . import codes as sets
from .frontier import Frontier, Nodes
from .goal import Goal
from .stepwise import Walk


def _width(undecided: int) -> int:
    """Room for the response and the parent's column, padded so that few kernels are compiled."""
    step = 4 if undecided < 46 else 16
    return -(-(undecided + 2) // step) * step


def _capacity(undecided: int) -> int:
    return max(8, cache_values() // _width(undecided) ** 2 // 16 * 8)


class Tree:
    """Column place 0 is the response's; places 1 to P run from the weakest column to the strongest."""

    def __init__(
        self,
        goal: Goal,
        seeds: Walk,
        lanes: np.ndarray,
        problems: np.ndarray,
        slack: np.ndarray,
        offer: Callable,
    ) -> None:
        """`problems` are the goal's numbers for those `lanes` of the backward search `seeds`."""
        space = goal.space
        self._goal, self._problems, self._slack, self._offer = goal, problems, slack, offer
        slots = space.slots[seeds.moved[:, lanes].T].reshape(len(lanes), -1)
        self._order = slots[slots >= 0].reshape(len(lanes), -1)
        term = space.terms.owner[space.free_columns][self._order]
        in_place = ((0, 0), (1, 0), (0, 0))
        self._bit = np.pad(sets.singles(len(space.terms))[term], in_place)
        self._wanted = self._bit | np.pad(sets.pack(space.terms.needs)[term], in_place)
        self._structured = space.terms.nested or space.slots.shape[1] > 1
        self._spare = len(space.free_columns) - len(space.free)  # columns that add no term
        self._least_rank = int(seeds.rank[-1, lanes[0]])

    def plant(self, inverse: np.ndarray, forward: np.ndarray) -> Frontier:
        """From the two (P + 1, P + 1, lanes) forms with the response last."""
        N, P = self._order.shape
        lane, places = np.arange(N), np.arange(P + 1)
        index = np.column_stack([np.full(N, P), self._order])
        cells = (index[:, :, None] * (P + 1) + index[:, None]) * N + lane[:, None, None]
        roots = np.zeros((N, 2, _width(P), _width(P)))
        roots[:, 0, : P + 1, : P + 1], roots[:, 1, : P + 1, : P + 1] = (
            inverse.take(cells),
            forward.take(cells),
        )
        forced = np.tile(sets.pack(self._goal.space.forced), (N, 1))
        rank = np.full(N, self._least_rank)
        rss = (roots[:, :, 0, :1] - roots[:, :, 0, places] ** 2 / roots[:, :, places, places]) * [[-1], [1]]
        limits = self._limits(lane, forced, rank, P + 1)
        self._report(lane, forced, rank, rss, limits[:, [P - 1, 1]], P + 1, pivot=False)
        frontier = Frontier(_capacity, self._expand)
        if P >= 4:
            frontier.push(P, (roots, np.zeros((N, 2), bool), lane, forced, 0 * forced, rank))
        return frontier

    def _limits(self, lane: np.ndarray, kept: np.ndarray, rank: np.ndarray, count: int) -> np.ndarray:
        """(L, count): the RSS below which a model with 0, 1, ... more columns may matter."""
        more, problem, size = np.arange(count), self._problems[lane, None], sets.sizes(kept)[:, None]
        if self._goal.criterion:
            limits = self._goal.limit(problem, size + np.maximum(more - self._spare, 0), rank[:, None] + more)
        else:
            limits = by_terms = self._goal.limit(problem, size + more, rank)
            for fewer in range(1, min(self._spare, count - 1) + 1):
                limits = np.maximum(limits, by_terms[:, np.maximum(more - fewer, 0)])
        return limits * self._slack[lane, None]

    def _report(
        self,
        lane: np.ndarray,
        kept: np.ndarray,
        rank: np.ndarray,
        rss: np.ndarray,
        limits: np.ndarray,
        m: int,
        pivot: bool,
    ) -> None:
        """Offer models with all places below m but one, or with one of them and any pivot at m."""
        node, adding, place = np.nonzero(rss[:, :, 1:m] <= limits[..., None])
        if not len(node):
            return
        space, lane = self._goal.space, lane[node]
        flags = (np.arange(m - 1) == place[:, None]) == adding[:, None]
        codes = kept[node] | np.bitwise_or.reduce(self._bit[lane, 1:m] * flags[..., None], 1)
        if pivot:
            codes |= self._bit[lane, m] * adding[:, None].astype(bool)
        found = (
            self._problems[lane],
            codes,
            rss[node, adding, place + 1],
            rank[node] + np.where(adding, 1 + pivot, m - 2),
        )
        if self._structured:
            masks = sets.unpack(codes, len(space.terms))
            whole = masks @ space.terms.widths - len(space.forced_columns) == found[3] - self._least_rank
            found = tuple(array[whole & ~space.terms.lacking(masks)] for array in found)  # type: ignore[assignment]
        self._offer(*found)

    def _expand(self, m: int, parts: list[Nodes]) -> Nodes:
        matrices, *rest = zip(*parts, strict=True)
        keep, lane, kept, dropped, rank = map(np.concatenate, rest)
        count, width = len(lane), _width(m)
        length = _capacity(m) if COMPILED.get() else count
        parents, keeps, limits = (
            aligned_empty((length, 2, width, width)),
            np.zeros((length, 2), bool),
            np.zeros((length, 2, width)),
        )
        np.concatenate(matrices, out=parents[:count])
        parents[count:], keeps[:count] = 1, keep
        by_columns = self._limits(lane, kept, rank, m + 1)
        limits[:count, 0, :m], limits[:count, 1, :m] = by_columns[:, :-1], by_columns[:, 1:]
        nodes, rss, promising = bound.expand(parents, keeps, limits, m)
        self._report(lane, kept, rank, rss[:count], by_columns[:, [m - 2, 2]], m, pivot=True)

        bit, promising = self._bit[lane, m], promising[:count]
        if self._structured:
            promising = promising & ~np.column_stack(
                [(bit & kept).any(1), (self._wanted[lane, m] & dropped).any(1)]
            )
        node, keeping = np.nonzero(promising)
        keep, narrow = np.column_stack([keeping == 0, keeping == 1]), _width(m - 1)
        bit = bit[node]
        return (
            nodes[node, :, :narrow, :narrow],
            keep,
            lane[node],
            kept[node] | bit * keep[:, 1:],
            dropped[node] | bit * keep[:, :1],
            rank[node] + keeping,
        )
