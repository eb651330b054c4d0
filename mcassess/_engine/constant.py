"""Arrays that reach kernels with as little copying as can be."""

import math
from typing import Any

import numpy as np
lazy import jax

from .._basics.shapes import Array

_ALIGNMENT = 64  # bytes
_WORTH_KEEPING = 1 << 20  # bytes of an array that XLA on a CPU would otherwise copy in each call


class Constant:
    """An array that many blocks use, copied to each device once."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = read_only(array)  # it may be the user's own
        self.shape = array.shape
        self._copies: dict[Any, Array] = {}

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.array, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return Constant, (self.array,)

    def on(self, device: Any) -> Array:
        if device.platform == "cpu" and (self.array.nbytes < _WORTH_KEEPING or _is_aligned(self.array)):
            return self.array
        if device not in self._copies:
            self._copies[device] = jax.device_put(self.array, device)
        return self._copies[device]


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _is_aligned(array: np.ndarray) -> bool:
    return array.flags.c_contiguous and array.ctypes.data % _ALIGNMENT == 0


def aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """An array that XLA on a CPU can read in place."""
    size = math.prod(shape)
    spare = np.empty(size + _ALIGNMENT // 8)
    start = -spare.ctypes.data % _ALIGNMENT // 8
    return spare[start : start + size].reshape(shape)
