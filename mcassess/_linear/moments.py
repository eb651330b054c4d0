"""A block's moments: each problem's [X y]' W [X y], from the origin, with the problems last.

The constant comes first and the response last. `_route` chooses how they are formed.
"""

import itertools
from collections.abc import Callable
from typing import Annotated, NamedTuple, Self

import numpy as np

from .._basics import tolerances
from .._basics.caching import remembered
from .._basics.shapes import Array, CentredRows, Counts, Module, MomentMatrices, Responses, RowWeights
from .._blocks.block import Block
from .._blocks.sorted_rows import SortedRows
from .._engine.batches import ceil_div, chunks, spans
from .._engine.control_flow import barrier, loop, window
from .._engine.kernel import kernel
from .._engine.target import RunsOn, present_target, running_on
from .._engine.tracing import array_module, is_tracing

_WIDE = 48  # beyond so many columns, a symmetric product for each problem is the fastest on a CPU
_TALL = 50_000  # as it is from so many rows on, where no two problems share them
_CHUNK_VALUES = 1 << 17
_LEAST_KERNEL_CHUNK = 256  # rows
_LEAST_BLAS_CHUNK = 4096


def origin_of(block: Block) -> np.ndarray:
    """(G or 1, p + 1), the response's last."""
    return array_module().column_stack([block.rows.origin, block.y_origin])


@remembered
def pivot_floor(block: Block) -> np.ndarray:
    """(q + 1,) added to the diagonal against which pivots are judged; see `tolerances.OFFSET_FLOOR`."""
    squared_offsets = array_module().append(0, (origin_of(block) ** 2).max(0))
    return tolerances.OFFSET_FLOOR * squared_offsets * block.sample.total_weight


@remembered
def moments_of(block: Block) -> MomentMatrices:
    """(q + 1, q + 1, N)."""
    return moments_in(block, None)


def moments_in(block: Block, basis: np.ndarray | None) -> MomentMatrices:
    """Those of the columns times a (q, k) basis."""
    return _route(block, basis)(block, basis)


def is_wide(columns: int) -> bool:
    """Whether on a CPU their moments, and so most of a refit's time, go to NumPy's BLAS."""
    return columns > _WIDE


def is_tall(rows: int) -> bool:
    return rows >= _TALL


def _route(block: Block, basis: np.ndarray | None) -> Callable[[Block, np.ndarray | None], Array]:
    columns = block.sample.p if basis is None else basis.shape[1]
    if is_tracing():
        return _all_at_once
    if block.unions is not None:
        return _from_labels
    is_stack = block.size == block.designs > 1 and block.rows.given_centred is None
    if is_stack and basis is None:
        return _a_few_designs_at_once
    if present_target().accelerator:
        return _all_at_once
    if block.shares_rows and block.size > 1:
        return _all_at_once_by_blas if is_wide(columns) else _all_at_once
    tall = block.per_design == 1 and is_tall(block.sample.n)
    return _one_by_one if tall or is_wide(columns) else _all_at_once


def _all_at_once(block: Block, basis: np.ndarray | None) -> Array:
    weights = block.sample.row_weights
    return cross_products(block.rows.centred, basis, block.y, block.y_origin, block.counts, weights)


def _all_at_once_by_blas(block: Block, basis: np.ndarray | None) -> Array:
    with running_on(RunsOn.NUMPY):
        return _all_at_once(block, basis)


def _a_few_designs_at_once(block: Block, basis: np.ndarray | None) -> np.ndarray:
    """For a user's stack: under NumPy, so that its number of rows compiles nothing, and within the cache."""
    X = np.asarray(block.rows.raw)
    G, n, p = X.shape
    y = block.by_problem(block.y) - block.y_origin[:, None]
    roots = (
        None if block.counts is None and (block.sample.weights == 1).all() else np.sqrt(block.weights_of())
    )
    found = np.empty((G, p + 2, p + 2))
    for part in chunks(G, 4 * n * p):
        Z = np.empty((part.stop - part.start, p + 2, n))
        Z[:, 0] = 1
        np.subtract(X[part].swapaxes(1, 2), block.rows.origin[part, :, None], out=Z[:, 1:-1])
        Z[:, -1] = y[part]
        if roots is not None:
            Z *= roots[part, None]
        found[part] = Z @ Z.swapaxes(1, 2)
    return found.T.copy()


