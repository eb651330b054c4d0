"""`optimism`."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._basics import checks
from .._engine.fork import survives_fork
from .._engine.job import job
from .._engine.keys import choose_seed
from .._engine.target import RunsOn
from .._input.design import Design
from .._input.given import require_aligned
from .._methods import catalogue
from .._procedures.base import Procedure
from .._results.assessment import Estimate
from .._simulation import new_responses as on_new_responses
from .._simulation.truth import Present, Truth
from . import common


@survives_fork
def optimism(
    X: Any,
    y: Any = None,
    procedure: Procedure | None = None,
    *,
    data: Any = None,
    truth: Truth | None = None,
    new_responses: Any = None,
    groups: Any = None,
    sigma2: float | None = None,
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
    **options: Any,
) -> Estimate:
    """How far the training error falls short of the error on new responses at the same X.

    By default this is the expected optimism, the covariance penalty: 2 k s2/n for least squares,
    and from a parametric bootstrap for a procedure that selects. Takes the options of `assess`.

    Args:
        truth: Instead, give this fit's own optimism, on `n_resamples` responses from a fixed-X truth.
        new_responses: Or on these, of shape (B, n).
    """
    seed = choose_seed(seed)
    design, procedure = common.design_and_procedure(
        X, y, procedure, data=data, intercept=intercept, weights=weights, groups=groups, sigma2=sigma2
    )
    plan = common.planned(design, **options)
    source = _source(design, truth, new_responses)
    names = ("covariance",) if source is None else ()
    refits, draws = catalogue.refits(names, procedure, plan), 0 if source is None else plan.resamples.count
    needs_jax = procedure.needs_jax or callable(plan.loss) or (truth is not None and callable(truth._noise))
    drawing = on_new_responses.SECONDS_A_RESPONSE * draws * design.sample.n
    with job(
        procedure.compilable_seconds(refits) + drawing,
        RunsOn.JAX if needs_jax else RunsOn.KERNELS,
        design.sample.p,
    ):
        common.require_feasible(procedure, refits + draws)
        trial = common.start_trial(design, procedure, plan, names, True, seed)
        if source is None:
            outcome = catalogue.METHODS["covariance"].compute(trial)
            differences = None if outcome.draws is None else outcome.draws - trial.train[..., None]
            outcome = replace(outcome, value=outcome.value - trial.train, draws=differences)
        else:
            outcome = on_new_responses.optimism(trial, source, design.given.used)
        return common.estimates(
            trial, {"optimism": replace(outcome, parts={"train": trial.train})}, design, seed
        )["optimism"]


def _source(design: Design, truth: Any, new_responses: Any) -> Present | np.ndarray | None:
    if truth is None:
        return None if new_responses is None else design.new_responses("new_responses", new_responses)
    if new_responses is not None:
        raise ValueError("truth and new_responses are both given. Give one of them.")
    if not isinstance(truth, Truth):
        raise ValueError(f"truth={checks.brief(truth)} is not allowed: give an mca.Truth.")
    if len(truth.fixed_mean()) != design.given.count:
        raise ValueError(
            f"truth has {truth.n} rows, but the data have {design.given.count}. Build it on the same X."
        )
    require_aligned("truth", truth._index, design.given.index)
    return truth._present()
