"""From nodes to the scores of all the subsets below them. `choose_ending` chooses the last steps' route."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._basics import tolerances
from ..._engine.run import checkpoint
from ..._linear.gram_schmidt import Orthogonalised
from .. import bitsets
from . import compiled, last_terms
from .collectors import Leaves, Limit
from .last_terms import Completed
from .nodes import Nodes
from .plan import EnumerationPlan
from .scorers import Scorers

type Ending = Callable[[Nodes], Iterator[Leaves]]

_NODE_VALUES = 1 << 18
_TRIPLES_FROM = 32  # terms left, at which adding three at once beats branching
_NO_RANK = np.zeros(1, int)


class _KernelTails(NamedTuple):
    """The subsets that a kernel adds to each node."""

    picked: np.ndarray | None  # their numbers, unless they are in that order
    codes: np.ndarray  # (L, W)
    sizes: np.ndarray  # (L, 1)


@dataclass(frozen=True)
class Descent:
    """Decides one term at a time for many nodes together, until an ending can finish them."""

    plan: EnumerationPlan
    scorers: Scorers
    limit: Limit | None  # the collector's

    def leaves_below(self, nodes: Nodes) -> Iterator[Leaves]:
        stack = [nodes]
        while stack:
            checkpoint()
            nodes = stack.pop()
            ending = self.choose_ending(nodes)
            if ending is None:
                stack += self._divided(nodes)
            else:
                yield from ending(nodes)

    def choose_ending(self, nodes: Nodes) -> Ending | None:
        """The route by which to score all the subsets below these nodes, or None if it is too soon."""
        plan = self.plan
        if nodes.depth == len(plan.order):
            return self._as_they_are
        if nodes.depth == plan.kernel_depth:
            return self._by_screen if plan.screens else self._by_kernel
        rooms = self._tight_rooms(nodes)
        if rooms and (plan.order.room(nodes) == rooms[0]).all():
            return self._by_boxes if nodes.depth >= plan.plain_depth else self._by_lists
        return None

    def _tight_rooms(self, nodes: Nodes) -> list[int]:
        """The nodes' rooms that are small enough to fill at once."""
        order = self.plan.order
        adds_triples = nodes.depth >= self.plan.plain_depth and len(order) - nodes.depth >= _TRIPLES_FROM
        return order.tight_rooms(nodes, 3 if adds_triples else 2)

    def _divided(self, nodes: Nodes) -> list[Nodes]:
        """Nearly full nodes apart from the others; or halves, to bound memory; or else the children."""
        order = self.plan.order
        if rooms := self._tight_rooms(nodes):
            room = order.room(nodes)
            groups = [room > rooms[-1], *(room == tight for tight in reversed(rooms))]
            return [nodes.select(np.flatnonzero(group)) for group in groups if group.any()]
        values = len(nodes) * max(state.values_per_node for state in nodes.states)
        if len(nodes) > 1 and values > _NODE_VALUES:
            return nodes.halves()
        return [order.branch(nodes)]

    # --- The endings ---

    def _as_they_are(self, nodes: Nodes) -> Iterator[Leaves]:
        nothing = np.zeros_like(nodes.codes[:1])
        yield self._leaves(nodes, Completed(nodes.states, tails=nothing, allowed=None))

    def _by_lists(self, nodes: Nodes) -> Iterator[Leaves]:
        yield from self._as_they_are(nodes)
        for count in self._counts_to_add(nodes):
            for completed in last_terms.by_lists(self.plan.order, nodes, count):
                checkpoint()
                yield self._leaves(nodes, completed)

    def _by_boxes(self, nodes: Nodes) -> Iterator[Leaves]:
        yield from self._as_they_are(nodes)
        for count in self._counts_to_add(nodes):
            for box in last_terms.by_boxes(self.plan.order, nodes, count):
                checkpoint()
                yield Leaves(
                    box.heads, box.tails, box.rank, _NO_RANK, self.scorers.totals(box.parts), box.allowed
                )

    def _by_kernel(self, nodes: Nodes) -> Iterator[Leaves]:
        tails = self._kernel_tails
        room = self.plan.order.room(nodes)
        for span, parts in compiled.all_scores(nodes, tails.picked):
            allowed = None
            if tails.sizes[-1, 0] > room[span].min():
                allowed = tails.sizes <= room[span]
            scores = self.scorers.totals(parts)
            yield Leaves(nodes.codes[span], tails.codes, nodes.rank[span], tails.sizes, scores, allowed)

    def _by_screen(self, nodes: Nodes) -> Iterator[Leaves]:
        for passed in compiled.screen(self.plan.order, nodes, self._screen_limit):
            yield from self.leaves_below(passed)

    # --- What they share ---

    def _counts_to_add(self, nodes: Nodes) -> range:
        """For nodes that all have the same room."""
        return range(1, int(self.plan.order.room(nodes)[0]) + 1)

    def _screen_limit(self, size: np.ndarray, rank: np.ndarray) -> np.ndarray:
        assert self.limit is not None
        (scorer,) = self.scorers.members
        return (self.limit(size, rank) - scorer.offset) * (1 + tolerances.SCREEN_SLACK)

    @cached_property
    def _kernel_tails(self) -> _KernelTails:
        order = self.plan.order
        depth = self.plan.kernel_depth
        assert depth is not None
        codes = order.tails(depth, len(order) - depth)
        picked = None
        if self.limit is not None:
            picked = np.argsort(bitsets.sizes(codes).astype(np.int8), kind="stable").astype(np.int32)
            codes = codes[picked]
        return _KernelTails(picked, codes, bitsets.sizes(codes)[:, None])

    def _leaves(self, nodes: Nodes, completed: Completed) -> Leaves:
        """Score models that have all their columns in."""
        shape = len(completed.tails), len(nodes)
        scores = self.scorers.totals([state.score().reshape(shape) for state in completed.states])
        if self._order_matters:
            codes = nodes.codes | completed.tails[:, None]
            again = self._have_aliased_columns(codes, completed)
            for name, refitted in self.scorers.refit(codes[again]).scores.items():
                scores[name][again] = refitted
        rank = completed.states[0].rank[:, 0].reshape(shape)
        return Leaves(nodes.codes, completed.tails, rank, _NO_RANK, scores, completed.allowed)

    @cached_property
    def _order_matters(self) -> bool:
        """Whether forced columns have gone ahead of others, where test rows can show it.

        Of some dependent columns, the last in the columns' own order must be the aliased one.
        """
        if not any(isinstance(state, Orthogonalised) and state.n_test for state in self.plan.root.states):
            return False
        space = self.scorers.space
        return space.forced_columns.max(initial=-1) > space.free_columns.min(initial=len(space.terms.columns))

    def _have_aliased_columns(self, codes: np.ndarray, completed: Completed) -> np.ndarray:
        """For (L, N, W) subsets: in any fold of any scorer."""
        terms = self.scorers.space.terms
        full_rank = bitsets.unpack(codes, len(terms)) @ terms.widths + self.scorers.factor.intercept
        least_rank = np.min([state.rank.min(1) for state in completed.states], 0)
        return least_rank.reshape(full_rank.shape) < full_rank
