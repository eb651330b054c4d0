"""`fit`."""

from typing import Any

from .._blocks.block import Block
from .._engine.fork import survives_fork
from .._engine.random import choose_seed, root_key
from .._engine.target import job
from .._procedures.base import solved
from .._results.inference import FitReporter
from .common import Prepared


@survives_fork
def fit(
    X: Any,
    y: Any = None,
    procedure: Any = None,
    *,
    data: Any = None,
    family: Any = "gaussian",
    offset: Any = None,
    intercept: bool = True,
    weights: Any = None,
    groups: Any = None,
    sigma2: float | None = None,
    seed: int | None = None,
) -> Any:
    """Fit a model to all the rows, with whatever selection or tuning its procedure does.

    Rows with missing values are dropped. To learn how well the model will predict, call `validate` or
    `assess` with the same arguments.

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        procedure: How the model is obtained, such as `BestSubset("bic")`, `Lasso()` or a scikit-learn
            estimator. By default `GLM()`, a plain fit of every term.
        data: The formula's frame, instead of `y`.
        family: "gaussian" for least squares; "binomial" for 0 and 1, booleans, or two labels of which the
            later is the event; "poisson" for counts; or your own `mcassess.extend.Family`.
        offset: A known part of each row's linear predictor, such as a log exposure; or its column's name.
        intercept: Whether the model has one.
        weights: Each row's precision, as in R's `lm` and `glm`; or their column's name.
        groups: A label for each row, or their column's name: rows that inner cross-validation keeps together.
        sigma2: The noise variance, for Cp and the like. By default, the full model's estimate.
        seed: A whole number that fixes the folds of a procedure that tunes by cross-validation.

    Returns:
        A `Fit`, with the coefficients, the selected terms and `predict`; or a `FitPath` if the procedure has
        `select=None`.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> model = mca.fit(X, y, mca.BestSubset("bic"))
        >>> model.selected
        ('x1', 'x2')
        >>> model.coef[["x1", "x2"]].round(2).tolist()
        [1.99, -0.93]

        With a formula and a frame:

        >>> import pandas as pd
        >>> frame = pd.DataFrame({"gain": y, "dose": X[:, 0], "age": X[:, 1]})
        >>> mca.fit("gain ~ dose * age", frame, mca.Backward("bic")).selected
        ('dose', 'age')
    """
    prepared = Prepared.of(
        X,
        y,
        procedure,
        data=data,
        intercept=intercept,
        weights=weights,
        groups=groups,
        sigma2=sigma2,
        family=family,
        offset=offset,
        may_hold_response=True,
    )
    return fit_prepared(prepared, choose_seed(seed))


def fit_prepared(prepared: Prepared, seed: int | None = None, block: Block | None = None) -> Any:
    """A caller that has the design's block may give it, to share its factorisation."""
    design, fitter, name = prepared
    block = block or design.block(root_key(seed or 0) if fitter.traits.random else None)
    with job(fitter.cost.alone, fitter.cost.runs_on.in_steps, design.sample.p):
        fitter.check(block)
        fits = solved(fitter, block).on_host()
    return FitReporter(design, block, fitter, name, seed).report(fits)
