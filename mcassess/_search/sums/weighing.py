"""Weighted sums of the coefficients of every subset of a tail, by one pass down its tree and one back up.

A model's residuals are [X y] v, for v = (-b, 1). When a column enters with slopes l, its entry of v is
-l'v in terms of the later ones, and its variance gains s2/pivot. Both are linear, so they hold for sums
of v and of vv' + Var(b) over any set of leaves. A node's sums thus follow from its two children's.
"""

import functools
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from ..._basics.shapes import Array, Module, MomentMatrices
from ..._engine.control_flow import barrier, by_tiles
from ..._engine.kernel import kernel
from .bottom import Scale, Sums, bottom_sums
from .tail import Elimination, Layout, Tail, descended, halves, held_above, with_columns

_CPU = Layout(leaves_at_once=1 << 16, most_unrolled=4)  # with more, XLA breaks the shared loop up


class _Nodes(NamedTuple):
    """L of them."""

    moments: Array  # (m, m, L)
    tables: Array  # (1 or 2, rows, L): log priors, and for variances 1/df, by the kind of subset below
    scale: Array  # (3, L): the parts of a `Scale`


def _as_dict(sums: Sums) -> dict[str, Array]:
    return {name: part for name, part in sums._asdict().items() if part is not None}


@kernel(shared_loops=True, small_sums=True)
def weigh_subsets(
    xp: Module,
    moments: MomentMatrices,
    log_prior: Annotated[Array, "kinds N"],
    inverse_df: Annotated[Array, "kinds N"] | None,
    scale: Scale,
    *,
    tail: Tail,
    n_forced: int,
    tile: int,
) -> Sums:
    """Of forced columns, the tail's, and the response. Without `inverse_df` it gives no variances."""

    def of_some_lanes(moments: Array, tables: Array, scale: Array) -> dict[str, Array]:
        nodes, steps = with_columns(xp, moments, n_forced)
        return _as_dict(_before(xp, _of_the_tree(xp, _Nodes(nodes, tables, scale), tail), steps))

    tables = log_prior[None] if inverse_df is None else xp.stack([log_prior, inverse_df])
    return Sums(**by_tiles(xp, of_some_lanes, (moments, tables, xp.stack(scale)), tile))


def _of_the_tree(xp: Module, roots: _Nodes, tail: Tail) -> Sums:
    lanes = roots.moments.shape[-1]
    upper, middle, bottom = tail.levels(lanes, _CPU)
    by_upper_node, by_middle_node, by_leaf = _kinds_by_level(tail, len(upper), len(middle))

    def of_the_bottom(nodes: _Nodes) -> Sums:
        by_kind = [nodes.tables[:, kind] for kind in by_leaf]
        return bottom_sums(xp, nodes.moments, by_kind, Scale(*nodes.scale), bottom)

    def of_one_upper_node(*arrays: Array) -> dict[str, Array]:
        return _as_dict(_through(xp, _Nodes(*arrays), middle, by_middle_node, of_the_bottom))

    def of_upper_nodes(nodes: _Nodes) -> Sums:
        return Sums(**by_tiles(xp, of_one_upper_node, nodes, lanes))

    return _through(xp, roots, upper, by_upper_node, of_upper_nodes)


def _through(
    xp: Module, nodes: _Nodes, widths: tuple[int, ...], kinds: np.ndarray, below: Callable[[_Nodes], Sums]
) -> Sums:
    """Down some levels and up again. `below` gives the sums of the nodes that they lead to."""
    if not widths:
        return below(nodes._replace(tables=nodes.tables[:, kinds[:, 0]]))
    moments, levels = descended(xp, nodes.moments, widths)
    tables = nodes.tables[:, kinds].reshape(len(nodes.tables), len(kinds), -1)
    sums = below(_Nodes(moments, *barrier(xp, tables, xp.tile(nodes.scale, (1, 1 << len(widths))))))
    return _ascended(xp, _on_one_scale(xp, sums, nodes.moments.shape[-1]), levels)


@functools.lru_cache(maxsize=16)
def _kinds_by_level(tail: Tail, n_upper: int, n_middle: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node needs a table with a row for each kind of subset below it.

    The first two say which rows of their parents' tables those of the upper and of the middle nodes have,
    and the last which row of a middle node's table each leaf below it takes.
    """
    by_upper_node, rows = np.unique(tail.kinds.of_leaf.reshape(-1, 1 << n_upper), axis=0, return_inverse=True)
    by_middle_node, by_leaf = np.unique(rows.reshape(-1, 1 << n_middle), axis=0, return_inverse=True)
    return by_upper_node, by_middle_node, by_leaf.ravel()


def _on_one_scale(xp: Module, sums: Sums, lanes: int) -> Sums:
    """That of each lane's best node."""
    by_node = sums.log_scale.reshape(-1, lanes)
    log_scale = by_node.max(0)
    (factor,) = barrier(xp, xp.exp(by_node - log_scale).ravel())
    return Sums(log_scale, *(None if part is None else part * factor for part in sums[1:]))


def _ascended(xp: Module, sums: Sums, levels: list[list[Elimination]]) -> Sums:
    held = held_above(xp, sums.held, len(levels))
    sums = sums._replace(held=None)
    for steps in reversed(levels):
        sums = _of_parents(xp, sums, steps)
    return sums._replace(held=held)


def _of_parents(xp: Module, children: Sums, steps: list[Elimination]) -> Sums:
    pairs = [(None, None) if part is None else halves(part) for part in children[1:]]
    without, taken = (Sums(children.log_scale, *parts) for parts in zip(*pairs, strict=True))
    taken = _before(xp, taken, steps)

    def added(lacking: Array, holding: Array) -> Array:
        """A term that is left out has coefficients of 0."""
        if lacking is None:
            return None
        if xp is np:  # `holding` is ours to overwrite
            holding[(slice(len(steps), None),) * (lacking.ndim - 1)] += lacking
            return holding
        return holding + xp.pad(lacking, [(len(steps), 0)] * (lacking.ndim - 1) + [(0, 0)])

    return Sums(children.log_scale, *barrier(xp, *map(added, without[1:], taken[1:], strict=True)))


def _before(xp: Module, sums: Sums, steps: list[Elimination]) -> Sums:
    """With the entries of the columns that entered by those steps."""
    for slopes, inverse in reversed(steps):
        if sums.second is None:
            (entry,) = barrier(xp, -(slopes * sums.first).sum(0))
            sums = sums._replace(first=xp.concatenate([entry[None], sums.first]))
            continue
        (cross,) = barrier(xp, -(slopes[:, None] * sums.second).sum(0))
        (square,) = barrier(xp, sums.noise * inverse - (slopes * cross).sum(0))
        row = xp.concatenate([square[None], cross])
        second = xp.concatenate([row[None], xp.concatenate([cross[:, None], sums.second], 1)])
        sums = sums._replace(second=second)
    return sums
