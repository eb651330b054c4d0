"""Estimates that are means over draws."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .._basics.means import mean_and_error
from .._engine.batches import Batch
from .._metrics.base import Metric
from .outcome import Outcome

_LEAST_DRAWS_TO_JUDGE = 100
_LARGEST_SHARE = 0.1


class Mean(ABC):
    """Collects (M, S, N B) values batch by batch, skipping NaN."""

    @staticmethod
    def of(shape: tuple[int, ...], count: int, detailed: bool) -> "Mean":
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
        values = values.reshape(*self.total.shape, -1)[..., : batch.count]
        self.total += np.nansum(values, -1)
        self.count += (~np.isnan(values)).sum(-1)

    def outcome(self, metrics: tuple[Metric, ...]) -> Outcome:
        return Outcome(metrics, self.total / np.where(self.count > 0, self.count, np.nan))


@dataclass
class _OfKeptDraws(Mean):
    """For a user's own data, with the Monte Carlo error."""

    draws: np.ndarray

    def add(self, batch: Batch, values: np.ndarray) -> None:
        self.draws[..., batch.span] = values.reshape(*self.draws.shape[:-1], -1)[..., : batch.count]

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
