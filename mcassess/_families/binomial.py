"""An event that happens or does not: logistic regression."""

from dataclasses import dataclass

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array, Keys, Module, Responses
from .._engine import random
from .._engine.special import log1p_of_fraction
from .._engine.target import RunsOn
from .base import Derivatives, Family


@dataclass(frozen=True)
class Binomial(Family):
    """The link is the log of the odds. Everything comes from the lesser odds, exp(-|linear|)."""

    name = "binomial"
    has_classes = True
    ratio = "odds_ratio"
    runs_on = RunsOn.KERNELS

    def mean(self, xp: Module, linear: Array) -> Array:
        odds = xp.exp(-abs(linear))
        return xp.where(linear < 0, odds, 1) / (1 + odds)

    def link(self, xp: Module, mean: Array) -> Array:
        """A risk of 0 or 1 is moved in by the least that float64 can, as by scikit-learn's log loss."""
        least = tolerances.EPSILON
        linear = xp.log(xp.where(mean == 0, least, mean)) - xp.log1p(-xp.where(mean == 1, 1 - least, mean))
        return xp.where((mean >= 0) & (mean <= 1), linear, xp.nan)

    def deviance(self, xp: Module, y: Array, linear: Array) -> Array:
        return 2 * (log1p_of_fraction(xp, xp.exp(-abs(linear))) + (xp.maximum(linear, 0) - y * linear))

    def derivatives(self, xp: Module, y: Array, linear: Array) -> Derivatives:
        odds = xp.exp(-abs(linear))
        greater = 1 / (1 + odds)
        lesser = odds * greater
        is_likely = ~xp.signbit(linear)
        return Derivatives((y - is_likely) + xp.copysign(lesser, linear), lesser * greater)

    def draw(self, xp: Module, keys: Keys, linear: Responses, sigma: Array) -> Responses:
        return (random.uniform(xp, keys, linear.shape[1]) < self.mean(xp, linear)).astype(float)

    def check_values(self, y: np.ndarray) -> None:
        wrong = y[(y != 0) & (y != 1)]
        if len(wrong):
            raise ValueError(f'y holds {wrong[0]:g}, but family="binomial" is for two classes. Give 0 and 1.')

    def edge(self, xp: Module, y: Array) -> Array:
        return (y == 1).astype(float) - (y == 0)

    def weight_slopes(self, xp: Module, linear: Array) -> tuple[Array, Array]:
        first = -xp.tanh(linear / 2)
        return first, (3 * first**2 - 1) / 2

    def outcomes(self, xp: Module, linear: Array) -> list[tuple[float, Array]]:
        return [(0.0, self.mean(xp, -linear)), (1.0, self.mean(xp, linear))]


BINOMIAL = Binomial()
