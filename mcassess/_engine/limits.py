"""Refuse what cannot fit or finish, and stop what has run out of time."""

import math
import time
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from .options import OPTIONS
from .target import cluster_threads, cores, job_targets, present_target

RESULT_BYTES = 4 << 30
LONGEST_SECONDS = 24 * 3600
COMPILED_SPEEDUP = 5  # over the costs that procedures state, which are NumPy's
_CORES_PER_ACCELERATOR = 200  # a generous guess, used only to refuse hopeless jobs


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
    days = core_seconds / _workers() / LONGEST_SECONDS
    if days > 1:
        time = f"about {days:,.0f}" if days < 1e9 else "over a billion"
        raise ValueError(f"{job} would take {time} days here, and the limit is one. {remedy}")


def _workers() -> int:
    """In cores."""
    if OPTIONS.get().client is not None:
        return max(cores(), cluster_threads())
    if present_target().accelerator:
        return _CORES_PER_ACCELERATOR * len(job_targets())
    return cores()


@dataclass(frozen=True)
class Deadline:
    """A time limit, counted from when it was made."""

    seconds: float
    started: float

    @classmethod
    def after(cls, seconds: float) -> Self:
        return cls(seconds, time.monotonic())

    @property
    def is_set(self) -> bool:
        return self.seconds < math.inf

    @property
    def passed(self) -> bool:
        return time.monotonic() > self.started + self.seconds


NO_DEADLINE = Deadline(math.inf, 0)
