"""A numeric response: its mean plus noise."""

from dataclasses import dataclass

lazy import jax

from .._basics.shapes import Array, Keys, Module, Responses
from .._engine import random
from .._engine.target import RunsOn
from .._user_code.functions import Program
from .base import Derivatives, Family

type Noise = str | float | Program  # a name, a t's degrees of freedom, or a function


@dataclass(frozen=True)
class Gaussian(Family):
    """Squared error and the identity link. Only a truth's draws may have other `noise` than normal."""

    name = "gaussian"
    noise: Noise = "normal"

    @property
    def runs_on(self) -> RunsOn:
        return RunsOn.JAX if isinstance(self.noise, Program) else RunsOn.KERNELS

    def mean(self, xp: Module, linear: Array) -> Array:
        return linear

    def link(self, xp: Module, mean: Array) -> Array:
        return mean

    def deviance(self, xp: Module, y: Array, linear: Array) -> Array:
        return (y - linear) ** 2

    def derivatives(self, xp: Module, y: Array, linear: Array) -> Derivatives:
        return Derivatives(y - linear, xp.ones_like(linear))

    def draw(self, xp: Module, keys: Keys, linear: Responses, sigma: Array) -> Responses:
        return linear + sigma * self._unit_noise(xp, keys, linear.shape[1])

    def _unit_noise(self, xp: Module, keys: Keys, n: int) -> Responses:
        """Of mean 0 and variance 1."""
        noise = self.noise
        if isinstance(noise, Program):
            draws = jax.vmap(lambda key: noise(key, (n,)))(random.jax_keys(keys.ravel()))
            return draws.astype(float).reshape(*keys.shape, n).swapaxes(1, 2)
        if noise == "normal":
            return random.normal(xp, keys, n)
        if isinstance(noise, str):
            return random.NAMED_NOISES[noise](xp, keys, n)
        return random.student(xp, keys, n, float(noise))


GAUSSIAN = Gaussian()
