"""One level of branch and bound, for many nodes at once.

A node has kept some columns, dropped others and left m undecided. It holds two matrices over the
response (first) and the undecided columns: the inverse form of the model with all of them in, and
the moments given the kept ones. Dropping a column eliminates it from the first and keeping it
from the second. Between them they give the exact RSS of every model that keeps at most one, or
drops at most one, of the undecided columns; only the sizes between need a bound.

Dropping a set D costs b_D' inv(V_DD) b_D. For any u > 0, V is at most the diagonal matrix with
entries sum_j |V_ij| u_j / u_i (Gershgorin), so D costs at least the sum of its columns' *shares*,
b_i^2 over that diagonal. Keeping j columns therefore costs at least the sum of all but the j
largest shares, which is the maximum over t of sum_i min(share_i, t) - j t.
"""

import functools
import itertools
import operator
from collections.abc import Callable

import numpy as np

from ..._basics.shapes import Array, Module
from ..._engine.control_flow import barrier, in_tiles
from ..._engine.kernel import kernel

STAGE = 4  # levels from one set of stored nodes to the next


def _across(xp: Module, combine: str, term: Callable[[slice], Array], width: int) -> Array:
    """Reduce `term` over axis 2. XLA vectorises a chain of elementwise steps best."""
    if xp is np:
        return getattr(np, combine).reduce(term(slice(1, None)), 2)
    terms = (term(slice(j, j + 1))[:, :, 0] for j in range(1, width))
    return barrier(xp, functools.reduce(getattr(xp, combine), terms))[0]


class _Nodes:
    """Ancestors with columns `top` down to m + 1 decided, as a sum of outer products to subtract.

    A column is kept if its bit in `path` is set. Nothing of size w^2 is computed until asked for.
    """

    def __init__(
        self, xp: Module, ancestors: Array, top: Array, m: Array, steps: int, index: Array, path: Array
    ) -> None:
        (self._base,) = barrier(xp, ancestors[index])
        self._updates: list[tuple] = []
        for step in range(top - m if xp is np else steps):
            (column,) = barrier(xp, self.row(top - step))
            changed = ((path[:, None] >> step & 1) == np.arange(2)) & (step < top - m)
            slope = column * xp.where(changed, 1 / column[..., top - step], 0)[..., None]
            self._updates.append(barrier(xp, slope, column))

    def _less(self, base: Array, term: Callable) -> Array:
        return functools.reduce(operator.sub, itertools.starmap(term, self._updates), base)

    def row(self, index: Array) -> Array:
        return self._less(self._base[:, :, index], lambda slope, column: slope[..., index, None] * column)

    def diagonal(self) -> Array:
        width = self._base.shape[-1]
        return self._less(self._base.reshape(-1, 2, width**2)[..., :: width + 1], operator.mul)

    def matrices(self, forms: int, width: int) -> Array:
        part = slice(None), slice(forms), slice(width)
        return self._less(
            self._base[part][..., :width],
            lambda slope, column: slope[part][..., None] * column[part][:, :, None],
        )


@kernel(outer_products=True)
def descendants(
    xp: Module,
    ancestors: Array,
    top: Array,
    m: Array,
    index: Array,
    path: Array,
    count: Array,
    *,
    width: int,
    tile: int,
) -> Array:
    """The first `count` nodes, cut down to (2, width, width)."""
    return in_tiles(
        xp,
        lambda *part: _Nodes(xp, ancestors, top, m, STAGE, *part).matrices(2, width),
        (index, path),
        count,
        tile,
    )


@kernel(outer_products=True)
def judge(
    xp: Module,
    ancestors: Array,
    top: Array,
    m: Array,
    index: Array,
    path: Array,
    limits: Array,
    count: Array,
    *,
    tile: int,
) -> tuple[Array, Array]:
    """Judge the two children of `count` nodes, which drop and keep column m.

    Nodes are made afresh from (L, 2, w, w) ancestors a few levels up: that costs less than storing
    them. `limits` (count, w) is the RSS below which a model with j more columns than the node has
    kept would matter. Returns the (2, w) RSS of the dropping child less each column and of the
    keeping child plus each; and (3,) flags for whether each child may yet matter, and whether any
    of those RSS does.
    """

    def one_tile(index: Array, path: Array, limits: Array) -> tuple[Array, Array]:
        return _judge(xp, _Nodes(xp, ancestors, top, m, STAGE - 1, index, path), limits, m)

    return in_tiles(xp, one_tile, (index, path, limits), count, tile)


def _judge(xp: Module, nodes: _Nodes, limits: Array, m: Array) -> tuple[Array, Array]:
    width = limits.shape[-1]
    index = np.arange(width)
    column, response, diagonal = barrier(xp, nodes.row(m), nodes.row(0), nodes.diagonal())
    (inverse,) = barrier(xp, nodes.matrices(1, width))
    slope = column / column[..., m, None]
    response_after, diagonal_after = response - slope * column[..., :1], diagonal - slope * column
    corner = response_after[..., :1] - response_after**2 / diagonal_after
    rss = corner * np.array([-1.0, 1.0])[:, None]

    dropping, undecided = np.array([True, False])[:, None], (index > 0) & (index < m)
    b = xp.where(dropping, response_after[:, :1], response[:, :1])
    v = xp.where(dropping, diagonal_after[:, :1], diagonal[:, :1])
    slope = xp.where(dropping, slope[:, :1], 0)
    u = xp.where(undecided, (abs(b) + 1e-9 * xp.sqrt(abs(b[..., :1] * v))) / v, 0)
    b, u, slope = barrier(xp, b, u, slope)

    def entry(j: slice) -> Array:
        return abs(inverse[:, :, j] - column[:, :1, j, None] * slope[:, :, None]) * u[..., j, None]

    (shares,) = barrier(xp, xp.where(undecided, b * b * u / _across(xp, "add", entry, width), 0))
    capped = _across(xp, "add", lambda j: xp.minimum(shares[..., j, None], shares[:, :, None]), width)
    cost = _across(xp, "maximum", lambda j: capped[..., j, None] - shares[..., j, None] * index, width)
    by_child = xp.stack([limits, xp.roll(limits, -1, 1)], 1)
    promising = ((cost - b[..., :1] <= by_child) & (index >= 2) & (index <= m - 3)).any(2)
    contending = (rss <= xp.stack([limits[:, m - 2], limits[:, 2]], 1)[..., None]) & undecided
    return rss, xp.concatenate([promising, contending.any((1, 2))[:, None]], 1)
