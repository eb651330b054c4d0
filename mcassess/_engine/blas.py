"""Keep NumPy's BLAS to one thread, where its own would only contend with ours or with each other."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

lazy from threadpoolctl import ThreadpoolController

_HELD = threading.Lock()


@functools.cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, and only the thread that set it can lift it. So the first owns it."""
    if not _HELD.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1):
            yield
    finally:
        _HELD.release()
