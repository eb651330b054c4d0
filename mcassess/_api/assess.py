"""`assess`, and the calls for one of its methods."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from .._basics import checks
from .._blocks.block import Sample
from .._engine.batches import ceil_div
from .._engine.fork import survives_fork
from .._engine.random import choose_seed, root_key
from .._methods import catalogue
from .._procedures.base import Fitter
from .._procedures.failures import first_error
from .._results import conclusions
from .._results.assessment import Assessment, Estimate
from .._results.estimates import estimates_of
from .._results.held_out import HeldOutPredictions
from .._schemes.base import Resampling
from .common import Prepared

_ROWS_IN_ALL_ROUNDS = 5000
_MOST_REPEATS = 50
_MOST_COSTLY_REPEATS = 10


@survives_fork
def assess(
    X: Any,
    y: Any = None,
    procedure: Any = None,
    *,
    data: Any = None,
    methods: Any = None,
    metrics: Any = None,
    test: Any = None,
    n_resamples: int = 1000,
    folds: Any = 10,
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
) -> Assessment:
    """Estimate how well a procedure will predict new rows, by several methods at once.

    Whatever the procedure selects or tunes, it does again in each refit, so the estimates include the cost of
    that search. The methods are:

    - "train": the error on the rows that were fitted, which is too low.
    - "cp" and "gcv": that error, corrected for the number of coefficients, but not for a search.
    - "covariance": that error, corrected for how closely the fitted values follow the responses.
    - "kfold" and "loocv": cross-validation, which leaves out a fold or a row at a time.
    - "nested_cv": cross-validation with a confidence interval.
    - "oob" and "loo_boot": the error on the rows that bootstrap resamples leave out, averaged by resample or
      by row.
    - "boot_optimism": the training error, plus the bootstrap's estimate of how far it falls short.
    - "boot632" and "boot632plus": blends of "train" and "loo_boot".

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        procedure: How the model is obtained, such as `BestSubset("bic")`, `Lasso()` or a scikit-learn
            estimator. By default `GLM()`, a plain fit of every term.
        data: The formula's frame, instead of `y`.
        methods: One of those above, or a list. By default those that suit the procedure and data, less
            nested_cv and less a loocv that needs more than `n_resamples` refits. For an `Estimator`, or
            splits that are not a partition, only train and kfold.
        metrics: Instead of `loss`, any of mse, rmse, mae, r2, calibration_slope and calibration_intercept;
            deviance; for "binomial", auc, brier and log_loss; or your own `mcassess.extend.Metric`. All come
            from one pass of refits. A method gives those that it is defined for.
        test: Other rows, as a frame, (X, y) or (X, y, weights). It adds the method holdout, the error on
            them.
        n_resamples: Draws for the bootstrap methods, the parametric bootstrap and nested_cv's outer folds.
        folds: For cross-validation: a count, a label for each row or their column's name, `Rolling`, a
            scikit-learn splitter, a list of (train, test) rows, or your own `mcassess.extend.Splitting`.
        repeats: Rounds of random folds. By default 1 if `methods` is given. Otherwise enough for a steady
            estimate: 50 up to 100 rows, and down to 2 from 2,500 rows; for an `Estimator`, at most 10.
        resamples: (B, n) 0-based row numbers to use instead of B random resamples of the n rows, or your own
            `mcassess.extend.Resampling`.
        groups: A label for each row, or their column's name. Resamples and folds keep a group's rows
            together.
        sigma2: The noise variance, for Cp and the like. By default, the full model's estimate.
        loss: What an error costs: "squared", "absolute", or a JAX function of (y, prediction). By default
            squared error; log_loss for "binomial", and deviance for "poisson".
        family: "gaussian" for least squares; "binomial" for 0 and 1, booleans, or two labels of which the
            later is the event; "poisson" for counts; or your own `mcassess.extend.Family`.
        offset: A known part of each row's linear predictor, such as a log exposure; or its column's name.
        level: The confidence level of nested_cv's interval.
        intercept: Whether the model has one.
        weights: Each row's precision, as in R's `lm` and `glm`; or their column's name.
        seed: A whole number that fixes every random draw. By default one is drawn, and kept in the result.

    Returns:
        An `Assessment`, with an `Estimate` for each method. Its `recommended` is the one to report.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> error = mca.assess(X, y, mca.BestSubset("aic"), seed=1)
        >>> round(error["train"].value, 2)  # too low
        1.17
        >>> error.recommended.method, round(error.recommended.value, 2)
        ('kfold', 1.31)
    """
    seed = choose_seed(seed)
    methods = None if methods is None else checks.listed(methods)
    prepared = Prepared.of(
        X,
        y,
        procedure,
        folds=folds,
        numbers="covariance" in (methods or ()),
        data=data,
        intercept=intercept,
        weights=weights,
        groups=groups,
        sigma2=sigma2,
        family=family,
        offset=offset,
    )
    design, fitter, name = prepared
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
    if repeats is None and methods is None and options.folds.is_random(design.sample):
        options = replace(options, repeats=_usual_repeats(fitter))
    names = catalogue.wanted(methods, fitter, options)
    if not names:
        raise ValueError(f"methods={methods!r} names none. Give at least one, or None for the usual ones.")
    refits = catalogue.refits(names, fitter, options)

    with prepared.job(options):
        prepared.require_feasible(refits, len(options.metrics))
        evaluation = prepared.evaluation(names, options, seed, named=methods is not None)
        (findings,) = catalogue.evaluate(evaluation)

    estimates = estimates_of(findings, evaluation, design, seed)
    choice = conclusions.recommended(findings.outcomes, fitter.traits, options)
    return Assessment(
        procedure=name,
        response=design.response,
        loss=options.scoring.label,
        n=design.sample.n,
        n_resamples=options.resamples.number,
        seed=seed,
        n_dropped=design.n_dropped,
        missing=design.missing,
        n_rank_deficient=findings.mishaps.lost_rank_in_resamples,
        n_rank_deficient_folds=findings.mishaps.lost_rank_in_folds,
        n_failed=findings.mishaps.failed,
        n_separated=findings.mishaps.separated,
        response_note=design.response_note,
        first_error=first_error([fitter.failures]),
        _estimates=estimates,
        _held_out=HeldOutPredictions.of(findings, design, fitter.traits.steps),
        _metrics=[None] if metrics is None else [metric.name for metric in options.metrics],
        _higher_is_better=[metric.name for metric in options.metrics if metric.higher_is_better],
        _ideals={metric.name: metric.ideal for metric in options.metrics if metric.ideal is not None},
        _choice=choice,
        _adapts=fitter.traits.adapts,
        _of_the_mean=conclusions.errors_of_the_mean(design, options, on_test=test is not None),
        _first_metric=options.metrics[0].name,
        _resample=functools.partial(
            _resample, options.resamples.scheme, design.sample, design.given.used, seed
        ),
    )


def _usual_repeats(fitter: Fitter) -> int:
    """The luck of a split shrinks with the rows. Two rounds are the fewest that show it."""
    most = _MOST_REPEATS if fitter.traits.resamples_by_default else _MOST_COSTLY_REPEATS
    return max(2, min(most, ceil_div(_ROWS_IN_ALL_ROUNDS, fitter.sample.n_units)))


def _resample(scheme: Resampling, sample: Sample, used: np.ndarray, seed: int, index: int) -> np.ndarray:
    return used[scheme.rows(sample, root_key(seed), index)]


def cp(X: Any, y: Any = None, procedure: Any = None, **options: Any) -> Estimate:
    """Estimate a least-squares model's mean squared error on new responses at the same X, by Mallows's Cp.

    It is (RSS + 2 k s2)/n, for k coefficients, n rows and the noise variance s2. It needs no resampling, but
    is too low after a search, since it counts only the terms that were chosen.

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        procedure: How the model is obtained, such as `OLS(["a", "b"])`. By default, least squares on every
            term.
        options: Keywords of `assess`, such as `sigma2` for a known s2, `data` and `weights`.

    Returns:
        An `Estimate`, whose `value` is the error.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> round(mca.cp(X, y).value, 2)
        1.32
        >>> round(mca.cp(X, y, mca.OLS(["x1", "x2"])).value, 2)  # better without the idle terms
        1.25
    """
    return assess(X, y, procedure, methods="cp", **options)["cp"]


def oob(X: Any, y: Any = None, procedure: Any = None, **options: Any) -> Estimate:
    """Estimate the error on new rows from those that bootstrap resamples leave out: the out-of-bag error.

    It is the mean over resamples of the loss on the rows left out. It tends to be too high, since each refit
    sees only about 63% of the distinct rows.

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        procedure: How the model is obtained, such as `BestSubset("bic")`, `Lasso()` or a scikit-learn
            estimator. By default `GLM()`, a plain fit of every term.
        options: Keywords of `assess`, such as `n_resamples` (1000), `loss`, `family`, `groups` and `seed`.

    Returns:
        An `Estimate`, with the error as `value` and each resample's in `draws`.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> error = mca.oob(X, y, n_resamples=500, seed=1)
        >>> round(error.value, 2), error.draws.shape
        (1.43, (500,))
    """
    return assess(X, y, procedure, methods="oob", **options)["oob"]
