"""The share of variance that is explained."""

from dataclasses import dataclass

from .._basics.shapes import Array, Module
from .._engine.target import RunsOn
from .base import Metric
from .squared import SQUARED_ERROR


@dataclass(frozen=True)
class RSquared(Metric):
    """1 - SSE/SST, with SST about the mean of the rows scored. NaN if their responses are all equal."""

    name = "r2"
    higher_is_better = True
    runs_on = RunsOn.KERNELS

    def score(self, xp: Module, y: Array, predicted: Array, weights: Array) -> Array:
        # Measured from one of the scored responses, equal ones differ by exactly 0.
        highest = xp.where(weights > 0, y, -xp.inf).max(-1, keepdims=True)
        gaps = y - highest
        mean_gap = (weights * gaps).sum(-1, keepdims=True) / weights.sum(-1, keepdims=True)
        variance = SQUARED_ERROR.score(xp, gaps, mean_gap, weights)
        return 1 - SQUARED_ERROR.score(xp, y, predicted, weights) / xp.where(variance > 0, variance, xp.nan)
