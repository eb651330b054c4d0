"""`f_test`."""

import numpy as np

from .._basics import checks, tolerances
from .._linear.f_tests import FTests
from .._results.fit import Fit, FTest


def f_test(small: Fit, large: Fit) -> FTest:
    """Test whether the larger of two nested least-squares fits is needed, as R's `anova`."""
    for name, model in (("small", small), ("large", large)):
        if not (isinstance(model, Fit) and model._least_squares):
            given = model.procedure if isinstance(model, Fit) else checks.brief(model)
            raise ValueError(
                f"{name} is {given}, not a least-squares fit. Give the result of fit() with OLS."
            )
    _require_same_data(small, large)
    df = int(large.rank - small.rank), int(large.n - large.rank)
    if min(df) < 1:
        raise ValueError(
            f"small has rank {small.rank} and large {large.rank}, on {large.n} rows. "
            "Each must be less than the next."
        )
    _require_nested(small, large)
    if small._unit_se is None or large._unit_se is None:
        checks.warn(
            "The F-test does not hold for a model that the same data selected: its p-value is too small."
        )
    large_rss = min(large.rss, small.rss)  # whatever the rounding
    test = FTests.of_steps(large.n, *map(np.array, (small.rss, small.rank, large_rss, large.rank)))
    return FTest(float(test.statistic), df, float(test.pvalue))


def _require_same_data(small: Fit, large: Fit) -> None:
    y = small.fitted + small.residuals
    allowed = tolerances.SAME_RESPONSE * abs(y).max()
    same_rows = small.n == large.n and np.array_equal(small.weights, large.weights)
    if not (same_rows and np.allclose(y, large.fitted + large.residuals, rtol=0, atol=allowed)):
        raise ValueError(
            f"small ({small.n} rows) and large ({large.n}) differ in their responses, rows or weights. "
            "Fit both to the same complete rows."
        )


def _require_nested(small: Fit, large: Fit) -> None:
    """For nested models the fall in RSS is the squared distance between the two fits."""
    y = small.fitted + small.residuals
    distance = large.weights @ (small.residuals - large.residuals) ** 2
    allowed = tolerances.NESTED_FITS * small.rss + tolerances.LEAST_MEASURABLE_RSS * (y @ y)
    if abs(small.rss - large.rss - distance) > allowed:
        raise ValueError("small is not nested in large. Give a model whose columns the larger one spans.")
