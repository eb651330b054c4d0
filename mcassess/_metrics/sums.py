"""The moments of a block's predictions in one pass, for several ways of counting its rows."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from .._basics import tolerances
from .._basics.shapes import Array, ByStep, Counts, Module, Predictions, Responses, RowWeights
from .moments import ErrorMoments
from .scoring import over_rows


class RoughMoments(NamedTuple):
    """(S, N) each."""

    moments: ErrorMoments
    unsafe: Array  # where a variance has lost digits
    checksum: Array  # NaN just where the fit failed


@dataclass(frozen=True)
class ErrorSums:
    """Responses and predictions are measured from the first row's, so that constant ones are exactly 0."""

    xp: Module
    weights: RowWeights
    y_gaps: Responses
    gaps: Predictions
    squared_errors: Predictions
    first_prediction: ByStep
    first_error: ByStep

    @classmethod
    def of(cls, xp: Module, y: Responses, predicted: Predictions, weights: RowWeights) -> Self:
        first = predicted[:, :, :1]
        return cls(
            xp,
            weights,
            y_gaps=y - y[:, :1],
            gaps=predicted - first,
            squared_errors=(y - predicted) ** 2,
            first_prediction=first.reshape(len(first), -1),
            first_error=(y[:, :1] - first).reshape(len(first), -1),
        )

    def _sum(self, values: Array, y_power: int = 0) -> Array:
        """Of (..., G, n, C) values times a power of the responses, which go with the weights if shared."""
        if not y_power:
            return over_rows(self.xp, values, self.weights)
        factor = self.y_gaps**y_power
        if factor.size == len(self.weights):
            return over_rows(self.xp, values, self.weights * factor.ravel())
        return over_rows(self.xp, values * factor, self.weights)

    def moments(self, counts: Counts | None) -> RoughMoments:
        xp = self.xp
        if counts is None:
            counted_gaps = self.gaps
            counted_squares = self.squared_errors
            shape = self.y_gaps.shape if self.y_gaps.size == len(self.weights) else self.gaps.shape[1:]
            counts = xp.ones(shape)
        else:
            counts = counts.astype(float, copy=False)
            counted_gaps = counts * self.gaps
            counted_squares = counts * self.squared_errors
        total = self._sum(counts)
        y_mean = self._sum(counts, 1) / total
        y_square = self._sum(counts, 2) / total
        gap_sum = self._sum(counted_gaps)
        mean = gap_sum / total
        square = self._sum(counted_gaps * self.gaps) / total
        moments = ErrorMoments(
            error=self.first_error + y_mean - mean,
            squared_error=self._sum(counted_squares) / total,
            prediction=self.first_prediction + mean,
            y_variance=y_square - y_mean**2,
            prediction_variance=square - mean**2,
            covariance=self._sum(counted_gaps, 1) / total - y_mean * mean,
        )
        least = tolerances.CANCELLATION
        unsafe = (moments.y_variance < least * y_square) | (moments.prediction_variance < least * square)
        return RoughMoments(moments, unsafe, gap_sum)
