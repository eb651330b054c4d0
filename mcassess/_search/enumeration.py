"""Score every allowed subset, deciding one term at a time for many partial subsets together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._data.terms import Space, subsets_up_to
from .._engine.run import checkpoint, run
from .._kernels import enumeration
from .._kernels.backend import COMPILED
from .._kernels.enumeration import SCREEN_TAIL, Moments
from .._kernels.tableau import Tableau
from . import codes as sets
from .goal import NO_DEADLINE, Deadline
from .sinks import Best, Leaves, Table
from .tracks import Tracks

_LANES = 128  # partial subsets in one call of a kernel, times their folds
_NODE_VALUES = 1 << 18
_TASK_SUBSETS = 1 << 20
_KERNEL_LEVELS = {True: 14, False: 13}  # by whether the leaves are only screened
_LEAST_KERNEL_LEVELS = 7
_FLOOD = 1024  # so many runs of leaves pass a screen that a second screen costs less than they do


@dataclass(frozen=True)
class Nodes:
    """Subsets of the terms before `level`."""

    level: int
    codes: np.ndarray
    states: list[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def select(self, index: np.ndarray | slice) -> Self:
        return type(self)(self.level, self.codes[index], [state.select(index) for state in self.states])

    def halves(self) -> tuple[Self, Self]:
        return self.select(slice(len(self) // 2)), self.select(slice(len(self) // 2, None))


def _include(state: Any, count: int) -> Any:
    for _ in range(count):
        state = state.include()
    return state


def _padded(array: np.ndarray | None, lanes: slice, length: int) -> np.ndarray | None:
    """(m, m, N, K) moments of some nodes as (m, m, K, length), the last node repeated."""
    if array is None:
        return None
    part = array[:, :, lanes].swapaxes(2, 3)
    return (
        part
        if part.shape[3] == length
        else np.pad(part, [(0, 0)] * 3 + [(0, length - part.shape[3])], "edge")
    )


class Enumeration:
    def __init__(self, space: Space, tracks: Tracks, sink: Table | Best) -> None:
        self._space, self._tracks, self._sink = space, tracks, sink
        terms, free, natural = space.terms, space.free, space.free_columns
        related = terms.needs[np.ix_(free, free)]
        plain = (terms.widths[free] == 1) & ~related.any(0) & ~related.any(1)
        named = tracks.states(sink.names, natural)
        self._names = [name for name, _ in named]
        states: list[Any] = [state for _, state in named]
        on_moments = all(isinstance(state, Moments) for state in states)
        self._screens = isinstance(sink, Best) and on_moments and states[0].G.shape[3] == 1
        levels = min(_KERNEL_LEVELS[self._screens], plain.sum(), len(free) - 8)
        dense = 32 * subsets_up_to(len(free), space.max_size - space.min_size) >= 1 << len(free)
        usable = COMPILED.get() and on_moments and dense and levels >= _LEAST_KERNEL_LEVELS
        self._kernel_level = len(free) - int(levels) if usable else -1
        cost = 32 if not on_moments else min(2, max(state.G.shape[3] for state in states))
        self._task_subsets = _TASK_SUBSETS * (8 if usable and self._screens else 1) // cost

        order = np.argsort(plain & usable, kind="stable")  # the kernels take plain terms only
        slots = space.slots[order]
        self._root = Nodes(
            0, sets.pack(space.forced)[None], [state.fan(slots[slots >= 0][None]) for state in states]
        )
        self._terms, self._widths = free[order], terms.widths[free[order]]
        self._bits, self._needs = sets.singles(len(terms))[self._terms], sets.pack(terms.needs)[self._terms]
        forced_later = space.forced_columns.max(initial=-1) > natural.min(initial=len(terms.columns))
        self._order_matters = forced_later and any(isinstance(s, Tableau) and s.n_test for s in states)

    def run(self, deadline: Deadline = NO_DEADLINE) -> bool:
        """Whether every subset was seen in time."""
        whole, tasks = self._subsets(self._root), self._tasks(self._root)
        finished = False

        def in_time() -> Iterator[Nodes]:
            nonlocal finished
            for task in tasks:
                if deadline.passed:
                    return
                yield task
            finished = True

        def collect(_: Nodes, digests: list) -> None:
            for digest in digests:
                self._sink.collect(digest)

        every = [self._root] if whole <= min(self._task_subsets, _TASK_SUBSETS >> 2) else in_time()
        run(
            self._work,
            every,
            collect,
            label="Subsets",
            share=lambda task: self._subsets(task) / whole,
            remote=whole > 8 * self._task_subsets,
        )
        return finished or isinstance(every, list)

    def _subsets(self, nodes: Nodes) -> int:
        rooms, counts = np.unique(self._space.max_size - sets.sizes(nodes.codes), return_counts=True)
        left = len(self._terms) - nodes.level
        return sum(
            int(count) * subsets_up_to(left, int(room)) for room, count in zip(rooms, counts, strict=True)
        )

    def _tasks(self, nodes: Nodes) -> Iterator[Nodes]:
        stack = [nodes]
        while stack:
            nodes = stack.pop()
            if self._subsets(nodes) <= self._task_subsets:
                yield nodes
            elif len(nodes) > 1:
                stack += nodes.halves()
            elif self._nearly_full(nodes).all():
                yield nodes
            else:
                stack.append(self._branch(nodes))

    def _nearly_full(self, nodes: Nodes) -> np.ndarray:
        room = self._space.max_size - sets.sizes(nodes.codes)
        return (room <= 2) & (room < len(self._terms) - nodes.level)

    def _work(self, task: Nodes) -> list:
        digests: list = []

        def emit(leaves: Leaves) -> None:
            if (digest := self._sink.digest(leaves)) is not None:
                digests.append(digest)

        with np.errstate(all="ignore"):
            self._descend(task, emit)
        return digests

    def _descend(self, nodes: Nodes, emit: Callable, use_kernel: bool = True) -> None:
        stack = [nodes]
        while stack:
            checkpoint()
            nodes = stack.pop()
            nearly_full = self._nearly_full(nodes)
            if nodes.level == len(self._terms):
                emit(self._leaves(nodes, nodes.states, 0 * nodes.codes[:1]))
            elif use_kernel and nodes.level == self._kernel_level:
                (self._screen if self._screens else self._all_leaves)(nodes, emit)
            elif nearly_full.any():
                room = self._space.max_size - sets.sizes(nodes.codes)
                for count in np.unique(room[nearly_full]):
                    self._complete(nodes.select(np.flatnonzero(room == count)), count, emit)
                stack += [nodes.select(np.flatnonzero(~nearly_full))] * (not nearly_full.all())
            elif len(nodes) > 1 and len(nodes) * max(s.values_per_node for s in nodes.states) > _NODE_VALUES:
                stack += nodes.halves()
            else:
                stack.append(self._branch(nodes))

    def _branch(self, nodes: Nodes) -> Nodes:
        width, eligible = self._widths[nodes.level], ~(self._needs[nodes.level] & ~nodes.codes).any(1)
        adding = nodes if eligible.all() else nodes.select(np.flatnonzero(eligible))
        states = [
            old.skip(width).join(_include(new, width))
            for old, new in zip(nodes.states, adding.states, strict=True)
        ]
        return Nodes(
            nodes.level + 1, np.concatenate([nodes.codes, adding.codes | self._bits[nodes.level]]), states
        )

    def _leaves(
        self, nodes: Nodes, states: list, tails: np.ndarray, allowed: np.ndarray | None = None
    ) -> Leaves:
        shape = len(tails), len(nodes)
        scores = self._tracks.totals(
            [(name, state.score().reshape(shape)) for name, state in zip(self._names, states, strict=True)]
        )
        if self._order_matters:
            # Which column is aliased shows in the test rows, and must follow the columns' own order.
            masks = sets.unpack(nodes.codes | tails[:, None], len(self._space.terms))
            least = np.min([state.rank.min(1) for state in states], 0).reshape(shape)
            again = least < masks @ self._space.terms.widths + self._tracks.factor.intercept
            exact = self._tracks.score(masks[again])[1]
            for name, score in scores.items():
                score[again] = exact[name]
        return Leaves(
            nodes.codes, tails, states[0].rank[:, 0].reshape(shape), np.zeros(1, int), scores, allowed
        )

    def _complete(self, nodes: Nodes, room: int, emit: Callable) -> None:
        """Add up to `room` more terms in every way, carrying no columns but theirs."""
        widths = self._widths[nodes.level :]
        starts, count = np.cumsum(widths) - widths, len(widths)
        choices = [
            np.empty((0, 1), int),
            np.arange(count)[None],
            np.array(np.triu_indices(count * (room > 1), 1)),
        ]
        bits, needs, within = self._bits[nodes.level :], self._needs[nodes.level :], np.arange(widths.max())
        for chosen in choices[: room + 1]:
            total = widths[chosen].sum(0)
            for width in np.flatnonzero(np.bincount(total)).tolist():
                alike = chosen[:, total == width]
                size = max(
                    1,
                    _NODE_VALUES
                    // (len(nodes) * (width + 1) * max(s.values_per_column for s in nodes.states)),
                )
                for start in range(0, alike.shape[1], size):
                    checkpoint()
                    part = alike[:, start : start + size]
                    columns, tails, allowed = starts[part.T], np.bitwise_or.reduce(bits.take(part, 0)), None
                    if len(within) > 1:
                        columns = (columns[..., None] + within)[within < widths[part.T, None]].reshape(
                            len(tails), width
                        )
                    if needs.any():
                        allowed = ~((np.bitwise_or.reduce(needs[part]) & ~tails)[:, None] & ~nodes.codes).any(
                            2
                        )
                    emit(
                        self._leaves(
                            nodes,
                            [_include(state.fan(columns), width) for state in nodes.states],
                            tails,
                            allowed,
                        )
                    )

    def _tails(self, level: int, count: int) -> np.ndarray:
        """The subsets of `count` terms from `level` on, in the kernels' order."""
        tails = 0 * self._bits[:1]
        for bit in self._bits[level : level + count][::-1]:
            tails = np.concatenate([tails, tails | bit])
        return tails

    def _all_leaves(self, nodes: Nodes, emit: Callable) -> None:
        tails, parts = self._tails(nodes.level, len(self._terms) - nodes.level), []
        for name, state in zip(self._names, nodes.states, strict=True):
            length = _LANES // 2 if state.G.shape[3] < 4 else _LANES // 8
            spans = [slice(start, start + length) for start in range(0, len(nodes), length)]
            scores = [
                enumeration.all_leaves(*(_padded(M, span, length) for M in (state.G, state.T)))
                for span in spans
            ]
            parts.append(
                (name, (scores[0] if len(scores) == 1 else np.concatenate(scores, 1))[:, : len(nodes)])
            )
        added, size = sets.sizes(tails)[:, None], sets.sizes(nodes.codes)
        allowed = (
            None if size.max() + added.max() <= self._space.max_size else size + added <= self._space.max_size
        )
        emit(
            Leaves(nodes.codes, tails, nodes.states[0].rank[:, 0], added, self._tracks.totals(parts), allowed)
        )

    def _screen(self, nodes: Nodes, emit: Callable) -> None:
        """Find the runs of leaves that hold a contender, and enumerate only those again."""
        assert isinstance(self._sink, Best)
        upper, offset = (
            len(self._terms) - nodes.level - SCREEN_TAIL,
            self._tracks.offsets.get(self._names[0], 0),
        )
        more, prefixes = np.arange(upper + SCREEN_TAIL + 1)[:, None], self._tails(nodes.level, upper)
        state, found = nodes.states[0], []

        def revisit(prefix: np.ndarray, node: np.ndarray) -> None:
            again = state.select(node)
            for bit in reversed(range(upper)):
                again = again.include(prefix >> bit & 1)
            self._descend(
                Nodes(nodes.level + upper, nodes.codes[node] | prefixes[prefix], [again]), emit, False
            )

        for start in range(0, len(nodes), _LANES):
            span, sample = slice(start, start + _LANES), 16
            moments = [
                None if M is None else M[:, :, 0]
                for M in (_padded(M, span, _LANES) for M in (state.G, state.T))
            ]
            size, rank = sets.sizes(nodes.codes[span]), state.rank[span, 0]
            unseen = np.ones((len(prefixes), len(size)), bool)
            while True:
                checkpoint()
                limits = (self._sink.limit(size + more, rank + more) - offset) * (1 + 1e-7)
                # A run that reaches a size with no limit yet passes; its scores still put it in order.
                windows = sliding_window_view(np.isposinf(limits), SCREEN_TAIL + 1, 0)
                unlimited = np.logical_or.reduce(windows, 2)[sets.sizes(prefixes)]
                limits = np.pad(np.nan_to_num(limits, posinf=0), ((0, 0), (0, _LANES - len(size))), "edge")
                margin = enumeration.screen(*moments, limits)[:, : len(size)]
                prefix, node = np.nonzero(unseen & (unlimited | (margin <= 0)))
                if len(node) <= max(_FLOOD, 4 * sample):
                    found.append((prefix, start + node))
                    break
                run_size = size[node] + sets.sizes(prefixes)[prefix]
                order = np.lexsort((margin[prefix, node], run_size))
                first = order[
                    np.arange(len(order)) - np.searchsorted(run_size[order], run_size[order]) < sample
                ]
                revisit(prefix[first], start + node[first])
                unseen[prefix[first], node[first]], sample = False, 8 * sample
        prefix, node = map(np.concatenate, zip(*found, strict=True))
        if len(node):
            revisit(prefix, node)
