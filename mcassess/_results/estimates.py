"""Wrap the findings on one data set as estimates, and warn of what went wrong in them."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from .._input.design import Design
from .._methods import bootstrap
from .._methods.evaluation import Evaluation
from .._methods.outcome import Findings
from .._metrics.base import RowLoss
from .._procedures.failures import first_error
from .assessment import Estimate
from .base import failures_in_words

_BY_RESAMPLES = tuple(bootstrap.METHODS)


def warn_of_failures(count: int, error: str | None = None) -> None:
    if error is not None:
        checks.warn(f"{failures_in_words(count, error)} The results may be biased.")
    elif count:
        checks.warn(
            f"{count:,} fits gave NaN or did not converge. They are left out, so the results may be biased."
        )


def estimates_of(findings: Findings, evaluation: Evaluation, design: Design, seed: int) -> list[Estimate]:
    """One for each method and each metric that suits it."""
    n_failed = findings.mishaps.failed
    warn_of_failures(n_failed, first_error(model.fitter.failures for model in evaluation.models))
    _check(findings, evaluation.options.resamples.number)
    steps = evaluation.models[0].fitter.traits.steps
    found = []
    for method, outcome in findings.outcomes.items():
        for place, metric in enumerate(outcome.metrics):
            unwrapped = functools.partial(_unwrapped, outcome.value.shape, steps, place)
            lower, upper = map(unwrapped, outcome.interval) if outcome.interval else (None, None)
            estimate = Estimate(
                method=method,
                metric=metric.name if evaluation.options.scoring.listed else None,
                value=unwrapped(outcome.value),
                mcse=unwrapped(outcome.mcse),
                reliable=unwrapped(False if n_failed else outcome.reliable),
                draws=None if outcome.draws is None else unwrapped(outcome.draws),
                lower=lower,
                upper=upper,
                parts={name: unwrapped(part) for name, part in outcome.parts.items()},
                seed=seed,
                n_dropped=design.n_dropped,
                missing=design.missing,
                n_failed=n_failed,
                n_separated=findings.mishaps.separated,
            )
            found.append(estimate)
    return found


def _unwrapped(shape: tuple[int, ...], steps: np.ndarray | None, metric: int, values: Any) -> Any:
    """One metric's part of (M, S, 1, ...) values: a number, an array by draw or row, or those by step."""
    if steps is None and np.isscalar(values):
        return values
    by_step = (values if np.ndim(values) else np.full(shape, values))[metric, :, 0]
    if by_step.ndim > 1:
        return by_step[0] if steps is None else by_step
    return by_step[0].item() if steps is None else pd.Series(by_step, pd.Index(steps, name="step"))


def _check(findings: Findings, n_resamples: int) -> None:
    outcomes = findings.outcomes
    if heavy := [method for method, outcome in outcomes.items() if not np.all(outcome.reliable)]:
        checks.warn(
            f"One draw supplies over a tenth of the sum in {', '.join(heavy)}. The errors are heavy-tailed, "
            "so the estimate and its MCSE are not reliable. Prefer kfold, or a less flexible model."
        )
    if findings.mishaps.failed:
        return
    for method, outcome in outcomes.items():
        is_loss = [isinstance(metric, RowLoss) for metric in outcome.metrics]
        if method in _BY_RESAMPLES and np.isnan(outcome.value[is_loss]).any():
            raise ValueError(
                f"None of the {n_resamples} resamples leaves a row out, so {method} is undefined. Give more."
            )
