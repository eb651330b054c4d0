"""Add the last few terms that `max_size` has room for, in every way, carrying no columns but theirs."""

from collections.abc import Iterator

import numpy as np

from .nodes import Nodes, Order, included

_BOX_VALUES = 1 << 17
_LIST_VALUES = 1 << 18


def by_lists(order: Order, nodes: Nodes, count: int) -> Iterator[tuple[list, np.ndarray, np.ndarray | None]]:
    """Up to two terms of any kind: each track's states, the terms added, and which are allowed."""
    widths, bits, needs = (array[nodes.level :] for array in (order.widths, order.bits, order.needs))
    starts, within = np.cumsum(widths) - widths, np.arange(widths.max())
    chosen = np.array(np.triu_indices(len(widths), 1)) if count == 2 else np.arange(len(widths))[None]
    total, values = widths[chosen].sum(0), len(nodes) * max(s.values_per_column for s in nodes.states)
    for width in np.flatnonzero(np.bincount(total)).tolist():
        alike, size = chosen[:, total == width], max(1, _LIST_VALUES // (values * (width + 1)))
        for start in range(0, alike.shape[1], size):
            part = alike[:, start : start + size]
            columns, tails, allowed = starts[part.T], np.bitwise_or.reduce(bits.take(part, 0)), None
            if len(within) > 1:
                columns = (columns[..., None] + within)[within < widths[part.T, None]].reshape(-1, width)
            if needs.any():
                allowed = ~((np.bitwise_or.reduce(needs[part]) & ~tails)[:, None] & ~nodes.codes).any(2)
            yield [included(state.fan(columns), width) for state in nodes.states], tails, allowed


def _boxes(start: int, stop: int, count: int, side: int) -> Iterator[list[slice]]:
    """Products of `count` spans that hold each ascending choice once. The last span runs to the end."""
    if count == 1:
        yield [slice(start, stop)]
        return
    for first in range(start, stop - count + 1, side):
        for rest in _boxes(first + 1, stop, count - 1, side):
            yield [slice(first, min(first + side, stop - count + 1)), *rest]


def by_boxes(
    order: Order, nodes: Nodes, count: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray], np.ndarray | None]]:
    """Single columns on moments, which broadcasting combines without listing them.

    Gives the nodes with all but the last of the terms added, the last terms, the ranks, each track's
    scores and which of them belong to ascending choices.
    """
    bits = order.bits[nodes.level :]
    values = len(nodes) * len(bits) * max(state.G.shape[3] for state in nodes.states)
    side = max(1, int((_BOX_VALUES / values) ** (1 / max(1, count - 1))))
    for spans in _boxes(0, len(bits), count, side):
        heads, latest = nodes.codes, np.full(len(nodes), -1)
        for span in spans[:-1]:
            added = np.arange(span.start, span.stop)[:, None]
            heads = (bits[span, None] | heads).reshape(-1, bits.shape[1])
            latest = np.where(added > latest, added, len(bits)).ravel()
        last = np.arange(spans[-1].start, len(bits))
        scores = [state.box_scores(spans).reshape(len(last), -1) for state in nodes.states]
        rank = np.tile(nodes.states[0].rank[:, 0] + count, len(heads) // len(nodes))
        yield heads, bits[spans[-1]], rank, scores, None if latest.max() < last[0] else last[:, None] > latest
