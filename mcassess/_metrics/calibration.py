"""The regression of the response on the prediction."""

from dataclasses import dataclass

from .._basics import tolerances
from .._basics.shapes import Array, Module
from .moments import ErrorMoments, MomentMetric


@dataclass(frozen=True)
class CalibrationSlope(MomentMetric):
    """Below 1, the predictions are too far apart. NaN if they are all equal, to within rounding."""

    name = "calibration_slope"
    ideal = 1.0

    def of_moments(self, xp: Module, moments: ErrorMoments) -> Array:
        error_of_fit = tolerances.TIED_PREDICTORS**2 * (moments.y_variance + moments.squared_error)
        rounding = tolerances.ALIASED**2 * moments.prediction**2 + error_of_fit
        variance = moments.prediction_variance
        return moments.covariance / xp.where(variance > rounding, variance, xp.nan)


@dataclass(frozen=True)
class CalibrationIntercept(MomentMetric):
    """With the slope held at 1. Above 0, the predictions are too low on average."""

    name = "calibration_intercept"
    ideal = 0.0

    def of_moments(self, xp: Module, moments: ErrorMoments) -> Array:
        return moments.error
