"""Metrics that are functions of the first two moments of the responses and the predictions.

Any number of them take one set of sums, and over a truth's population they have exact values.
"""

from abc import abstractmethod
from typing import NamedTuple, Self

from .._basics.shapes import Array, Module
from .._engine.target import RunsOn
from .base import Metric


class ErrorMoments(NamedTuple):
    """Weighted means over the rows scored."""

    error: Array  # of y less the prediction
    squared_error: Array
    prediction: Array
    y_variance: Array
    prediction_variance: Array
    covariance: Array

    @classmethod
    def of(cls, xp: Module, y: Array, predicted: Array, weights: Array) -> Self:
        """Over the last axis, in two passes."""
        total = weights.sum(-1)

        def mean(values: Array) -> Array:
            return (weights * values).sum(-1) / total

        def centred(values: Array) -> Array:
            # Measured from one of the scored values, equal ones differ by exactly 0.
            gaps = values - xp.where(weights > 0, values, -xp.inf).max(-1, keepdims=True)
            return gaps - mean(gaps)[..., None]

        errors = y - predicted
        y_gaps = centred(y)
        gaps = centred(predicted)
        return cls(
            error=mean(errors),
            squared_error=mean(errors**2),
            prediction=mean(predicted),
            y_variance=mean(y_gaps**2),
            prediction_variance=mean(gaps**2),
            covariance=mean(y_gaps * gaps),
        )

    def with_noise(self, variance: Array) -> Self:
        """If y was the true mean, those of new responses."""
        return self._replace(
            squared_error=self.squared_error + variance, y_variance=self.y_variance + variance
        )


class MomentMetric(Metric):
    """Only its formula must be written."""

    runs_on = RunsOn.KERNELS

    @abstractmethod
    def of_moments(self, xp: Module, moments: ErrorMoments) -> Array: ...

    def score(self, xp: Module, y: Array, predicted: Array, weights: Array) -> Array:
        return self.of_moments(xp, ErrorMoments.of(xp, y, predicted, weights))
