"""Counter-based random numbers that are the same under NumPy and on every device.

A key is a 64-bit integer, and `fold(key, i)` is output i of the SplitMix64 generator started
there. It serves as a random word or as a further key, so any draw can be made alone. Keys come
as (G, C) arrays and samples as (G, n, C).
"""

import math
import secrets
import zlib
from collections.abc import Sequence

import numpy as np
lazy import jax

from .._basics.checks import whole_number
from .._basics.shapes import Array, Keys, Module
from .control_flow import in_one_loop, ranks_of
from .special import log, series
from .tracing import array_module

_WORD = np.uint64
_PIECE = 1 << 14  # pairs of normal draws
_BITS_OF_ONE = 0x3FF0000000000000
_HALF_WORD_LIMIT = 1 << 16  # beyond this, 32 bits would favour some rows by over 1 in 65,536


def fold(keys: Array, index: Array) -> Array:
    z = keys + (index + _WORD(1)) * _WORD(0x9E3779B97F4A7C15)
    z = (z ^ (z >> _WORD(30))) * _WORD(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> _WORD(27))) * _WORD(0x94D049BB133111EB)
    return z ^ (z >> _WORD(31))


def _words(xp: Module, keys: Array, count: int, first: Array = 0) -> Array:
    index = xp.arange(count, dtype=_WORD) + xp.asarray(first, _WORD)
    return fold(keys[:, None], index if keys.ndim == 1 else index[:, None])


def uniform(xp: Module, keys: Array, count: int, first: Array = 0) -> Array:
    """Draw random numbers from keys, so that a call's seed repeats them.

    Args:
        xp: The array module, such as `numpy`.
        keys: (G, C) keys, one for each problem, such as `block.keys`.
        count: How many to draw from each key.
        first: Skip so many.

    Returns:
        (G, count, C) draws in [0, 1), with 52 random bits.
    """
    return (_words(xp, keys, count, first) >> _WORD(12) | _WORD(_BITS_OF_ONE)).view(np.float64) - 1


def _on_circle(u: Array) -> tuple[Array, Array]:
    """The sine and cosine of 2 pi (u - 1/2), by doubling a quarter of that angle twice."""
    x = (u - 0.5) * (math.pi / 2)
    sin = x * series(x * x, [(-1) ** k / math.factorial(2 * k + 1) for k in range(8)])
    cos = series(x * x, [(-1) ** k / math.factorial(2 * k) for k in range(9)])
    sin, cos = 2 * sin * cos, 1 - 2 * sin * sin
    return 2 * sin * cos, 1 - 2 * sin * sin


def normal(xp: Module, keys: Array, n: int) -> Array:
    """Box and Muller's method. (K,) keys give (K, n) draws."""
    pairs = (n + 1) // 2
    if xp is not np or pairs <= _PIECE:
        return xp.concatenate(_normal_pairs(xp, keys, pairs, 0, pairs), 1)[:, :n]
    # NumPy passes over the values some eighty times, so it takes them in pieces that stay in cache.
    found = np.empty((len(keys), 2, pairs, *keys.shape[1:]))
    for first in range(0, pairs, _PIECE):
        piece = slice(first, first + _PIECE)
        count = min(_PIECE, pairs - first)
        found[:, 0, piece], found[:, 1, piece] = _normal_pairs(np, keys, count, first, pairs)
    return found.reshape(len(keys), 2 * pairs, *keys.shape[1:])[:, :n]


def _normal_pairs(xp: Module, keys: Array, count: int, first: int, pairs: int) -> Sequence[Array]:
    """Some of all the `pairs`, whose angles follow their radii in a key's stream."""
    radius = xp.sqrt(-2 * log(xp, 1 - uniform(xp, keys, count, first)))
    sin, cos = _on_circle(uniform(xp, keys, count, pairs + first))
    return in_one_loop(xp, [(radius * sin)[None], (radius * cos)[None]])


