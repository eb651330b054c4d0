"""Spread tasks over a Dask cluster.

Tasks are pure, so Dask may compute one again when a worker dies. The work function reaches the
workers as the result of a task, since scattered data would be lost with the worker that held it.
"""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import cloudpickle

from . import workarounds
from .options import OPTIONS, Options, holding
from .target import RunsOn, asked_of_workers, running_on

_BUNDLE_SECONDS = 0.25  # long enough to hide the scheduler's cost
_LARGEST_BUNDLE = 64
_BUNDLES_PER_THREAD = 3
_RECOUNT_SECONDS = 5  # workers come and go


class _Assignment(NamedTuple):
    """What every worker is sent once."""

    work: Callable
    options: Options
    runs_on: RunsOn


def _run_bundle(assignment: _Assignment, tasks: bytes) -> tuple[list, float]:
    """On a worker: the results of some tasks, and how long they took."""
    workarounds.reuse_freed_memory_in_a_worker()
    started = time.perf_counter()
    is_compiled = assignment.runs_on is not RunsOn.NUMPY
    with (
        holding(OPTIONS, assignment.options),
        running_on(RunsOn.JAX if is_compiled else RunsOn.NUMPY),
        running_on(assignment.runs_on),
    ):
        results = [assignment.work(task) for task in cloudpickle.loads(tasks)]
    return results, time.perf_counter() - started


def spread(client: Any, work: Callable, tasks: Iterable) -> Generator:
    """Yield each task with its result, in order."""
    options = replace(OPTIONS.get().for_another_process(), threads=1)
    pickled = cloudpickle.dumps(_Assignment(work, options, asked_of_workers()))
    assignment = client.submit(cloudpickle.loads, pickled, pure=False)
    remaining = iter(tasks)
    size = 1
    counted_at = -math.inf
    waiting: deque[tuple[list, Any]] = deque()
    try:
        while True:
            if time.monotonic() > counted_at + _RECOUNT_SECONDS:
                most_waiting = _BUNDLES_PER_THREAD * max(1, sum(client.nthreads().values()))
                counted_at = time.monotonic()
            while len(waiting) < most_waiting and (bundle := list(itertools.islice(remaining, size))):
                future = client.submit(_run_bundle, assignment, cloudpickle.dumps(bundle), pure=False)
                waiting.append((bundle, future))
            if not waiting:
                return
            bundle, future = waiting.popleft()
            results, seconds = future.result()
            size = max(1, min(_LARGEST_BUNDLE, 2 * size, int(_BUNDLE_SECONDS * len(bundle) / seconds)))
            yield from zip(bundle, results, strict=True)
    finally:
        client.cancel([future for _, future in waiting])
