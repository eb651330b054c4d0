"""`f_test`."""

import numpy as np

from .._basics import checks, tolerances
from .._engine.special import chi_squared_tail
from .._linear.f_tests import FTests
from .._results.fit import Fit, FTest, RatioTest
from .._results.likelihood_fit import LikelihoodFit

_NOT_NESTED = "small is not nested in large. Give a model whose columns the larger one spans."


def f_test(small: Fit, large: Fit) -> FTest:
    """Test whether the larger of two nested fits is needed, as R's `anova`.

    For families other than the Gaussian, it is the likelihood-ratio test.

    Args:
        small: A `Fit` by `OLS` or `GLM`, whose terms were fixed beforehand.
        large: Another, to the same rows, with those terms and more.

    Returns:
        An `FTest`. A small `pvalue` is evidence that the further terms matter.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> small = mca.fit(X, y, mca.OLS(["x1", "x2"]))
        >>> round(mca.f_test(small, mca.fit(X, y)).pvalue, 2)  # no sign that the other four matter
        0.68
    """
    for name, model in (("small", small), ("large", large)):
        if not (isinstance(model, Fit) and model._unpenalised) or getattr(model, "_by_firth", False):
            given = model.procedure if isinstance(model, Fit) else checks.brief(model)
            raise ValueError(
                f"{name} is {given}, not a least-squares fit or one by maximum likelihood. Give the result "
                "of fit() with OLS or GLM."
            )
    if small.family != large.family:
        raise ValueError(f"small is {small.family} and large is {large.family}. Fit both in one family.")
    _require_same_data(small, large)
    df = int(large.rank - small.rank), int(large.n - large.rank)
    if min(df) < 1:
        raise ValueError(
            f"small has rank {small.rank} and large {large.rank}, on {large.n} rows. "
            "Each must be less than the next."
        )
    if isinstance(small, LikelihoodFit) and isinstance(large, LikelihoodFit):
        _require_nested_likelihoods(small, large)
    else:
        _require_nested(small, large)
    if small._unit_se is None or large._unit_se is None:
        checks.warn(
            "The test does not hold for a model that the same data selected: its p-value is too small."
        )
    if isinstance(small, LikelihoodFit):
        fall = max(small._least_deviance - large._least_deviance, 0.0)
        return RatioTest(fall, df, float(chi_squared_tail(np, df[0], fall)))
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
        raise ValueError(_NOT_NESTED)


def _require_nested_likelihoods(small: LikelihoodFit, large: LikelihoodFit) -> None:
    """The larger model's residuals are orthogonal to all that it spans. Firth's are not."""
    if large.n_separated:
        is_nested = small._least_deviance >= large._least_deviance - tolerances.NESTED_FITS
    else:
        products = large.weights * large.residuals * (small._linear - large._linear)
        is_nested = abs(products.sum()) <= tolerances.NESTED_FITS * (
            abs(products).sum() + tolerances.NESTED_FITS
        )
    if not is_nested:
        raise ValueError(_NOT_NESTED)
