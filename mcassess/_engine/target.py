"""Where work runs: under NumPy, under XLA on a CPU, or on an accelerator. `job` chooses."""

import contextlib
import enum
import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Self

from . import blas, runtime, workarounds
from .options import OPTIONS, Options, chosen_devices, holding

_CACHE_VALUES = 1 << 20  # of a block's largest array: within a CPU's last cache, yet long to compute
_ACCELERATOR_SHARE = 1024  # a block's largest array takes this share of the device's memory
_USUAL_DEVICE_BYTES = 16 << 30

UNLIMITED = 1 << 40


class RunsOn(enum.Enum):
    """Where a piece of work can run, as the `runs_on` of a `Cost`, a `Metric` or a `Family`.

    Attributes:
        NUMPY: It is plain Python, or compiling would not repay itself.
        BLAS: NumPy's BLAS and LAPACK on a CPU, but compiled kernels on an accelerator.
        CPU: Kernels with the host between them, which an accelerator would mostly wait for.
        KERNELS: NumPy or compiled kernels, whichever the job has chosen.
        JAX: It calls a user's JAX function.
        PROCESSES: It is a user's Python, which shares itself out among processes.
    """

    NUMPY = enum.auto()  # it is plain Python, or compiling would not repay itself
    BLAS = enum.auto()  # NumPy's BLAS and LAPACK on a CPU, but kernels on an accelerator
    CPU = enum.auto()  # kernels with the host between them, which an accelerator would mostly wait for
    KERNELS = enum.auto()  # whatever the job has chosen
    JAX = enum.auto()  # it calls a user's JAX function
    PROCESSES = (
        enum.auto()
    )  # it is a user's Python, which holds the GIL, and shares itself out among processes

    @classmethod
    def together(cls, parts: Iterable[RunsOn]) -> RunsOn:
        """What work that has all these parts asks."""
        return max(parts, key=lambda part: part.value, default=cls.NUMPY)

    @property
    def in_steps(self) -> RunsOn:
        """The same where the work is not one kernel, so that the host has a hand in every step."""
        return {RunsOn.BLAS: RunsOn.NUMPY, RunsOn.KERNELS: RunsOn.CPU}.get(self, self)


@dataclass(frozen=True)
class Target:
    """A JAX device, or None for NumPy; and whether to take an accelerator's routes and sizes."""

    device: Any = None
    accelerator: bool = False
    tracing: bool = False  # kernels do not run, but become part of a larger one
    memory: int = 0  # an accelerator's, in bytes
    in_processes: bool = False  # so batches are taken one at a time, in this process

    @classmethod
    def of_device(cls, device: Any) -> Self:
        if device.platform == "cpu":
            return cls(device)
        memory = (device.memory_stats() or {}).get("bytes_limit", _USUAL_DEVICE_BYTES)
        return cls(device, accelerator=True, memory=memory)

    @property
    def compiled(self) -> bool:
        return self.device is not None

    @property
    def block_values(self) -> int:
        """The usual size of a block's largest array."""
        if not self.accelerator:
            return _CACHE_VALUES
        return self.memory // (8 * _ACCELERATOR_SHARE)

    def suited_to(self, runs_on: RunsOn) -> Target:
        """Where such work runs within a job that has this target."""
        if self.tracing:
            return self
        if runs_on is RunsOn.PROCESSES:
            return Target(in_processes=True)
        if runs_on is RunsOn.CPU and self.accelerator:
            return Target(runtime.local_devices("cpu")[0])
        if runs_on is RunsOn.NUMPY or (runs_on is RunsOn.BLAS and not self.accelerator):
            return NUMPY
        if runs_on is RunsOn.JAX and not self.compiled:
            return device_targets()[0]
        return self


NUMPY = Target()
_TARGET: ContextVar[Target] = ContextVar("target", default=NUMPY)
_ASKED: ContextVar[RunsOn] = ContextVar("asked", default=RunsOn.KERNELS)


def present_target() -> Target:
    """This thread's. Outside a job it is NumPy."""
    return _TARGET.get()


def using(target: Target) -> contextlib.AbstractContextManager:
    return holding(_TARGET, target)


@contextlib.contextmanager
def running_on(runs_on: RunsOn) -> Iterator[None]:
    with using(present_target().suited_to(runs_on)), holding(_ASKED, runs_on):
        yield


