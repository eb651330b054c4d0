"""What a family provides."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from .._basics.shapes import Array, Keys, Module, Responses
from .._engine.kernel import KernelCode, kernel


class Working(NamedTuple):
    """The least-squares problem of one Newton step, by row."""

    response: Array
    weight: Array


class Family(KernelCode, ABC):
    """A kind of response. Its methods work elementwise, with the array module `xp`."""

    name: ClassVar[str]

    @abstractmethod
    def mean(self, xp: Module, linear: Array) -> Array:
        """The response's mean at a value of the linear predictor: the inverse of the link."""

    @abstractmethod
    def deviance(self, xp: Module, y: Array, mean: Array) -> Array:
        """Each row's share. It is the loss that scores and tunes a model, unless another is named."""

    @abstractmethod
    def working(self, xp: Module, y: Array, linear: Array) -> Working:
        """For iteratively reweighted least squares."""

    @abstractmethod
    def draw(self, xp: Module, keys: Keys, mean: Responses, sigma: Array) -> Responses:
        """(G, n, C) responses. `sigma` is their standard deviation, where the mean does not fix that."""

    def check(self, y: np.ndarray) -> None:
        """Raise a ValueError if finite values `y` cannot be such a response."""


@kernel(resident=True, shared_loops=True)
def draw_responses(xp: Module, keys: Keys, mean: Responses, sigma: Array, *, family: Family) -> Responses:
    return family.draw(xp, keys, mean, sigma)
