"""Run one piece of array code under XLA or under NumPy, as the present target says.

A kernel takes the array module `xp` first, arrays or named tuples of arrays as positional arguments,
and compile-time constants as keywords. Its callers leave `xp` out. JAX is imported on the first
compiled call, and its settings are changed only for the length of a call.
"""

import contextlib
import functools
import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import jax

from .._basics import checks
from .._basics.shapes import Array
from . import executables, runtime, workarounds
from .constant import Constant, read_only
from .target import RunsOn, Target, job, present_target


class KernelCode:
    """An object, such as a metric, that kernels take as a keyword and whose methods they call with `xp`.

    By default those kernels run under NumPy. Set `runs_on` to `RunsOn.KERNELS` to have them compiled.
    Compiled code is reused for any equal object, so it must then be a frozen dataclass that reads
    nothing but its fields.
    """

    @property
    def runs_on(self) -> RunsOn:
        return RunsOn.NUMPY


@dataclass(frozen=True)
class KernelKind:
    """What kind of kernel it is. Each kind gets compiler options to suit."""

    resident: bool = False  # its results stay on the device; others return NumPy's arrays
    shared_loops: bool = False  # it calls `in_one_loop`
    large: bool = False  # it compiles to much code, as any with shared loops does too
    small_sums: bool = False  # it sums over tiles, where a loop beats a library call
    users_code: bool = False  # it runs a user's fit or sampler, which may do anything


@dataclass(eq=False)
class Kernel:
    """Called with arrays, it runs on the present target. Other kernels call its `function` with `xp`."""

    function: Callable
    kind: KernelKind

    def __call__(self, *arrays: Any, **constants: Any) -> Any:
        target = self._target(constants)
        if target.tracing:
            return self._traced(arrays, constants)
        if not target.compiled:
            locked = any(
                isinstance(one, KernelCode) and not checks.is_ours(one) for one in constants.values()
            )
            on_host = [_on_host(array, locked) for array in arrays]
            with np.errstate(all="ignore"):
                return self.function(np, *on_host, **constants)

        alone = self.kind.users_code and target.device.platform == "cpu"
        with runtime.jax_settings(target.device), workarounds.ONE_AT_A_TIME if alone else _TOGETHER:
            placed = jax.tree.map(functools.partial(_placed, target.device), arrays)
            result = _run_compiled(self, target.device, placed, constants)
            if alone:
                jax.block_until_ready(result)
            return result if self.kind.resident else jax.device_get(result)

    def _traced(self, arrays: tuple, constants: dict[str, Any]) -> Any:
        def as_traced(array: Any) -> Any:
            return jax.numpy.asarray(array) if isinstance(array, np.ndarray) else array

        result = self.function(jax.numpy, *jax.tree.map(as_traced, arrays), **constants)
        return jax.lax.optimization_barrier(result)

    def __reduce__(self) -> tuple:
        """By name, so that a worker finds what it has compiled before."""
        return pkgutil.resolve_name, (f"{self.function.__module__}:{self.function.__name__}",)

    def _target(self, constants: dict[str, Any]) -> Target:
        target = present_target()
        if self.kind.users_code:
            return target.suited_to(RunsOn.JAX)
        for constant in constants.values():
            if isinstance(constant, KernelCode):
                target = target.suited_to(constant.runs_on)
        return target


_TOGETHER = contextlib.nullcontext()


def kernel(**kind: bool) -> Callable[[Callable], Kernel]:
    """A decorator, which takes the fields of `KernelKind`."""
    return lambda function: Kernel(function, KernelKind(**kind))


@contextlib.contextmanager
def tracing_settings() -> Iterator[None]:
    """The settings under which kernels are traced, for tracing a user's function alone."""
    with job(runs_on=RunsOn.JAX), runtime.jax_settings(present_target().device):
        yield


def _on_host(argument: Any, locked: bool) -> Any:
    """`locked` against a user's code that would write to it."""
    if isinstance(argument, tuple):  # a named one
        return type(argument)(*(_on_host(part, locked) for part in argument))
    if not hasattr(argument, "shape"):
        return argument
    return read_only(np.asarray(argument)) if locked else np.asarray(argument)


def _placed(device: Any, argument: Any) -> Any:
    if isinstance(argument, Constant):
        return argument.on(device)
    if isinstance(argument, jax.Array) and argument.device != device:
        return argument.to_device(device)
    return argument


def _run_compiled(called: Kernel, device: Any, arrays: tuple, constants: dict[str, Any]) -> Any:
    leaves, structure = jax.tree.flatten(arrays)
    shapes = tuple((getattr(leaf, "shape", ()), getattr(leaf, "dtype", type(leaf))) for leaf in leaves)
    key: tuple = called, device, structure, shapes, tuple(constants.items())
    make = functools.partial(_jit, called, device.platform, constants)
    kind = called.kind
    is_large = kind.shared_loops or kind.large or kind.users_code
    weight = executables.LARGE if is_large else executables.SMALL
    try:
        return executables.EXECUTABLES.get(key, make, weight)(*arrays)
    except BaseException:
        executables.EXECUTABLES.discard(key)  # or a later call would trace this one's functions again
        raise


def _jit(called: Kernel, platform: str, constants: dict[str, Any]) -> Callable:
    def bound(*arrays: Array) -> Any:
        return called.function(jax.numpy, *arrays, **constants)

    bound.__name__ = called.function.__name__
    is_tuned = platform == "cpu" and not called.kind.users_code
    return jax.jit(bound, compiler_options=_cpu_options(called.kind) if is_tuned else None)


def _cpu_options(kind: KernelKind) -> dict[str, Any]:
    # Each host thread runs a block of its own, so XLA's threads would only contend with them.
    disabled = ["cpu-parallel-task-assigner"]
    if kind.shared_loops:
        disabled.append("algsimp")  # which would split the shared loop up again
    if kind.small_sums:
        disabled.append("tree_reduction_rewriter")  # which stores what is to be summed, and sums it in stages
    options = {
        "xla_cpu_multi_thread_eigen": False,
        "xla_cpu_prefer_vector_width": 512,
        "xla_disable_hlo_passes": ",".join(disabled),
    }
    if kind.small_sums:
        options |= workarounds.options_for_small_sums()
    return options
