"""Running means and co-moments in 20 groups of draws, and the jackknife over those groups."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._basics.means import jackknife_error
from .._engine.batches import GROUPS, Batch

ALL_THEN_EACH_LEFT_OUT = np.vstack([np.ones(GROUPS), 1 - np.eye(GROUPS)])


class Figure(NamedTuple):
    """Estimates, and their Monte Carlo standard errors."""

    estimate: np.ndarray
    mcse: np.ndarray

    def widened(self, error: np.ndarray) -> Figure:
        """With another, independent error counted too."""
        return Figure(self.estimate, np.hypot(self.mcse, error))

    def unstacked(self) -> list[Figure]:
        """Along the first axis."""
        return [Figure(estimate, mcse) for estimate, mcse in zip(self.estimate, self.mcse, strict=True)]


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
        S, Q, B = values.shape
        width = len(batch.groups)
        if short := -B % width:
            values = np.concatenate([values, np.zeros((S, Q, short))], 2)
            counted = np.concatenate([counted, np.zeros((S, short), bool)], 1)
        counted = counted.reshape(S, 1, -1, width).transpose(3, 0, 1, 2)
        values = np.ascontiguousarray(values.reshape(S, Q, -1, width).transpose(3, 0, 1, 2))
        if not counted.all():
            values = np.where(counted, values, 0)
        count = counted.sum((2, 3))
        with np.errstate(invalid="ignore"):
            mean = values.sum(3) / np.maximum(count, 1)[..., None]
            centred = (values - mean[..., None]) * counted
            comoment = centred @ centred.swapaxes(2, 3)
        return cls(
            count=_in_all_groups(batch, count),
            mean=_in_all_groups(batch, mean),
            comoment=_in_all_groups(batch, comoment),
            error_sum=_in_all_groups(batch, error_sum.transpose(2, 0, 1)),
        )

    def __add__(self, other: Self) -> Self:
        """Chan's update, which subtracts no large sums."""
        count = self.count + other.count
        with np.errstate(invalid="ignore"):
            share = (other.count / np.maximum(count, 1))[..., None]
            gap = other.mean - self.mean
            between = (self.count[..., None] * share * gap)[..., None] * gap[..., None, :]
            mean = self.mean + share * gap
        comoment = self.comoment + other.comoment + between
        return type(self)(count, mean, comoment, self.error_sum + other.error_sum)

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

    def jackknife(self, statistic: Callable[[Self], np.ndarray]) -> Figure:
        """The value (..., S) and standard error of a statistic that gives (..., tallies, S)."""
        with np.errstate(all="ignore"):
            values = statistic(self.pooled(ALL_THEN_EACH_LEFT_OUT))
        values = np.moveaxis(values, -2, 0)
        statistic_axes = tuple(range(1, values.ndim - 1))
        present = np.expand_dims(self.count > 0, statistic_axes)
        return Figure(values[0], jackknife_error(values[1:], present))


def _in_all_groups(batch: Batch, values: np.ndarray) -> np.ndarray:
    """Values for the batch's groups, in their places among zeros for the others."""
    placed = np.zeros((GROUPS, *values.shape[1:]), values.dtype)
    placed[batch.groups] = values
    return placed
