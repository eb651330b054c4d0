"""Cut draws into batches that suit the target, and other work into chunks that suit the host."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._basics.shapes import Array
from .options import OPTIONS
from .target import UNLIMITED, Target, cluster_threads, n_processes, n_threads, present_target, sizing_target
from .tracing import array_module

GROUPS = 20  # draw i belongs to jackknife group i mod 20

_TILE_VALUES = 1 << 16
_FITS_IN_A_TILE = range(32, 2048)  # fewer do not repay a pass over the data, nor more gain anything
_VECTOR = 8  # values in a CPU's widest register
_LARGE_PROBLEM_VALUES = 50_000
_HOST_VALUES = 1 << 18
_MOST_VALUES = 5_000_000  # where the cache cannot hold enough draws to repay a pass over the data
_WORTH_A_PASS = 160  # draws
_BATCH_SECONDS = 0.5
_WORTH_THREADS = 0.01  # seconds
_FITS_FOR_A_PROCESS = 50  # so that waiting for a batch's last fit costs little
_MOST_PADDING = 4  # times the draws, on an accelerator


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


@dataclass(frozen=True)
class Batch:
    """`count` consecutive draws, `padded` to a length that kernels can be compiled for once."""

    start: int
    count: int
    padded: int
    # For a part of a batch, which keeps the whole's start and count:
    chosen: Array = None  # its places in the whole
    whole_length: int | None = None

    @classmethod
    def single(cls, index: int = 0) -> Self:
        return cls(index, 1, 1)

    @classmethod
    def of(cls, ids: np.ndarray) -> Self:
        """Draws that need not be consecutive."""
        return cls(0, int(ids.max()) + 1, GROUPS).part(ids)

    def part(self, places: Array) -> Self:
        return type(self)(self.start, self.count, len(places), places, self.padded)

    @property
    def is_part(self) -> bool:
        return self.chosen is not None

    @property
    def _places(self) -> Array:
        return self.chosen if self.is_part else np.arange(self.padded)

    @property
    def ids(self) -> Array:
        """(B,) the draws' numbers. Padding repeats the last."""
        return array_module().minimum(self._places, self.count - 1) + self.start

    @property
    def live(self) -> Array:
        return self._places < self.count

    @property
    def groups(self) -> np.ndarray:
        """The jackknife groups that its draws may belong to."""
        return (self.start + np.arange(self._n_groups)) % GROUPS

    @property
    def _n_groups(self) -> int:
        return min(GROUPS, self.whole_length or self.padded)

    @property
    def membership(self) -> Array:
        """(B, groups) flags."""
        return self._places[:, None] % GROUPS == np.arange(self._n_groups)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.count)


class Batches(Sequence[Batch]):
    """Draws `start` to `stop`, made as they are asked for. Compiled batches are all `padded` alike."""

    def __init__(self, stop: int, size: int, start: int = 0, padded: int | None = None) -> None:
        self._starts = range(start, stop, size)
        self._all_alike = present_target().compiled
        self.padded = padded if padded and self._all_alike else size

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        start = self._starts[index]
        count = min(self._starts.step, self._starts.stop - start)
        return Batch(start, count, self.padded if self._all_alike else count)


