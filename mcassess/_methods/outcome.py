"""What a method gives for one procedure, and how that is gathered from its draws."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._basics.means import mean_and_error
from .._blocks.block import Block
from .._engine.batches import Batch
from .._engine.tracing import array_module, exceptions
from .._metrics.base import Metric
from .._schemes.held_out import Troubles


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
    predictions: np.ndarray | None = None  # (R, S, n, B) held out, and NaN for a test that was not made


class Mishaps(NamedTuple):
    """How many fits failed; had lower rank than the fit to all the rows; or were separated."""

    failed: int = 0
    lost_rank_in_resamples: int = 0
    lost_rank_in_folds: int = 0
    separated: int = 0

    @classmethod
    def in_folds(cls, failed: int, troubles: Troubles) -> Mishaps:
        return cls(failed, lost_rank_in_folds=troubles.lost_rank, separated=troubles.separated)

    def __add__(self, other: Mishaps) -> Mishaps:  # type: ignore[override]
        return Mishaps(*(own + others for own, others in zip(self, other, strict=True)))

    @property
    def lost_rank(self) -> int:
        return self.lost_rank_in_resamples + self.lost_rank_in_folds


class Findings(NamedTuple):
    """Outcomes by method, and what went wrong on the way to them."""

    outcomes: dict[str, Outcome]
    mishaps: Mishaps = Mishaps()


def failures(block: Block, values: np.ndarray) -> int:
    """How many problems have NaN anywhere in these (..., N) values."""
    return len(exceptions(array_module().isnan(values).reshape(-1, block.size).any(0) & block.live))


_LEAST_DRAWS_TO_JUDGE = 100
_LARGEST_SHARE = 0.1


class Mean(ABC):
    """Collects (M, S, N B) values batch by batch, skipping NaN."""

    @staticmethod
    def of(shape: tuple[int, ...], count: int, detailed: bool) -> Mean:
        """For `count` draws of (M, S, N) values."""
        if detailed:
            return _OfKeptDraws(np.empty((*shape, count)))
        return _OfSums(np.zeros(shape), np.zeros(shape))

    @abstractmethod
    def add(self, batch: Batch, values: np.ndarray) -> None: ...

    @abstractmethod
    def outcome(self, metrics: tuple[Metric, ...]) -> Outcome: ...


@dataclass
class _OfSums(Mean):
    """Within replicates, where only the mean is wanted."""

    total: np.ndarray
    count: np.ndarray

    def add(self, batch: Batch, values: np.ndarray) -> None:
        xp = array_module()
        values = values.reshape(*self.total.shape, -1)
        self.total = self.total + xp.nansum(values, -1)
        self.count = self.count + (~xp.isnan(values)).sum(-1)

    def outcome(self, metrics: tuple[Metric, ...]) -> Outcome:
        return Outcome(metrics, self.total / array_module().where(self.count > 0, self.count, np.nan))


@dataclass
class _OfKeptDraws(Mean):
    """For a user's own data, with the Monte Carlo error."""

    draws: np.ndarray

    def add(self, batch: Batch, values: np.ndarray) -> None:
        self.draws[..., batch.span] = values.reshape(*self.draws.shape[:-1], -1)

    def outcome(self, metrics: tuple[Metric, ...]) -> Outcome:
        value, mcse = mean_and_error(self.draws)
        return Outcome(metrics, value, mcse, self.draws, self._reliable())

    def _reliable(self) -> np.ndarray | bool:
        """Not where one draw supplies much of the sum."""
        if self.draws.shape[-1] < _LEAST_DRAWS_TO_JUDGE:
            return True
        sizes = abs(self.draws)
        np.fmax(sizes, 0, out=sizes)
        return sizes.max(-1) <= _LARGEST_SHARE * sizes.sum(-1)
