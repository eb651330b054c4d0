"""`assess`, and the calls for one of its methods."""

import functools
from typing import Any

import numpy as np

from .._blocks.block import Sample
from .._engine.fork import survives_fork
from .._engine.job import job
from .._engine.keys import choose_seed, root_key
from .._engine.target import RunsOn
from .._methods import catalogue
from .._procedures.base import Procedure
from .._results.assessment import Assessment, Estimate
from .._schemes.arguments import Resamples
from . import common


@survives_fork
def assess(
    X: Any,
    y: Any = None,
    procedure: Procedure | None = None,
    *,
    data: Any = None,
    methods: Any = None,
    n_resamples: int = 1000,
    folds: Any = 10,
    repeats: int = 1,
    resamples: Any = None,
    groups: Any = None,
    sigma2: float | None = None,
    loss: Any = "squared",
    level: float = 0.95,
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
) -> Assessment:
    """Estimate how well a procedure will predict. Whatever it selects or tunes, it does again in each refit.

    Args:
        X, y, data, procedure, intercept, weights: As for `fit`.
        methods: Any of train, cp, gcv, covariance, loocv, kfold, nested_cv, oob, loo_boot,
            boot_optimism, boot632 and boot632plus. By default those that suit the procedure and
            data, less nested_cv and less a loocv that needs more than `n_resamples` refits.
        n_resamples: For the bootstrap methods, the parametric bootstrap and nested_cv's outer folds.
        folds: A count, a label for each row, a scikit-learn splitter, or a list of (train, test) rows.
        repeats: Rounds of random folds.
        resamples: (B, n) 0-based row numbers to use instead of random resamples.
        groups: Labels, or a column name: the unit of every resample and fold.
        sigma2: The noise variance. By default the full model's estimate.
        loss: "squared", "absolute", or a JAX function of (y, prediction).
        level: Of nested_cv's interval.
        seed: By default one is drawn, and recorded in the result.
    """
    seed = choose_seed(seed)
    design, procedure = common.design_and_procedure(
        X, y, procedure, data=data, intercept=intercept, weights=weights, groups=groups, sigma2=sigma2
    )
    plan = common.planned(
        design,
        n_resamples=n_resamples,
        resamples=resamples,
        folds=folds,
        repeats=repeats,
        loss=loss,
        level=level,
    )
    names = catalogue.wanted(methods, procedure, plan)
    if not names:
        raise ValueError(f"methods={methods!r} names none. Give at least one, or None for the usual ones.")
    refits = catalogue.refits(names, procedure, plan)
    needs_jax = procedure.needs_jax or callable(plan.loss)
    with job(
        procedure.compilable_seconds(refits), RunsOn.JAX if needs_jax else RunsOn.KERNELS, design.sample.p
    ):
        common.require_feasible(procedure, refits)
        trial = common.start_trial(design, procedure, plan, names, methods is not None, seed)
        outcomes = {name: catalogue.outcome(trial, name) for name in trial.methods}
        estimates = common.estimates(trial, outcomes, design, seed)
    return Assessment(
        estimates=estimates,
        procedure=repr(procedure),
        response=design.response,
        loss=str(plan.loss),
        n=design.sample.n,
        n_resamples=plan.resamples.count,
        seed=seed,
        n_dropped=design.n_dropped,
        missing=design.missing,
        n_rank_deficient=trial.lost_rank.get("bootstrap", 0),
        n_rank_deficient_folds=sum(trial.lost_rank.values()) - trial.lost_rank.get("bootstrap", 0),
        n_failed=trial.n_failed,
        _resample=functools.partial(_resample, plan.resamples, design.sample, design.given.used, seed),
    )


def _resample(resamples: Resamples, sample: Sample, rows: np.ndarray, seed: int, index: int) -> np.ndarray:
    return rows[resamples.rows(sample, root_key(seed), index)]


def cp(X: Any, y: Any = None, procedure: Procedure | None = None, **options: Any) -> Estimate:
    """(RSS + 2 k s2)/n. Takes the options of `assess`."""
    return assess(X, y, procedure, methods="cp", **options)["cp"]


def oob(X: Any, y: Any = None, procedure: Procedure | None = None, **options: Any) -> Estimate:
    """The mean over bootstrap resamples of the loss on the rows left out. Takes the options of `assess`."""
    return assess(X, y, procedure, methods="oob", **options)["oob"]
