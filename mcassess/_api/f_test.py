"""`f_test`."""

import numpy as np

from .._basics import checks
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
    y, other = (model.fitted + model.residuals for model in (small, large))
    same_rows = small.n == large.n and np.array_equal(small.weights, large.weights)
    if not (same_rows and np.allclose(y, other, rtol=0, atol=1e-12 * abs(y).max())):
        raise ValueError(
            f"small ({small.n} rows) and large ({large.n}) differ in their responses, rows or weights. "
            "Fit both to the same complete rows."
        )
    df = int(large.rank - small.rank), int(large.n - large.rank)
    if min(df) < 1:
        raise ValueError(
            f"small has rank {small.rank} and large {large.rank}, on {large.n} rows. "
            "Each must be less than the next."
        )
    # For nested models the fall in RSS is the squared distance between the two fits.
    if abs(
        small.rss - large.rss - large.weights @ (small.residuals - large.residuals) ** 2
    ) > 1e-6 * small.rss + 1e-20 * (y @ y):
        raise ValueError("small is not nested in large. Give a model whose columns the larger one spans.")
    if small._unit_se is None or large._unit_se is None:
        checks.warn(
            "The F-test does not hold for a model that the same data selected: its p-value is too small."
        )
    larger_rss = min(large.rss, small.rss)  # whatever the rounding
    test = FTests.of_steps(large.n, *map(np.array, (small.rss, small.rank, larger_rss, large.rank)))
    return FTest(float(test.statistic), df, float(test.pvalue))
