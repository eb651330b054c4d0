"""Weighted cross-products of many problems at once.

Throughout the kernels, G designs of n rows each carry C problems. X is (G, n, q), while y and
counts are (G, n, C) or, where all problems share them, (G, n, 1). Whatever belongs to one problem
has all N = G C problems in its last axis, so that elementwise code is vectorised across them.
"""

import itertools

import numpy as np

from .._basics.shapes import Array, Module
from .._engine.control_flow import barrier, loop, window
from .._engine.kernel import kernel

WIDE = 48  # beyond so many columns, a symmetric product for each problem is the fastest
TALL = 50_000  # as it is from so many rows on, where no two problems share them
_CHUNK_VALUES = 1 << 17
_LEAST_CHUNK = 256


def _packed(xp: Module, Z: Array, y: Array, counts: Array | None, weights: Array) -> Array:
    """The lower triangle of [Z y]' W [Z y] as (G, pairs, C), for Z of shape (G, k, n)."""
    shared_y = y.shape[2] == 1 and counts is not None
    if shared_y:
        Z = xp.concatenate([Z, y.swapaxes(1, 2)], 1)
    (Z,) = barrier(xp, Z)
    G, k, n = Z.shape
    i, j = np.tril_indices(k)
    weighted = Z * weights
    if counts is None:
        packed = (weighted @ Z.swapaxes(1, 2))[:, i, j, None]
    elif 4 * counts.shape[2] < k:
        copies = (counts.swapaxes(1, 2)[:, :, None] * weighted[:, None]).reshape(G, -1, n)
        packed = (copies @ Z.swapaxes(1, 2)).reshape(G, -1, k, k)[:, :, i, j].swapaxes(1, 2)
    else:
        packed = (weighted[:, i] * Z[:, j]) @ counts.astype(float)
    if shared_y:
        return packed
    counted = y if counts is None else y * counts
    packed = xp.broadcast_to(packed, (G, len(i), y.shape[2]))
    return xp.concatenate([packed, weighted @ counted, (weights @ (counted * y))[:, None]], 1)


@kernel(resident=True)
def cross_products(
    xp: Module, X: Array, basis: Array | None, y: Array, counts: Array | None, weights: Array
) -> Array:
    """Moments (k + 1, k + 1, N) of [X basis, y], summed over chunks of rows to bound memory."""
    G, n, k = X.shape if basis is None else (*X.shape[:2], basis.shape[1])
    C = max(y.shape[2], 1 if counts is None else counts.shape[2])
    pairs = (k + 1) * (k + 2) // 2
    n_chunks = -(-n // max(_LEAST_CHUNK, _CHUNK_VALUES // min(pairs, (k + 1) * C)))
    size = -(-n // n_chunks)

    def add(chunk: Array, total: Array) -> Array:
        # The last chunk overlaps the one before, and gives the rows that they share no weight.
        start = xp.minimum(chunk * size, n - size)
        w = window(xp, weights, start, size, 0) * (start + xp.arange(size) >= chunk * size)
        Z, y_part, counts_part = (
            None if a is None else window(xp, a, start, size, 1) for a in (X, y, counts)
        )
        assert Z is not None
        Z = Z if basis is None else Z @ basis
        return total + _packed(xp, Z.swapaxes(1, 2), y_part, counts_part, w)

    packed = loop(xp, 0, n_chunks, add, xp.zeros((G, pairs, C)))
    i, j = np.tril_indices(k + 1)
    square = np.empty((k + 1, k + 1), int)
    square[i, j] = square[j, i] = np.arange(pairs)
    return barrier(xp, packed.swapaxes(0, 1).reshape(pairs, G * C))[0][square]


def of_rows(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One problem's weighted cross-products. The rows are overwritten."""
    if (weights != 1).any():
        rows *= np.sqrt(weights)[:, None]
    return np.dot(rows.T, rows)  # unlike @, it always lets other threads run


def one_by_one(X: Array, basis: np.ndarray | None, y: Array, counts: Array, weights: Array) -> np.ndarray:
    """`cross_products` by BLAS, with each problem's moments together in memory."""
    X, y, weights = map(np.asarray, (X, y, weights))
    counts = np.ones((*X.shape[:2], 1), bool) if counts is None else np.asarray(counts)
    (G, n, _), C, m = X.shape, max(y.shape[2], counts.shape[2]), 1 + (X if basis is None else basis).shape[-1]
    found, size = np.zeros((G, C, m, m)), max(16 * _LEAST_CHUNK, _CHUNK_VALUES // m)
    for design, start in itertools.product(range(G), range(0, n, size)):
        part = design, slice(start, start + size)
        Z = np.column_stack([X[part] if basis is None else X[part] @ basis, y[part][:, 0]])
        for problem in range(C):
            if y.shape[2] > 1:
                Z[:, -1] = y[part][:, problem]
            count = counts[part][:, problem % counts.shape[2]]
            drawn = np.flatnonzero(count)
            rows = Z if C == 1 and len(drawn) == len(Z) else Z.take(drawn, 0)
            found[design, problem] += of_rows(rows, (weights[part[1]] * count)[drawn])
    return found.reshape(-1, m, m).transpose(1, 2, 0)


@kernel()
def counted_sums(xp: Module, values: Array, counts: Array) -> Array:
    """(V, n) values of the rows, summed with each problem's counts: (V, N)."""
    return (values @ counts.astype(float)).swapaxes(0, 1).reshape(len(values), -1)


@kernel(resident=True)
def copies(xp: Module, array: Array, factor: Array | None, *, problems: int, times: int) -> Array:
    """Repeat each problem's column of a (G, n, C or 1) array, and multiply by `factor`."""
    G, n, _ = array.shape
    repeated = xp.broadcast_to(array[..., None], (G, n, problems, times)).reshape(G, n, -1)
    return repeated if factor is None else repeated * factor
