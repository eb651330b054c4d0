"""One step of branch and bound, for many nodes at once.

A node has kept some columns, dropped others and left m undecided. It holds two forms, over the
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
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from ..._basics.shapes import Array, Module
from ..._engine.control_flow import barrier, in_tiles
from ..._engine.kernel import kernel

STAGE = 4  # columns decided from one set of stored nodes to the next
_LEAST_WEIGHT = 1e-9  # keeps u positive where a coefficient is 0. Any u > 0 gives a bound.


class Lineage(NamedTuple):
    """Nodes as paths from stored ancestors. To make them afresh costs less than to store them."""

    ancestors: Annotated[Array, "stored 2 w w"]
    top: int  # the ancestors' undecided columns
    m: int  # the nodes'
    ancestor: Annotated[Array, "L"]
    path: Annotated[Array, "L"]  # bit i is set if column top - i was kept
    n_live: int  # the other nodes are padding


class Verdicts(NamedTuple):
    """On the two children of each node: the one that drops column m, and the one that keeps it."""

    rss: Annotated[Array, "L 2 w"]  # of the first less each column, and of the second plus each
    contends: Annotated[Array, "L"]  # whether any of those is within its limit
    promising: Annotated[Array, "L 2"]  # whether another model below each child may be


@kernel(large=True)
def descendants(xp: Module, lineage: Lineage, *, width: int, tile: int) -> Annotated[Array, "L 2 _ _"]:
    """The nodes' forms, cut down to `width`."""

    def one_tile(ancestor: Array, path: Array) -> Array:
        nodes = lineage._replace(ancestor=ancestor, path=path)
        return _LazyForms.of(xp, nodes, STAGE).matrices(2, width)

    return in_tiles(xp, one_tile, (lineage.ancestor, lineage.path), lineage.n_live, tile)


@kernel(large=True)
def judge(xp: Module, lineage: Lineage, limits: Annotated[Array, "L w"], *, tile: int) -> Verdicts:
    """`limits[:, j]` is the RSS below which a model with j more columns than the node has kept matters."""

    def one_tile(ancestor: Array, path: Array, limits: Array) -> Verdicts:
        nodes = lineage._replace(ancestor=ancestor, path=path)
        return _judge(xp, _LazyForms.of(xp, nodes, STAGE - 1), limits, lineage.m)

    return in_tiles(xp, one_tile, (lineage.ancestor, lineage.path, limits), lineage.n_live, tile)


def rss_one_away(response: Array, diagonal: Array) -> Array:
    """(L, 2, w): the RSS after eliminating each column, from the response's row and the diagonal."""
    corner = response[..., :1] - response**2 / diagonal
    return corner * np.array([[-1.0], [1.0]])  # the inverse form holds minus the RSS


class _Update(NamedTuple):
    """The elimination of a column, as the (L, 2, w) vectors whose outer product it subtracts."""

    slope: Array
    column: Array


@dataclass(frozen=True)
class _LazyForms:
    """(L, 2, w, w) forms as their ancestors' less some updates. Only what is asked for is computed."""

    base: Array
    updates: tuple[_Update, ...]

    @classmethod
    def of(cls, xp: Module, nodes: Lineage, most_steps: int) -> Self:
        """XLA takes `most_steps` whatever the depth, and the spare ones change nothing."""
        n_steps = nodes.top - nodes.m
        (base,) = barrier(xp, nodes.ancestors[nodes.ancestor])
        forms = cls(base, ())
        for step in range(n_steps if xp is np else most_steps):
            place = nodes.top - step
            (column,) = barrier(xp, forms.row(place))
            was_kept = (nodes.path[:, None] >> step) & 1  # which is also the number of the form to change
            changes = (was_kept == np.arange(2)) & (step < n_steps)
            slope = column * xp.where(changes, 1 / column[..., place], 0)[..., None]
            forms = cls(base, (*forms.updates, _Update(*barrier(xp, slope, column))))
        return forms

    def row(self, place: Array) -> Array:
        row = self.base[:, :, place]
        for slope, column in self.updates:
            row = row - slope[..., place, None] * column
        return row

    def diagonal(self) -> Array:
        width = self.base.shape[-1]
        diagonal = self.base.reshape(-1, 2, width**2)[..., :: width + 1]
        for slope, column in self.updates:
            diagonal = diagonal - slope * column
        return diagonal

    def matrices(self, n_forms: int, width: int) -> Array:
        matrices = self.base[:, :n_forms, :width, :width]
        for slope, column in self.updates:
            matrices = matrices - slope[:, :n_forms, :width, None] * column[:, :n_forms, None, :width]
        return matrices


