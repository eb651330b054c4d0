"""Sets of terms as codes of (..., W) 64-bit words. Of two sets of one size, the greater is the earlier."""

import numpy as np

from .._engine.batches import ceil_div


def n_words(count: int) -> int:
    """W, for sets of `count` terms."""
    return max(1, ceil_div(count, 64))


def pack(masks: np.ndarray) -> np.ndarray:
    """(..., T) flags as codes."""
    packed = np.packbits(masks, -1)
    padded = np.zeros((*masks.shape[:-1], 8 * n_words(masks.shape[-1])), np.uint8)
    padded[..., : packed.shape[-1]] = packed
    return padded.view(">u8").astype(np.uint64)


def unpack(codes: np.ndarray, count: int) -> np.ndarray:
    """Codes as (..., count) flags."""
    packed = codes.astype(">u8", order="C").view(np.uint8)
    return np.unpackbits(packed, -1, count).view(bool)


def sizes(codes: np.ndarray) -> np.ndarray:
    counts = np.bitwise_count(codes)
    total = counts[..., 0].astype(np.int32)
    for word in range(1, codes.shape[-1]):  # NumPy is slow to sum over a short last axis
        total += counts[..., word]
    return total


def singles(count: int) -> np.ndarray:
    """(T, W): each term alone."""
    return pack(np.eye(count, dtype=bool))


def tie_keys(codes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Keys for `np.lexsort` that put the smallest set first, and then the earliest."""
    return (*~codes.T[::-1], sizes(codes))


def named(codes: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """A tuple of names for each set, joined from those of each byte's worth of terms."""
    joined = np.empty(len(codes), object)
    joined.fill(())
    packed = np.packbits(unpack(codes, len(names)), 1)
    for place, values in enumerate(packed.T):
        joined += _named_bytes(values, names[8 * place : 8 * place + 8])
    return joined


def _named_bytes(values: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    tuples = np.empty(256, object)
    for value in np.flatnonzero(np.bincount(values)):
        tuples[value] = tuple(name for bit, name in enumerate(names) if value & (128 >> bit))
    return tuples[values]