def asked_of_workers() -> RunsOn:
    """What puts a worker on a target like the present one, whatever its own hardware."""
    if not present_target().compiled:
        return RunsOn.NUMPY
    return RunsOn.CPU if _ASKED.get() is RunsOn.CPU else RunsOn.JAX


def device_targets() -> list[Target]:
    """One for each device that `options` or JAX has chosen. This starts JAX."""
    return [Target.of_device(device) for device in chosen_devices()]


def job_targets() -> list[Target]:
    """Those that the present job's threads take turns with."""
    present = present_target()
    if not present.compiled:
        return [NUMPY]
    return [one for one in device_targets() if one.accelerator == present.accelerator] or [present]


def sizing_target() -> Target:
    """That for which batches are sized: the present one, with the hardware of a cluster's workers."""
    present = present_target()
    client = OPTIONS.get().client
    if client is None or not present.compiled or asked_of_workers() is RunsOn.CPU:
        return present
    memory = _workers_memory(client, OPTIONS.get().for_another_process())
    return replace(present, accelerator=memory > 0, memory=memory)


@functools.lru_cache(maxsize=1)
def _workers_memory(client: Any, options: Options) -> int:
    """That of one worker's accelerator, or 0. A worker with less takes a batch in several tiles."""
    return client.submit(_own_memory, options, pure=False).result()


def _own_memory(options: Options) -> int:
    with holding(OPTIONS, options):
        return device_targets()[0].memory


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


def cluster_threads() -> int:
    client = OPTIONS.get().client
    return 0 if client is None else sum(client.nthreads().values())


def n_processes() -> int:
    return OPTIONS.get().threads or cores()


def n_threads() -> int:
    if present_target().in_processes:
        return 1
    if chosen := OPTIONS.get().threads:
        return chosen
    each = _THREADS_PER_ACCELERATOR if present_target().accelerator else 1
    return max(cores(), each * len(job_targets()))


_MIDDLING_COLUMNS = range(32, 512)  # BLAS starts threads on these, and is slower for it


_STARTING_JAX = 0.75  # seconds, to import it and to set up its compiler
_GAIN_OF_A_THREAD = 0.8  # under NumPy, which waits for the GIL


@dataclass(frozen=True)
class Workload:
    """What compiling would save and cost, in seconds on the machine that `docs/performance.md` names.

    Attributes:
        seconds: On one core under NumPy.
        speedup: Once it is compiled.
        compile_seconds: For all its kernels.
        threaded: Whether NumPy would use every core.
    """

    seconds: float = 0.0
    speedup: float = 1.0
    compile_seconds: float = 0.0
    threaded: bool = True

    @classmethod
    def of_all(cls, parts: Sequence[Workload]) -> Self:
        """One after another."""
        seconds = sum(part.seconds for part in parts)
        compiled = sum(part.seconds / part.speedup for part in parts)
        return cls(
            seconds, seconds / compiled if compiled else 1, sum(part.compile_seconds for part in parts)
        )

    @property
    def repays_compiling(self) -> bool:
        """In a fresh process."""
        threads = OPTIONS.get().threads or cores()
        sharing = 1 + _GAIN_OF_A_THREAD * (threads - 1) if self.threaded else 1
        saved = self.seconds / sharing * (1 - 1 / self.speedup)
        return saved > _STARTING_JAX + self.compile_seconds


NO_WORK = Workload()


@contextlib.contextmanager
def job(work: Workload = NO_WORK, runs_on: RunsOn = RunsOn.KERNELS, columns: int = 0) -> Iterator[None]:
    """For work on data with so many `columns`. A job within another makes its own choice."""
    workarounds.reuse_freed_memory()
    with (
        using(_target_for(work, runs_on)),
        running_on(runs_on),
        workarounds.noting_interrupts(),
        blas.one_thread() if columns in _MIDDLING_COLUMNS else contextlib.nullcontext(),
    ):
        yield


def _target_for(work: Workload, runs_on: RunsOn) -> Target:
    """It never depends on what was compiled before, so a seed repeats its result exactly."""
    limit = OPTIONS.get().compile_above
    worth_compiling = work.repays_compiling if limit is None else work.seconds >= limit
    can_gain = runs_on not in (RunsOn.NUMPY, RunsOn.PROCESSES)
    if runs_on is RunsOn.JAX or (worth_compiling and can_gain and runtime.can_compile()):
        return device_targets()[0]
    return NUMPY
