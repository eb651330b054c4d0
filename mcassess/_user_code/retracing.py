"""Make JAX trace every function anew.

JAX keeps the trace of a jitted function or a loop's body, and with it the values that it then read.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import Any

_TRACES_BETWEEN_CLEARINGS = 2000  # each leaves about 100 kB in a cache of JAX's that has no bound
_traces = itertools.count(1)


@functools.cache
def _context() -> Any:
    import jax

    return jax.make_user_context()


@contextlib.contextmanager
def afresh() -> Iterator[None]:
    """JAX's own functions are traced anew too, which takes some milliseconds."""
    import jax

    number = next(_traces)
    if number % _TRACES_BETWEEN_CLEARINGS == 0:
        jax.clear_caches()
    with _context()(number):
        yield
