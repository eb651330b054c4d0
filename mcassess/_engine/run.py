"""Run tasks on threads, devices or a cluster, and hand back their results in order."""

import contextlib
import contextvars
import itertools
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

from . import blas, cluster, runtime
from .batches import cache_values
from .kernel import DEVICE, compiling, holding
from .options import OPTIONS, devices, n_threads
from .progress import progress

Task = TypeVar("Task")
Result = TypeVar("Result")

_REUSED_BYTES = 31 << 20
_MIDDLING_COLUMNS = range(32, 512)  # BLAS starts threads on these, and is slower for it
_BLOCKS_IN_MEMORY = 23  # the largest arrays of all blocks in flight, in units of the usual size
_INTERRUPTED: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "interrupted", default=None
)
_STOP: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("stop", default=None)


@contextlib.contextmanager
def job(seconds: float, needs_jax: bool = False, columns: int = 0) -> Iterator[None]:
    """Choose between XLA and NumPy for work that NumPy would take about `seconds` over."""
    # Freeing one large buffer makes glibc keep freed memory of up to that size for reuse, rather than
    # hand each block's arrays back to the system and fault them in again.
    np.empty(_REUSED_BYTES, np.uint8)
    worth_compiling = seconds >= OPTIONS.get().compile_above and runtime.can_compile()
    with (
        compiling(needs_jax or worth_compiling),
        holding(DEVICE, DEVICE.get() or devices()[0]),
        _noting_interrupts(),
        blas.one_thread() if columns in _MIDDLING_COLUMNS else contextlib.nullcontext(),
    ):
        yield


@contextlib.contextmanager
def _noting_interrupts() -> Iterator[None]:
    """A Ctrl-C that lands in JAX's garbage-collection callback is swallowed; `checkpoint` raises it again."""
    usual = signal.default_int_handler
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not usual
    ):
        yield
        return

    def note(number: int, frame: Any) -> None:
        interrupted.set()
        usual(number, frame)

    interrupted = threading.Event()
    token = _INTERRUPTED.set(interrupted)
    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        _INTERRUPTED.reset(token)


def checkpoint() -> None:
    """Let a long loop end once the caller has given up."""
    stop, interrupted = _STOP.get(), _INTERRUPTED.get()
    if interrupted is not None and interrupted.is_set():
        raise KeyboardInterrupt
    if stop is not None and stop.is_set():
        raise CancelledError


def available_threads() -> int:
    """Only the outermost call starts threads."""
    return n_threads() if _STOP.get() is None else 1


def run(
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
    if count == 1 and not (remote and OPTIONS.get().client):
        (task,) = tasks
        collect(task, work(task))
        return
    fitting = max(1, _BLOCKS_IN_MEMORY * cache_values() // values)  # blocks that memory holds at once
    threads = min(available_threads(), fitting * len(devices()))
    client = OPTIONS.get().client if remote and _STOP.get() is None else None
    with progress(label) as report:
        if client is not None:
            results = cluster.spread(client, work, tasks)
        elif threads > 1:
            results = _threaded(work, tasks, threads, max(threads, min(2 * threads, fitting)))
        else:
            results = _serial(work, tasks)
        done = 0.0
        with contextlib.closing(results):
            for task, result in results:
                collect(task, result)
                del result
                done += share(task) if share else 1 / (count or 1)
                report(done)


def _serial(work: Callable, tasks: Iterable) -> Any:
    for task in tasks:
        checkpoint()
        yield task, work(task)


def _oldest(waiting: deque[tuple[Any, Future]]) -> tuple[Any, Any]:
    task, future = waiting.popleft()
    while wait([future], 0.1).not_done:  # an endless wait can miss Ctrl-C
        checkpoint()
    checkpoint()
    return task, future.result()


def _threaded(work: Callable, tasks: Iterable, threads: int, ahead: int) -> Any:
    stop, mine, turns = threading.Event(), threading.local(), itertools.cycle(devices())

    def start_thread() -> None:
        mine.device = next(turns)

    def on_thread(task: Any) -> Any:
        _STOP.set(stop)
        DEVICE.set(mine.device)
        return work(task)

    pool = ThreadPoolExecutor(threads, "mcassess", start_thread)
    waiting: deque[tuple[Any, Future]] = deque()
    try:
        with blas.one_thread():
            for task in tasks:
                waiting.append((task, pool.submit(contextvars.copy_context().run, on_thread, task)))
                if len(waiting) > ahead:
                    yield _oldest(waiting)
            while waiting:
                yield _oldest(waiting)
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)
