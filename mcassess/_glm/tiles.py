"""Run a kernel on some of a block's problems, which are listed, and may be listed many times.

The host hands it a tile of them at a time. So it is compiled for one shape, whatever a search asks for, and
problems that are done can be left out.
"""

from typing import Any, NamedTuple

import numpy as np

from .._basics.caching import remembered
from .._basics.shapes import Array, Module
from .._blocks.block import Block, Rows
from .._engine.batches import spans
from .._engine.control_flow import in_one_loop
from .._engine.kernel import Kernel
from .._engine.run import gather
from .._engine.target import RunsOn, present_target, running_on
from .._engine.tracing import array_module, at_hand, is_tracing
from .._families.base import Derivatives, Family
from .._families.newton import Slopes
from .._linear.fits import predict_linear
from .._linear.moments import cross_products
from .._metrics.scoring import over_rows

_TILE_VALUES = 1 << 16  # of an array by row and problem, which XLA then keeps within a core's cache
_NUMPY_TILE_VALUES = 1 << 18  # where a step's hundred calls must repay Python's time
_WORTH_PAIRS = 80  # problems, to repay forming the product of every pair of columns
_MOST_VALUES = 1 << 22
_ROWS_SIDE_BY_SIDE = 16
_WORTH_PADDING = 6  # a tile that is emptier than one in so many is left to NumPy


class Tile(NamedTuple):
    """L problems. Their (G, n, C) arrays have G C = L."""

    X: Array
    offset: Array | None
    y: Array
    weights: Array  # times the counts
    reach: Array  # (q, G or 1): the largest size of each column

    def linear(self, xp: Module, coef: Array) -> Array:
        """0 in the rows that do not count, whose predictions might overflow."""
        linear = predict_linear.function(xp, self.X, coef[None], self.offset)[0]
        return xp.where(self.weights > 0, linear, 0)

    def derivatives(self, xp: Module, family: Family, coef: Array) -> Derivatives:
        score, weight = family.derivatives(xp, self.y, self.linear(xp, coef))
        weighted = (score * self.weights)[None], (weight * self.weights)[None]
        return Derivatives(*in_one_loop(xp, weighted))

    def gradient(self, score: Array) -> Array:
        by_design = self.X.swapaxes(1, 2) @ score
        return by_design.swapaxes(0, 1).reshape(self.X.shape[2], -1)

    def curvature(self, xp: Module, weight: Array) -> Array:
        return cross_products.function(xp, self.X, None, None, None, weight, xp.ones(weight.shape[1]))

    def slopes(self, xp: Module, family: Family, coef: Array) -> Slopes:
        """Of the log likelihood."""
        score, weight = self.derivatives(xp, family, coef)
        return Slopes(self.gradient(score), self.curvature(xp, weight))

    def deviance(self, xp: Module, family: Family, coef: Array) -> Array:
        return over_rows(xp, family.deviance(xp, self.y, self.linear(xp, coef)) * self.weights)

    def quadratic_forms(self, xp: Module, matrices: Array) -> Array:
        """(G, n, C): x'Ax for each row x, and each problem's (q, q, L) symmetric A."""
        G, n, q = self.X.shape
        i, j = np.tril_indices(q)
        if G == 1 and 4 * matrices.shape[2] > q and n * len(i) <= _MOST_VALUES:
            return (self.X[..., i] * self.X[..., j]) @ (matrices[i, j] * np.where(i == j, 1.0, 2.0)[:, None])
        products = self.X[:, None] @ matrices.transpose(2, 0, 1).reshape(G, -1, q, q)
        return xp.einsum("gcnq,gnq->gnc", products, self.X)


def on_problems(function: Kernel, block: Block, problems: np.ndarray, *arrays: Any, **constants: Any) -> Any:
    """The kernel takes a `Tile`, then single values or arrays that end in L. It gives a tuple of those."""
    if is_tracing():
        return function(_tile(block, problems), *arrays, **constants)
    size = _tile_size(block)

    def on_tile(span: slice) -> Any:
        count = span.stop - span.start
        is_padded = present_target().compiled and count * _WORTH_PADDING > size
        lanes = span.start + np.minimum(np.arange(size if is_padded else count), count - 1)
        parts = [array.take(lanes, -1) if np.ndim(array) else array for array in arrays]
        with running_on(RunsOn.KERNELS if is_padded else RunsOn.NUMPY):
            found = function(_tile(block, problems[lanes]), *parts, **constants)
        return type(found)(*(None if part is None else part[..., :count] for part in found))

    tiles = gather(on_tile, list(spans(len(problems), size)), values=size * block.sample.n)
    joined = (None if parts[0] is None else np.concatenate(parts, -1) for parts in zip(*tiles, strict=True))
    return type(tiles[0])(*joined)


def _tile_size(block: Block) -> int:
    n = block.sample.n
    q = block.sample.p + 1
    values = _TILE_VALUES if present_target().compiled else _NUMPY_TILE_VALUES
    size = max(_WORTH_PAIRS, values // max(n, q * q))
    each = max(n, q * q) if block.designs == 1 else max(n, q) * q
    size = min(size, _MOST_VALUES // each)
    return max(1, size - size % 8 if size > 8 else size)


def _tile(block: Block, problems: np.ndarray) -> Tile:
    xp = array_module()
    design, column = np.divmod(problems, block.per_design)
    X = block.rows.centred
    reach = _reach(block.rows)
    if block.designs > 1:
        are_in_a_row = not is_tracing() and (np.diff(design) == 1).all()  # and so need no copy
        X = at_hand(X)[slice(design[0], design[-1] + 1) if are_in_a_row else design]
        reach = reach[:, design]

    def listed(array: Array) -> Array:
        array = at_hand(array)
        if block.designs > 1:
            return array[design % len(array), :, column % array.shape[2]][..., None]
        return array if array.shape[2] == 1 else array.take(column, 2)

    G = X.shape[0]
    weights = block.sample.weights[:, None]
    if block.counts is not None:
        weights = weights * listed(block.counts)
    weights = xp.broadcast_to(weights, (G, block.sample.n, len(problems) // G))
    return Tile(X, block.rows.offset, listed(block.y), weights, reach)


@remembered
def _reach(rows: Rows) -> Array:
    X = at_hand(rows.centred)
    G, n, q = X.shape
    if not is_tracing() and n > _ROWS_SIDE_BY_SIDE:  # NumPy is slow to reduce over many short rows
        whole = n - n % _ROWS_SIDE_BY_SIDE
        runs = X[:, :whole].reshape(G, -1, _ROWS_SIDE_BY_SIDE * q)
        X = np.concatenate([runs.max(1).reshape(G, -1, q), runs.min(1).reshape(G, -1, q), X[:, whole:]], 1)
    return abs(X).max(1).T
