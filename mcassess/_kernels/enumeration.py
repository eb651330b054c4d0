"""Errors of all subsets from moments, at constant cost a subset.

Including a column eliminates it from the training moments G. The same column operations applied
to test moments T leave the test error in T's corner. Without T the score is the RSS.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .backend import Array, Module, barrier, in_one_loop, kernel

SCREEN_TAIL = 6  # levels unrolled into scalars, where only a minimum leaves the loop
LEAF_TAIL = 5  # and where every leaf does


def _include(G: Array, T: Array | None, take: Array = 1.0) -> tuple[Array, Array | None]:
    slope = G[0, 1:] * (take / G[0, 0])
    G_rest = G[1:, 1:] - slope[:, None] * G[0, 1:]
    if T is None:
        return G_rest, None
    cross = T[0, 1:] - 0.5 * slope * T[0, 0]
    return G_rest, T[1:, 1:] - slope[:, None] * cross - cross[:, None] * slope


@dataclass(frozen=True)
class Moments:
    """The undecided columns of N models, as `Tableau` has them, for well-conditioned data."""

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


def _leaves(G: list[list[Array]], T: list[list[Array]] | None) -> list[Array]:
    """`_include` on lower triangles of vectors, which XLA fuses across all levels."""
    if len(G) == 1:
        return [(T or G)[0][0]]
    inverse = 1 / G[0][0]
    slope = [row[0] * inverse for row in G]
    rest = [[(i, j) for j in range(1, i + 1)] for i in range(1, len(G))]
    G_with = [[G[i][j] - slope[i] * G[j][0] for i, j in row] for row in rest]
    T_with = None
    if T:
        cross = [row[0] - s * (0.5 * T[0][0]) for row, s in zip(T, slope, strict=True)]
        T_with = [[T[i][j] - slope[i] * cross[j] - cross[i] * slope[j] for i, j in row] for row in rest]
    without = _leaves([row[1:] for row in G[1:]], T and [row[1:] for row in T[1:]])
    return without + _leaves(G_with, T_with)


def _descend(xp: Module, G: Array, T: Array | None, size: Array, tail: int, finish: Callable) -> Array:
    """Depth first, so that the moments stay in cache. Each level adds a leading axis of 2."""
    import jax

    if len(G) == tail + 1:
        lower = [
            None if M is None else [[M[i, j] for j in range(i + 1)] for i in range(len(M))] for M in (G, T)
        ]
        return finish(_leaves(*lower), size)  # type: ignore[arg-type]

    def child(take: Array) -> Array:
        G_child, T_child = barrier(xp, *_include(G, T, take))
        return _descend(xp, G_child, T_child, size + take, tail, finish)

    return jax.lax.map(child, xp.arange(2))


@kernel(shared_loops=True, outer_products=True)
def all_leaves(xp: Module, G: Array, T: Array | None) -> Array:
    """Scores (2^(m - 1), N) from (m, m, K, N) moments; the first column is the highest bit."""
    m, _, K, N = G.shape

    def finish(leaves: list[Array], size: Array) -> Array:
        by_fold = barrier(xp, xp.stack(in_one_loop(xp, leaves)))[0].reshape(-1, K, N)
        return by_fold.sum(1) if K > 20 else functools.reduce(xp.add, (by_fold[:, k] for k in range(K)))

    G, T = (None if M is None else M.reshape(m, m, 1, K * N) for M in (G, T))
    return _descend(xp, G, T, 0, LEAF_TAIL, finish).reshape(-1, N)


@kernel(outer_products=True)
def screen(xp: Module, G: Array, T: Array | None, limits: Array) -> Array:
    """The least of score - limit in each run of 2^SCREEN_TAIL leaves, from (m, m, N) moments.

    `limits` (m, N) goes by the number of columns added.
    """
    import jax

    def finish(leaves: list[Array], size: Array) -> Array:
        (limit,) = barrier(xp, jax.lax.dynamic_slice_in_dim(limits, size, SCREEN_TAIL + 1))
        margins = (leaf - limit[index.bit_count()] for index, leaf in enumerate(leaves))
        return functools.reduce(xp.minimum, margins)

    return _descend(xp, G, T, 0, SCREEN_TAIL, finish).reshape(-1, G.shape[-1])
