"""Spread tasks over a Dask cluster.

Tasks are pure, so Dask may compute one again when a worker dies. The work function reaches the
workers as the result of a task, since scattered data would be lost with the worker that held it.
"""

import ctypes
import functools
import itertools
import platform
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import cloudpickle

from .kernel import COMPILED, DEVICE, compiling, holding
from .options import OPTIONS, Options, devices

_BATCH_SECONDS = 0.25  # long enough to hide the scheduler's cost
_LARGEST_BATCH = 64
_BATCHES_PER_THREAD = 3
_MALLOC_SETTINGS = {-1: 128 << 20, -3: 32 << 20}  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, in bytes


@functools.cache
def _reuse_freed_memory() -> None:
    """Dask starts workers with a glibc that returns memory at once, so each block would fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in _MALLOC_SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, value)


def _run_batch(shipped: tuple[Callable, Options, bool], tasks: bytes) -> tuple[list, float]:
    work, settings, compiled = shipped
    _reuse_freed_memory()
    started = time.perf_counter()
    with holding(OPTIONS, settings), compiling(compiled), holding(DEVICE, devices()[0]):
        results = [work(task) for task in cloudpickle.loads(tasks)]
    return results, time.perf_counter() - started


def spread(client: Any, work: Callable, tasks: Iterable) -> Any:
    """Yield each task with its result, in order."""
    remote = replace(OPTIONS.get().for_another_process(), threads=1)
    shipped = client.submit(cloudpickle.loads, cloudpickle.dumps((work, remote, COMPILED.get())), pure=False)
    remaining, size, counted = iter(tasks), 1, -float("inf")
    waiting: deque[tuple[list, Any]] = deque()
    try:
        while True:
            if time.monotonic() > counted + 5:  # workers come and go
                window = _BATCHES_PER_THREAD * max(1, sum(client.nthreads().values()))
                counted = time.monotonic()
            while len(waiting) < window and (batch := list(itertools.islice(remaining, size))):
                waiting.append(
                    (batch, client.submit(_run_batch, shipped, cloudpickle.dumps(batch), pure=False))
                )
            if not waiting:
                return
            batch, future = waiting.popleft()
            results, seconds = future.result()
            size = max(1, min(_LARGEST_BATCH, 2 * size, int(_BATCH_SECONDS * len(batch) / seconds)))
            yield from zip(batch, results, strict=True)
    finally:
        client.cancel([future for _, future in waiting])
