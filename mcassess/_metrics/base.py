"""What a metric provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from .._basics.shapes import Array, Module
from .._engine.kernel import KernelCode
from .._families.base import Family


class Metric(KernelCode, ABC):
    """A way to score predictions. Pass an instance of your subclass in `metrics=`.

    Set `name`, and write `score`. Every method is a choice of the weights with which that is called. A user's
    metric is given predictions on the response's scale. Within mcassess they are on the link's.

    Attributes:
        name: What results call it.
        higher_is_better: By default, False.
        ideal: The best value, if that is neither the highest nor the lowest.
        no_information: Its value for useless predictions. If that is fixed, the .632 methods suit it.
        linear_in_y: Whether unlimited new responses would give what their means do.
    """

    name: str
    higher_is_better = False
    ideal: float | None = None  # the best value, if that is neither the highest nor the lowest
    no_information: float | None = None  # its value for useless predictions; if fixed, the .632 pair suit it
    linear_in_y = False  # whether unlimited new responses would give what their means do

    @abstractmethod
    def score(self, xp: Module, y: Array, predicted: Array, weights: Array) -> Array:
        """Reduce the last axis, which runs over the rows. The other axes broadcast against each other.

        A row of weight 0 must have no effect. Give NaN where the metric is not defined.
        """

    def score_each(self, xp: Module, y: Array, predicted: Array, weightings: Sequence[Array]) -> list[Array]:
        """For a metric whose scores under several weights have work in common."""
        return [self.score(xp, y, predicted, weights) for weights in weightings]


class WithinFolds(Metric):
    """A metric that compares rows, which it is fair to do only where one fit predicted both."""

    @abstractmethod
    def score_within(
        self, xp: Module, y: Array, predicted: Array, weights: Array, fold: Array, n_folds: int
    ) -> Array:
        """`fold` is each row's, from 0; or -1 for a row of weight 0."""


class RowLoss(Metric):
    """A `Metric` that is a weighted mean of each row's loss. Only these suit `loo_boot` and `nested_cv`.

    Set `name` and write `loss`, and pass an instance in `metrics=`.
    """

    @abstractmethod
    def loss(self, xp: Module, y: Array, predicted: Array) -> Array:
        """The loss of each `predicted` value for its `y`, elementwise, with the array module `xp`."""

    def score(self, xp: Module, y: Array, predicted: Array, weights: Array) -> Array:
        return (weights * self.loss(xp, y, predicted)).sum(-1) / weights.sum(-1)

    def over_all_pairs(self, y: np.ndarray, fitted: np.ndarray, shares: np.ndarray) -> np.ndarray | None:
        """The mean loss of every response against every fitted value, if a formula beats trying them all.

        Rows are the last axis, and their `shares` sum to 1.
        """
        return None

    def expected(
        self, xp: Module, predicted: Array, mean: Array, sigma: Array, family: Family
    ) -> Array | None:
        """Each row's expected loss on a new response, if it has a formula. `mean` is on the link's scale."""
        return None
