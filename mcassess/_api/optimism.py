"""`optimism`."""

from dataclasses import replace
from typing import Any

from .._basics import checks
from .._basics.means import mean_and_error
from .._engine.constant import Constant
from .._engine.fork import survives_fork
from .._engine.random import choose_seed
from .._engine.target import RunsOn, job
from .._input.design import Design
from .._input.given import require_aligned
from .._methods import catalogue
from .._methods.evaluation import Evaluation
from .._methods.new_responses import (
    DrawnResponses,
    GivenResponses,
    NewResponses,
    optimism_on,
    workload_of,
)
from .._methods.outcome import Findings
from .._results.assessment import Estimate
from .._results.estimates import estimates_of
from .._simulation.truth import Truth
from .common import Prepared


@survives_fork
def optimism(
    X: Any,
    y: Any = None,
    procedure: Any = None,
    *,
    data: Any = None,
    truth: Truth | None = None,
    new_responses: Any = None,
    groups: Any = None,
    sigma2: float | None = None,
    family: Any = "gaussian",
    offset: Any = None,
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
    **options: Any,
) -> Estimate:
    """How far the training error falls short of the error on new responses at the same X.

    By default this is the expected optimism, the covariance penalty: 2 k s2/n for least squares with k
    coefficients, n rows and the noise variance s2, and from a parametric bootstrap for a procedure that
    selects. That is for the Gaussian family alone; others need `truth` or `new_responses`.

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        procedure: How the model is obtained, such as `BestSubset("bic")`, `Lasso()` or a scikit-learn
            estimator. By default `GLM()`, a plain fit of every term.
        data: The formula's frame, instead of `y`.
        truth: Instead, give this fit's own optimism, on `n_resamples` responses from a `Truth` with this X.
        new_responses: Or on these: B sets of responses for the n rows, of shape (B, n).
        groups: A label for each row, or their column's name. Resamples and folds keep a group's rows
            together.
        sigma2: The noise variance, for Cp and the like. By default, the full model's estimate.
        family: "gaussian" for least squares; "binomial" for 0 and 1, booleans, or two labels of which the
            later is the event; "poisson" for counts; or your own `mcassess.extend.Family`.
        offset: A known part of each row's linear predictor, such as a log exposure; or its column's name.
        intercept: Whether the model has one.
        weights: Each row's precision, as in R's `lm` and `glm`; or their column's name.
        seed: A whole number that fixes every random draw. By default one is drawn, and kept in the result.
        options: Keywords of `assess` but `methods`, `metrics` and `test`, such as `n_resamples` and `loss`.

    Returns:
        An `Estimate`, whose `value` is the amount to add to the training error.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> round(mca.optimism(X, y, sigma2=1).value, 2)  # 2 * 7 / 100
        0.14
        >>> round(mca.optimism(X, y, mca.OLS(["x1", "x2"]), sigma2=1).value, 2)
        0.06
    """
    seed = choose_seed(seed)
    prepared = Prepared.of(
        X,
        y,
        procedure,
        folds=options.get("folds"),
        numbers=truth is None and new_responses is None,
        data=data,
        intercept=intercept,
        weights=weights,
        groups=groups,
        sigma2=sigma2,
        family=family,
        offset=offset,
    )
    design, fitter, _ = prepared
    method_options = prepared.method_options(**options)
    responses = _responses(design, truth, new_responses, method_options.resamples.number)
    names = ("covariance",) if responses is None else ()
    refits = catalogue.refits(names, fitter, method_options)
    draws = 0 if responses is None else method_options.resamples.number
    work = fitter.cost.alone if responses is None else workload_of(responses, design.sample.n)
    needs = [method_options.runs_on(fitter.cost).in_steps]
    if isinstance(responses, DrawnResponses):
        needs.append(responses.family.runs_on)

    with job(work, RunsOn.together(needs), design.sample.p):
        prepared.require_feasible(refits + draws)
        evaluation = prepared.evaluation(names, method_options, seed)
        findings = _expected(evaluation) if responses is None else optimism_on(responses, evaluation)
        train = evaluation.models[0].train(evaluation.metrics)
    outcome = replace(findings.outcomes["optimism"], parts={"train": train})
    (estimate,) = estimates_of(Findings({"optimism": outcome}, findings.mishaps), evaluation, design, seed)
    return estimate


def _expected(evaluation: Evaluation) -> Findings:
    """The covariance penalty alone."""
    (findings,) = catalogue.evaluate(evaluation)
    error = findings.outcomes["covariance"]
    train = evaluation.models[0].train(evaluation.metrics)
    if error.draws is None:
        return Findings({"optimism": replace(error, value=error.value - train)}, findings.mishaps)
    # Without the training error, nothing in it rests on the one fit to all the rows.
    draws = error.draws - train[..., None]
    value, mcse = mean_and_error(draws)
    return Findings({"optimism": replace(error, value=value, mcse=mcse, draws=draws)}, findings.mishaps)


def _responses(design: Design, truth: Any, new_responses: Any, count: int) -> NewResponses | None:
    if truth is None:
        return (
            None
            if new_responses is None
            else GivenResponses(design.new_responses("new_responses", new_responses))
        )
    if new_responses is not None:
        raise ValueError("truth and new_responses are both given. Give one of them.")
    if not isinstance(truth, Truth):
        raise ValueError(f"truth={checks.brief(truth)} is not allowed: give an mca.Truth.")
    mean = truth._fixed_predictor()
    if len(mean) != design.given.count:
        raise ValueError(
            f"truth has {truth.n} rows, but the data have {design.given.count}. Build it on the same X."
        )
    present = truth._present()
    require_aligned("truth", present.index, design.given.index)
    if present.family.name != design.sample.family.name:
        raise ValueError(f"truth has family={present.family.name!r}. Give that family to optimism too.")
    used = design.given.used
    mean = mean[used]
    if design.offset is not None and not design.sample.has_offset:
        mean = mean - design.offset
    return DrawnResponses(
        count, present.family, Constant(mean[None, :, None]), Constant(present.sigma[used, None])
    )
