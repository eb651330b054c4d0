"""Estimates that are means over draws."""

import numpy as np

from .._engine.batches import Batch
from .._simulation.tally import mean_and_error
from .evaluation import Outcome, Trial

_LEAST_DRAWS_TO_JUDGE = 100
_LARGEST_SHARE = 0.1


class Mean:
    """Collects (S, N B) values block by block, skipping NaN. Batch are kept for a user's data."""

    def __init__(self, trial: Trial, count: int) -> None:
        self._shape = trial.train.shape
        self._draws = np.empty((*self._shape, count)) if trial.detailed else None
        self._sum, self._count = np.zeros(self._shape), np.zeros(self._shape)

    def add(self, draws: Batch, values: np.ndarray) -> None:
        values = values.reshape(*self._shape, -1)[..., : draws.count]
        if self._draws is None:
            self._sum += np.nansum(values, -1)
            self._count += (~np.isnan(values)).sum(-1)
        else:
            self._draws[..., draws.span] = values

    def reliable(self) -> np.ndarray | bool:
        if self._draws is None or self._draws.shape[-1] < _LEAST_DRAWS_TO_JUDGE:
            return True
        sizes = abs(self._draws)
        np.fmax(sizes, 0, out=sizes)
        return sizes.max(-1) <= _LARGEST_SHARE * sizes.sum(-1)

    def outcome(self) -> Outcome:
        if self._draws is None:
            return Outcome(self._sum / np.where(self._count > 0, self._count, np.nan))
        return Outcome(*mean_and_error(self._draws), self._draws, self.reliable())
