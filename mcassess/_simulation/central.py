"""Central moments of running samples, which merge without cancellation (Pébay, 2008)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .tally import Figure


@dataclass(frozen=True)
class Central:
    """Of a sample for each entry of an array."""

    # (3 or 5, ...): the count, the mean, and sums of the second, or second to fourth, powers about the mean
    values: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray, order: int = 2) -> Self:
        """Over the last axis, skipping NaN."""
        with np.errstate(all="ignore"):
            mean = samples.mean(-1)
            count = np.full(mean.shape, float(samples.shape[-1]))
            if np.isnan(mean).any():
                count -= np.isnan(samples).sum(-1)
                mean = np.nansum(samples, -1) / np.maximum(count, 1)
                samples = np.where(np.isnan(samples), mean[..., None], samples)
            centred = samples - mean[..., None]
            sums = [np.vecdot(centred, centred)]
            if order == 4:
                squares = centred * centred
                sums += [np.vecdot(squares, centred), np.vecdot(squares, squares)]
        return cls(np.stack([count, mean, *sums]))

    @property
    def count(self) -> np.ndarray:
        return self.values[0]

    def moment(self, order: int) -> np.ndarray:
        return self.values[order] / self.count

    def __add__(self, other: Self) -> Self:
        count = self.count + other.count
        with np.errstate(all="ignore"):
            mean = self.values[1] + (other.values[1] - self.values[1]) * other.count / np.maximum(count, 1)
            return type(self)(np.stack([count, mean, *(self._about(mean) + other._about(mean))]))

    def _about(self, centre: np.ndarray) -> np.ndarray:
        """Its sums of powers about another point, by the binomial theorem."""
        count, mean, second, *higher = self.values
        gap = mean - centre
        sums = [second + count * gap**2]
        if higher:
            third, fourth = higher
            sums.append(third + 3 * gap * second + count * gap**3)
            sums.append(fourth + 4 * gap * third + 6 * gap**2 * second + count * gap**4)
        return np.stack(sums)

    def mean(self) -> Figure:
        mean = np.where(self.count > 0, self.values[1], np.nan)
        return Figure(mean, np.sqrt(self.moment(2) / (self.count - 1)))
