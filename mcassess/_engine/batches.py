"""Cut draws into batches that suit the target, and other work into chunks that suit the host."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._basics.shapes import Array
from .options import OPTIONS
from .target import UNLIMITED, n_threads, present_target

GROUPS = 20  # draw i belongs to jackknife group i mod 20

_TILE_VALUES = 1 << 16
_LARGE_PROBLEM_VALUES = 50_000
_HOST_VALUES = 1 << 18
_MOST_VALUES = 5_000_000  # where the cache cannot hold enough draws to repay a pass over the data
_WORTH_A_PASS = 160  # draws
_BATCH_SECONDS = 0.5
_WORTH_THREADS = 0.01  # seconds


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


@dataclass(frozen=True)
class Batch:
    """`count` consecutive draws, `padded` to a length that kernels can be compiled for once."""

    start: int
    count: int
    padded: int
    listed: np.ndarray | None = None  # where they are not consecutive after all

    @classmethod
    def of(cls, ids: np.ndarray) -> Self:
        return cls(0, len(ids), len(ids), ids)

    @classmethod
    def single(cls, index: int = 0) -> Self:
        return cls(index, 1, 1)

    @property
    def ids(self) -> np.ndarray:
        """(B,) the draws' numbers. Padding repeats the last."""
        if self.listed is not None:
            return self.listed
        return np.minimum(np.arange(self.padded), self.count - 1) + self.start

    @property
    def live(self) -> np.ndarray:
        return np.arange(self.padded) < self.count

    @property
    def groups(self) -> np.ndarray:
        """The jackknife group of each of the sums that `by_group` gives."""
        return (self.start + np.arange(min(GROUPS, self.padded))) % GROUPS

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.count)


def by_group(values: Array) -> Array:
    """Sum the last axis, which runs over a batch's draws, within jackknife groups."""
    return values.reshape(*values.shape[:-1], -1, min(GROUPS, values.shape[-1])).sum(-2)


class Batches(Sequence[Batch]):
    """Draws `start` to `stop`, made as they are asked for."""

    def __init__(self, stop: int, size: int, start: int = 0) -> None:
        self._starts = range(start, stop, size)
        self._all_alike = present_target().compiled

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        start = self._starts[index]
        size = self._starts.step
        count = min(size, self._starts.stop - start)
        return Batch(start, count, size if self._all_alike else _in_whole_groups(count))


def _in_whole_groups(count: int) -> int:
    return count if count <= GROUPS else GROUPS * ceil_div(count, GROUPS)


def batch_size(
    values: int, seconds: float = 0, problems: int = 1, most: int = UNLIMITED, passes_over_x: bool = True
) -> int:
    """Draws a batch, when each is `problems` fits that take `values` numbers and `seconds`.

    It never depends on the number of draws, so that another number compiles nothing.
    """
    fits = OPTIONS.get().block_size or _fits_in_a_block(values, seconds, passes_over_x)
    size = max(1, min(fits // problems, most))
    if size < GROUPS:
        return size
    unit = 4 * GROUPS if size >= 4 * GROUPS else GROUPS
    return size - size % unit


def _fits_in_a_block(values: int, seconds: float, passes_over_x: bool) -> int:
    target = present_target()
    fits = target.block_values // values
    if passes_over_x:
        fits = max(fits, min(_WORTH_A_PASS, _MOST_VALUES // values))
    if seconds and not target.accelerator:
        fits = min(fits, max(GROUPS, int(_BATCH_SECONDS / seconds)))
    return fits


def shared_out(size: int, count: int, seconds: float) -> int:
    """A batch size that gives each thread as many of `count` draws, where no kernel is compiled for it."""
    if present_target().compiled or OPTIONS.get().block_size or count * seconds < _WORTH_THREADS:
        return size
    threads = n_threads()
    rounds = ceil_div(count, threads * size)
    return _in_whole_groups(ceil_div(count, threads * rounds))


def chunks(count: int, values_each: int) -> Iterator[slice]:
    """Slices of a size that the host handles within its cache."""
    return spans(count, max(1, _HOST_VALUES // max(1, values_each)))


def spans(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(count, start + size)) for start in range(0, count, size))


def tile_size(values_each: int) -> int:
    """Draws that a CPU core's own cache holds, or 0 if too few. An accelerator takes a batch whole."""
    if present_target().accelerator:
        return UNLIMITED
    return _TILE_VALUES // values_each // 16 * 16


def fills_a_cache(values: int) -> bool:
    """Whether problems of that size are best taken one at a time."""
    return values > _LARGE_PROBLEM_VALUES and not present_target().accelerator
