"""Share Python work out among joblib's processes, or a Dask cluster's workers.

Starting processes takes seconds, and a round trip to them takes longer than a quick fit. So work begins
here, and only what is left after a moment is sent away. Where it runs changes no result.
"""

import functools
import statistics
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from ..._engine import cluster
from ..._engine.options import OPTIONS
from ..._engine.run import checkpoint
from ..._engine.target import n_processes

_MOMENT = 0.1  # seconds
_KINDS_REMEMBERED = 64
_SECONDS_EACH: dict[Hashable, float] = {}  # of the last tasks of each kind


def in_processes(work: Callable, tasks: Sequence, kind: Hashable) -> list:
    """The result of each task. Those of one `kind` take about as long as each other."""
    client = OPTIONS.get().client
    if client is not None:
        return [result for _, result in cluster.spread(client, work, tasks)]
    if n_processes() == 1 or len(tasks) <= 1:
        return [_unless_stopped(work, task) for task in tasks]

    is_slow = _SECONDS_EACH.get(kind, 0) * len(tasks) > _MOMENT
    timed = _here_then_away(functools.partial(_timed, work), tasks, begin_here=not is_slow)
    if len(_SECONDS_EACH) >= _KINDS_REMEMBERED:
        _SECONDS_EACH.clear()
    _SECONDS_EACH[kind] = statistics.median(seconds for _, seconds in timed)
    return [result for result, _ in timed]


def _unless_stopped(work: Callable, task: Any) -> Any:
    checkpoint()
    return work(task)


def _timed(work: Callable, task: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(task), time.perf_counter() - started


def _here_then_away(work: Callable, tasks: Sequence, begin_here: bool) -> list:
    """A thread does the work here, so that a long first task goes on while the processes start."""
    from sklearn.utils.parallel import Parallel, delayed

    here = ThreadPoolExecutor(1, "mcassess")
    futures: list[Future] = []
    try:
        if begin_here:
            futures = [here.submit(work, task) for task in tasks]
            wait(futures, _MOMENT)
    finally:
        here.shutdown(wait=False, cancel_futures=True)
    begun = [future for future in futures if not future.cancelled()]
    rest = tasks[len(begun) :]
    away = Parallel(n_processes())(delayed(work)(task) for task in rest) if rest else []
    return [future.result() for future in begun] + away