class _HostArrays(NamedTuple):
    """What BLAS needs of a block."""

    X: np.ndarray
    basis: np.ndarray | None
    y: np.ndarray
    y_origin: np.ndarray  # (G,)
    counts: np.ndarray | None
    weights: np.ndarray

    @classmethod
    def of(cls, block: Block, basis: np.ndarray | None) -> Self:
        counts = None if block.counts is None else np.asarray(block.counts)
        y_origin = np.broadcast_to(block.y_origin, block.designs)
        X = np.asarray(block.rows.centred)
        return cls(X, basis, np.asarray(block.y), y_origin, counts, block.sample.weights)

    @property
    def width(self) -> int:
        return 1 + (self.X if self.basis is None else self.basis).shape[-1]

    def columns(self, design: int, rows: slice | np.ndarray) -> np.ndarray:
        """Those rows of a design, with a last column that is free for a response."""
        X = self.X[design, rows] if isinstance(rows, slice) else self.X[design].take(rows, 0)
        return np.column_stack([X if self.basis is None else X @ self.basis, X[:, 0]])

    def response(self, design: int, rows: slice | np.ndarray, column: int) -> np.ndarray:
        return self.y[design, rows, column % self.y.shape[2]] - self.y_origin[design]

    def counted_weights(self, design: int, rows: slice | np.ndarray, column: int) -> np.ndarray:
        if self.counts is None:
            return self.weights[rows]
        return self.weights[rows] * self.counts[design, rows, column % self.counts.shape[2]]


