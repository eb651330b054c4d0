"""Branch and bound on triangular factors, for dependent or badly conditioned columns.

A node is a list of terms of which the first few are kept. One pass along the list gives the RSS of
every leading part of it. Each child drops one of the other terms and keeps those before it, and
the node's own RSS bounds everything below.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._blocks.block import Block
from ..._engine.limits import Deadline
from ..._engine.run import checkpoint
from ..._linear.factor import Factor, factors_of, listing
from .. import bitsets, records, seeds
from ..objective import Models, Objective
from ..stepwise.walk import Walk

_BATCH = 256


class _Lists(NamedTuple):
    """L nodes."""

    lane: np.ndarray  # which of the search's problems
    terms: np.ndarray  # (L, free terms) places in space.free, padded with -1
    n_kept: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return (self.terms >= 0).sum(1)


class _Prefixes(NamedTuple):
    """The models of the first 0, 1, ... terms of each list. Past its end, they repeat the last."""

    masks: np.ndarray  # (L, free terms + 1, T)
    rss: np.ndarray  # (L, free terms + 1)
    rank: np.ndarray


def search(block: Block, objective: Objective, problems: np.ndarray, deadline: Deadline) -> bool:
    """Offer the objective every model of those problems that matters. Whether that was done in time."""
    space = objective.space
    factor = factors_of(block, problems)
    forward = seeds.forward(block, space, factor, problems, len(space.free))
    objective.offer(seeds.models_along(forward, problems))

    tree = _ListTree(objective, factor, problems)
    stack = [_roots(forward)]
    while stack and not deadline.passed:
        checkpoint()
        nodes = _pop_batch(stack)
        prefixes = tree.fit(nodes)
        objective.offer(tree.contenders(nodes, prefixes))
        children = tree.children(nodes, prefixes)
        if records.length(children):
            stack.append(children)
    return not stack


def _roots(forward: Walk) -> _Lists:
    """The strongest term first; or where the fit is perfect, the terms' own order, which settles ties."""
    n_terms, n_lanes = forward.moved.shape
    is_perfect = forward.rss[-1, :, None] == 0
    terms = np.where(is_perfect, np.arange(n_terms), forward.moved.T)
    return _Lists(np.arange(n_lanes), terms, n_kept=np.zeros(n_lanes, int))


def _pop_batch(stack: list[_Lists]) -> _Lists:
    parts = [stack.pop()]
    while stack and sum(map(records.length, parts)) < _BATCH:
        parts.append(stack.pop())
    nodes = records.join(parts)
    if records.length(nodes) > _BATCH:
        stack.append(records.copy(records.view(nodes, slice(_BATCH, None))))
    return records.view(nodes, slice(_BATCH))


@dataclass(frozen=True)
class _ListTree:
    """The steps of a search of some problems, each in a lane of its own."""

    objective: Objective
    factor: Factor
    problems: np.ndarray

    @cached_property
    def _columns(self) -> np.ndarray:
        """Of each free term, and then none, for the padding of lists."""
        space = self.objective.space
        return np.vstack([space.columns_by_term, np.full(space.widest, -1)])

    @cached_property
    def _masks(self) -> np.ndarray:
        """The same as (free terms + 1, T) flags."""
        space = self.objective.space
        return np.append(space.free, -1)[:, None] == np.arange(len(space.terms))

    @cached_property
    def _counts(self) -> np.ndarray:
        """The free terms in each prefix."""
        return np.arange(len(self.objective.space.free) + 1)

    def fit(self, nodes: _Lists) -> _Prefixes:
        space = self.objective.space
        n_nodes = records.length(nodes)
        forced = np.tile(space.forced_columns, (n_nodes, 1))
        with_gaps = np.column_stack([forced, self._columns[nodes.terms].reshape(n_nodes, -1)])
        places = listing(with_gaps >= 0)
        columns = np.where(places >= 0, np.take_along_axis(with_gaps, places, 1), -1)
        by_column = self.factor.solve(nodes.lane, columns)

        added = self._masks[np.column_stack([np.full(n_nodes, -1), nodes.terms])]
        masks = np.logical_or.accumulate(added, 1) | space.forced
        n_columns = masks @ space.terms.widths
        rss = np.take_along_axis(by_column.rss, n_columns, 1)
        rank = np.take_along_axis(by_column.rank, n_columns, 1)
        return _Prefixes(masks, rss, rank)

    def contenders(self, nodes: _Lists, prefixes: _Prefixes) -> Models:
        """The prefixes that no ancestor had, and that are whole and within their limits."""
        space = self.objective.space
        problem = self.problems[nodes.lane]
        is_new = (self._counts >= nodes.n_kept[:, None]) & (self._counts <= nodes.lengths[:, None])
        limit = self.objective.limit(problem[:, None], space.min_size + self._counts, prefixes.rank)
        node, end = np.nonzero(is_new & ~space.terms.lacking(prefixes.masks) & (prefixes.rss <= limit))
        codes = bitsets.pack(prefixes.masks[node, end])
        return Models(problem[node], codes, prefixes.rss[node, end], prefixes.rank[node, end])

    def children(self, nodes: _Lists, prefixes: _Prefixes) -> _Lists:
        """The child that drops place i holds new models of more than i terms, so one of those must matter."""
        matters = self._sizes_that_matter(nodes, prefixes)
        matters_from = np.logical_or.accumulate(matters[:, ::-1], 1)[:, ::-1]
        places = self._counts[:-1]
        wanted = matters_from[:, 1:] & (places >= nodes.n_kept[:, None])
        parent, dropped = np.argwhere(wanted)[::-1].T  # those that drop weak terms first, to tighten limits

        terms = np.column_stack([nodes.terms[parent], np.full(len(parent), -1)])
        closed_up = np.where(places < dropped[:, None], terms[:, :-1], terms[:, 1:])
        return _Lists(nodes.lane[parent], closed_up, n_kept=dropped)

    def _sizes_that_matter(self, nodes: _Lists, prefixes: _Prefixes) -> np.ndarray:
        """(L, free terms + 1): whether a model below each node that has so many may be within its limit.

        Such a model has no less RSS than the whole list, and is held to the rank of the prefix that is
        one term shorter.
        """
        problem = self.problems[nodes.lane, None]
        size = self.objective.space.min_size + self._counts
        rank = prefixes.rank[:, np.maximum(self._counts - 1, 0)]
        limit = self.objective.limit(problem, size, rank)
        matters = (prefixes.rss[:, -1:] <= limit) & (self._counts < nodes.lengths[:, None])
        if (limit == 0).any():
            matters &= (limit > 0) | self._could_win_ties(self.objective.cell(problem, size), prefixes.masks)
        return matters

    def _could_win_ties(self, cell: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Perfect fits all tie, so that only their order can end the search."""
        top = self.objective.top
        held = top.entries()
        weakest = np.full(len(top.limits), np.inf)
        np.minimum.at(weakest, held.cell, self._precedence(bitsets.unpack(held.codes, masks.shape[-1])))
        return self._precedence(masks) > weakest[cell]

    def _precedence(self, masks: np.ndarray) -> np.ndarray:
        """Greater for the model that wins a tie: the smaller, where sizes compete, and then the earlier."""
        earliness = masks @ 0.5 ** np.arange(1, masks.shape[-1] + 1)
        return earliness if self.objective.by_size else earliness - masks.sum(-1)
