"""Work through the draws of a block's problems: batch by batch, or within the kernel that is being traced."""

import functools
from collections.abc import Callable
from typing import Any

from .batches import Batch, Pace
from .fusion import Fused, within_a_kernel
from .results import result_of
from .run import run
from .tracing import is_tracing


def batch_runner(work: Callable[[Batch], Any], pace: Pace) -> Callable[[Batch], Any]:
    """What gives a batch's result on the present target."""
    return Fused(work, pace) if pace.fuses else functools.partial(result_of, work)


def each_batch(
    work: Callable[[Batch], Any], count: int, collect: Callable[[Batch, Any], Any], pace: Pace, label: str
) -> None:
    """Collect each batch's result in turn. `results.py` says what one may hold."""
    if is_tracing():
        collect(Batch(0, count, count), within_a_kernel(work, count, pace))
    else:
        batches = pace.batches(count)
        values = pace.values_in_flight(batches.padded)
        run(batch_runner(work, pace), batches, collect, label=label, values=values, remote=pace.remote)