class _ChildInverses(NamedTuple):
    """The inverse form of each of two children: their parent's, less the outer product of an update."""

    parent: Array  # (L, 1, w, w)
    column: Array  # (L, 1, w)
    slope: Array  # (L, 2, w), which is 0 for the child that keeps the column
    response: Array  # (L, 2, w): minus the RSS, then minus the coefficients b
    diagonal: Array  # (L, 2, w)


def _judge(xp: Module, forms: _LazyForms, limits: Array, m: Array) -> Verdicts:
    places = np.arange(limits.shape[-1])
    undecided = (places > 0) & (places < m)
    column, response, diagonal = barrier(xp, forms.row(m), forms.row(0), forms.diagonal())
    (inverse,) = barrier(xp, forms.matrices(1, len(places)))

    # Eliminate column m from both forms. Each child takes one form so changed, and one as it was.
    slope = column / column[..., m, None]
    response_after = response - slope * column[..., :1]
    diagonal_after = diagonal - slope * column

    rss = rss_one_away(response_after, diagonal_after)
    their_limits = xp.stack([limits[:, m - 2], limits[:, 2]], 1)
    contends = ((rss <= their_limits[..., None]) & undecided).any((1, 2))

    drops = np.array([[True], [False]])
    children = _ChildInverses(
        parent=inverse,
        column=column[:, :1],
        slope=xp.where(drops, slope[:, :1], 0),
        response=xp.where(drops, response_after[:, :1], response[:, :1]),
        diagonal=xp.where(drops, diagonal_after[:, :1], diagonal[:, :1]),
    )
    least_rss = _least_rss(xp, children, undecided)
    limits_after_keeping = xp.concatenate([limits[:, 1:], limits[:, -1:]], 1)
    limits_by_child = xp.stack([limits, limits_after_keeping], 1)
    needs_bound = (places >= 2) & (places <= m - 3)
    promising = ((least_rss <= limits_by_child) & needs_bound).any(2)
    return Verdicts(rss, contends, promising)


def _least_rss(xp: Module, children: _ChildInverses, undecided: Array) -> Array:
    """(L, 2, w): a bound on the RSS of each child's models that keep 0, 1, ... undecided columns."""
    shares = _shares(xp, children, undecided)
    width = shares.shape[-1]

    def capped_share(i: slice) -> Array:
        return xp.minimum(shares[..., i, None], shares[:, :, None])

    capped_sums = _across(xp, "add", capped_share, width)  # with each share in turn as t

    def cost_at(t: slice) -> Array:
        return capped_sums[..., t, None] - shares[..., t, None] * np.arange(width)

    return _across(xp, "maximum", cost_at, width) - children.response[..., :1]


def _shares(xp: Module, children: _ChildInverses, undecided: Array) -> Array:
    """(L, 2, w), with weights u_i = |b_i| / V_ii."""
    b = children.response
    least = _LEAST_WEIGHT * xp.sqrt(abs(b[..., :1] * children.diagonal))
    u = xp.where(undecided, (abs(b) + least) / children.diagonal, 0)
    b, u, slope = barrier(xp, b, u, children.slope)

    def weighted_row(j: slice) -> Array:
        row = children.parent[:, :, j] - children.column[..., j, None] * slope[:, :, None]
        return abs(row) * u[..., j, None]

    sums = _across(xp, "add", weighted_row, b.shape[-1])
    return barrier(xp, xp.where(undecided, b * b * u / sums, 0))[0]


def _across(xp: Module, ufunc: str, term: Callable[[slice], Array], width: int) -> Array:
    """Reduce `term` over the columns, in its axis 2. XLA vectorises a chain of elementwise steps best."""
    if xp is np:
        return getattr(np, ufunc).reduce(term(slice(1, None)), 2)
    terms = (term(slice(j, j + 1))[:, :, 0] for j in range(1, width))
    return barrier(xp, functools.reduce(getattr(xp, ufunc), terms))[0]
