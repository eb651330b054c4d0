"""Loops, slices and hints for kernels, each with a body for NumPy and one for XLA."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy import jax

from .._basics.shapes import Array, Module
from .target import present_target


def loop(xp: Module, start: int, stop: Array, body: Callable, state: Any) -> Any:
    """`state = body(i, state)` for each i, compiled once whatever the count."""
    if xp is np or (isinstance(stop, int) and stop - start < 2):
        for index in range(start, stop):
            state = body(index, state)
        return state

    return jax.lax.fori_loop(start, stop, body, state)


def loop_while(xp: Module, goes_on: Callable, body: Callable, state: Any) -> Any:
    """`state = body(state)` for as long as `goes_on(state)`, without waiting for the host."""
    if xp is np:
        while goes_on(state):
            state = body(state)
        return state

    return jax.lax.while_loop(goes_on, body, state)


def repeat_while(xp: Module, goes_on: Callable, body: Callable, state: Any) -> Any:
    """The same, but at least once. The state's last field is only written, and may start as anything."""
    if xp is np:
        return loop_while(xp, goes_on, body, body(state))

    @jax.jit  # so that it is traced once, for its shapes and for the loop
    def on_the_rest(*rest: Any) -> Any:
        return body(type(state)(*rest, None))

    blank = jax.tree.map(xp.zeros_like, jax.eval_shape(on_the_rest, *state[:-1])[-1])
    _, state = jax.lax.while_loop(
        lambda carried: carried[0] | goes_on(carried[1]),
        lambda carried: (False, on_the_rest(*carried[1][:-1])),
        (True, type(state)(*state[:-1], blank)),
    )
    return state


def either(xp: Module, condition: Array, if_true: Callable, if_false: Callable) -> Any:
    """Run one of two functions, chosen at run time so that other values compile nothing."""
    if xp is np:
        return if_true() if condition else if_false()

    return jax.lax.cond(condition, if_true, if_false)


def with_entry(xp: Module, array: Array, index: Array, entry: Array) -> Array:
    """The array with `entry` at that place of axis 0. The array as given must not be used again."""
    if xp is np:
        array[index] = entry
        return array

    return jax.lax.dynamic_update_index_in_dim(array, entry.astype(array.dtype), index, 0)


def window(xp: Module, array: Array, start: Array, size: int, axis: int) -> Array:
    """`size` entries along an axis, from a start that is known only at run time."""
    if xp is np:
        return array[(slice(None),) * axis + (slice(start, start + size),)]

    return jax.lax.dynamic_slice_in_dim(array, start, size, axis)


def in_tiles(xp: Module, function: Callable, arrays: tuple, count: Array, tile: int, axis: int = 0) -> Any:
    """Apply `function` to the first `count` entries along an axis, a cache-sized tile at a time.

    `axis` is 0 or -1, for the arrays and for the results. Results beyond `count` mean nothing.
    """
    length = arrays[0].shape[axis]
    if xp is np or tile >= length:
        return function(*arrays)

    @jax.jit  # so that it is traced once, for its shapes and for the loop
    def tile_at(start: Array) -> Any:
        return function(*(window(xp, array, start, tile, axis % array.ndim) for array in arrays))

    def add_tile(index: Array, results: Any) -> Any:
        start = xp.minimum(index * tile, length - tile)

        def placed(whole: Array, part: Array) -> Array:
            return jax.lax.dynamic_update_slice_in_dim(whole, part, start, axis % part.ndim)

        return jax.tree.map(placed, results, tile_at(start))

    def room_for(part: Any) -> Array:
        shape = list(part.shape)
        shape[axis] = length
        return xp.zeros(shape, part.dtype)

    empty = jax.tree.map(room_for, jax.eval_shape(tile_at, xp.zeros((), int)))
    n_tiles = (xp.asarray(count, int) + tile - 1) // tile
    return jax.lax.fori_loop(0, n_tiles, add_tile, empty)


