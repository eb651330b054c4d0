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
from collections.abc import Callable

import numpy as np

from .backend import Array, Module, barrier, kernel


def _across(xp: Module, combine: str, term: Callable[[slice], Array], width: int) -> Array:
    """Reduce `term` over axis 2. XLA vectorises a chain of elementwise steps best."""
    if xp is np:
        return getattr(np, combine).reduce(term(slice(1, None)), 2)
    terms = (term(slice(j, j + 1))[:, :, 0] for j in range(1, width))
    return barrier(xp, functools.reduce(getattr(xp, combine), terms))


@kernel()
def expand(xp: Module, parents: Array, keep: Array, limits: Array, m: Array) -> tuple[Array, Array, Array]:
    """Make nodes from their (L, 2, w, w) parents, and judge their own two children.

    `keep` (L, 2) is (1, 0) to drop the parent's column m + 1, (0, 1) to keep it and (0, 0) at a root. Children decide
    column m, and are in the order drop, keep. `limits` (L, 2, w) is the RSS below which a child's
    model with j more columns matters. Returns the nodes; the (L, 2, w) RSS of the dropping child
    less each column and of the keeping child plus each; and which children may yet matter.
    """
    width = parents.shape[-1]
    index = np.arange(width)
    column = parents[:, :, m + 1]
    slope = barrier(xp, column * xp.where(keep, 1 / column[..., m + 1], 0)[..., None])
    nodes = barrier(xp, parents - slope[..., None] * column[:, :, None])

    column, response, diagonal = barrier(
        xp, (nodes[:, :, m], nodes[:, :, 0], nodes.reshape(-1, 2, width**2)[..., :: width + 1])
    )
    slope = column / column[..., m, None]
    response_after, diagonal_after = response - slope * column[..., :1], diagonal - slope * column
    corner = response_after[..., :1] - response_after**2 / diagonal_after
    rss = corner * np.array([-1.0, 1.0])[:, None]

    dropping, undecided = np.array([True, False])[:, None], (index > 0) & (index < m)
    b = xp.where(dropping, response_after[:, :1], response[:, :1])
    v = xp.where(dropping, diagonal_after[:, :1], diagonal[:, :1])
    slope = xp.where(dropping, slope[:, :1], 0)
    u = xp.where(undecided, (abs(b) + 1e-9 * xp.sqrt(abs(b[..., :1] * v))) / v, 0)
    b, u, slope = barrier(xp, (b, u, slope))

    def entry(j: slice) -> Array:
        V = nodes[:, :1, j] - column[:, :1, j, None] * slope[:, :, None]
        return xp.where(undecided[j, None], abs(V) * u[..., j, None], 0)

    shares = barrier(xp, xp.where(undecided, b * b * u / _across(xp, "add", entry, width), 0))
    capped = _across(xp, "add", lambda j: xp.minimum(shares[..., j, None], shares[:, :, None]), width)
    cost = _across(xp, "maximum", lambda j: capped[..., j, None] - shares[..., j, None] * index, width)
    return nodes, rss, ((cost - b[..., :1] <= limits) & (index >= 2) & (index <= m - 3)).any(-1)
