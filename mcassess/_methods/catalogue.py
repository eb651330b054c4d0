"""The methods by name: which of them a call runs, and running them."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._basics import checks
from .._blocks.block import Block
from .._engine.tracing import is_tracing
from .._metrics import probe
from .._metrics.on_means import as_given_by_user
from .._procedures.base import Fitter
from . import bootstrap, corrections, cross_validation, holdout, nested_cv
from .base import Method, Obstacle
from .evaluation import Evaluation
from .options import USUAL_FOLDS, MethodOptions
from .outcome import Findings, Mishaps

METHODS: dict[str, Method] = (
    corrections.METHODS | cross_validation.METHODS | nested_cv.METHODS | bootstrap.METHODS | holdout.METHODS
)


def wanted(methods: Any, fitter: Fitter, options: MethodOptions) -> tuple[str, ...]:
    """Those named, or those that would run by default if the data allow."""
    if methods is not None:
        names = [checks.one_of("methods", name, METHODS) for name in checks.listed(methods)]
    elif options.folds.is_partition and fitter.traits.resamples_by_default:
        names = [name for name, method in METHODS.items() if method.by_default(fitter, options)]
    else:  # other methods would treat the rows as interchangeable, or repeat them, or take too long
        names = ["train", "kfold"]
    if options.test is not None:
        names.append("holdout")
    return tuple(dict.fromkeys(names))


def valid(
    names: tuple[str, ...], fitter: Fitter, block: Block, options: MethodOptions, named: bool
) -> tuple[str, ...]:
    """Refuse a method that was `named` but cannot run; otherwise leave it out."""
    fitter.check(block)
    if options.folds.count != USUAL_FOLDS:  # which the user must then have meant
        options.folds.require_enough(block.sample)
    possible = []
    for name in names:
        refusal = _obstacle(name, fitter, block, options)
        if refusal is None:
            possible.append(name)
        elif named:
            raise refusal
    if refits(tuple(possible), fitter, options):
        fitter.check_refits(block)
    return tuple(possible)


def _obstacle(name: str, fitter: Fitter, block: Block, options: MethodOptions) -> Obstacle:
    method = METHODS[name]
    if not any(map(method.suits, options.metrics)):
        return ValueError(
            f"{name} is defined for {method.defined_for}, not {options.scoring.argument}. "
            'Use "kfold" or "oob".'
        )
    return method.obstacle(fitter, block, options)


def refits(names: tuple[str, ...], fitter: Fitter, options: MethodOptions) -> int:
    """For one data set."""
    return sum(_refits_by_pass(names, fitter, options))


def passes(names: tuple[str, ...], fitter: Fitter, options: MethodOptions) -> int:
    return sum(count > 0 for count in _refits_by_pass(names, fitter, options))


def _refits_by_pass(names: tuple[str, ...], fitter: Fitter, options: MethodOptions) -> list[int]:
    """Methods that are computed together share theirs."""
    return list({METHODS[name].compute: METHODS[name].refits(fitter, options) for name in names}.values())


def evaluate(evaluation: Evaluation) -> list[Findings]:
    """Every method, for each procedure."""
    if not is_tracing():
        _probe_users_metrics(evaluation)
    names = evaluation.methods
    by_function = []
    for compute in dict.fromkeys(METHODS[name].compute for name in names):
        own = [METHODS[name] for name in names if METHODS[name].compute is compute]
        metrics = tuple(
            metric for metric in evaluation.metrics if any(method.suits(metric) for method in own)
        )
        by_function.append(compute(replace(evaluation, metrics=metrics)))

    scores_own_fit = not evaluation.detailed or any(METHODS[name].scores_own_fit for name in names)
    found = []
    for model, *parts in zip(evaluation.models, *by_function, strict=True):
        outcomes = {name: outcome for part in parts for name, outcome in part.outcomes.items()}
        mishaps = sum((part.mishaps for part in parts), model.mishaps if scores_own_fit else Mishaps())
        found.append(Findings({name: outcomes[name] for name in names}, mishaps))
    return found


def _probe_users_metrics(evaluation: Evaluation) -> None:
    for metric in evaluation.metrics:
        if not checks.is_ours(as_given_by_user(metric)):
            fitted = np.asarray(evaluation.models[0].fitted)[-1, 0, :, 0]
            probe.require_sound(metric, np.asarray(evaluation.block.y)[0, :, 0], fitted)
