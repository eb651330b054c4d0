"""Run tasks on threads, devices or a cluster, and hand back their results in order."""

import contextlib
import contextvars
import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any

from . import blas, cluster, workarounds
from .options import OPTIONS
from .progress import progress
from .target import job_targets, n_threads, present_target, using

_BLOCKS_IN_MEMORY = 23  # the largest arrays of all blocks in flight, in units of the usual size
_STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)  # set in our own threads


def checkpoint() -> None:
    """Let a long loop end once the caller has given up."""
    workarounds.raise_swallowed_interrupt()
    stop = _STOP.get()
    if stop is not None and stop.is_set():
        raise CancelledError


def available_threads() -> int:
    """Only the outermost call starts threads."""
    return n_threads() if _STOP.get() is None else 1


def gather[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], **options: Any
) -> list[Result]:
    """The result of each task. Takes the options of `run`."""
    results: list[Result] = []
    run(work, tasks, lambda _, result: results.append(result), **options)
    return results


def run[Task, Result](
    work: Callable[[Task], Result],
    tasks: Iterable[Task],
    collect: Callable[[Task, Result], Any],
    *,
    label: str | None = None,
    share: Callable[[Task], float] | None = None,
    values: int = 1,
    remote: bool = False,
) -> None:
    """Call `collect(task, work(task))` for each task in turn, doing the work in parallel.

    `share` is a task's part of the whole, for the progress bar; `values` is the size of its largest
    array. Work may be `remote` if it changes nothing but its result.
    """
    count = len(tasks) if isinstance(tasks, Sized) else None
    is_outermost = _STOP.get() is None and not present_target().in_processes
    client = OPTIONS.get().client if remote and is_outermost else None
    if count == 1 and client is None:
        (task,) = tasks
        collect(task, work(task))
        return

    results = _on_this_machine(work, tasks, values) if client is None else cluster.spread(client, work, tasks)
    done = 0.0
    with progress(label) as report, contextlib.closing(results):
        for task, result in results:
            collect(task, result)
            del result
            done += share(task) if share else 1 / (count or 1)
            report(done)


def _on_this_machine(work: Callable, tasks: Iterable, values: int) -> Generator:
    held_at_once = max(1, _BLOCKS_IN_MEMORY * present_target().block_values // values)
    threads = min(available_threads(), held_at_once * len(job_targets()))
    if threads == 1:
        return _serial(work, tasks)
    return _threaded(work, tasks, threads, ahead=max(threads, min(2 * threads, held_at_once)))


def _serial(work: Callable, tasks: Iterable) -> Generator:
    for task in tasks:
        checkpoint()
        yield task, work(task)


def _threaded(work: Callable, tasks: Iterable, threads: int, ahead: int) -> Generator:
    stop = threading.Event()
    targets = itertools.cycle(job_targets())
    mine = threading.local()

    def start_thread() -> None:
        mine.target = next(targets)

    def on_thread(task: Any) -> Any:
        _STOP.set(stop)
        with using(mine.target):
            return work(task)

    pool = ThreadPoolExecutor(threads, "mcassess", start_thread)
    waiting: deque[tuple[Any, Future]] = deque()
    try:
        with blas.one_thread():
            for task in tasks:
                waiting.append((task, pool.submit(contextvars.copy_context().run, on_thread, task)))
                if len(waiting) > ahead:
                    yield _finished(*waiting.popleft())
            while waiting:
                yield _finished(*waiting.popleft())
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _finished(task: Any, future: Future) -> tuple[Any, Any]:
    while wait([future], 0.1).not_done:  # an endless wait can miss Ctrl-C
        checkpoint()
    checkpoint()
    return task, future.result()
