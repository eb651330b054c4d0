"""The moments of a block's predictions in one pass, for several ways of counting its rows."""

import itertools
from typing import NamedTuple

from .._basics import tolerances
from .._basics.shapes import Array, ByStep, Counts, Module, Predictions, Responses, RowWeights
from .moments import ErrorMoments
from .scoring import sums_of_products


class RoughMoments(NamedTuple):
    """(S, N) each."""

    moments: ErrorMoments
    unsafe: Array  # where a variance has lost digits
    checksum: Array  # NaN just where the fit failed


def rough_moments(
    xp: Module, y: Responses, predicted: Predictions, countings: list[Counts | None], weights: RowWeights
) -> list[RoughMoments]:
    """For each counting. Values are measured from the first row's, so that constant ones are exactly 0."""
    first = predicted[:, :, :1]
    first_prediction = first.reshape(len(first), -1)
    first_error = (y[:, :1] - first).reshape(len(first), -1)
    y_gaps = y - y[:, :1]
    gaps = predicted - first
    terms: list[tuple] = []
    for counts in countings:
        counted_gaps = gaps if counts is None else counts * gaps
        terms += [(counts,), (counts, y_gaps), (counts, y_gaps**2)]
        terms += [(counted_gaps,), (counted_gaps, gaps), (counted_gaps, y_gaps)]
    sums = iter(sums_of_products(xp, terms, weights))
    each = [_Sums(*itertools.islice(sums, len(_Sums._fields))) for _ in countings]
    return [one.moments(xp, first_prediction, first_error) for one in each]


class _Sums(NamedTuple):
    """Of the weights, and of their products with y and the prediction f."""

    weight: Array
    y: Array
    yy: Array
    f: Array
    ff: Array
    fy: Array

    def moments(self, xp: Module, first_prediction: ByStep, first_error: ByStep) -> RoughMoments:
        mean = _Sums(*(total / self.weight for total in self))
        y_variance = mean.yy - mean.y**2
        variance = mean.ff - mean.f**2
        covariance = mean.fy - mean.y * mean.f
        error = first_error + mean.y - mean.f
        squared_error = error**2 + y_variance - 2 * covariance + variance
        least = tolerances.CANCELLATION
        unsafe = (y_variance < least * mean.yy) | (variance < least * mean.ff)
        unsafe = unsafe | (squared_error < least * (mean.yy + mean.ff))
        moments = ErrorMoments(
            error, squared_error, first_prediction + mean.f, y_variance, variance, covariance
        )
        return RoughMoments(moments, unsafe, xp.broadcast_to(self.f, error.shape))
