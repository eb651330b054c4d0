"""How a procedure's coefficients and their intervals behave over replicates.

The measures are those of Morris, White and Crowther (2019). Their Monte Carlo errors come from third and
fourth moments, and assume no normality, which selection destroys.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from .._basics.shapes import Array, Module
from .._engine.kernel import kernel
from .central import Central
from .tally import Figure

SHARES = ("coverage", "power", "inclusion")
MEASURES = ("bias", "empirical_se", "model_se", "rmse", *SHARES)


class Intervals(NamedTuple):
    """Of N fits. Each one's half-width is quantile times the root of unit variance times noise."""

    unit_variances: Annotated[Array, "q #N"]  # 0 for a column that is left out
    noise: Annotated[Array, "N"]
    quantile: Annotated[Array, "N"]


@kernel(small_sums=True)
def interval_sums(
    xp: Module,
    coef: Annotated[Array, "q N"],
    intervals: Intervals,
    truth: Annotated[Array, "q"],
    counted: Annotated[Array, "N"],
) -> Annotated[Array, "5 q"]:
    """Fits that hold the column; their variances, and the squares of those; fits that cover, and reject."""
    counted = counted & ~xp.isnan(coef[0])
    held = counted & (intervals.unit_variances > 0)
    variance = xp.where(held, intervals.unit_variances * intervals.noise, 0)
    margin = variance * intervals.quantile**2
    error = coef - truth[:, None]
    covers = counted & xp.where(held, error * error <= margin, truth[:, None] == 0)
    rejects = held & (coef * coef > margin)
    parts = held, variance, variance * variance, covers, rejects
    return xp.stack([part.sum(1).astype(float) for part in parts])


@dataclass(frozen=True)
class CoefficientSums:
    """Of S steps and q coefficients, for columns in the sample's units."""

    estimates: Central  # (5, S, q)
    intervals: (
        np.ndarray
    )  # (5, S, q) as `interval_sums` gives them. Without intervals, NaN but for the first.

    @classmethod
    def of(cls, coef: np.ndarray, intervals: np.ndarray | None) -> Self:
        """From (S, q, N) coefficients."""
        if intervals is None:
            sums = np.full((5, *coef.shape[:2]), np.nan)
            sums[0] = np.count_nonzero(abs(coef) > 0, 2)
            sums[0, :, 0] = np.count_nonzero(~np.isnan(coef[:, 0]), 1)
            return cls(Central.of(coef, order=4), sums)
        return cls(Central.of(coef, order=4), intervals[:, None])

    def __add__(self, other: Self) -> Self:
        return type(self)(self.estimates + other.estimates, self.intervals + other.intervals)

    def measures(self, truth: np.ndarray) -> dict[str, Figure]:
        """(S, q) each. Those that need the truth are NaN where it is."""
        estimates = self.estimates
        count = estimates.count
        held, variances, squares, covers, rejects = self.intervals
        with np.errstate(all="ignore"):
            mean = estimates.mean()
            bias = mean.estimate - truth
            second, third, fourth = (estimates.moment(order) for order in (2, 3, 4))
            variance = second * count / (count - 1)
            of_variance = (fourth - variance**2 * (count - 3) / (count - 1)) / count
            of_squared_error = fourth - second**2 + 4 * bias * third + 4 * bias**2 * second
            model_variance = variances / held
            has_intervals = ~np.isnan(variances)
            return {
                "bias": Figure(bias, np.where(np.isnan(truth), np.nan, mean.mcse)),
                "empirical_se": _root(variance, of_variance),
                "model_se": _root(model_variance, (squares / held - model_variance**2) / (held - 1)),
                "rmse": _root(second + bias**2, of_squared_error / (count - 1)),
                "coverage": _share(np.where(has_intervals & ~np.isnan(truth), covers, np.nan), count),
                "power": _share(np.where(has_intervals, rejects, np.nan), count),
                "inclusion": _share(held, count),
            }


def _root(square: np.ndarray, its_variance: np.ndarray) -> Figure:
    root = np.sqrt(square)
    return Figure(root, np.where(root == 0, 0, np.sqrt(np.maximum(its_variance, 0)) / (2 * root)))


def _share(hits: np.ndarray, count: np.ndarray) -> Figure:
    share = hits / count
    return Figure(share, np.sqrt(share * (1 - share) / count))