def laplace(xp: Module, keys: Array, n: int) -> Array:
    size = -log(xp, 1 - uniform(xp, keys, n)) / math.sqrt(2)
    return xp.where(uniform(xp, keys, n, n) < 0.5, -size, size)


def exponential(xp: Module, keys: Array, n: int) -> Array:
    return -log(xp, 1 - uniform(xp, keys, n)) - 1


def gumbel(xp: Module, keys: Array, n: int) -> Array:
    inside = uniform(xp, keys, n) + 2.0**-53  # neither 0 nor 1
    return (-log(xp, -log(xp, inside)) - np.euler_gamma) * (math.sqrt(6) / math.pi)


def lognormal(xp: Module, keys: Array, n: int) -> Array:
    return (xp.exp(normal(xp, keys, n)) - math.sqrt(math.e)) / math.sqrt(math.e * (math.e - 1))


# Each has mean 0 and variance 1. The last three are skewed to the right, by 1.14, 2 and 6.18.
NAMED_NOISES = {"laplace": laplace, "gumbel": gumbel, "exponential": exponential, "lognormal": lognormal}


def student(xp: Module, keys: Array, n: int, df: float) -> Array:
    """One coordinate of a spherical bivariate t, scaled to unit variance."""
    radius = xp.sqrt((df - 2) * xp.expm1(-2 / df * log(xp, 1 - uniform(xp, keys, n))))
    return radius * _on_circle(uniform(xp, keys, n, n))[0]


def jax_keys(keys: Array) -> Array:
    """The same keys in the form that users' JAX functions take."""
    halves = jax.numpy.stack([keys >> _WORD(32), keys & _WORD(0xFFFFFFFF)], -1)
    return jax.random.wrap_key_data(halves.astype(np.uint32), impl="threefry2x32")


def integers(xp: Module, keys: Keys, n: int) -> Array:
    """(G, n, C) draws from 0 to n - 1."""
    if n > _HALF_WORD_LIMIT:
        return (uniform(xp, keys, n) * n).astype(np.int32)
    words = _words(xp, keys, (n + 1) // 2)
    halves = words >> _WORD(32), words & _WORD(0xFFFFFFFF)
    rows = [(half * _WORD(n) >> _WORD(32)).astype(np.int32) for half in halves]
    return xp.concatenate(rows, 1)[:, :n]


def shuffled_ranks(keys: Keys, n: int, present: Array | None = None, later: Array | None = None) -> Array:
    """(G, n, C): each unit's place in a random order.

    Those flagged as `later` follow the others. Absent ones come last, and may share a place.
    """
    xp = array_module()
    words = fold(keys[..., None], np.arange(n, dtype=_WORD))
    if later is not None:
        words = words >> _WORD(2) | later.swapaxes(1, 2).astype(_WORD) << _WORD(62)
    if present is not None:
        words = xp.where(present.swapaxes(1, 2), words, ~_WORD(0))
    return ranks_of(xp, words).swapaxes(1, 2)


def choose_seed(seed: int | None) -> int:
    return secrets.randbits(32) if seed is None else whole_number("seed", seed, 0)


def root_key(seed: int) -> np.ndarray:
    """A (1, 1) array of keys."""
    return np.random.SeedSequence(seed).generate_state(1, np.uint64).reshape(1, 1)


def for_purpose(keys: np.ndarray, purpose: str) -> np.ndarray:
    """Purposes take counters of 2^32 and above, which no word of a draw reaches."""
    return fold(keys, np.array([(zlib.crc32(purpose.encode()) | 1) << 32], np.uint64))


def for_draws(keys: np.ndarray, purpose: str, ids: np.ndarray) -> np.ndarray:
    """(G, C) keys and B draws give (G, C B) keys, the draws varying fastest."""
    return fold(for_purpose(keys, purpose)[..., None], ids.astype(np.uint64)).reshape(len(keys), -1)
