"""Run all the work on a batch of draws as one kernel, by tracing the code that the host would run.

Only the batch's first number and its count go to the device, and only results come back. On a CPU the
kernel takes a tile of draws at a time, which never leaves the cache. The draws that meet an exception
(see `tracing.py`) are done again under NumPy.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy import jax

from .._basics.caching import Remembering
from .._basics.shapes import Array, Module
from .batches import Batch, Pace, ceil_div, chunks
from .constant import Constant
from .kernel import kernel
from .results import by_draw, flattened, mapped, result_of, with_sums_taken, without_padding
from .run import checkpoint
from .skeleton import Skeleton, taken_apart
from .target import NUMPY, present_target, using
from .tracing import any_noted, array_module, exceptions, noting_exceptions


class _Attempt(NamedTuple):
    """A result, and flags for the entries of its arrays that met an exception. Its sums leave those out."""

    result: Any
    excepted: Array


@dataclass(eq=False)
class Fused(Remembering):
    """Work on the draws of one problem. It is a `functools.partial` of a function that can be traced."""

    work: Callable[[Batch], Any]
    pace: Pace

    @cached_property
    def _parts(self) -> tuple[Skeleton, list[Constant]]:
        skeleton, numbers = taken_apart(self.work)
        return skeleton, [one if isinstance(one, Constant) else Constant(np.asarray(one)) for one in numbers]

    def __call__(self, batch: Batch) -> Any:
        """The same as `result_of`."""
        if batch.is_part:
            return result_of(self.work, batch)
        skeleton, numbers = self._parts
        tile = self.pace.tile(batch.padded)
        attempt = whole_batch(
            numbers, np.array([batch.start, batch.count]), work=skeleton, padded=batch.padded, tile=tile
        )
        result, excepted = without_padding(attempt, len(attempt.excepted), batch.count)
        result = mapped(lambda array: array, _as_on_host, result)
        return self._redone(result, batch, np.flatnonzero(excepted))

    def _redone(self, result: Any, batch: Batch, places: np.ndarray) -> Any:
        if not len(places):
            return result
        result = mapped(np.array, lambda total: total, result)  # a kernel's cannot be written to
        for span in chunks(len(places), self.pace.values_a_draw // 4):
            checkpoint()
            with using(NUMPY):
                again = result_of(self.work, batch.part(places[span]))
            result = _patched(result, again, places[span])
        return result


def _as_on_host(total: np.ndarray) -> Any:
    return total if total.ndim else total.item()


def _patched(result: Any, again: Any, places: np.ndarray) -> Any:
    def put(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
        whole[..., places] = part
        return whole

    return mapped(put, operator.add, result, again)


@kernel(shared_loops=True, small_sums=True)
def whole_batch(
    xp: Module, numbers: list[Array], span: Array, *, work: Skeleton, padded: int, tile: int
) -> _Attempt:
    """`span` holds the batch's start and count."""
    with using(replace(present_target(), tracing=True)):
        return _tile_by_tile(work, numbers, Batch(span[0], span[1], padded), tile, problems=1)


def within_a_kernel(work: Callable[[Batch], Any], count: int, pace: Pace) -> Any:
    """In a trace: the result of so many draws of every problem, which inherits their exceptions."""
    batch = Batch(0, count, count)
    n_tiles = ceil_div(count, pace.tile(count))
    if n_tiles == 1:
        return result_of(work, batch)
    tile = ceil_div(count, n_tiles)
    attempt = _tile_by_tile(*taken_apart(work), batch, tile, pace.problems)
    result, excepted = without_padding(attempt, n_tiles * tile, count)
    exceptions(excepted)
    return result


def _tile_by_tile(work: Skeleton, numbers: list[Array], batch: Batch, tile: int, problems: int) -> _Attempt:
    """Padded to whole tiles. The body has a copy of the work, so that nothing that it caches outlives it."""
    xp = array_module()
    n_tiles = ceil_div(batch.padded, tile)

    @jax.jit  # so that it is traced once, for its shapes and for the loop
    def tile_at(first: Array) -> _Attempt:
        part = batch.part(first + xp.arange(tile))
        with noting_exceptions() as noted:
            result = work.filled(numbers)(part)
        excepted = any_noted(noted, problems * tile)
        # Where several problems share a draw, those without an exception still need it. The others are
        # done again with all their draws.
        counted = part.live & ~excepted if problems == 1 else part.live
        return _Attempt(with_sums_taken(result, counted), excepted)

    zero = xp.zeros((), int)
    if n_tiles == 1:
        return tile_at(zero)

    def room_for(part: Any) -> Array:
        *leading, length = part.shape
        return xp.zeros((*leading, length // tile, n_tiles * tile), part.dtype)

    def add_tile(index: Array, found: _Attempt) -> _Attempt:
        def placed(whole: Array, part: Array) -> Array:
            return jax.lax.dynamic_update_slice_in_dim(whole, by_draw(part, tile), index * tile, -1)

        return mapped(placed, operator.add, found, tile_at(index * tile))

    empty = mapped(room_for, xp.zeros_like, jax.eval_shape(tile_at, zero))
    found = jax.lax.fori_loop(zero, (batch.count + tile - 1) // tile, add_tile, empty)
    return mapped(flattened, lambda total: total, found)
