"""Branch and bound on triangular factors, for dependent or badly conditioned columns.

A node is a list of terms of which the first few are kept. One pass along the list gives the RSS of
every leading part of it. Each child drops one of the other terms and keeps those before it, and
the node's own RSS bounds everything below.
"""

import numpy as np

from ..._engine.run import checkpoint
from ..._linear.factor import Factor, listing
from .. import bitsets
from ..objective import Deadline, Goal

_BATCH = 256


def _precedence(masks: np.ndarray, goal: Goal) -> np.ndarray:
    """Greater for the model that wins a tie."""
    return masks @ 0.5 ** np.arange(1, masks.shape[-1] + 1) - bool(goal.criterion) * masks.sum(-1)


def _could_win_ties(goal: Goal, cell: np.ndarray, prefixes: np.ndarray) -> np.ndarray:
    """Perfect fits all tie, so that only their order can end the search."""
    held = goal.board.entries()
    last = np.full(len(goal.board.limits), np.inf)
    np.minimum.at(last, held.cell, _precedence(bitsets.unpack(held.codes, prefixes.shape[-1]), goal))
    return _precedence(prefixes, goal) > last[cell]


def search(goal: Goal, factor: Factor, problems: np.ndarray, order: np.ndarray, deadline: Deadline) -> bool:
    """`order` (N, free terms) is strongest first, or the columns' own where the fit is perfect."""
    space, terms = goal.space, goal.space.terms
    N, count = order.shape
    columns = np.vstack(
        [np.where(space.slots >= 0, space.free_columns[space.slots], -1), np.full(space.slots.shape[1], -1)]
    )
    singles = np.vstack([np.eye(len(terms), dtype=bool)[space.free], np.zeros(len(terms), bool)])
    stack = [(np.arange(N), order, np.zeros(N, int))]  # lane, list padded with -1, number kept
    while stack and not deadline.passed:
        checkpoint()
        parts = [stack.pop()]
        while stack and sum(len(part[0]) for part in parts) < _BATCH:
            parts.append(stack.pop())
        lane, listed, kept = map(np.concatenate, zip(*parts, strict=True))
        if len(lane) > _BATCH:
            stack.append((lane[_BATCH:].copy(), listed[_BATCH:].copy(), kept[_BATCH:].copy()))
            lane, listed, kept = lane[:_BATCH], listed[:_BATCH], kept[:_BATCH]

        padded = np.column_stack(
            [np.tile(space.forced_columns, (len(lane), 1)), columns[listed].reshape(len(lane), -1)]
        )
        places = listing(padded >= 0)
        _, rss, rank = factor.solve(lane, np.where(places >= 0, np.take_along_axis(padded, places, 1), -1))
        prefixes = (
            np.logical_or.accumulate(singles[np.pad(listed, ((0, 0), (1, 0)), constant_values=-1)], 1)
            | space.forced
        )
        ends = prefixes @ terms.widths
        rss, rank = np.take_along_axis(rss, ends, 1), np.take_along_axis(rank, ends, 1)

        length, index, problem = (listed >= 0).sum(1)[:, None], np.arange(count + 1), problems[lane, None]
        size = space.min_size + index
        new = (index >= kept[:, None]) & (index <= length) & ~terms.lacking(prefixes)
        node, end = np.nonzero(new & (rss <= goal.limit(problem, size, rank)))
        goal.offer(problems[lane[node]], bitsets.pack(prefixes[node, end]), rss[node, end], rank[node, end])

        # The child that drops place i holds new models of i + 1 to length - 1 terms, of no less rank
        # than the first i have.
        limit = goal.limit(problem, size, np.pad(rank, ((0, 0), (1, 0)), "edge")[:, :-1])
        matters = (rss[:, -1:] <= limit) & (index < length)
        if (limit == 0).any():
            matters &= (limit > 0) | _could_win_ties(goal, goal.cell(problem, size), prefixes)
        beyond = np.logical_or.accumulate(matters[:, ::-1], 1)[:, ::-1]
        node, place = np.nonzero(beyond[:, 1:] & (index[:-1] >= kept[:, None]))
        if len(node):
            node, place = node[::-1], place[::-1]
            rest = np.pad(listed[node], ((0, 0), (0, 1)), constant_values=-1)
            stack.append(
                (lane[node], np.where(index[:-1] < place[:, None], rest[:, :-1], rest[:, 1:]), place)
            )
    return not stack
