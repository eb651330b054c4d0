"""`compare`."""

import warnings
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from .._basics import checks
from .._basics.means import mean_and_error
from .._engine.fork import survives_fork
from .._engine.limits import require_memory
from .._engine.random import choose_seed, root_key
from .._engine.target import RunsOn, job
from .._methods.comparison import BySplit, by_split, corrected_t_test
from .._methods.cross_validation import repeated_folds
from .._methods.options import USUAL_FOLDS, MethodOptions
from .._methods.outcome import Findings
from .._procedures.base import Procedure
from .._procedures.checked import usual_procedure
from .._procedures.estimator.procedure import Estimator
from .._procedures.failures import first_error
from .._results.comparison import Comparison
from .._results.estimates import warn_of_failures
from .._simulation.setup import named_procedures
from .common import Prepared
from .validate import USUAL_REPEATS


@survives_fork
def compare(
    X: Any,
    y: Any = None,
    procedures: Any = None,
    metric: Any = None,
    baseline: str | None = None,
    folds: Any = USUAL_FOLDS,
    repeats: int = USUAL_REPEATS,
    *,
    data: Any = None,
    groups: Any = None,
    sigma2: float | None = None,
    family: Any = "gaussian",
    offset: Any = None,
    level: float = 0.95,
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
) -> Comparison:
    """Find which of several procedures predicts best, and whether the differences are more than chance.

    All are cross-validated on the same splits, and each is tested against a baseline. All use the same rows:
    the complete ones, unless every procedure is an `Estimator`.

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        procedures: The ways to obtain a model, such as `OLS()`, `Lasso()` or a scikit-learn estimator; as
            {name: procedure}, or a list.
        metric: What to score: a name such as "rmse", "r2" or "auc", a `mcassess.extend.Metric`, or a JAX
            function of (y, prediction). By default mse; log_loss for "binomial", and deviance for "poisson".
        baseline: The name of the procedure that the others are tested against. By default, the first.
        folds: For cross-validation: a count, a label for each row or their column's name, `Rolling`, a
            scikit-learn splitter, a list of (train, test) rows, or your own `mcassess.extend.Splitting`.
        repeats: Rounds of random folds. Folds that are given run once.
        data: The formula's frame, instead of `y`.
        groups: A label for each row, or their column's name. Folds keep a group's rows together.
        sigma2: The noise variance, for Cp and the like. By default, the full model's estimate.
        family: "gaussian" for least squares; "binomial" for 0 and 1, booleans, or two labels of which the
            later is the event; "poisson" for counts; or your own `mcassess.extend.Family`.
        offset: A known part of each row's linear predictor, such as a log exposure; or its column's name.
        level: The confidence level of the differences' intervals.
        intercept: Whether the model has one.
        weights: Each row's precision, as in R's `lm` and `glm`; or their column's name.
        seed: A whole number that fixes every random draw. By default one is drawn, and kept in the result.

    Returns:
        A `Comparison`, with each procedure's score and its difference from the baseline's.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> procedures = {"all": mca.OLS(), "x1 alone": mca.OLS(["x1"]), "search": mca.BestSubset("bic")}
        >>> table = mca.compare(X, y, procedures, seed=1).to_frame()
        >>> table["estimate"].round(2).to_dict()
        {'all': 1.36, 'x1 alone': 1.94, 'search': 1.24}
        >>> table.index[table["lower"] > 0].tolist()  # clearly worse than "all"
        ['x1 alone']
    """
    seed = choose_seed(seed)
    named = named_procedures(usual_procedure(family) if procedures is None else procedures)
    if len(named) < 2:
        raise ValueError(
            f"procedures holds only {', '.join(named)}. Give two or more, as {{name: procedure}}."
        )
    baseline = next(iter(named)) if baseline is None else checks.one_of("baseline", baseline, named)
    fitting = {
        "intercept": intercept,
        "weights": weights,
        "groups": groups,
        "sigma2": sigma2,
        "family": family,
        "offset": offset,
    }
    entrants = _on_the_same_rows(X, y, named, folds, data=data, **fitting)
    first = next(iter(entrants.values()))
    design = first.design
    options = _options(first, metric, folds, repeats, level)
    (scored_by,) = options.metrics
    n_predictions = len(named) * options.repeats * design.sample.n
    require_memory(8 * n_predictions, f"{n_predictions:,} held-out predictions", "Give fewer repeats.")

    findings = [_cross_validated(entrants[name], options, seed) for name in named]
    error = first_error(entrants[name].fitter.failures for name in named)
    n_failed = sum(one.mishaps.failed for one in findings)
    warn_of_failures(n_failed, error)
    predictions = [cast(np.ndarray, one.outcomes["kfold"].predictions) for one in findings]
    with job(runs_on=RunsOn.NUMPY):
        scores = by_split(design.block(root_key(seed)), options.folds, scored_by, predictions)
    if np.isnan(scores.values).all():
        raise ValueError(
            f"{scored_by.name} is not defined on any split's test rows. Give fewer folds, or another metric."
        )

    index = pd.Index(list(named), name="procedure")
    random_folds = options.folds.is_random(design.sample)
    is_random = [random_folds or entrants[name].fitter.traits.random for name in named]
    return Comparison(
        response=design.response,
        metric=scored_by.name,
        baseline=baseline,
        level=options.confidence,
        splits=pd.DataFrame(scores.values.reshape(len(named), -1).T, columns=index).rename_axis("split"),
        n=design.sample.n,
        seed=seed,
        n_dropped=design.n_dropped,
        missing=design.missing,
        n_failed=n_failed,
        n_separated=sum(one.mishaps.separated for one in findings),
        response_note=design.response_note,
        first_error=error,
        _frame=_table(scores, index, baseline, is_random, options.confidence),
        _higher_is_better=scored_by.higher_is_better,
        _ideal=scored_by.ideal,
    )


