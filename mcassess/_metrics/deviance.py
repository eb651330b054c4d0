"""A family's own loss."""

from dataclasses import dataclass

import numpy as np

from .._basics.shapes import Array, Module
from .._engine.target import RunsOn
from .._families.base import Family
from .._families.gaussian import Gaussian
from .base import RowLoss
from .squared import SQUARED_ERROR


@dataclass(frozen=True)
class Deviance(RowLoss):
    """The mean of the rows' deviances."""

    name = "deviance"
    family: Family

    @property
    def runs_on(self) -> RunsOn:
        return self.family.runs_on

    def loss(self, xp: Module, y: Array, predicted: Array) -> Array:
        return self.family.deviance(xp, y, predicted)

    def over_all_pairs(self, y: np.ndarray, fitted: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """With a canonical link, the difference between two predictions' deviances is linear in y."""
        y_mean = (y @ shares)[..., None]
        centre = self.family.link(np, y_mean)
        return (
            self.loss(np, y_mean, fitted) - self.loss(np, y_mean, centre) + self.loss(np, y, centre)
        ) @ shares

    def expected(
        self, xp: Module, predicted: Array, mean: Array, sigma: Array, family: Family
    ) -> Array | None:
        """By the same rule."""
        least = family.expected_deviance(xp, mean)
        if least is None:
            return None
        y_mean = family.mean(xp, mean)
        return self.loss(xp, y_mean, predicted) - self.loss(xp, y_mean, mean) + least


@dataclass(frozen=True)
class LogLoss(Deviance):
    """Minus the log of the chance that was given to the class that occurred."""

    name = "log_loss"

    def loss(self, xp: Module, y: Array, predicted: Array) -> Array:
        return self.family.deviance(xp, y, predicted) / 2


def usual_loss(family: Family) -> RowLoss:
    """A Gaussian's deviance is squared error, of which more is known."""
    if isinstance(family, Gaussian):
        return SQUARED_ERROR
    return LogLoss(family) if family.has_classes else Deviance(family)
