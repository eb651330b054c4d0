"""A count: Poisson regression."""

from dataclasses import dataclass

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array, Keys, Module, Responses
from .._engine import random
from .._engine.control_flow import loop, loop_while
from .._engine.special import log, log_gamma, series
from .._engine.target import RunsOn
from .base import Derivatives, Family

_FEW = 10  # below this mean, counts are drawn by inversion
_MOST_TRIES = 200
_MANY = 50  # from this mean, the expected deviance has a series that is right to 1e-8
_TERMS = 130  # of the sum below it


@dataclass(frozen=True)
class Poisson(Family):
    """The link is the log of the mean."""

    name = "poisson"
    ratio = "rate_ratio"
    runs_on = RunsOn.KERNELS

    def mean(self, xp: Module, linear: Array) -> Array:
        return xp.exp(linear)

    def link(self, xp: Module, mean: Array) -> Array:
        return xp.log(xp.where(mean == 0, tolerances.EPSILON, mean))

    def deviance(self, xp: Module, y: Array, linear: Array) -> Array:
        """With d = log(mean/y) it is 2 y (e^d - 1 - d), in which large counts cancel nothing."""
        gap = linear - log(xp, xp.where(y > 0, y, 1.0))
        return 2 * xp.where(y > 0, y * (xp.expm1(gap) - gap), xp.exp(linear))

    def derivatives(self, xp: Module, y: Array, linear: Array) -> Derivatives:
        mean = xp.exp(linear)
        return Derivatives(y - mean, mean)

    def draw(self, xp: Module, keys: Keys, linear: Responses, sigma: Array) -> Responses:
        mean = xp.broadcast_to(xp.exp(linear), (len(keys), linear.shape[1], keys.shape[1]))
        is_few = mean < _FEW
        few = _by_inversion(xp, keys, xp.where(is_few, mean, 0))
        return xp.where(is_few, few, _by_rejection(xp, keys, xp.maximum(mean, _FEW), ~is_few))

    def check_values(self, y: np.ndarray) -> None:
        wrong = y[(y < 0) | (y != np.floor(y))]
        if len(wrong):
            raise ValueError(
                f'y holds {wrong[0]:g}, but family="poisson" is for counts. Give whole numbers of 0 or more; '
                "for a rate, give the log of the exposure as offset."
            )

    def edge(self, xp: Module, y: Array) -> Array:
        return -(y == 0).astype(float)

    def weight_slopes(self, xp: Module, linear: Array) -> tuple[Array, Array]:
        return xp.ones_like(linear), xp.ones_like(linear)

    def saturated_log_likelihood(self, y: np.ndarray) -> np.ndarray:
        return y * np.log(np.maximum(y, 1)) - y - log_gamma(np, y + 1)

    def expected_deviance(self, xp: Module, linear: Array) -> Array:
        """2 (E[y log y] - mean log mean)."""
        mean = xp.exp(linear)
        small = xp.minimum(mean, _MANY)

        def add_count(count: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            chance = state[0] * small / count
            return chance, state[1] + chance * (count * xp.log(count))

        _, total = loop(xp, 1, _TERMS, add_count, (xp.exp(-small), xp.zeros_like(small)))
        large = series(1 / xp.maximum(mean, _MANY), [1, 1 / 6, 1 / 6, 19 / 60, 9 / 10])
        return xp.where(mean < _MANY, 2 * (total - small * linear), large)


def _by_inversion(xp: Module, keys: Keys, mean: Responses) -> Responses:
    """Counts the steps of the distribution function that a uniform draw exceeds."""

    def goes_on(state: tuple) -> Array:
        step, _, left, _ = state
        return (left > 0).any() & (step < _MOST_TRIES)

    def take_step(state: tuple) -> tuple:
        step, chance, left, count = state
        chance = chance * mean / (step + 1)
        return step + 1, chance, left - chance, count + (left > 0)

    chance = xp.exp(-mean)
    start = 0, chance, random.uniform(xp, keys, mean.shape[1]) - chance, xp.zeros(mean.shape)
    return loop_while(xp, goes_on, take_step, start)[-1]


def _by_rejection(xp: Module, keys: Keys, mean: Responses, wanted: Array) -> Responses:
    """Hormann's transformed rejection, PTRS, with its constants, for means of 10 or more."""
    n = mean.shape[1]
    b = 0.931 + 2.53 * xp.sqrt(mean)
    a = -0.059 + 0.02483 * b
    height = 1.1239 + 1.1328 / (b - 3.4)

    def goes_on(state: tuple) -> Array:
        attempt, waiting, _ = state
        return waiting.any() & (attempt < _MOST_TRIES)

    def try_again(state: tuple) -> tuple:
        attempt, waiting, found = state
        u = random.uniform(xp, keys, n, (2 * attempt + 1) * n) - 0.5
        v = random.uniform(xp, keys, n, (2 * attempt + 2) * n)
        margin = 0.5 - abs(u)
        count = xp.floor((2 * a / margin + b) * u + mean + 0.43)
        log_chance = count * xp.log(mean) - mean - log_gamma(xp, count + 1)
        accepted = waiting & (count >= 0) & (xp.log(v * height / (a / margin**2 + b)) <= log_chance)
        return attempt + 1, waiting & ~accepted, xp.where(accepted, count, found)

    return loop_while(xp, goes_on, try_again, (0, wanted, xp.full(mean.shape, xp.nan, float)))[-1]


POISSON = Poisson()
