"""Take nodes through all their remaining terms in compiled kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._engine.batches import spans
from ..._engine.run import checkpoint
from ..._engine.target import present_target
from .. import bitsets, records
from ..top_k import places
from . import kernel
from .collectors import Limit
from .kernel import SCREEN_TAIL, STORED_WIDTH
from .nodes import Nodes, Order
from .states import Moments

LEAST_TERMS = STORED_WIDTH - 1
_SCREEN_LANES = 64  # nodes in one call of a kernel
_LEAF_LANES = 64  # and there, times their folds
_LEAST_LEAF_LANES = 8
_FLOOD = 1024  # so many runs of leaves pass a screen that a second screen costs less than they do
_FIRST_SAMPLE = 16  # runs of each size that are then visited before it


def lanes(screens: bool, n_folds: int) -> int:
    """The nodes in one call: a power of 2."""
    if screens:
        return _SCREEN_LANES
    return max(_LEAST_LEAF_LANES, _LEAF_LANES // 2 ** int(np.log2(n_folds)))


def most_terms(screens: bool, n_folds: int) -> int:
    """As many as the target's block size has room for. Under NumPy, none."""
    target = present_target()
    if not target.compiled:
        return 0
    n_nodes = lanes(screens, n_folds)
    if not target.accelerator:  # a CPU stores one path down the tree, and the results
        values_each = 32 * n_nodes / 2**SCREEN_TAIL if screens else 2 * n_nodes
    elif screens:  # a GPU stores a whole depth; blocks of eight times the usual size keep it busy
        values_each = n_nodes * STORED_WIDTH**2 / 2**LEAST_TERMS / 8
    else:
        values_each = n_nodes * n_folds
    return int(np.log2(target.block_values / values_each))


def all_scores(nodes: Nodes, picked: np.ndarray | None) -> Iterator[tuple[slice, list[np.ndarray]]]:
    """For a few nodes at a time, each scorer's (subsets of the remaining terms, nodes) part."""
    n_lanes = lanes(screens=False, n_folds=max(state.n_folds for state in nodes.states))
    for span in spans(len(nodes), n_lanes):
        checkpoint()
        parts = []
        for state in nodes.states:
            train, test = _in_lanes(state, span, n_lanes)
            scores = kernel.all_leaves(train, test, picked, breadth_first=present_target().accelerator)
            parts.append(scores[: span.stop - span.start].T)
        yield span, parts


def screen(order: Order, nodes: Nodes, limit: Limit) -> Iterator[Nodes]:
    """The nodes SCREEN_TAIL terms from the end that have a subset within its limit below them.

    The caller must score each yield before it asks for the next. Where loose limits let a flood
    through, a sample of the best goes first, and the rest meet the limits that it leaves.
    """
    screening = _Screening(order, nodes, limit)
    passed = []
    for span in spans(len(nodes), _SCREEN_LANES):
        visited: list[_Runs] = []
        sample = _FIRST_SAMPLE
        runs = screening.passing(span, visited)
        while records.length(runs) > max(_FLOOD, 4 * sample):
            best = screening.best_of_each_size(runs, sample)
            yield screening.nodes_above(best)
            visited.append(best)
            sample *= 8
            runs = screening.passing(span, visited)
        passed.append(runs)
    runs = records.join(passed)
    if records.length(runs):
        yield screening.nodes_above(runs)


class _Runs(NamedTuple):
    """L runs of subsets. Those of a run differ only in the last SCREEN_TAIL terms."""

    node: np.ndarray
    prefix: np.ndarray  # the number of its subset of the terms between the node's and those
    margin: np.ndarray  # its least score, less any limit


@dataclass(frozen=True)
class _Screening:
    """The steps of screening some nodes, which have one scorer with one fold."""

    order: Order
    nodes: Nodes
    limit: Limit

    @property
    def _n_between(self) -> int:
        return len(self.order) - self.nodes.depth - SCREEN_TAIL

    @cached_property
    def _prefixes(self) -> np.ndarray:
        return self.order.tails(self.nodes.depth, self._n_between)

    def passing(self, span: slice, visited: list[_Runs]) -> _Runs:
        """The runs below those nodes that pass the present limits, but for those already visited."""
        checkpoint()
        count = span.stop - span.start
        added = np.arange(self._n_between + SCREEN_TAIL + 1)[:, None]
        limits = self.limit(bitsets.sizes(self.nodes.codes[span]) + added, self.nodes.rank[span] + added)
        unlimited = np.isposinf(limits)
        margins = self._margins(span, limits, unlimited)
        if not unlimited.any() and (np.asarray(margins.of_nodes)[:count] > 0).all():
            return _Runs(np.empty(0, int), np.empty(0, int), np.empty(0))  # the rest stays on the device

        margin = np.asarray(margins.of_runs)[:, :count]
        passes = margin <= 0
        if unlimited.any():
            by_prefix_size = sliding_window_view(unlimited, SCREEN_TAIL + 1, axis=0)
            reaches_unlimited = np.logical_or.reduce(by_prefix_size, 2)
            passes |= reaches_unlimited[bitsets.sizes(self._prefixes)]
        for runs in visited:
            passes[runs.prefix, runs.node - span.start] = False
        prefix, lane = np.divmod(np.flatnonzero(passes), count)
        return _Runs(span.start + lane, prefix, margin[prefix, lane])

    def _margins(self, span: slice, limits: np.ndarray, unlimited: np.ndarray) -> kernel.Margins:
        """The kernel takes finite limits. 0 stands for none, so that margins still order the runs."""
        finite = np.zeros((len(limits), _SCREEN_LANES))
        finite[:, : limits.shape[1]] = np.where(unlimited, 0, np.maximum(limits, -1))
        train, test = _in_lanes(self.nodes.states[0], span, _SCREEN_LANES)
        return kernel.screen(train, test, finite, breadth_first=present_target().accelerator)

    def best_of_each_size(self, runs: _Runs, count: int) -> _Runs:
        size = bitsets.sizes(self.nodes.codes)[runs.node] + bitsets.sizes(self._prefixes)[runs.prefix]
        order = np.lexsort((runs.margin, size))
        return records.take(runs, order[places(size[order]) < count])

    def nodes_above(self, runs: _Runs) -> Nodes:
        """The node from which each run descends, worked out again on the host."""
        state = self.nodes.states[0].select(runs.node)
        for bit in reversed(range(self._n_between)):
            state = state.include((runs.prefix >> bit) & 1)
        codes = self.nodes.codes[runs.node] | self._prefixes[runs.prefix]
        return Nodes(self.nodes.depth + self._n_between, codes, [state])


def _in_lanes(state: Moments, span: slice, n_lanes: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The (m, m, K, lanes) training and test moments of some nodes, with the last node repeated."""
    index = np.minimum(span.start + np.arange(n_lanes), span.stop - 1)
    train = state.train.swapaxes(2, 3).take(index, 3)
    if state.test is None:
        return train, None
    return train, state.test.swapaxes(2, 3).take(index, 3)
