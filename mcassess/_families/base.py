"""What a family provides."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from .._basics.shapes import Array, Keys, Module, Responses
from .._engine.kernel import KernelCode, kernel


class Derivatives(NamedTuple):
    """What `Family.derivatives` gives: those of each row's log likelihood, by its linear predictor.

    Attributes:
        score: The first, which for a canonical link is y less its mean.
        weight: Minus the second, which is the variance of y.
    """

    score: Array  # the first: y less its mean, for a canonical link
    weight: Array  # minus the second: the variance of y


class Family(KernelCode, ABC):
    """A kind of response, with its canonical link. Pass an instance of your subclass as `family=`.

    Set `name`, and write `mean`, `link`, `deviance`, `derivatives` and `draw`. They work elementwise, with
    the array module `xp`. All but `link` take the linear predictor, since a mean near the end of its range
    has lost its digits.

    Attributes:
        has_classes: Whether y is 0 or 1, and may be given as two labels.
        ratio: What the exponential of a coefficient is called.
    """

    name: ClassVar[str]
    has_classes: ClassVar[bool] = False
    ratio: ClassVar[str | None] = None

    @abstractmethod
    def mean(self, xp: Module, linear: Array) -> Array:
        """The inverse of the link."""

    @abstractmethod
    def link(self, xp: Module, mean: Array) -> Array:
        """Finite even at the ends of the mean's range, and NaN beyond them."""

    @abstractmethod
    def deviance(self, xp: Module, y: Array, linear: Array) -> Array:
        """Each row's share. It is the loss that scores and tunes a model, unless another is named."""

    @abstractmethod
    def derivatives(self, xp: Module, y: Array, linear: Array) -> Derivatives:
        """Searches take the weight to change by a factor of at most e for each unit of the predictor."""

    @abstractmethod
    def draw(self, xp: Module, keys: Keys, linear: Responses, sigma: Array) -> Responses:
        """(G, n, C) responses. `sigma` is their standard deviation, where the mean does not fix that."""

    def check_values(self, y: np.ndarray) -> None:
        """Raise a ValueError if any of the finite values `y` cannot be such a response."""

    def edge(self, xp: Module, y: Array) -> Array:
        """1 where a row is best fitted by an infinite predictor, -1 by minus that, and otherwise 0."""
        return xp.zeros_like(y)

    def weight_slopes(self, xp: Module, linear: Array) -> tuple[Array, Array]:
        """The weight's first and second derivatives, each over the weight. Firth's penalty needs them."""
        return xp.zeros_like(linear), xp.zeros_like(linear)

    def saturated_log_likelihood(self, y: np.ndarray) -> np.ndarray:
        """Each row's, where its deviance is 0. It only shifts the criteria."""
        return np.zeros_like(y)

    def outcomes(self, xp: Module, linear: Array) -> list[tuple[float, Array]] | None:
        """The values that y can take, each with its chance, if they are few."""
        return None

    def expected_deviance(self, xp: Module, linear: Array) -> Array | None:
        """Of a new response from the true model, if there is a formula for it."""
        return None


@kernel(resident=True, shared_loops=True)
def draw_responses(xp: Module, keys: Keys, linear: Responses, sigma: Array, *, family: Family) -> Responses:
    return family.draw(xp, keys, linear, sigma)


@kernel(resident=True)
def means_of(xp: Module, linear: Array, *, family: Family) -> Array:
    return family.mean(xp, linear)


@kernel(resident=True)
def link_of(xp: Module, mean: Array, *, family: Family) -> Array:
    return family.link(xp, mean)
