"""Add the last few terms that `max_size` has room for, in every way, carrying no columns but theirs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._engine.batches import spans
from ..space import places_by_term
from .nodes import Nodes, Order
from .states import State, included

_BOX_VALUES = 1 << 17
_LIST_VALUES = 1 << 18


class Completed(NamedTuple):
    """N nodes, each with each of L lists of terms added."""

    states: list[State]  # of L N models; the nodes vary fastest
    tails: np.ndarray  # (L, W)
    allowed: np.ndarray | None  # (L, N): whether each term has those that it needs


class Box(NamedTuple):
    """Nodes with all but the last of some terms added, as N heads; and L choices of the last."""

    heads: np.ndarray  # (N, W)
    tails: np.ndarray  # (L, W)
    rank: np.ndarray  # (N,), with the last term
    parts: list[np.ndarray]  # (L, N) for each scorer
    allowed: np.ndarray | None  # (L, N): whether the terms ascend, so that each set counts once


def by_lists(order: Order, nodes: Nodes, count: int) -> Iterator[Completed]:
    """One term or two, of any kind."""
    widths = order.widths[nodes.depth :]
    bits = order.bits[nodes.depth :]
    needs = order.needs[nodes.depth :]
    columns_by_term = places_by_term(widths, widths.max())
    values_per_column = len(nodes) * max(state.values_per_column for state in nodes.states)
    for terms, width in _lists(widths, count, values_per_column):
        columns = columns_by_term.take(terms.T, 0)
        if columns.shape[2] > 1:
            columns = columns[columns >= 0]
        states = [included(state.fan(columns.reshape(-1, width)), width) for state in nodes.states]
        tails = np.bitwise_or.reduce(bits.take(terms, 0))
        allowed = None
        if needs.any():
            needed_from_node = np.bitwise_or.reduce(needs[terms]) & ~tails
            allowed = ~(needed_from_node[:, None] & ~nodes.codes).any(2)
        yield Completed(states, tails, allowed)


def _lists(widths: np.ndarray, count: int, values_per_column: int) -> Iterator[tuple[np.ndarray, int]]:
    """Every choice of `count` terms, in (count, L) batches of one total width; and that width."""
    choices = np.arange(len(widths))[None]
    if count == 2:
        choices = np.array(np.triu_indices(len(widths), 1))
    totals = widths[choices].sum(0)
    for width in np.flatnonzero(np.bincount(totals)).tolist():
        alike = choices[:, totals == width]
        size = max(1, _LIST_VALUES // (values_per_column * (width + 1)))
        for span in spans(alike.shape[1], size):
            yield alike[:, span], width


def by_boxes(order: Order, nodes: Nodes, count: int) -> Iterator[Box]:
    """Single columns on moments, which broadcasting combines without listing them."""
    bits = order.bits[nodes.depth :]
    values = len(nodes) * len(bits) * max(state.n_folds for state in nodes.states)
    n_short_sides = max(1, count - 1)
    side = max(1, int((_BOX_VALUES / values) ** (1 / n_short_sides)))
    for sides in _boxes(0, len(bits), count, side):
        yield _scored_box(nodes, bits, sides)


def _boxes(start: int, stop: int, count: int, side: int) -> Iterator[list[slice]]:
    """Products of `count` spans that hold each ascending choice once. The last span runs to the end."""
    if count == 1:
        yield [slice(start, stop)]
        return
    end = stop - count + 1  # which leaves enough for the other spans
    for first in range(start, end, side):
        for rest in _boxes(first + 1, stop, count - 1, side):
            yield [slice(first, min(first + side, end)), *rest]


def _scored_box(nodes: Nodes, bits: np.ndarray, sides: list[slice]) -> Box:
    heads = nodes.codes
    latest = np.full(len(nodes), -1)  # each head's last term, or beyond them all if its terms do not ascend
    for side in sides[:-1]:
        added = np.arange(side.start, side.stop)[:, None]
        heads = (bits[side, None] | heads).reshape(-1, bits.shape[1])
        latest = np.where(added > latest, added, len(bits)).ravel()

    last = np.arange(sides[-1].start, len(bits))
    return Box(
        heads=heads,
        tails=bits[sides[-1]],
        rank=np.tile(nodes.rank + len(sides), len(heads) // len(nodes)),
        parts=[state.box_scores(sides).reshape(len(last), -1) for state in nodes.states],
        allowed=None if latest.max() < last[0] else last[:, None] > latest,
    )
