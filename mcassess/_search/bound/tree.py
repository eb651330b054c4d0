"""Branch and bound on moments, for many problems on one frontier. `_kernels.bound` has the algebra.

The tree decides columns, strongest first. Whole terms and the order of interactions are enforced
by discarding children and models that break them.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..._engine.constant import Constant, aligned_empty
from ..._engine.target import present_target
from .. import bitsets
from ..objective import Goal
from ..stepwise.walk import Walk
from . import kernel as bound
from .frontier import Frontier, Nodes

_TILE = 16  # nodes that a CPU works on at once
_NODES_PER_ANCESTOR = 4  # in one call of the kernel


def _width(undecided: int) -> int:
    """Room for the response too, padded so that few kernels are compiled."""
    step = bound.STAGE if undecided < 48 else 16
    return (undecided // step + 1) * step


def _capacity(undecided: int) -> int:
    return max(1, present_target().block_values // (4 * _TILE * _width(undecided) ** 2)) * _TILE


def _padded(array: np.ndarray, length: int) -> np.ndarray:
    if not present_target().compiled:
        return array
    padded = aligned_empty((length, *array.shape[1:])).view(array.dtype)
    padded[: len(array)], padded[len(array) :] = array, 0
    return padded


def _tile(length: int) -> int:
    return length if present_target().accelerator else _TILE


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
        self._bit = np.pad(bitsets.singles(len(space.terms))[term], in_place)
        self._bits_up_to = np.bitwise_or.accumulate(self._bit, 1)
        self._wanted = self._bit | np.pad(bitsets.pack(space.terms.needs)[term], in_place)
        self._structured = space.terms.hierarchical or space.slots.shape[1] > 1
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
        forced = np.tile(bitsets.pack(self._goal.space.forced), (N, 1))
        rank = np.full(N, self._least_rank)
        rss = (roots[:, :, 0, :1] - roots[:, :, 0, places] ** 2 / roots[:, :, places, places]) * [[-1], [1]]
        limits = self._limits(lane, forced, rank, P + 1)
        self._report(lane, forced, rank, rss, limits[:, [P - 1, 1]], P + 1, pivot=False)
        frontier = Frontier(_capacity, self._expand)
        if P >= 4:
            frontier.push(P, (roots, lane, forced, 0 * forced, rank))
        return frontier

    def _limits(self, lane: np.ndarray, kept: np.ndarray, rank: np.ndarray, count: int) -> np.ndarray:
        """(L, count): the RSS below which a model with 0, 1, ... more columns may matter."""
        more, problem, size = np.arange(count), self._problems[lane, None], bitsets.sizes(kept)[:, None]
        if self._goal.criterion:
            limits = self._goal.limit(problem, size + np.maximum(more - self._spare, 0), rank[:, None] + more)
        else:
            limits = by_terms = self._goal.limits_from(problem[:, 0], size[:, 0], count)
            for fewer in range(1, min(self._spare, count - 1) + 1):
                limits = np.maximum(limits, by_terms[:, np.maximum(more - fewer, 0)])
        limits *= self._slack[lane, None]
        return limits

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
        flags = rss[:, :, 1:m] <= limits[..., None]
        node, adding, place = np.unravel_index(np.flatnonzero(flags), flags.shape)
        if not len(node):
            return
        space, lane = self._goal.space, lane[node]
        one = self._bit[lane, place + 1]
        if self._structured:  # where places share a term, one that is left out may not take it away
            flags = np.arange(m - 1) != place[:, None]
            others = np.bitwise_or.reduce(self._bit[lane, 1:m] * flags[..., None], 1)
        else:
            others = self._bits_up_to[lane, m - 1] ^ one
        codes = kept[node] | np.where(adding[:, None], one | self._bit[lane, m] if pivot else one, others)
        found = (
            self._problems[lane],
            codes,
            rss[node, adding, place + 1],
            rank[node] + np.where(adding, 1 + pivot, m - 2),
        )
        if self._structured:
            masks = bitsets.unpack(codes, len(space.terms))
            whole = (masks & ~space.forced) @ space.terms.widths == found[3] - self._least_rank
            found = tuple(array[whole & ~space.terms.lacking(masks)] for array in found)  # type: ignore[assignment]
        self._offer(*found)

    def _expand(self, top: int, parts: list[Nodes]) -> tuple[int, list[Nodes]]:
        """Take stored nodes down one stage."""
        matrices, *rest = zip(*parts, strict=True)
        count, width, capacity = sum(map(len, matrices)), _width(top), _capacity(top)
        ancestors = aligned_empty((capacity if present_target().compiled else count, 2, width, width))
        np.concatenate(matrices, out=ancestors[:count])
        stored = Constant(ancestors)
        nodes, last = (
            (np.arange(count), np.zeros(count, int), *map(np.concatenate, rest)),
            top - top % bound.STAGE - 1,
        )
        length = capacity * (_NODES_PER_ANCESTOR if present_target().compiled else 1)
        for m in range(top, last, -1):
            children = [self._children(stored, top, m, length, *part) for part in _batches(nodes, length)]
            nodes = (
                children[0] if len(children) == 1 else tuple(map(np.concatenate, zip(*children, strict=True)))
            )
            if not len(nodes[0]):
                return last, []
        below: list[Nodes] = []
        length = _capacity(last)
        for index, path, *others in _batches(nodes, length):
            paths = _padded(index, length), _padded(path, length), len(index)
            made = bound.descendants(stored, top, last, *paths, width=_width(last), tile=_tile(length))
            below.append(
                (made[: len(index)].copy() if 4 * len(index) < length else made[: len(index)], *others)
            )
        return last, below

    def _children(self, ancestors: Constant, top: int, m: int, length: int, *nodes: np.ndarray) -> Nodes:
        index, path, lane, kept, dropped, rank = nodes
        limits = self._limits(lane, kept, rank, ancestors.shape[-1])
        padded = (_padded(array, length) for array in (index, path, limits))
        rss, flags = bound.judge(ancestors, top, m, *padded, len(index), tile=_tile(length))
        promising, hit = flags[: len(index), :2], np.flatnonzero(flags[: len(index), 2])
        if len(hit):
            self._report(
                lane[hit], kept[hit], rank[hit], rss[hit], limits[hit[:, None], [m - 2, 2]], m, pivot=True
            )
        if self._structured:
            broken = (self._bit[lane, m] & kept).any(1), (self._wanted[lane, m] & dropped).any(1)
            promising = promising & ~np.column_stack(broken)
        node, keeping = np.divmod(np.flatnonzero(promising), 2)
        lane = lane[node]
        bit = self._bit[:, m].take(lane, 0)
        added = bit * keeping[:, None].astype(bool)
        return (
            index[node],
            path[node] | keeping << top - m,
            lane,
            kept.take(node, 0) | added,
            dropped.take(node, 0) | bit ^ added,
            rank[node] + keeping,
        )


def _batches(nodes: Nodes, size: int) -> Iterator[Nodes]:
    return (tuple(array[start : start + size] for array in nodes) for start in range(0, len(nodes[0]), size))
