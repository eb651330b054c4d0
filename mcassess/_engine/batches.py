"""Cut draws into blocks, and refuse what cannot fit or finish."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from .._metrics.scoring import GROUPS
from .kernel import COMPILED, accelerated
from .options import OPTIONS, cores, devices, n_threads

RESULT_BYTES = 4 << 30
LONGEST_SECONDS = 24 * 3600
_CACHE_VALUES = 1 << 20  # of a block's largest array: within a CPU's last cache, yet long to compute
_TILE_VALUES = 1 << 16
_HOST_VALUES = 1 << 18
_MOST_VALUES = 5_000_000  # where the cache cannot hold enough draws to repay a pass over the data
_WORTH_A_PASS = 160
_ACCELERATOR_SHARE = 1024  # a block's largest array takes this share of the device's memory
_BLOCK_SECONDS = 0.5
_WORTH_THREADS = 0.01  # seconds
_CORES_PER_ACCELERATOR = 200  # a generous guess, used only to refuse hopeless jobs


def cache_values() -> int:
    if not accelerated():
        return _CACHE_VALUES
    memory = (devices()[0].memory_stats() or {}).get("bytes_limit", 16 << 30)
    return memory // (8 * _ACCELERATOR_SHARE)


def block_size(
    values: int, seconds: float = 0, problems: int = 1, most: int = 1 << 40, passes_over_x: bool = True
) -> int:
    """Batch a block, when each is `problems` fits that take `values` numbers and `seconds`.

    It never depends on the number of draws, so that another number compiles nothing.
    """
    size = OPTIONS.get().block_size
    if size is None:
        size = max(cache_values() // values, passes_over_x * min(_WORTH_A_PASS, _MOST_VALUES // values))
        if seconds and not accelerated():
            size = min(size, max(GROUPS, int(_BLOCK_SECONDS / seconds)))
    size = max(1, min(size // problems, most))
    unit = 4 * GROUPS if size >= 4 * GROUPS else GROUPS
    return size if size < GROUPS else size - size % unit


def shared_out(size: int, count: int, seconds: float) -> int:
    """A block size that gives each thread as many of `count` draws, where no kernel is compiled for it."""
    if COMPILED.get() or OPTIONS.get().block_size or count * seconds < _WORTH_THREADS:
        return size
    threads = n_threads()
    even = -(-count // (threads * -(-count // (threads * size))))
    return even if even <= GROUPS else even + -even % GROUPS


def tile_size(values: int) -> int:
    """Batch that a CPU core's own cache holds, or 0 if too few. An accelerator takes a block whole."""
    return 1 << 40 if accelerated() else _TILE_VALUES // values // 16 * 16


@dataclass(frozen=True)
class Batch:
    """Consecutive draws, padded to a length that kernels can be compiled for once."""

    start: int
    count: int
    padded: int
    listed: np.ndarray | None = None  # where they are not consecutive after all

    @classmethod
    def of(cls, ids: np.ndarray) -> "Batch":
        return cls(0, len(ids), len(ids), ids)

    @property
    def ids(self) -> np.ndarray:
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


class Batches(Sequence[Batch]):
    """Batch `start` to `stop`, made as they are asked for."""

    def __init__(self, stop: int, size: int, start: int = 0) -> None:
        self._starts, self._padded = range(start, stop, size), COMPILED.get()

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        start, size = self._starts[index], self._starts.step
        count = min(size, self._starts.stop - start)
        whole_groups = count if count <= GROUPS else count + -count % GROUPS
        return Batch(start, count, size if self._padded else whole_groups)


def chunks(count: int, values_each: int) -> Iterator[slice]:
    """Slices of a size that the host handles within its cache."""
    size = max(1, _HOST_VALUES // max(1, values_each))
    return (slice(start, min(count, start + size)) for start in range(0, count, size))


def in_words(count: int) -> str:
    """In full, unless that would fill the line."""
    return f"{count:,}" if count < 10**24 else f"about {Decimal(count):.0e}"


def require_memory(n_bytes: int, job: str, remedy: str) -> None:
    if n_bytes > RESULT_BYTES:
        raise ValueError(
            f"{job} would give a result of {in_words(n_bytes >> 30)} GB, "
            f"and the limit is {RESULT_BYTES >> 30} GB. {remedy}"
        )


def require_time(core_seconds: float, job: str, remedy: str) -> None:
    if core_seconds <= LONGEST_SECONDS:
        return
    client, workers = OPTIONS.get().client, cores()
    if client is not None:
        workers = max(workers, sum(client.nthreads().values()))
    elif accelerated():
        workers = _CORES_PER_ACCELERATOR * len(devices())
    days = core_seconds / workers / LONGEST_SECONDS
    if days > 1:
        time = f"about {days:,.0f}" if days < 1e9 else "over a billion"
        raise ValueError(f"{job} would take {time} days here, and the limit is one. {remedy}")
