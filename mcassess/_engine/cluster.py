"""Spread tasks over a Dask cluster.

Tasks are pure, so Dask may compute one again when a worker dies. The work function reaches the
workers as the result of a task, since scattered data would be lost with the worker that held it.
"""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import cloudpickle

from .._kernels.backend import COMPILED, compiling
from .settings import SETTINGS, Settings

_BATCH_SECONDS = 0.25  # long enough to hide the scheduler's cost
_LARGEST_BATCH = 64
_BATCHES_PER_THREAD = 3


def _run_batch(shipped: tuple[Callable, Settings, bool], tasks: bytes) -> tuple[list, float]:
    work, settings, compiled = shipped
    started, token = time.perf_counter(), SETTINGS.set(settings)
    try:
        with compiling(compiled):
            return [work(task) for task in cloudpickle.loads(tasks)], time.perf_counter() - started
    finally:
        SETTINGS.reset(token)


def spread(client: Any, work: Callable, tasks: Iterable) -> Any:
    """Yield each task with its result, in order."""
    settings = SETTINGS.get()
    device = settings.device if isinstance(settings.device, str) else None
    remote = replace(settings, client=None, progress=False, threads=1, device=device)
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
