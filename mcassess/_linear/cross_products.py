"""The kernel for the weighted cross-products of many problems at once."""

from typing import Annotated

import numpy as np

from .._basics.shapes import Array, CentredRows, Counts, Module, MomentMatrices, Responses, RowWeights
from .._engine.batches import ceil_div
from .._engine.control_flow import barrier, loop, window
from .._engine.kernel import kernel

_CHUNK_VALUES = 1 << 17
_LEAST_CHUNK = 256  # rows


def _lower_triangle(xp: Module, Z: Array, counts: Array | None, weights: Array) -> Array:
    """That of Z' W Z as (G, pairs, C or 1), for Z of shape (G, k, n)."""
    G, k, n = Z.shape
    i, j = np.tril_indices(k)
    weighted = Z * weights
    if counts is None:
        return (weighted @ Z.swapaxes(1, 2))[:, i, j, None]
    if 4 * counts.shape[2] < k:  # too few problems to repay forming the product of every pair of columns
        copies = (counts.swapaxes(1, 2)[:, :, None] * weighted[:, None]).reshape(G, -1, n)
        return (copies @ Z.swapaxes(1, 2)).reshape(G, -1, k, k)[:, :, i, j].swapaxes(1, 2)
    return (weighted[:, i] * Z[:, j]) @ counts.astype(float)


def _with_responses(xp: Module, Z: Array, y: Array, counts: Array | None, weights: Array) -> Array:
    """The same for [Z y]."""
    if y.shape[2] == 1 and counts is not None:  # the problems share y, which is then one more column
        (Z,) = barrier(xp, xp.concatenate([Z, y.swapaxes(1, 2)], 1))
        return _lower_triangle(xp, Z, counts, weights)
    (Z,) = barrier(xp, Z)
    of_columns = _lower_triangle(xp, Z, counts, weights)
    of_columns = xp.broadcast_to(of_columns, (*of_columns.shape[:2], y.shape[2]))
    counted = y if counts is None else y * counts
    return xp.concatenate([of_columns, (Z * weights) @ counted, (weights @ (counted * y))[:, None]], 1)


@kernel(resident=True)
def cross_products(
    xp: Module,
    X: CentredRows,
    basis: Annotated[Array, "q k"] | None,
    y: Responses,
    y_origin: Annotated[Array, "#G"],
    counts: Counts | None,
    weights: RowWeights,
) -> MomentMatrices:
    """Of [X basis, y - y_origin], summed over chunks of rows to bound memory."""
    G, n, _ = X.shape
    m = 1 + (X if basis is None else basis).shape[-1]
    C = max(y.shape[2], 1 if counts is None else counts.shape[2])
    pairs = m * (m + 1) // 2
    n_chunks = ceil_div(n, max(_LEAST_CHUNK, _CHUNK_VALUES // min(pairs, m * C)))
    size = ceil_div(n, n_chunks)

    def add(chunk: Array, total: Array) -> Array:
        # The last chunk overlaps the one before, and gives the rows that they share no weight.
        start = xp.minimum(chunk * size, n - size)
        is_new = start + xp.arange(size) >= chunk * size
        weights_part = xp.where(is_new, window(xp, weights, start, size, 0), 0)
        counts_part = None if counts is None else window(xp, counts, start, size, 1)
        y_part = window(xp, y, start, size, 1) - y_origin[:, None, None]
        Z = window(xp, X, start, size, 1)
        if basis is not None:
            Z = Z @ basis
        return total + _with_responses(xp, Z.swapaxes(1, 2), y_part, counts_part, weights_part)

    packed = loop(xp, 0, n_chunks, add, xp.zeros((G, pairs, C)))
    (packed,) = barrier(xp, packed.swapaxes(0, 1).reshape(pairs, G * C))
    i, j = np.tril_indices(m)
    place = np.empty((m, m), int)
    place[i, j] = place[j, i] = np.arange(pairs)
    return packed[place]
