"""Values that differ only by rounding tie, and the earliest of them wins."""

from typing import Any

import numpy as np

from .._basics import tolerances


def with_ties(best: Any) -> np.ndarray:
    """The greatest value that ties with this one."""
    return best + tolerances.TIE * abs(np.where(np.isfinite(best), best, 0))


def first_best(values: np.ndarray, margin: Any = 0.0) -> np.ndarray:
    """Along axis 0, the first of the values that tie for least, or are within `margin`. NaN never wins."""
    values = np.where(np.isnan(values), np.inf, values)
    return (values <= with_ties(values.min(0)) + margin).argmax(0)
