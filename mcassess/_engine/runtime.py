"""Start JAX, find its devices, and set what kernels assume of it."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

lazy import jax

from . import workarounds

PLATFORMS_WITH_FLOAT64 = ("cpu", "gpu", "cuda", "rocm")

_started_at_fork = False
_forked_after_start = False


class JaxLostInFork(RuntimeError):
    """JAX's threads do not survive a fork, so a child that called it would wait for ever."""


def _before_fork() -> None:
    """Asked in the parent, since the answer takes a lock that a child might inherit as held."""
    global _started_at_fork
    _started_at_fork = workarounds.jax_has_started()


def _in_child() -> None:
    global _forked_after_start
    _forked_after_start = _started_at_fork


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def can_compile() -> bool:
    return not _forked_after_start


def local_devices(platform: str | None = None) -> list:
    """Those of a platform. By default JAX's own choice, or the CPU if that choice has no float64."""
    if not workarounds.jax_has_started() and not any(
        name.endswith("CLIENT_MEM_FRACTION") for name in os.environ
    ):
        # JAX would otherwise take three quarters of every GPU's memory as it starts.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    found = jax.local_devices(backend=platform)
    if platform is None and found[0].platform not in PLATFORMS_WITH_FLOAT64:
        return jax.local_devices(backend="cpu")
    return found


@contextlib.contextmanager
def jax_settings(device: Any) -> Iterator[None]:
    """What kernels assume of JAX, for this thread alone and whatever the user has set."""
    if _forked_after_start:
        raise JaxLostInFork("JAX cannot be used after a fork. Start processes with the method 'spawn'.")
    with (
        jax.enable_x64(),
        jax.default_device(device),
        jax.default_matmul_precision(None),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.threefry_partitionable(True),
        jax.transfer_guard("allow"),
        jax.debug_nans(False),
        jax.debug_infs(False),
    ):
        yield
