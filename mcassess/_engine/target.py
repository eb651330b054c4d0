"""Where work runs: under NumPy, under XLA on a CPU, or on an accelerator. `job` chooses, once a call."""

import contextlib
import enum
import os
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

from . import blas, runtime, workarounds
from .options import OPTIONS, chosen_devices, holding

_CACHE_VALUES = 1 << 20  # of a block's largest array: within a CPU's last cache, yet long to compute
_ACCELERATOR_SHARE = 1024  # a block's largest array takes this share of the device's memory
_USUAL_DEVICE_BYTES = 16 << 30

UNLIMITED = 1 << 40


class RunsOn(enum.Enum):
    """What a piece of work asks of the back end."""

    NUMPY = enum.auto()  # it is plain Python, or compiling would not repay itself
    BLAS = enum.auto()  # NumPy's BLAS and LAPACK on a CPU, but kernels on an accelerator
    KERNELS = enum.auto()  # whatever the job has chosen
    JAX = enum.auto()  # it calls a user's JAX function

    @classmethod
    def together(cls, parts: Iterable["RunsOn"]) -> "RunsOn":
        """What work that has all these parts asks."""
        return max(parts, key=lambda part: part.value, default=cls.NUMPY)


@dataclass(frozen=True)
class Target:
    """A JAX device, or None for NumPy; and whether to take an accelerator's routes and sizes."""

    device: Any = None
    accelerator: bool = False

    @classmethod
    def of_device(cls, device: Any) -> Self:
        return cls(device, accelerator=device.platform != "cpu")

    @property
    def compiled(self) -> bool:
        return self.device is not None

    @property
    def block_values(self) -> int:
        """The usual size of a block's largest array."""
        if not self.accelerator:
            return _CACHE_VALUES
        memory = (self.device.memory_stats() or {}).get("bytes_limit", _USUAL_DEVICE_BYTES)
        return memory // (8 * _ACCELERATOR_SHARE)

    def suited_to(self, runs_on: RunsOn) -> "Target":
        """Where such work runs within a job that has this target."""
        if runs_on is RunsOn.NUMPY or (runs_on is RunsOn.BLAS and not self.accelerator):
            return NUMPY
        if runs_on is RunsOn.JAX and not self.compiled:
            return device_targets()[0]
        return self


NUMPY = Target()
_TARGET: ContextVar[Target] = ContextVar("target", default=NUMPY)


def present_target() -> Target:
    """This thread's. Outside a job it is NumPy."""
    return _TARGET.get()


def using(target: Target) -> contextlib.AbstractContextManager:
    return holding(_TARGET, target)


def running_on(runs_on: RunsOn) -> contextlib.AbstractContextManager:
    return using(present_target().suited_to(runs_on))


def device_targets() -> list[Target]:
    """One for each device that `options` or JAX has chosen. This starts JAX."""
    return [Target.of_device(device) for device in chosen_devices()]


def job_targets() -> list[Target]:
    """Those that the present job's threads take turns with."""
    return device_targets() if present_target().compiled else [NUMPY]


def where_work_runs() -> str:
    """In words."""
    devices = ", ".join(one.device.device_kind if one.compiled else "cpu (NumPy)" for one in job_targets())
    if OPTIONS.get().client is None:
        return devices
    return f"a Dask cluster, coordinated from {devices}"


_THREADS_PER_ACCELERATOR = 4  # so that a device has blocks queued while the host handles others


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def n_threads() -> int:
    if chosen := OPTIONS.get().threads:
        return chosen
    if present_target().accelerator:
        return _THREADS_PER_ACCELERATOR * len(job_targets())
    return max(cores(), len(job_targets()))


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