def by_tiles(xp: Module, function: Callable, arrays: tuple, tile: int) -> dict:
    """`in_tiles` along the whole of the last axis, and under NumPy too. The function gives arrays by name."""
    length = arrays[0].shape[-1]
    if xp is not np:
        return in_tiles(xp, function, arrays, length, tile, -1)
    starts = range(0, length, tile)
    parts = [function(*(array[..., start : start + tile] for array in arrays)) for start in starts]
    return {name: np.concatenate([part[name] for part in parts], -1) for name in parts[0]}


def each_along_first(xp: Module, function: Callable, array: Array) -> dict:
    """Stack what the function gives, by name, for each entry of axis 0."""
    if xp is np or len(array) == 1:
        parts = [function(entry) for entry in array]
        return {name: xp.stack([part[name] for part in parts]) for name in parts[0]}

    return jax.lax.map(function, array)


def barrier(xp: Module, *arrays: Array) -> tuple:
    """Ask XLA to compute these once, rather than again inside each of their uses."""
    if xp is np:
        return arrays

    return jax.lax.optimization_barrier(arrays)


def in_one_loop(xp: Module, arrays: Sequence[Array]) -> Sequence[Array]:
    """Compute arrays of one shape in one loop, sharing their common terms.

    XLA's CPU loops have one output each, except for a reduction of several operands. So this
    reduces over the leading axis, which must have length 1.
    """
    if xp is np:
        return [array[0] for array in arrays]
    return reduced_in_one_loop(xp, arrays, 0)


def reduced_in_one_loop(
    xp: Module, arrays: Sequence[Array], axis: int, greatest: bool = False
) -> Sequence[Array]:
    """Under XLA, the sums or maxima of arrays of one shape. A short axis is unrolled, the last vectorised."""
    combine, start = (xp.maximum, -np.inf) if greatest else (xp.add, 0.0)

    def combine_each(left: tuple, right: tuple) -> tuple:
        return tuple(combine(a, b) for a, b in zip(left, right, strict=True))

    return barrier(xp, *jax.lax.reduce(tuple(arrays), (start,) * len(arrays), combine_each, (axis,)))


def histogram(xp: Module, values: Array, length: int, weights: Array = None) -> Array:
    """How often each whole number below `length` occurs. There must be no others."""
    if xp is np:
        return np.bincount(values, weights, length)
    if weights is not None:
        return xp.zeros(length).at[values].add(weights, mode="promise_in_bounds")
    return xp.zeros(length, np.int32).at[values].add(1, mode="promise_in_bounds")


_COMPARISON_LIMIT = 1500  # up to here, n^2 comparisons beat XLA's sort on a CPU
_COMPARED_AT_ONCE = 16


def ranks_of(xp: Module, values: Array) -> Array:
    """Each unsigned value's place in the ascending order of the last axis."""
    n = values.shape[-1]
    if xp is np:
        ranks = np.empty(values.shape, np.int32)
        np.put_along_axis(ranks, values.argsort(-1), np.arange(n, dtype=np.int32), -1)
        return ranks
    if n > _COMPARISON_LIMIT or present_target().accelerator:
        order = values.argsort(-1)
        places = xp.broadcast_to(xp.arange(n, dtype=np.int32), values.shape)
        return xp.put_along_axis(xp.zeros_like(places), order, places, -1, inplace=False)
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -n % _COMPARED_AT_ONCE)]
    (padded,) = barrier(xp, xp.pad(values, padding, constant_values=~values.dtype.type(0)))

    def count_some(chunk: Array, ranks: Array) -> Array:
        some = window(xp, padded, chunk * _COMPARED_AT_ONCE, _COMPARED_AT_ONCE, values.ndim - 1)
        return ranks + sum((some[..., j, None] < padded).astype(int) for j in range(_COMPARED_AT_ONCE))

    n_chunks = padded.shape[-1] // _COMPARED_AT_ONCE
    return loop(xp, 0, n_chunks, count_some, xp.zeros(padded.shape, int))[..., :n].astype(np.int32)


def by_lapack(xp: Module, function: Callable, matrices: Array) -> Any:
    """Apply a function of `xp.linalg` to (N, m, m) matrices. XLA's batched calls can deadlock on a CPU."""
    if xp is np or present_target().accelerator:
        return function(matrices)

    return jax.lax.map(function, matrices)