def _on_the_same_rows(
    X: Any, y: Any, named: dict[str, Procedure], folds: Any, **options: Any
) -> dict[str, Prepared]:
    """Each has its own coding. The first is one that drops incomplete rows, if any does."""
    every_folds = [folds, *(getattr(procedure, "folds", None) for procedure in named.values())]
    first, *others = sorted(named, key=lambda name: isinstance(named[name], Estimator))
    entrants = {first: Prepared.among(every_folds, X, y, named[first], **options)}
    rows = entrants[first].design.given.used
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the first has given them
        for name in others:
            entrants[name] = Prepared.among(every_folds, X, y, named[name], rows=rows, **options)
    for prepared in entrants.values():
        prepared.require_one_model("compare")
    return entrants


def _options(prepared: Prepared, metric: Any, folds: Any, repeats: Any, level: Any) -> MethodOptions:
    if isinstance(metric, list | tuple | set):
        raise ValueError(
            f"metric={checks.brief(metric)} is not allowed: give one, and call again for another."
        )
    is_loss = metric is None or callable(metric)
    repeats = checks.whole_number("repeats", repeats)
    options = prepared.method_options(
        None if is_loss else [metric],
        loss=metric if is_loss else None,
        folds=folds,
        repeats=1 if repeats == USUAL_REPEATS else repeats,
        level=level,
    )
    is_random = options.folds.is_random(prepared.design.sample)
    return replace(options, repeats=repeats if is_random else 1)


def _cross_validated(prepared: Prepared, options: MethodOptions, seed: int) -> Findings:
    """The seed alone decides the folds, so all the procedures have the same."""
    with prepared.job(options):
        prepared.require_feasible(options.folds.count * options.repeats)
        (findings,) = repeated_folds(prepared.evaluation(("kfold",), options, seed), keep=True)
    return findings


def _table(
    scores: BySplit, index: pd.Index, baseline: str, is_random: list[bool], level: float
) -> pd.DataFrame:
    values = scores.values
    estimate, _ = mean_and_error(values.reshape(len(values), -1))
    by_round, _ = mean_and_error(values)
    _, mcse = mean_and_error(by_round)
    of_baseline = values[list(index).index(baseline)].ravel()
    tests = [corrected_t_test(own.ravel(), of_baseline, scores.test_share, level) for own in values]
    frame = pd.DataFrame(tests, index)
    frame.loc[baseline, "pvalue"] = np.nan
    frame.insert(0, "estimate", estimate)
    frame.insert(1, "mcse", np.where(is_random, mcse, 0))
    return frame
