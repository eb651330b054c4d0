"""Code that is here only for a fault in something that we depend on, each with its report if there is one.

The file reader's are in `_cli/files/workarounds.py`.
"""

import contextlib
import ctypes
import functools
import platform
import signal
import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np
lazy import jax
lazy import pyarrow as pa

# XLA's batched LAPACK calls wait on its CPU thread pool from within it, and deadlock when as many run as
# the pool has threads. Our solver never makes them on a CPU, but a user's code may, so kernels that run
# such code take this lock. We know of no upstream report.
ONE_AT_A_TIME = threading.Lock()


def options_for_small_sums() -> dict[str, Any]:
    """XLA hands small sums to a library, which is slower: https://github.com/jax-ml/jax/issues/37465.

    The option is experimental, so it is given only to the version that is known to have it.
    """
    if jax.__version_info__[:2] == (0, 12):
        return {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
    return {}


def jax_has_started() -> bool:
    """Whether JAX has set up its devices. Its public ways of asking would set them up."""
    bridge = sys.modules.get("jax._src.xla_bridge")
    return bridge is not None and bridge.backends_are_initialized()


_TRACES_BETWEEN_CLEARINGS = 2000


def bound_jaxs_caches(traces: int) -> None:
    """Each fresh trace leaves about 100 kB in a cache of JAX's that has no bound. We know of no report."""
    if traces % _TRACES_BETWEEN_CLEARINGS == 0:
        jax.clear_caches()


_REUSED_BYTES = 31 << 20
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def reuse_freed_memory() -> None:
    """glibc hands large arrays back to the system, so each block would fault its memory in again.

    Freeing one buffer makes it keep those of up to that size: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(_REUSED_BYTES, np.uint8)


@functools.cache
def reuse_freed_memory_in_a_worker() -> None:
    """Dask gives workers a setting that turns that off: https://github.com/dask/distributed/issues/3898."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)


_INTERRUPTED: ContextVar[threading.Event | None] = ContextVar("interrupted", default=None)


@contextlib.contextmanager
def noting_interrupts() -> Iterator[None]:
    """JAX's garbage-collection callback swallows a Ctrl-C: https://github.com/jax-ml/jax/issues/18246."""
    usual = signal.default_int_handler
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not on_main_thread or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return

    interrupted = threading.Event()

    def note(number: int, frame: Any) -> None:
        interrupted.set()
        usual(number, frame)

    token = _INTERRUPTED.set(interrupted)
    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        _INTERRUPTED.reset(token)


def raise_swallowed_interrupt() -> None:
    interrupted = _INTERRUPTED.get()
    if interrupted is not None and interrupted.is_set():
        raise KeyboardInterrupt


def in_arrows_memory(content: bytes) -> Any:
    """A file for pyarrow to read. Its threads may let go of a Python object only as the interpreter ends,
    which then aborts: https://github.com/apache/arrow/issues/34314.
    """
    copy = pa.BufferOutputStream()
    copy.write(content)
    return pa.BufferReader(copy.getvalue())
