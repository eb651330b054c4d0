"""Mean squared error, and its root."""

from dataclasses import dataclass

import numpy as np

from .._basics.shapes import Array, Module
from .._engine.target import RunsOn
from .._families.base import Family
from .._families.gaussian import GAUSSIAN
from .base import RowLoss
from .moments import ErrorMoments, MomentMetric


@dataclass(frozen=True)
class SquaredError(RowLoss):
    """The loss for which Cp, GCV and the split into bias and variance are defined."""

    name = "mse"
    runs_on = RunsOn.KERNELS

    def loss(self, xp: Module, y: Array, predicted: Array) -> Array:
        return GAUSSIAN.deviance(xp, y, predicted)

    def of_moments(self, xp: Module, moments: ErrorMoments) -> Array:
        return moments.squared_error

    def over_all_pairs(self, y: np.ndarray, fitted: np.ndarray, shares: np.ndarray) -> np.ndarray:
        centre = (fitted @ shares)[..., None]
        return ((y - centre) ** 2 + (fitted - centre) ** 2) @ shares

    def expected(self, xp: Module, predicted: Array, mean: Array, sigma: Array, family: Family) -> Array:
        return self.loss(xp, mean, predicted) + sigma**2


SQUARED_ERROR = SquaredError()


@dataclass(frozen=True)
class RootSquaredError(MomentMetric):
    """The root is taken in each resample, before any mean over them."""

    name = "rmse"

    def of_moments(self, xp: Module, moments: ErrorMoments) -> Array:
        return xp.sqrt(moments.squared_error)
