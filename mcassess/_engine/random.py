"""Counter-based random numbers that are the same under NumPy and on every device.

A key is a 64-bit integer, and `fold(key, i)` is output i of the SplitMix64 generator started
there. It serves as a random word or as a further key, so any draw can be made alone. Keys come
as (G, C) arrays and samples as (G, n, C).
"""

import math
from collections.abc import Sequence

import numpy as np

from .._basics.shapes import Array, Module
from .control_flow import barrier, in_one_loop
from .kernel import kernel

_WORD = np.uint64
_BITS_OF_ONE = 0x3FF0000000000000
_BITS_OF_SQRT_HALF = 0x3FE6A09E667F3BCD
_HALF_WORD_LIMIT = 1 << 16  # beyond this, 32 bits would favour some rows by over 1 in 65,536
_FEW_KEYS = 32
_COMPARISON_LIMIT = 40  # up to here, n^2 one-byte comparisons beat n scattered additions


def fold(keys: Array, index: Array) -> Array:
    z = keys + (index + _WORD(1)) * _WORD(0x9E3779B97F4A7C15)
    z = (z ^ (z >> _WORD(30))) * _WORD(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> _WORD(27))) * _WORD(0x94D049BB133111EB)
    return z ^ (z >> _WORD(31))


def _words(xp: Module, keys: Array, count: int, first: Array = 0) -> Array:
    index = xp.arange(count, dtype=_WORD) + xp.asarray(first, _WORD)
    return fold(keys[:, None], index if keys.ndim == 1 else index[:, None])


def _uniform(xp: Module, keys: Array, count: int, first: Array = 0) -> Array:
    """In [0, 1), with 52 random bits."""
    return (_words(xp, keys, count, first) >> _WORD(12) | _WORD(_BITS_OF_ONE)).view(np.float64) - 1


def _series(z: Array, coefficients: list[float]) -> Array:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * z + coefficient
    return total


def _log(xp: Module, x: Array) -> Array:
    """XLA does not vectorise its float64 log; log m = 2 atanh((m - 1)/(m + 1)) it does."""
    if xp is np:
        return np.log(x)
    bits = x.view(np.int64)
    exponent = (bits - _BITS_OF_SQRT_HALF) >> 52
    mantissa = (bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    series = _series(s * s, [2 / k for k in range(1, 21, 2)])
    return s * series + exponent.astype(np.int32) * math.log(2)


def _on_circle(u: Array) -> tuple[Array, Array]:
    """The sine and cosine of 2 pi (u - 1/2), by doubling a quarter of that angle twice."""
    x = (u - 0.5) * (math.pi / 2)
    sin = x * _series(x * x, [(-1) ** k / math.factorial(2 * k + 1) for k in range(8)])
    cos = _series(x * x, [(-1) ** k / math.factorial(2 * k) for k in range(9)])
    sin, cos = 2 * sin * cos, 1 - 2 * sin * sin
    return 2 * sin * cos, 1 - 2 * sin * sin


def normal(xp: Module, keys: Array, n: int) -> Array:
    """Box and Muller's method. (K,) keys give (K, n) draws."""
    if keys.ndim == 2 and keys.shape[1] < _FEW_KEYS:  # too few to fill the vectors, so go along the rows
        return normal(xp, keys.ravel(), n).reshape(*keys.shape, n).swapaxes(1, 2)
    pairs = (n + 1) // 2
    return xp.concatenate(normal_pairs.function(xp, keys, pairs, 0, count=pairs), 1)[:, :n]


@kernel(shared_loops=True)
def normal_pairs(xp: Module, keys: Array, pairs: Array, first: Array, *, count: int) -> Sequence[Array]:
    """Some of the `pairs` that make up a sample. Its first half holds their first members."""
    radius = xp.sqrt(-2 * _log(xp, 1 - _uniform(xp, keys, count, first)))
    sin, cos = _on_circle(_uniform(xp, keys, count, pairs + first))
    return in_one_loop(xp, [(radius * sin)[None], (radius * cos)[None]])


def laplace(xp: Module, keys: Array, n: int) -> Array:
    size = -_log(xp, 1 - _uniform(xp, keys, n)) / math.sqrt(2)
    return xp.where(_uniform(xp, keys, n, n) < 0.5, -size, size)


def student(xp: Module, keys: Array, n: int, df: float) -> Array:
    """One coordinate of a spherical bivariate t, scaled to unit variance."""
    radius = xp.sqrt((df - 2) * xp.expm1(-2 / df * _log(xp, 1 - _uniform(xp, keys, n))))
    return radius * _on_circle(_uniform(xp, keys, n, n))[0]


def jax_keys(keys: Array) -> Array:
    """The same keys in the form that users' JAX functions take."""
    import jax

    halves = jax.numpy.stack([keys >> _WORD(32), keys & _WORD(0xFFFFFFFF)], -1)
    return jax.random.wrap_key_data(halves.astype(np.uint32), impl="threefry2x32")


def _rows(xp: Module, keys: Array, n: int) -> Array:
    if n > _HALF_WORD_LIMIT:
        return (_uniform(xp, keys, n) * n).astype(np.int32)
    words = _words(xp, keys, (n + 1) // 2)
    halves = words >> _WORD(32), words & _WORD(0xFFFFFFFF)
    rows = [(half * _WORD(n) >> _WORD(32)).astype(np.int32) for half in halves]
    return xp.concatenate(rows, 1)[:, :n]


@kernel(resident=True)
def bootstrap_counts(xp: Module, keys: Array, units: Array | None, *, n_units: int) -> Array:
    """How often each row is drawn, when `units` gives the cluster that it is drawn with."""
    rows = _rows(xp, keys, n_units)
    G, C = keys.shape
    if xp is not np and n_units <= _COMPARISON_LIMIT:
        (rows,) = barrier(xp, rows.astype(np.int8))
        every = np.arange(n_units, dtype=np.int8)[:, None]
        counts: Array = sum((rows[:, j, None] == every).astype(np.int8) for j in range(n_units))
    else:
        first = xp.arange(G, dtype=np.int32)[:, None, None] * n_units
        cells = ((first + rows) * C + xp.arange(C, dtype=np.int32)).ravel()
        if xp is np:
            flat = np.bincount(cells, minlength=rows.size)
        else:
            flat = xp.zeros(rows.size, np.int32).at[cells].add(1, mode="promise_in_bounds")
        counts = flat.reshape(rows.shape)
    return counts if units is None else counts[:, units]


def shuffled_ranks(keys: np.ndarray, n: int, present: np.ndarray | None = None) -> np.ndarray:
    """Each unit's place in a random order, absent ones last. NumPy sorts faster than XLA."""
    words = fold(keys[..., None], np.arange(n, dtype=_WORD))
    if present is not None:
        words = np.where(present.swapaxes(1, 2), words, ~_WORD(0))
    ranks = np.empty(words.shape, np.int32)
    np.put_along_axis(ranks, words.argsort(-1), np.arange(n, dtype=np.int32), -1)
    return ranks.swapaxes(1, 2)
