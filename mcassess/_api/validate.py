"""`validate`."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from .._basics import checks
from .._engine.fork import survives_fork
from .._engine.limits import COMPILED_SPEEDUP, require_time
from .._engine.random import choose_seed
from .._methods import catalogue, outer
from .._methods.options import USUAL_FOLDS, MethodOptions
from .._methods.outcome import Mishaps
from .._metrics.catalogue import usual_metrics
from .._procedures.base import Fitter
from .._procedures.failures import first_error
from .._results.conclusions import Choice, errors_of_the_mean
from .._results.estimates import estimates_of
from .._results.held_out import HeldOutPredictions
from .._results.validation import Validation
from .._results.words import counted
from .common import Prepared
from .diagnostics import Diagnostics

USUAL_REPEATS = 10
_ROWS_A_CANDIDATE = 10  # with fewer, the optimism bootstrap is too kind


@survives_fork
def validate(
    X: Any,
    y: Any = None,
    procedure: Any = None,
    method: str | None = None,
    metrics: Any = None,
    n_outer: int = 0,
    *,
    data: Any = None,
    test: Any = None,
    n_resamples: int = 1000,
    folds: Any = USUAL_FOLDS,
    repeats: int | None = None,
    resamples: Any = None,
    groups: Any = None,
    sigma2: float | None = None,
    loss: Any = None,
    family: Any = "gaussian",
    offset: Any = None,
    level: float = 0.95,
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
) -> Validation:
    """Fit a model, and correct its apparent performance for overfitting.

    A model scores too well on the rows that it was fitted to. This gives each metric as it appears there, and
    as it can be expected on new rows, by one method. Any selection or tuning is done again in each refit.

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        procedure: How the model is obtained, such as `BestSubset("bic")`, `Lasso()` or a scikit-learn
            estimator. By default `GLM()`, a plain fit of every term.
        method: How to correct: one of `assess`'s methods. By default "holdout" if there is a `test`; "kfold"
            if `folds` or `repeats` is given; "boot_optimism" for a regression with ten rows or more for each
            candidate column; and otherwise "kfold", since the optimism bootstrap is too kind to flexible
            models.
        metrics: By default mse, rmse, mae, r2, calibration_slope and calibration_intercept; for "binomial",
            auc, brier, log_loss and both of calibration; for "poisson", deviance, rmse, mae and both of
            calibration. Any that the method is not defined for is left out.
        n_outer: Repeat the whole validation in so many bootstrap resamples, for a percentile interval.
        data: The formula's frame, instead of `y`.
        test: Other rows on which to score the model, as a frame, (X, y) or (X, y, weights).
        n_resamples: Draws for a bootstrap method.
        folds: For cross-validation: a count, a label for each row or their column's name, `Rolling`, a
            scikit-learn splitter, a list of (train, test) rows, or your own `mcassess.extend.Splitting`.
        repeats: Rounds of random folds. By default, 10 for kfold.
        resamples: (B, n) 0-based row numbers to use instead of B random resamples of the n rows, or your own
            `mcassess.extend.Resampling`.
        groups: A label for each row, or their column's name. Resamples and folds keep a group's rows
            together.
        sigma2: The noise variance, for Cp and the like. By default, the full model's estimate.
        loss: Instead of `metrics`, one loss: "squared", "absolute", or a JAX function of (y, prediction).
        family: "gaussian" for least squares; "binomial" for 0 and 1, booleans, or two labels of which the
            later is the event; "poisson" for counts; or your own `mcassess.extend.Family`.
        offset: A known part of each row's linear predictor, such as a log exposure; or its column's name.
        level: The confidence level of the interval.
        intercept: Whether the model has one.
        weights: Each row's precision, as in R's `lm` and `glm`; or their column's name.
        seed: A whole number that fixes every random draw. By default one is drawn, and kept in the result.

    Returns:
        A `Validation`, with the apparent and corrected values, the model and its calibration curve.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> checked = mca.validate(X, y, mca.Backward("aic"), n_resamples=200, seed=1)
        >>> checked.to_frame().loc["r2", ["apparent", "corrected"]].round(2).to_dict()
        {'apparent': 0.78, 'corrected': 0.75}
    """
    seed = choose_seed(seed)
    n_outer = checks.whole_number("n_outer", n_outer, 0)
    prepared = Prepared.of(
        X,
        y,
        procedure,
        folds=folds,
        numbers=method == "covariance",
        data=data,
        intercept=intercept,
        weights=weights,
        groups=groups,
        sigma2=sigma2,
        family=family,
        offset=offset,
    )
    prepared.require_one_model("validate")
    design, fitter, name = prepared
    names_folds = repeats is not None or not (isinstance(folds, int) and folds == USUAL_FOLDS)
    choice = _chosen(method, fitter, test is not None, names_folds, resamples is not None)
    if metrics is None and loss is None:
        suits = catalogue.METHODS[choice.method].suits
        metrics = [metric.name for metric in usual_metrics(design.sample.family) if suits(metric)] or None
    options = prepared.method_options(
        metrics,
        test,
        n_resamples=n_resamples,
        resamples=resamples,
        folds=folds,
        repeats=1 if repeats is None else repeats,
        loss=loss,
        level=level,
    )
    if repeats is None and choice.method == "kfold" and options.folds_vary(design.sample):
        options = replace(options, repeats=USUAL_REPEATS)
    if choice.method != "kfold" and not options.folds.is_partition:
        raise ValueError(
            f'folds={checks.brief(folds)} has no effect on {choice.method}. Give method="kfold", or omit '
            "folds."
        )
    _require_every_metric(choice.method, options)
    refits = catalogue.refits((choice.method,), fitter, options)
    if n_outer:
        outer.require_repeatable(choice.method, options, n_outer)

    with prepared.job(options):
        prepared.require_feasible(refits, len(options.metrics))
        outer_seconds = n_outer * outer.refits_within(choice.method, fitter, options) * fitter.cost.seconds
        require_time(outer_seconds / COMPILED_SPEEDUP, f"n_outer={n_outer:,}", "Lower it, or n_resamples.")
        evaluation = prepared.evaluation((choice.method,), options, seed)
        (model,) = evaluation.models
        apparent = model.train(options.metrics)[:, 0, 0]
        (findings,) = catalogue.evaluate(evaluation)
        outcome = findings.outcomes[choice.method]
        outer_values = None
        if n_outer:
            in_resamples, mishaps = outer.in_outer_resamples(evaluation, n_outer)
            outer_values = cast(np.ndarray, in_resamples.draws)[:, 0, 0].T
            findings = findings._replace(
                mishaps=findings.mishaps + Mishaps(mishaps.failed, separated=mishaps.separated)
            )
        estimates = estimates_of(findings, evaluation, design, seed)
        diagnostics = Diagnostics.of(prepared, evaluation, outcome, seed)

    index = pd.Index([metric.name for metric in options.metrics], name="metric")
    return Validation(
        method=choice.method,
        reason=choice.reason,
        procedure=name,
        response=design.response,
        n=design.sample.n,
        level=options.confidence,
        outer=None if outer_values is None else pd.DataFrame(outer_values, columns=index),
        seed=seed,
        n_dropped=design.n_dropped,
        missing=design.missing,
        n_failed=findings.mishaps.failed,
        n_separated=findings.mishaps.separated,
        response_note=design.response_note,
        first_error=first_error([fitter.failures]),
        _apparent=pd.Series(apparent, index),
        _estimates=estimates,
        _n_resamples=options.resamples.number,
        _has_classes=design.sample.family.has_classes,
        _held_out=HeldOutPredictions.of(findings, design, None),
        _of_the_mean=errors_of_the_mean(design, options, on_test=test is not None),
        _diagnostics=diagnostics,
    )


def _chosen(method: Any, fitter: Fitter, has_test: bool, names_folds: bool, names_resamples: bool) -> Choice:
    if method is not None:
        checks.one_of("method", method, [name for name in catalogue.METHODS if name != "train"])
        if has_test and method != "holdout":
            raise ValueError(f"test has no effect with method={method!r}. Omit one of them.")
        return Choice(method, "it was asked for")
    if has_test:
        return Choice("holdout", "a test set was given")
    if names_folds:
        return Choice("kfold", "folds or repeats were given")
    if names_resamples:
        return Choice("boot_optimism", "resamples were given")
    if not fitter.traits.linear:
        return Choice("kfold", "the optimism bootstrap is too kind to flexible models")
    sample = fitter.sample
    candidates = sample.p if fitter.traits.terms is None else int(sample.terms.widths @ fitter.traits.terms)
    unit = "rows" if sample.units is None else "groups"
    sizes = f"{sample.n_units:,} {unit} for {counted(candidates, 'candidate column')}"
    if sample.n_units >= _ROWS_A_CANDIDATE * candidates:
        return Choice("boot_optimism", f"this regression has {sizes}")
    method = "kfold" if sample.n_units >= USUAL_FOLDS else "loocv"
    return Choice(method, f"the optimism bootstrap is too kind with only {sizes}")


def _require_every_metric(name: str, options: MethodOptions) -> None:
    method = catalogue.METHODS[name]
    unsuited = [metric.name for metric in options.metrics if not method.suits(metric)]
    if unsuited:
        raise ValueError(
            f"{name} is defined for {method.defined_for}, not {', '.join(unsuited)}. "
            'Leave that out, or give method="kfold".'
        )
