"""The share of variance that is explained."""

from dataclasses import dataclass

from .._basics.shapes import Array, Module
from .moments import ErrorMoments, MomentMetric


@dataclass(frozen=True)
class RSquared(MomentMetric):
    """1 - SSE/SST, with SST about the mean of the rows scored. NaN if their responses are all equal."""

    name = "r2"
    higher_is_better = True

    def of_moments(self, xp: Module, moments: ErrorMoments) -> Array:
        return 1 - moments.squared_error / xp.where(moments.y_variance > 0, moments.y_variance, xp.nan)
