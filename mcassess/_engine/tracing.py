"""What lets the same code run on the host, and be traced into one kernel with all that it calls.

Such code computes with `array_module()`, and never branches on a value. Where a rare problem needs other
treatment, it asks for its `exceptions`. In a trace there appear to be none: they are noted, and the host
later does those draws again.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np
lazy import jax

from .._basics.shapes import Array, Module
from .constant import Constant
from .options import holding
from .target import present_target

_NOTED: ContextVar[list[Array]] = ContextVar("noted")


def is_tracing() -> bool:
    return present_target().tracing


def array_module() -> Module:
    """For the work between kernels."""
    if not is_tracing():
        return np

    return jax.numpy


def at_hand(array: Array) -> Array:
    """An array that may be on a device, as one that `array_module()` can compute with."""
    return array_module().asarray(array)


def constant(array: Array) -> Array:
    """For many kernels to read."""
    return array if is_tracing() else Constant(array)


def exceptions(flags: Array) -> np.ndarray:
    """The problems that (N,) flags mark, for the host to deal with."""
    if not is_tracing():
        return np.flatnonzero(flags)
    _NOTED.get().append(flags)
    return np.empty(0, int)


def any_exception(flags: Array) -> bool:
    return len(exceptions(flags)) > 0


@contextlib.contextmanager
def noting_exceptions() -> Iterator[list[Array]]:
    """Collects the flags of a loop's body, which cannot leave it except as its result."""
    noted: list[Array] = []
    with holding(_NOTED, noted):
        yield noted


def any_noted(noted: list[Array], count: int) -> Array:
    """Flags for `count` problems, from those of them and of their copies, which lie side by side."""
    found = array_module().zeros(count, bool)
    for flags in noted:
        found = found | flags.reshape(count, -1).any(1)
    return found
