"""Run one piece of array code under XLA or, where compiling would not repay itself, under NumPy.

A kernel takes the array module `xp` first, arrays as positional arguments and compile-time
constants as keywords. JAX is imported on the first compiled call, and its settings are changed
only for the length of a call.
"""

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import executables, runtime

Array: TypeAlias = Any  # NumPy's, or a JAX array that only kernels and `np.asarray` may touch
Module: TypeAlias = Any  # numpy or jax.numpy

COMPILED: ContextVar[bool] = ContextVar("compiled", default=False)
DEVICE: ContextVar[Any] = ContextVar("device", default=None)
_AS_ACCELERATOR: ContextVar[bool] = ContextVar("as_accelerator", default=False)

_ALIGNMENT = 64
_WORTH_KEEPING = 1 << 20  # bytes of an array that XLA on a CPU would otherwise copy in each call
_ALONE = threading.Lock()


class Constant:
    """An array that many blocks use, copied to each device once."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.shape = array.shape
        self._copies: dict[Any, Array] = {}

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self.array

    def __reduce__(self) -> tuple[Any, ...]:
        return Constant, (self.array,)

    def on(self, device: Any) -> Array:
        if device.platform == "cpu" and (self.array.nbytes < _WORTH_KEEPING or _is_aligned(self.array)):
            return self.array
        if device not in self._copies:
            import jax

            self._copies[device] = jax.device_put(self.array, device)
        return self._copies[device]


def _is_aligned(array: np.ndarray) -> bool:
    return array.flags.c_contiguous and array.ctypes.data % _ALIGNMENT == 0


def aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """An array that XLA on a CPU can read in place."""
    size = math.prod(shape)
    spare = np.empty(size + _ALIGNMENT // 8)
    start = -spare.ctypes.data % _ALIGNMENT // 8
    return spare[start : start + size].reshape(shape)


@contextlib.contextmanager
def holding(variable: ContextVar, value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def compiling(wanted: bool) -> contextlib.AbstractContextManager:
    return holding(COMPILED, wanted)


def accelerated() -> bool:
    return COMPILED.get() and (_AS_ACCELERATOR.get() or present_device().platform != "cpu")


def as_accelerator() -> contextlib.AbstractContextManager:
    """Take an accelerator's routes and block sizes on any device, to check them without one."""
    return holding(_AS_ACCELERATOR, True)


def present_device() -> Any:
    return DEVICE.get() or runtime.local_devices()[0]


def numpy_if(better: bool) -> contextlib.AbstractContextManager:
    """For work on which NumPy's BLAS and LAPACK beat XLA on a CPU."""
    return compiling(COMPILED.get() and (not better or accelerated()))


class _Traits(NamedTuple):
    shared_loops: bool
    outer_products: bool
    small_sums: bool
    users_code: bool

    @property
    def weight(self) -> int:
        unrolled = self.shared_loops or self.outer_products
        return executables.LARGE if unrolled or self.users_code else executables.SMALL


