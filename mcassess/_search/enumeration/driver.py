"""Score every allowed subset, deciding one term at a time for many partial subsets together."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._basics import tolerances
from ..._basics.caching import cached_property
from ..._engine.run import checkpoint, run
from ..._engine.target import present_target
from ..._linear.gram_schmidt import Orthogonalised
from .. import bitsets
from ..objective import NO_DEADLINE, Deadline
from ..space import Space, subsets_up_to
from . import compiled as dense
from . import last_terms as completions
from .collectors import Best, Leaves, Table
from .kernel import Moments
from .nodes import Nodes, Order
from .scorers import Tracks

_NODE_VALUES = 1 << 18
_TASK_SUBSETS = 1 << 20
_HOST_LEVELS = 7  # that fill the kernels' lanes, for more than one thread
_TRIPLES_FROM = 32  # terms left, at which adding three at once beats branching


class Enumeration:
    def __init__(self, space: Space, tracks: Tracks, sink: Table | Best) -> None:
        self._space, self._tracks, self._sink = space, tracks, sink
        terms, free, natural = space.terms, space.free, space.free_columns
        plain = terms.widths[free] == 1
        if terms.hierarchical:
            related = terms.needs[np.ix_(free, free)]
            plain &= ~related.any(0) & ~related.any(1)
        named = tracks.states(sink.names, natural)
        self._names = [name for name, _ in named]
        states: list[Any] = [state for _, state in named]
        on_moments = all(isinstance(state, Moments) for state in states)
        folds = max(state.G.shape[3] for state in states) if on_moments else 0
        self._screens = isinstance(sink, Best) and folds == 1
        self._kernel_level, self._task_subsets = -1, _TASK_SUBSETS // (min(2, folds) or 32)
        if not space.is_dense:
            self._task_subsets *= 4  # most of them come from a few nodes, at less cost
        elif present_target().compiled and on_moments:
            levels = min(dense.most_levels(self._screens, folds), int(plain.sum()), len(free) - _HOST_LEVELS)
            if levels >= dense.LEAST_LEVELS:
                self._kernel_level = len(free) - levels
                self._task_subsets = dense.lanes(self._screens, folds) << levels + 1 + self._screens

        order = np.argsort(plain & on_moments, kind="stable")  # the quick routes take plain terms only
        self._plain_level = len(free) - on_moments * int(plain.sum())
        slots = space.slots[order]
        self._root = Nodes(
            0, bitsets.pack(space.forced)[None], [state.fan(slots[slots >= 0][None]) for state in states]
        )
        self._order = Order.of(space, free[order])
        forced_later = space.forced_columns.max(initial=-1) > natural.min(initial=len(terms.columns))
        self._order_matters = forced_later and any(isinstance(s, Orthogonalised) and s.n_test for s in states)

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
        counts, left = np.bincount(bitsets.sizes(nodes.codes)).tolist(), len(self._order) - nodes.level
        most = self._space.max_size
        return sum(count * subsets_up_to(left, most - size) for size, count in enumerate(counts) if count)

    def _tasks(self, nodes: Nodes) -> Iterator[Nodes]:
        stack = [nodes]
        while stack:
            nodes = stack.pop()
            if self._subsets(nodes) <= self._task_subsets:
                yield nodes
            elif len(nodes) > 1:
                stack += nodes.halves()
            elif len(self._nearly_full(nodes, 2)):
                yield nodes
            else:
                stack.append(nodes.branch(self._order))

    def _nearly_full(self, nodes: Nodes, most: int) -> np.ndarray:
        """The nodes with room for no more than `most` terms, and for fewer than are left."""
        if self._space.max_size >= self._space.min_size + len(self._order):
            return np.empty(0, int)
        room = self._space.max_size - bitsets.sizes(nodes.codes)
        return np.flatnonzero(room <= min(most, len(self._order) - nodes.level - 1))

    def _work(self, task: Nodes) -> list:
        digests: list = []

        def emit(leaves: Leaves) -> None:
            if (digest := self._sink.digest(leaves)) is not None:
                digests.append(digest)

        with np.errstate(all="ignore"):
            self._descend(task, emit)
        return digests

    def _descend(self, nodes: Nodes, emit: Callable) -> None:
        stack = [nodes]
        while stack:
            checkpoint()
            nodes = stack.pop()
            left = len(self._order) - nodes.level
            triples = nodes.level >= self._plain_level and left >= _TRIPLES_FROM
            if not left:
                emit(self._leaves(nodes, nodes.states, self._order.tails(0, 0)))
            elif nodes.level == self._kernel_level:
                (self._screen if self._screens else self._all_leaves)(nodes, emit)
            elif len(nearly_full := self._nearly_full(nodes, 2 + triples)):
                room, rest = self._space.max_size - bitsets.sizes(nodes.codes), np.ones(len(nodes), bool)
                for count in np.unique(room[nearly_full]).tolist():
                    self._complete(nodes.select(np.flatnonzero(room == count)), count, emit)
                rest[nearly_full] = False
                stack += [nodes.select(np.flatnonzero(rest))] * bool(rest.any())
            elif len(nodes) > 1 and len(nodes) * max(s.values_per_node for s in nodes.states) > _NODE_VALUES:
                stack += nodes.halves()
            else:
                stack.append(nodes.branch(self._order))

    def _totals(self, scores: list[np.ndarray]) -> dict[str, np.ndarray]:
        return self._tracks.totals(list(zip(self._names, scores, strict=True)))

    def _leaves(
        self, nodes: Nodes, states: list, tails: np.ndarray, allowed: np.ndarray | None = None
    ) -> Leaves:
        shape = len(tails), len(nodes)
        scores = self._totals([state.score().reshape(shape) for state in states])
        if self._order_matters:
            # Which column is aliased shows in the test rows, and must follow the columns' own order.
            masks = bitsets.unpack(nodes.codes | tails[:, None], len(self._space.terms))
            least = np.min([state.rank.min(1) for state in states], 0).reshape(shape)
            again = least < masks @ self._space.terms.widths + self._tracks.factor.intercept
            exact = self._tracks.score(masks[again])[1]
            for name, score in scores.items():
                score[again] = exact[name]
        return Leaves(
            nodes.codes, tails, states[0].rank[:, 0].reshape(shape), np.zeros(1, int), scores, allowed
        )

    def _complete(self, nodes: Nodes, room: int, emit: Callable) -> None:
        emit(self._leaves(nodes, nodes.states, self._order.tails(0, 0)))
        for count in range(1, room + 1):
            if nodes.level >= self._plain_level:
                for heads, tails, rank, scores, allowed in completions.by_boxes(self._order, nodes, count):
                    checkpoint()
                    emit(Leaves(heads, tails, rank, np.zeros(1, int), self._totals(scores), allowed))
            else:
                for part in completions.by_lists(self._order, nodes, count):
                    checkpoint()
                    emit(self._leaves(nodes, *part))

    @cached_property
    def _kernel_tails(self) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
        """The subsets that a kernel adds: their places in its order if not the same, codes and sizes."""
        tails, picked = self._order.tails(self._kernel_level, len(self._order) - self._kernel_level), None
        if isinstance(self._sink, Best):
            picked = np.argsort(bitsets.sizes(tails).astype(np.int8), kind="stable").astype(np.int32)
            tails = tails[picked]
        return picked, tails, bitsets.sizes(tails)[:, None]

    def _all_leaves(self, nodes: Nodes, emit: Callable) -> None:
        (picked, tails, added), most = self._kernel_tails, self._space.max_size
        for span, scores in dense.all_scores(nodes, picked):
            size, rank = bitsets.sizes(nodes.codes[span]), nodes.states[0].rank[span, 0]
            allowed = None if size.max() + added[-1, 0] <= most else size + added <= most
            emit(Leaves(nodes.codes[span], tails, rank, added, self._totals(scores), allowed))

    def _screen(self, nodes: Nodes, emit: Callable) -> None:
        sink, offset = self._sink, self._tracks.offsets.get(self._names[0], 0)
        assert isinstance(sink, Best)
        dense.screen(
            self._order,
            nodes,
            lambda size, rank: (sink.limit(size, rank) - offset) * (1 + tolerances.SCREEN_SLACK),
            lambda runs: self._descend(runs, emit),
        )
