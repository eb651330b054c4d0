"""How work is run: `options`, and the devices that they choose."""

import contextlib
import numbers
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

lazy import jax

from .._basics import checks
from . import runtime


@dataclass(frozen=True)
class Options:
    """The present values of `options`."""

    block_size: int | None = None
    device: Any = None
    progress: bool | None = None
    client: Any = None
    threads: int | None = None
    compile_above: float | None = None

    def for_another_process(self) -> Options:
        """A device belongs to one process, so another is told its platform alone."""
        device = self.device
        if device is not None and not isinstance(device, str):
            device = checks.listed(device)[0].platform
        return replace(self, client=None, progress=False, device=device)


OPTIONS: ContextVar[Options] = ContextVar("settings", default=Options())  # noqa: B039


@contextlib.contextmanager
def holding(variable: ContextVar, value: Any) -> Iterator[None]:
    """For the length of a `with` block, in one thread."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextlib.contextmanager
def options(
    *,
    block_size: int | None = None,
    device: Any = None,
    progress: bool | None = None,
    client: Any = None,
    threads: int | None = None,
    compile_above: float | None = None,
) -> Iterator[None]:
    """Set how the calls in a `with` block are run. No option changes a result beyond rounding.

    An option left at None keeps its present value.

    Args:
        block_size: How many resamples or replicates are computed together. By default it follows from the
            problem and device.
        device: "cpu", "gpu", a JAX device or a list of them. By default, all of JAX's local devices. Naming
            one also sends small jobs to it.
        progress: Whether long work shows a bar. By default it does in a terminal or notebook.
        client: A Dask client over which to spread the work.
        threads: Host threads, or an `Estimator`'s processes. By default, one a core.
        compile_above: Work that is expected to take fewer seconds than this under NumPy is run there, and the
            rest is compiled. By default work is compiled only if that repays itself within one call. For many
            calls on data of one shape, give 0.005. 0 always compiles.

    Returns:
        A context manager, which restores the earlier options at the end of its block.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> with mca.options(threads=1, block_size=64, progress=False):
        ...     error = mca.oob(X, y, seed=1)
        >>> round(error.value, 3), round(mca.oob(X, y, seed=1).value, 3)
        (1.441, 1.441)
    """
    changes: dict[str, Any] = {}
    for name, count in (("block_size", block_size), ("threads", threads)):
        if count is not None:
            changes[name] = checks.whole_number(name, count)
    if device is not None:
        _resolve(device)
        changes |= {"device": device, "compile_above": 0}
    if progress is not None:
        changes["progress"] = checks.flag("progress", progress)
    if client is not None:
        if not (hasattr(client, "submit") and hasattr(client, "nthreads")):
            raise ValueError(f"client={checks.brief(client)} is not allowed: give a dask.distributed.Client.")
        changes["client"] = client
    if compile_above is not None:
        if not (isinstance(compile_above, numbers.Real) and compile_above >= 0):
            raise ValueError(f"compile_above={compile_above!r} is not allowed: give seconds, 0 or more.")
        changes["compile_above"] = compile_above
    with holding(OPTIONS, replace(OPTIONS.get(), **changes)):
        yield


def _resolve(device: Any) -> list:
    if isinstance(device, str):
        try:
            found = runtime.local_devices(device)
        except RuntimeError:
            raise ValueError(f"device={device!r} is not available: JAX has {jax.local_devices()}.") from None
    else:
        found = checks.listed(device)
        if not found or not all(isinstance(one, jax.Device) for one in found):
            raise ValueError(
                f'device={checks.brief(device)} is not allowed: give "cpu", "gpu" or JAX devices.'
            )
    for one in found:
        if one.platform not in runtime.PLATFORMS_WITH_FLOAT64:
            raise ValueError(f'The device {one} does not compute in float64. Give device="cpu".')
    return found


def chosen_devices() -> list:
    """Those of `options`; or JAX's default device, if the user has set one; or all of JAX's."""
    chosen = OPTIONS.get().device
    if chosen is None:
        chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return runtime.local_devices() if chosen is None else _resolve(chosen)
