"""Seeds and the keys that descend from them."""

import secrets
import zlib

import numpy as np

from .._basics.checks import whole_number
from .random import fold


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
