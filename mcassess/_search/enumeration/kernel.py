"""Errors of all subsets from moments, at constant cost a subset.

Including a column eliminates it from the training moments G. The same column operations applied
to test moments T leave the test error in T's corner. Without T the score is the RSS.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from ..._basics.shapes import Array, Module
from ..._engine.control_flow import barrier, in_one_loop, loop
from ..._engine.kernel import kernel

SCREEN_TAIL = 6  # levels unrolled into scalars, where only a minimum leaves the loop
LEAF_TAIL = 5  # and where every leaf does
# The narrowest moments that are stored. Levels between these and the tail are worked out again for
# each of their subsets, which costs less than storing them; any more, and LLVM stops vectorising.
STORED_WIDTH = 8


def _include(G: Array, T: Array | None, take: Array = 1.0) -> tuple[Array, Array | None]:
    slope = G[0, 1:] * (take / G[0, 0])
    G_rest = G[1:, 1:] - slope[:, None] * G[0, 1:]
    if T is None:
        return G_rest, None
    cross = T[0, 1:] - 0.5 * slope * T[0, 0]
    return G_rest, T[1:, 1:] - slope[:, None] * cross - cross[:, None] * slope


@dataclass(frozen=True)
class Moments:
    """The undecided columns of N models, as `Orthogonalised` has them, for well-conditioned data."""

    G: np.ndarray  # (m, m, N, K)
    T: np.ndarray | None
    rank: np.ndarray  # (N, 1)

    @property
    def values_per_column(self) -> int:
        return 3 * self.G.shape[3]

    @property
    def values_per_node(self) -> int:
        return len(self.G) ** 2 * self.G.shape[3]

    def _map(self, function: Callable, rank: np.ndarray) -> Self:
        return type(self)(function(self.G), None if self.T is None else function(self.T), rank)

    def include(self, where: np.ndarray | None = None) -> Self:
        take = 1 if where is None else where[:, None]
        return type(self)(*_include(self.G, self.T, take), self.rank + take)

    def skip(self, count: int) -> Self:
        return self._map(lambda M: M[count:, count:], self.rank)

    def select(self, nodes: np.ndarray | slice) -> Self:
        if isinstance(nodes, slice):
            return self._map(lambda M: M[:, :, nodes], self.rank[nodes])
        return self._map(lambda M: M.take(nodes, 2), self.rank[nodes])

    def fan(self, columns: np.ndarray) -> Self:
        index = np.vstack([columns.T, np.full(len(columns), len(self.G) - 1)])
        shape = (len(index), len(index), -1, self.G.shape[3])
        rank = np.tile(self.rank, (len(columns), 1))
        return self._map(
            lambda M: M.reshape(len(M) ** 2, -1).take(index[:, None] * len(M) + index, 0).reshape(shape), rank
        )

    def join(self, other: Self) -> Self:
        T = None if self.T is None or other.T is None else np.concatenate([self.T, other.T], 2)
        return type(self)(np.concatenate([self.G, other.G], 2), T, np.concatenate([self.rank, other.rank]))

    def score(self) -> np.ndarray:
        return np.einsum("nk->n", (self.G if self.T is None else self.T)[-1, -1])

    def box_scores(self, spans: list[slice]) -> np.ndarray:
        """(last span, ..., first span, N), for adding one column from each. A repeated column gives junk."""
        count, spans = len(spans), [*spans, slice(-1, None)]

        def entry(M: np.ndarray, i: int, j: int) -> np.ndarray:
            part, shape = M[spans[i], spans[j]], [1] * (count + 1)
            shape[count - i], shape[count - j] = part.shape[:2]
            part = np.einsum("iink->ink", part) if i == j else part
            return part.reshape(*shape[1:], *M.shape[2:])

        lower: Any = [
            None if M is None else [[entry(M, i, j) for j in range(i + 1)] for i in range(count + 1)]
            for M in (self.G, self.T)
        ]
        for _ in range(count):
            lower = _include_entries(*lower)
        scores = (lower[1] or lower[0])[0][0]
        return scores[..., 0] if scores.shape[-1] == 1 else scores.sum(-1)


Triangle: TypeAlias = list[list[Array]]  # the lower one, entry by entry


def _include_entries(G: Triangle, T: Triangle | None, take: Array = 1.0) -> tuple[Triangle, Triangle | None]:
    """`_include` in a form that XLA fuses across levels."""
    inverse = take / G[0][0]
    slope = [row[0] * inverse for row in G[1:]]
    rest = [[(i, j) for j in range(i + 1)] for i in range(len(slope))]
    G_with = [[G[i + 1][j + 1] - slope[i] * G[j + 1][0] for i, j in row] for row in rest]
    if T is None:
        return G_with, None
    cross = [row[0] - s * (0.5 * T[0][0]) for row, s in zip(T[1:], slope, strict=True)]
    return G_with, [
        [T[i + 1][j + 1] - slope[i] * cross[j] - cross[i] * slope[j] for i, j in row] for row in rest
    ]


def _leaves(G: Triangle, T: Triangle | None) -> list[Array]:
    if len(G) == 1:
        return [(T or G)[0][0]]
    without = _leaves([row[1:] for row in G[1:]], T and [row[1:] for row in T[1:]])
    return without + _leaves(*_include_entries(G, T))


def _last_levels(G: Array, T: Array | None, tail: int) -> list[Array]:
    """The 2^tail leaves (1, B, subsets of the levels above the tail, N) of (m, m, B, N) moments."""
    lower: Any = [
        None if M is None else [[M[None, i, j, :, None] for j in range(i + 1)] for i in range(len(M))]
        for M in (G, T)
    ]
    subset = np.arange(1 << len(G) - 1 - tail)[:, None]
    for bit in reversed(range(len(G) - 1 - tail)):
        lower = _include_entries(lower[0], lower[1], (subset >> bit & 1).astype(float))
    return _leaves(*lower)


def _descend(xp: Module, G: Array, T: Array | None, last: Callable, out: Array, breadth_first: bool) -> Array:
    """Fill `out` with what `last` makes of the narrowest (m, m, B, N) moments of B subsets, and their sizes.

    Depth first, B is 1 and the moments stay in a CPU's cache. Breadth first, B doubles at each level,
    which fills a GPU.
    """
    import jax

    def below(G: Array, T: Array | None, size: Array, place: Array, out: Array) -> Array:
        if len(G) <= STORED_WIDTH:
            found = last(G, T, size).reshape(-1, out.shape[1])
            return jax.lax.dynamic_update_slice_in_dim(out, found, place * len(found), 0)

        def children(take: Array, out: Array) -> Array:
            found = _include(G[:, :, :, None], None if T is None else T[:, :, :, None], take[:, None])
            flat = (None if M is None else M.reshape(*M.shape[:2], -1, M.shape[-1]) for M in found)
            G_child, T_child = barrier(xp, *flat)
            return below(G_child, T_child, (size[:, None] + take).ravel(), 2 * place + take[0], out)

        if breadth_first:
            return children(xp.arange(2), out)
        return loop(xp, 0, 2, lambda take, out: children(xp.atleast_1d(take), out), out)

    return below(G, T, xp.zeros(1, int), 0, out)


@kernel(shared_loops=True, outer_products=True)
def all_leaves(xp: Module, G: Array, T: Array | None, picked: Array | None, *, breadth_first: bool) -> Array:
    """Scores (N, all subsets or those picked) from (m, m, K, N) moments. Column 0 is the highest bit."""
    m, _, K, N = G.shape

    def last(G: Array, T: Array | None, size: Array) -> Array:
        leaves = in_one_loop(xp, _last_levels(G, T, LEAF_TAIL))
        by_fold = barrier(xp, xp.stack(leaves, 2))[0].reshape(-1, K, N)
        return by_fold.sum(1) if K > 20 else functools.reduce(xp.add, (by_fold[:, k] for k in range(K)))

    G, T = (None if M is None else M.reshape(m, m, 1, K * N) for M in (G, T))
    scores = _descend(xp, G, T, last, xp.zeros((1 << m - 1, N)), breadth_first)
    return (scores if picked is None else scores[picked]).T


@kernel(resident=True, outer_products=True)
def screen(
    xp: Module, G: Array, T: Array | None, limits: Array, *, breadth_first: bool
) -> tuple[Array, Array]:
    """The least of score - limit in each run of 2^SCREEN_TAIL leaves, and in all those of each node.

    The moments are (m, m, 1, N), and `limits` (m, N) goes by the number of columns added.
    """

    def last(G: Array, T: Array | None, size: Array) -> Array:
        redone = np.bitwise_count(np.arange(1 << len(G) - 1 - SCREEN_TAIL)).astype(int)
        (limit,) = barrier(xp, limits[np.arange(SCREEN_TAIL + 1)[:, None, None] + size[:, None] + redone])
        leaves = _last_levels(G, T, SCREEN_TAIL)
        return functools.reduce(xp.minimum, (leaf - limit[i.bit_count()] for i, leaf in enumerate(leaves)))

    out = xp.zeros((1 << len(G) - 1 - SCREEN_TAIL, G.shape[-1]))
    margin = _descend(xp, G, T, last, out, breadth_first)
    return margin, margin.min(0)
