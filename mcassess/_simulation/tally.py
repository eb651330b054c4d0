"""Running means and co-moments in 20 groups of draws, and the jackknife over those groups."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._basics.means import jackknife_error
from .._engine.batches import GROUPS, Batch


@dataclass(frozen=True)
class Tally:
    """Q quantities at S steps, and a vector of errors that is only summed."""

    count: np.ndarray  # (groups, S)
    mean: np.ndarray  # (groups, S, Q)
    comoment: np.ndarray  # (groups, S, Q, Q), about the group's mean
    error_sum: np.ndarray  # (groups, S, t)

    @classmethod
    def of(cls, batch: Batch, values: np.ndarray, counted: np.ndarray, error_sum: np.ndarray) -> Self:
        """From (S, Q, B) values, (S, B) flags and (S, t, groups) sums."""
        S, Q, _ = values.shape
        width = len(batch.groups)
        counted = counted.reshape(S, 1, -1, width).transpose(3, 0, 1, 2)
        values = np.ascontiguousarray(values.reshape(S, Q, -1, width).transpose(3, 0, 1, 2))
        values = values if counted.all() else np.where(counted, values, 0)
        count = counted.sum((2, 3))
        with np.errstate(invalid="ignore"):
            mean = values.sum(3) / np.maximum(count, 1)[..., None]
            centred = (values - mean[..., None]) * counted
            parts = count, mean, centred @ centred.swapaxes(2, 3), error_sum.transpose(2, 0, 1)
        placed = [np.zeros((GROUPS, *part.shape[1:]), part.dtype) for part in parts]
        for whole, part in zip(placed, parts, strict=True):
            whole[batch.groups] = part
        return cls(*placed)

    def __add__(self, other: Self) -> Self:
        """Chan's update, which subtracts no large sums."""
        count = self.count + other.count
        with np.errstate(invalid="ignore"):
            share = (other.count / np.maximum(count, 1))[..., None]
            gap = other.mean - self.mean
            between = (self.count[..., None] * share * gap)[..., None] * gap[..., None, :]
            mean = self.mean + share * gap
        return type(self)(
            count, mean, self.comoment + other.comoment + between, self.error_sum + other.error_sum
        )

    def pooled(self, used: np.ndarray | None = None) -> Self:
        """Merge the groups that each row of `used` marks; by default, all of them into one."""
        used = np.ones((1, GROUPS)) if used is None else used
        weights = used[..., None] * self.count
        count = weights.sum(1)
        with np.errstate(all="ignore"):
            mean = np.einsum("ugs,gsq->usq", weights, self.mean) / count[..., None]
            gap = self.mean - mean[:, None]
            between = np.einsum("ugsq,ugsr->usqr", weights[..., None] * gap, gap)
            comoment = np.tensordot(used, self.comoment, 1) + between
        return type(self)(count, mean, comoment, np.tensordot(used, self.error_sum, 1))

    def jackknife(self, statistic: Callable[[Self], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The value (..., S) and standard error of a statistic that gives (..., tallies, S)."""
        with np.errstate(all="ignore"):
            values = statistic(self.pooled(np.vstack([np.ones(GROUPS), 1 - np.eye(GROUPS)])))
        values = np.moveaxis(values, -2, 0)
        present = (self.count > 0).reshape(GROUPS, *[1] * (values.ndim - 2), -1)
        return values[0], jackknife_error(values[1:], present)
