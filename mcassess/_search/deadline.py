"""When a search must stop."""

import math
import time
from dataclasses import dataclass
from typing import Self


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
