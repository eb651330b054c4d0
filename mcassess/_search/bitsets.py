"""Sets of terms as (..., W) 64-bit words. Of two sets of one size, the greater is the earlier."""

import numpy as np


def pack(masks: np.ndarray) -> np.ndarray:
    words = max(1, -(-masks.shape[-1] // 64))
    padded = np.zeros((*masks.shape[:-1], 8 * words), np.uint8)
    padded[..., : -(-masks.shape[-1] // 8)] = np.packbits(masks, -1)
    return padded.view(">u8").astype(np.uint64)


def unpack(codes: np.ndarray, count: int) -> np.ndarray:
    return np.unpackbits(codes.astype(">u8", order="C").view(np.uint8), -1, count).view(bool)


def sizes(codes: np.ndarray) -> np.ndarray:
    counts = np.bitwise_count(codes)
    return sum((counts[..., word] for word in range(1, codes.shape[-1])), counts[..., 0].astype(np.int32))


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
    for start, byte in zip(range(0, len(names), 8), np.packbits(unpack(codes, len(names)), 1).T, strict=True):
        tuples = np.empty(256, object)
        for value in np.flatnonzero(np.bincount(byte)):
            tuples[value] = tuple(
                name for bit, name in enumerate(names[start : start + 8]) if value & 128 >> bit
            )
        joined += tuples[byte]
    return joined
