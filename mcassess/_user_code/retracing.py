"""Make JAX trace every function anew.

JAX keeps the trace of a jitted function or a loop's body, and with it the values that it then read.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import Any

lazy import jax

from .._engine import workarounds

_traces = itertools.count(1)


@functools.cache
def _context() -> Any:
    return jax.make_user_context()


@contextlib.contextmanager
def afresh() -> Iterator[None]:
    """JAX's own functions are traced anew too, which takes some milliseconds."""
    number = next(_traces)
    workarounds.bound_jaxs_caches(number)
    with _context()(number):
        yield
