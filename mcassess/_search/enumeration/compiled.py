"""Take nodes through all their remaining levels in compiled kernels."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._engine.run import checkpoint
from ..._engine.target import present_target
from .. import bitsets
from ..top_k import places
from . import kernel as enumeration
from .kernel import SCREEN_TAIL, STORED_WIDTH, Moments
from .nodes import Nodes, Order

LEAST_LEVELS = STORED_WIDTH - 1
_SCREEN_LANES = 64  # nodes in one call of a kernel
_LEAF_LANES = 64  # and there, times their folds
_LEAST_LEAF_LANES = 8
_FLOOD = 1024  # so many runs of leaves pass a screen that a second screen costs less than they do


def lanes(screens: bool, folds: int) -> int:
    return _SCREEN_LANES if screens else max(_LEAST_LEAF_LANES, _LEAF_LANES >> folds.bit_length() - 1)


def most_levels(screens: bool, folds: int) -> int:
    """As many as the device's block size has room for."""
    nodes = lanes(screens, folds)
    if not present_target().accelerator:  # a CPU stores one path down the tree, and the results
        each = 32 * nodes / 2**SCREEN_TAIL if screens else 2 * nodes
    elif screens:  # a GPU stores a whole level; blocks of eight times the usual size keep it busy
        each = nodes * STORED_WIDTH**2 / 2**LEAST_LEVELS / 8
    else:
        each = nodes * folds
    return int(np.log2(present_target().block_values / each))


def _padded(state: Moments, span: slice, length: int) -> list[np.ndarray | None]:
    """(m, m, K, length) moments of some nodes, the last node repeated."""
    index = np.minimum(np.arange(length) + span.start, len(state.rank) - 1)
    return [None if M is None else M.swapaxes(2, 3).take(index, 3) for M in (state.G, state.T)]


def all_scores(nodes: Nodes, picked: np.ndarray | None) -> Iterator[tuple[slice, list[np.ndarray]]]:
    """For a few nodes at a time, each track's (subsets of the remaining terms, nodes) scores."""
    length = lanes(False, max(state.G.shape[3] for state in nodes.states))
    for start in range(0, len(nodes), length):
        checkpoint()
        span = slice(start, start + length)
        moments = (_padded(state, span, length) for state in nodes.states)
        scores = [
            enumeration.all_leaves(*M, picked, breadth_first=present_target().accelerator) for M in moments
        ]
        yield span, [score[: len(nodes) - start].T for score in scores]


def screen(order: Order, nodes: Nodes, limit: Callable, descend: Callable[[Nodes], None]) -> None:
    """Find the runs of leaves that hold a contender, and `descend` into only those.

    `limit(size, rank)` is the greatest score that would matter, and falls as models are found.
    """
    upper = len(order) - nodes.level - SCREEN_TAIL
    more, prefixes = np.arange(upper + SCREEN_TAIL + 1)[:, None], order.tails(nodes.level, upper)
    state, prefix_sizes, found = nodes.states[0], bitsets.sizes(prefixes), []

    def revisit(prefix: np.ndarray, node: np.ndarray) -> None:
        again = state.select(node)
        for bit in reversed(range(upper)):
            again = again.include(prefix >> bit & 1)
        descend(Nodes(nodes.level + upper, nodes.codes[node] | prefixes[prefix], [again]))

    for start in range(0, len(nodes), _SCREEN_LANES):
        span, sample = slice(start, start + _SCREEN_LANES), 16
        moments, size, rank = (
            _padded(state, span, _SCREEN_LANES),
            bitsets.sizes(nodes.codes[span]),
            state.rank[span, 0],
        )
        seen: list[tuple[np.ndarray, np.ndarray]] = []
        while True:
            checkpoint()
            limits = limit(size + more, rank + more)
            unlimited, given = np.isposinf(limits), np.zeros((len(more), _SCREEN_LANES))
            np.copyto(given[:, : len(size)], np.maximum(limits, -1), where=~unlimited)
            on_device, least = enumeration.screen(*moments, given, breadth_first=present_target().accelerator)
            if not unlimited.any() and (np.asarray(least)[: len(size)] > 0).all():
                break
            margin = np.asarray(on_device)[:, : len(size)]
            passing = margin <= 0
            if unlimited.any():  # a run that reaches a size with no limit yet passes, in its score's order
                passing |= np.logical_or.reduce(sliding_window_view(unlimited, SCREEN_TAIL + 1, 0), 2)[
                    prefix_sizes
                ]
            for runs in seen:
                passing[runs] = False
            prefix, node = np.divmod(np.flatnonzero(passing), len(size))
            if len(node) <= max(_FLOOD, 4 * sample):
                found += [(prefix, start + node)] * bool(len(node))
                break
            run_size = size[node] + prefix_sizes[prefix]
            ranked = np.lexsort((margin[prefix, node], run_size))
            first = ranked[places(run_size[ranked]) < sample]
            revisit(prefix[first], start + node[first])
            seen.append((prefix[first], node[first]))
            sample *= 8
    if found:
        revisit(*map(np.concatenate, zip(*found, strict=True)))