def _symmetric_product(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rows are overwritten."""
    if (weights != 1).any():
        rows *= np.sqrt(weights)[:, None]
    return np.dot(rows.T, rows)  # unlike @, it always lets other threads run


def _one_by_one(block: Block, basis: np.ndarray | None) -> np.ndarray:
    """With each problem's moments together in memory."""
    arrays = _HostArrays.of(block, basis)
    m = arrays.width
    found = np.zeros((*block.keys.shape, m, m))
    parts = spans(block.sample.n, max(_LEAST_BLAS_CHUNK, _CHUNK_VALUES // m))
    for design, part in itertools.product(range(block.designs), parts):
        Z = arrays.columns(design, part)
        for column in range(block.per_design):
            if column < arrays.y.shape[2]:
                Z[:, -1] = arrays.response(design, part, column)
            weights = arrays.counted_weights(design, part, column)
            drawn = np.flatnonzero(weights)
            may_overwrite = block.per_design == 1 and len(drawn) == len(Z)
            rows = Z if may_overwrite else Z.take(drawn, 0)
            found[design, column] += _symmetric_product(rows, weights[drawn])
    return found.reshape(-1, m, m).transpose(1, 2, 0)


def _from_labels(block: Block, basis: np.ndarray | None) -> np.ndarray:
    """Sums of the labels that are kept. Subtracting the others would lose digits to a wild row."""
    assert block.unions is not None and block.parent is not None
    rows, kept = block.unions
    with rows.lock:
        by_label = _by_label(rows, block.parent, basis)
    N, n_labels, m, _ = by_label.shape
    sums = kept.astype(float) @ by_label.reshape(N, n_labels, -1)
    return sums.reshape(-1, m, m).transpose(1, 2, 0)


@remembered
def _by_label(sorted_rows: SortedRows, block: Block, basis: np.ndarray | None) -> np.ndarray:
    """(N, labels, m, m)."""
    arrays = _HostArrays.of(block, basis)
    m = arrays.width
    found = np.zeros((*block.keys.shape, sorted_rows.n_labels, m, m))
    found[~sorted_rows.live] = np.eye(m)
    for design, column, label, rows in sorted_rows.pieces(m):
        Z = arrays.columns(design, rows)
        Z[:, -1] = arrays.response(design, rows, column)
        found[design, column, label] += _symmetric_product(Z, arrays.counted_weights(design, rows, column))
    return found.reshape(block.size, -1, m, m)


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
    return (weighted[:, i] * Z[:, j]) @ counts.astype(float, copy=False)


def _with_responses(xp: Module, Z: Array, y: Array, counts: Array | None, weights: Array) -> Array:
    """The same for [Z y]."""
    if y.shape[2] == 1:  # a design's problems share y, which is then one more column
        (Z,) = barrier(xp, xp.concatenate([Z, y.swapaxes(1, 2)], 1))
        return _lower_triangle(xp, Z, counts, weights)
    (Z,) = barrier(xp, Z)
    of_columns = _lower_triangle(xp, Z, counts, weights)
    of_columns = xp.broadcast_to(of_columns, (*of_columns.shape[:2], y.shape[2]))
    counted = y if counts is None else y * counts
    return xp.concatenate([of_columns, (Z * weights) @ counted, (weights @ (counted * y))[:, None]], 1)


def _of_own_designs(xp: Module, X: Array, y: Array | None, counts: Array | None, weights: Array) -> Array:
    """The same where each (G, n, k) design has one problem. One scaled copy, not transposed, serves twice."""
    Z = X if y is None else xp.concatenate([X, xp.broadcast_to(y, (*X.shape[:2], 1))], 2)
    (Z,) = barrier(
        xp, Z * xp.sqrt(weights[None, :, None] * (1.0 if counts is None else counts.astype(float)))
    )
    i, j = np.tril_indices(Z.shape[2])
    products = Z.swapaxes(1, 2) @ Z if xp is np else xp.einsum("gnk,gnl->gkl", Z, Z)
    return products[:, i, j, None]


@kernel(resident=True)
def cross_products(
    xp: Module,
    X: CentredRows,
    basis: Annotated[Array, "q k"] | None,
    y: Responses | None,
    y_origin: Annotated[Array, "#G"] | None,
    counts: Counts | None,
    weights: RowWeights,
) -> MomentMatrices:
    """Of [X basis, y - y_origin], or without y, summed over chunks of rows to bound memory."""
    G, n, _ = X.shape
    m = (y is not None) + (X if basis is None else basis).shape[-1]
    C = max(1 if by_row is None else by_row.shape[2] for by_row in (y, counts))
    pairs = m * (m + 1) // 2
    n_chunks = ceil_div(n, max(_LEAST_KERNEL_CHUNK, _CHUNK_VALUES // min(pairs, m * C)))
    size = ceil_div(n, n_chunks)

    def add(chunk: Array, total: Array) -> Array:
        # The last chunk overlaps the one before, and gives the rows that they share no weight.
        start = xp.minimum(chunk * size, n - size)
        is_new = start + xp.arange(size) >= chunk * size
        weights_part = xp.where(is_new, window(xp, weights, start, size, 0), 0)
        counts_part = None if counts is None else window(xp, counts, start, size, 1)
        Z = window(xp, X, start, size, 1)
        if basis is not None:
            Z = Z @ basis
        y_part = (
            None if y is None or y_origin is None else window(xp, y, start, size, 1) - y_origin[:, None, None]
        )
        if G > 1 and C == 1:
            return total + _of_own_designs(xp, Z, y_part, counts_part, weights_part)
        if y_part is None:
            return total + _lower_triangle(xp, Z.swapaxes(1, 2), counts_part, weights_part)
        return total + _with_responses(xp, Z.swapaxes(1, 2), y_part, counts_part, weights_part)

    packed = loop(xp, 0, n_chunks, add, xp.zeros((G, pairs, C)))
    (packed,) = barrier(xp, packed.swapaxes(0, 1).reshape(pairs, G * C))
    i, j = np.tril_indices(m)
    place = np.empty((m, m), int)
    place[i, j] = place[j, i] = np.arange(pairs)
    return packed[place]
