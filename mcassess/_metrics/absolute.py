"""Mean absolute error."""

import math
from dataclasses import dataclass

import numpy as np

from .._basics.shapes import Array, Module
from .._engine.special import erf
from .._engine.target import RunsOn
from .._families.base import Family
from .._families.gaussian import Gaussian
from .base import RowLoss


@dataclass(frozen=True)
class AbsoluteError(RowLoss):
    """|y - prediction|."""

    name = "mae"
    runs_on = RunsOn.KERNELS

    def loss(self, xp: Module, y: Array, predicted: Array) -> Array:
        return abs(y - predicted)

    def over_all_pairs(self, y: np.ndarray, fitted: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """E|Y - F| integrates the chance that a point lies between the two."""
        points = np.concatenate(np.broadcast_arrays(y, fitted), -1)
        order = points.argsort(-1)
        nothing = np.zeros_like(shares)
        y_below = np.concatenate([shares, nothing])[order].cumsum(-1)
        fitted_below = np.concatenate([nothing, shares])[order].cumsum(-1)
        between = y_below + fitted_below - 2 * y_below * fitted_below
        gaps = np.diff(np.take_along_axis(points, order, -1))
        return (between[..., :-1] * gaps).sum(-1)

    def expected(
        self, xp: Module, predicted: Array, mean: Array, sigma: Array, family: Family
    ) -> Array | None:
        if family == Gaussian("normal"):  # the mean of a folded normal
            z = (predicted - mean) / (sigma * math.sqrt(2))
            return sigma * math.sqrt(2) * (z * erf(xp, z) + xp.exp(-z * z) / math.sqrt(math.pi))
        if family == Gaussian("laplace"):
            error = abs(predicted - mean)
            scale = sigma / math.sqrt(2)
            return error + scale * xp.exp(-error / scale)
        return None