@dataclass(frozen=True)
class Pace:
    """What decides how many draws are taken at once.

    Attributes:
        values: The size of one fit's largest array.
        seconds: For one fit under NumPy.
        problems: That each draw is made for.
        refits: Of each problem in a draw.
        traceable: Whether the work can be one kernel.
        kept: The size of what one draw gives.
        most: Draws in a batch.
        passes_over_x: Whether a batch reads all the columns, and so should not be very short.
        remote: Whether batches may go to a cluster.
    """

    values: int
    seconds: float
    problems: int = 1
    refits: int = 1
    traceable: bool = False
    kept: int = 1
    most: int = UNLIMITED
    passes_over_x: bool = True
    remote: bool = True

    @property
    def fuses(self) -> bool:
        return self.traceable and present_target().compiled

    @property
    def _sized_for(self) -> Target:
        return sizing_target() if self.remote else present_target()

    @property
    def _fits(self) -> int:
        return self.problems * self.refits

    @property
    def values_a_draw(self) -> int:
        return self.values * self.problems

    def batches(self, stop: int, start: int = 0) -> Batches:
        size = self.size(stop - start)
        return Batches(stop, self._shared_out(size, stop - start), start, padded=size)

    def size(self, count: int) -> int:
        """Of a batch. Other counts give the same, and so compile nothing, unless they fill no accelerator."""
        target = self._sized_for
        if chosen := OPTIONS.get().block_size:
            size = chosen // self._fits
        elif self.fuses and not target.accelerator:
            size = min(target.block_values // self.kept, _fits_in_time(self.seconds * self._fits))
        else:
            size = self._fits_in_a_block(target) // self._fits
        if target.accelerator:
            size = min(size, next_padded_length(count))
        if size < GROUPS or size >= self.most:
            return max(1, min(size, self.most))
        unit = 4 * GROUPS if size >= 4 * GROUPS else GROUPS
        return size - size % unit

    def _fits_in_a_block(self, target: Target) -> int:
        fits = target.block_values // self.values
        if self.passes_over_x:
            fits = max(fits, min(_WORTH_A_PASS, _MOST_VALUES // self.values))
        if target.in_processes:
            return min(fits, _FITS_FOR_A_PROCESS * max(n_processes(), cluster_threads()))
        if target.accelerator or not self.seconds:
            return fits
        return min(fits, _fits_in_time(self.seconds))

    def _shared_out(self, size: int, count: int) -> int:
        """A size that gives each thread as many draws, where a short batch is quicker than a full one."""
        target = self._sized_for
        is_elastic = not target.compiled or (self.fuses and not target.accelerator)
        if not is_elastic or OPTIONS.get().block_size or count * self._fits * self.seconds < _WORTH_THREADS:
            return size
        threads = n_threads()
        rounds = ceil_div(count, threads * size)
        return ceil_div(count, threads * rounds)

    def tile(self, padded: int) -> int:
        """Draws that one kernel takes together: what a core's cache holds, or an accelerator's block."""
        target = present_target()
        if target.accelerator:
            return max(1, min(padded, self._fits_in_a_block(target) // self._fits))
        fits = np.clip(_TILE_VALUES // self.values, _FITS_IN_A_TILE.start, _FITS_IN_A_TILE.stop)
        draws = max(1, int(min(fits, _MOST_VALUES // self.values)) // self._fits)
        if draws >= _VECTOR // 2:
            draws = _VECTOR * ceil_div(draws, _VECTOR)
        return min(padded, draws)

    def values_in_flight(self, padded: int) -> int:
        """The size of a batch's largest array."""
        return self.values_a_draw * (self.tile(padded) if self.fuses else padded)


def _fits_in_time(seconds: float) -> int:
    """So that a CPU's batch ends soon enough to be shared out, saved or interrupted."""
    return max(GROUPS, int(_BATCH_SECONDS / seconds))


def next_padded_length(count: int) -> int:
    """One of a few sizes that hold so many draws."""
    size = 1 if count < GROUPS else GROUPS
    while size < count:
        size *= _MOST_PADDING
    return size


def chunks(count: int, values_each: int) -> Iterator[slice]:
    """Slices of a size that the host handles within its cache."""
    return spans(count, max(1, _HOST_VALUES // max(1, values_each)))


def spans(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(count, start + size)) for start in range(0, count, size))


def cache_tile(count: int, values_each: int) -> int:
    """An equal share of so many problems that suits a CPU core's own cache. An accelerator takes them all."""
    if present_target().accelerator:
        return count
    n_tiles = max(1, count // max(_FITS_IN_A_TILE.start, _TILE_VALUES // values_each))
    return _VECTOR * ceil_div(count, n_tiles * _VECTOR)


def fills_a_cache(values: int) -> bool:
    """Whether problems of that size are best taken one at a time."""
    return values > _LARGE_PROBLEM_VALUES and not present_target().accelerator
