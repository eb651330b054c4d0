"""What a method gives for one procedure."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._blocks.block import Block
from .._metrics.base import Metric


@dataclass(frozen=True)
class Outcome:
    """One method's (M, S, N) values, for the M `metrics` that suit it.

    Only a detailed evaluation has a meaningful `mcse`, and `draws`.
    """

    metrics: tuple[Metric, ...]
    value: np.ndarray
    mcse: np.ndarray | float = 0.0
    draws: np.ndarray | None = None  # (M, S, N, B)
    reliable: np.ndarray | bool = True
    interval: tuple[np.ndarray, np.ndarray] | None = None
    parts: dict[str, np.ndarray] = field(default_factory=dict)  # (M, S, N, ...) each


@dataclass(frozen=True)
class Mishaps:
    """How many fits failed, and how many refits had lower rank than the fit to all the rows."""

    failed: int = 0
    lost_rank_in_resamples: int = 0
    lost_rank_in_folds: int = 0

    def __add__(self, other: "Mishaps") -> "Mishaps":
        return Mishaps(
            self.failed + other.failed,
            self.lost_rank_in_resamples + other.lost_rank_in_resamples,
            self.lost_rank_in_folds + other.lost_rank_in_folds,
        )

    @property
    def lost_rank(self) -> int:
        return self.lost_rank_in_resamples + self.lost_rank_in_folds


class Findings(NamedTuple):
    """Outcomes by method, and what went wrong on the way to them."""

    outcomes: dict[str, Outcome]
    mishaps: Mishaps = Mishaps()


def failures(block: Block, values: np.ndarray) -> int:
    """How many problems have NaN anywhere in these (..., N) values."""
    return int(np.count_nonzero(np.isnan(values).reshape(-1, block.size).any(0) & block.live))