def _cpu_options(traits: _Traits) -> dict[str, Any] | None:
    import jax

    if traits.users_code:
        return None
    # Each host thread runs a block of its own, so XLA's threads would only contend with them.
    options = {
        "xla_cpu_multi_thread_eigen": False,
        "xla_cpu_prefer_vector_width": 512,
        "xla_disable_hlo_passes": "cpu-parallel-task-assigner" + ",algsimp" * traits.shared_loops,
    }
    if traits.outer_products and jax.__version_info__ < (0, 11):
        options["xla_cpu_use_fusion_emitters"] = False  # there they run outer products 3 times slower
    if traits.small_sums and jax.__version_info__[:2] == (0, 12):  # an experimental option may not last
        options["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
    return options


def _jit(function: Callable, platform: str, traits: _Traits, constants: dict[str, Any]) -> Callable:
    import jax

    def bound(*arrays: Array) -> Any:
        return function(jax.numpy, *arrays, **constants)

    bound.__name__ = function.__name__
    return jax.jit(bound, compiler_options=_cpu_options(traits) if platform == "cpu" else None)


def _run_compiled(
    function: Callable, device: Any, traits: _Traits, arrays: tuple, constants: dict[str, Any]
) -> Any:
    import jax

    leaves, structure = jax.tree.flatten(arrays)
    shapes = tuple((getattr(leaf, "shape", ()), getattr(leaf, "dtype", type(leaf))) for leaf in leaves)
    key: tuple = function, device, structure, shapes, tuple(constants.items())
    make = functools.partial(_jit, function, device.platform, traits, constants)
    try:
        return executables.EXECUTABLES.get(key, make, traits.weight)(*arrays)
    except BaseException:
        executables.EXECUTABLES.discard(key)  # or a later call would trace this one's functions again
        raise


def _placed(array: Any, device: Any) -> Any:
    if isinstance(array, Constant):
        return array.on(device)
    return array.to_device(device) if hasattr(array, "sharding") and array.device != device else array


def kernel(
    *,
    resident: bool = False,
    shared_loops: bool = False,
    outer_products: bool = False,
    small_sums: bool = False,
    users_code: bool = False,
) -> Callable[[Callable], Callable]:
    """Make a kernel. A `resident` one leaves its results on the device; others return NumPy.

    `shared_loops` is for kernels that call `in_one_loop`, `outer_products` for those that mostly
    eliminate columns, and `small_sums` for those that sum over tiles, where a loop beats a library
    call; each gets compiler options to suit. One that runs `users_code` has all the CPU's threads to
    itself: that code may call batched LAPACK routines, which wait on XLA's thread pool from within
    it, and deadlock when as many run as the pool has threads.
    """
    traits = _Traits(shared_loops, outer_products, small_sums, users_code)

    def decorate(function: Callable) -> Callable:
        @functools.wraps(function)
        def call(*arrays: Array, **constants: Any) -> Any:
            if not COMPILED.get():
                on_host = (np.asarray(a) if hasattr(a, "shape") else a for a in arrays)
                with np.errstate(all="ignore"):
                    return function(np, *on_host, **constants)
            import jax

            device = present_device()
            alone = users_code and device.platform == "cpu"
            with runtime.jax_settings(device), _ALONE if alone else contextlib.nullcontext():
                placed = tuple(_placed(array, device) for array in arrays)
                result = _run_compiled(function, device, traits, placed, constants)
                result = jax.block_until_ready(result) if alone else result
                return result if resident else jax.device_get(result)

        return call

    return decorate


def loop(xp: Module, start: int, stop: Array, body: Callable, state: Any) -> Any:
    """`state = body(i, state)` for each i, compiled once whatever the count."""
    if xp is np or (isinstance(stop, int) and stop - start < 2):
        return functools.reduce(lambda state, i: body(i, state), range(start, stop), state)
    import jax

    return jax.lax.fori_loop(start, stop, body, state)


def either(xp: Module, condition: Array, if_true: Callable, if_false: Callable) -> Any:
    """Run one of two functions, chosen at run time so that other values compile nothing."""
    if xp is np:
        return (if_true if condition else if_false)()
    import jax

    return jax.lax.cond(condition, if_true, if_false)


def window(xp: Module, array: Array, start: Array, size: int, axis: int) -> Array:
    """`size` entries along an axis, from a start that is known only at run time."""
    if xp is np:
        return array[(slice(None),) * axis + (slice(start, start + size),)]
    import jax

    return jax.lax.dynamic_slice_in_dim(array, start, size, axis)


def in_tiles(xp: Module, function: Callable, arrays: tuple, count: Array, tile: int, axis: int = 0) -> Any:
    """Apply `function` to the first `count` entries along an axis, a cache-sized tile at a time.

    `axis` is 0 or -1, for the arrays and for the results. Results beyond `count` mean nothing.
    """
    length = arrays[0].shape[axis]
    if xp is np or tile >= length:
        return function(*arrays)
    import jax

    def tile_at(start: Array) -> Any:
        return function(*(window(xp, array, start, tile, axis % array.ndim) for array in arrays))

    def add(index: Array, results: Any) -> Any:
        start = xp.minimum(index * tile, length - tile)
        place = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=start)
        return jax.tree.map(
            lambda whole, part: place(whole, part, axis=axis % part.ndim), results, tile_at(start)
        )

    def room(part: Any) -> Array:
        return xp.zeros((length, *part.shape[1:]) if axis == 0 else (*part.shape[:-1], length), part.dtype)

    tile_at = jax.jit(tile_at)  # so that it is traced once, for its shapes and for the loop
    empty = jax.tree.map(room, jax.eval_shape(tile_at, xp.zeros((), int)))
    return jax.lax.fori_loop(0, (xp.asarray(count, int) + tile - 1) // tile, add, empty)


def inline(wrapped: Callable) -> Callable:
    """A kernel's own function, for use within another kernel."""
    return wrapped.__wrapped__  # type: ignore[attr-defined]


def barrier(xp: Module, *arrays: Array) -> tuple:
    """Ask XLA to compute these once, rather than again inside each of their uses."""
    if xp is np:
        return arrays
    import jax

    return jax.lax.optimization_barrier(arrays)


def in_one_loop(xp: Module, arrays: Sequence[Array]) -> Sequence[Array]:
    """Compute arrays of one shape in one loop, sharing their common terms.

    XLA's CPU loops have one output each, except for a reduction of several operands. So this
    reduces over the leading axis, which must have length 1.
    """
    if xp is np:
        return [array[0] for array in arrays]
    import jax

    def add(left: tuple, right: tuple) -> tuple:
        return tuple(a + b for a, b in zip(left, right, strict=True))

    return barrier(xp, *jax.lax.reduce(tuple(arrays), (0.0,) * len(arrays), add, (0,)))
