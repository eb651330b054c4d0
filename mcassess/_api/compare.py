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
    """Score procedures on the same splits, and test each against a baseline.

    Other options are as for `assess`. All use the same rows: the complete ones, unless every procedure is
    an `Estimator`.

    Args:
        procedures: {name: procedure}, or a list.
        metric: A name or an `extend.Metric`, as in `assess`'s `metrics`; or a JAX function, as its `loss`.
            By default, mse; log_loss for "binomial", and deviance for "poisson".
        baseline: A procedure's name. By default, the first.
        repeats: Rounds of random folds. Folds that are given run once.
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
