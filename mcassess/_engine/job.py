"""Choose the target for one call's work."""

import contextlib
from collections.abc import Iterator

from . import blas, runtime, workarounds
from .options import OPTIONS
from .target import NUMPY, RunsOn, Target, present_target, using

_MIDDLING_COLUMNS = range(32, 512)  # BLAS starts threads on these, and is slower for it


@contextlib.contextmanager
def job(seconds: float = 0, runs_on: RunsOn = RunsOn.KERNELS, columns: int = 0) -> Iterator[None]:
    """For work of which compiling could save about `seconds`, on data with so many `columns`."""
    workarounds.reuse_freed_memory()
    with (
        using(_target_for(seconds, runs_on)),
        workarounds.noting_interrupts(),
        blas.one_thread() if columns in _MIDDLING_COLUMNS else contextlib.nullcontext(),
    ):
        yield


def _target_for(seconds: float, runs_on: RunsOn) -> Target:
    """It never depends on what was compiled before, so a seed repeats its result exactly."""
    worth_compiling = seconds >= OPTIONS.get().compile_above and runtime.can_compile()
    if runs_on is RunsOn.JAX or (worth_compiling and runs_on is not RunsOn.NUMPY):
        return present_target().suited_to(RunsOn.JAX)
    return NUMPY
