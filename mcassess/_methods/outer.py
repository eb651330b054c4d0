"""A whole validation in each of many bootstrap resamples, for an interval (Noma and others, 2021).

An outer resample is a vector of counts on the same rows, so the copies of a row stay together in every fold.
"""

import functools
from dataclasses import replace

from .._engine.batches import Batch
from .._procedures.base import Fitter
from .._schemes.bootstrap import Bootstrap, SecondBootstrap
from . import bootstrap, catalogue
from .evaluation import Drawn, Draws, Evaluation
from .options import MethodOptions
from .outcome import Mishaps, Outcome

_REFITS_AT_ONCE = 100


def require_repeatable(method: str, options: MethodOptions, n_outer: int) -> None:
    problem = None
    if method not in (*bootstrap.METHODS, "kfold", "loocv"):
        problem = f'{method} cannot be repeated in resamples. Give method="kfold" or "boot_optimism"'
    elif method in bootstrap.METHODS and not isinstance(options.resamples.scheme, Bootstrap):
        problem = "given resamples cannot be drawn again within others. Omit resamples"
    elif method == "kfold" and not options.folds.is_partition:
        problem = "its resamples would not keep to splits that are not a partition. Give a count as folds"
    if problem:
        raise ValueError(f"n_outer={n_outer} is given, but {problem}; or omit n_outer.")


def refits_within(method: str, fitter: Fitter, options: MethodOptions) -> int:
    """In one outer resample."""
    return 1 + (fitter.sample.n_units if method == "loocv" else catalogue.refits((method,), fitter, options))


def in_outer_resamples(evaluation: Evaluation, count: int) -> tuple[Outcome, Mishaps]:
    """For one procedure and one method. The outcome's draws are that method's estimates."""
    (method,) = evaluation.methods
    (model,) = evaluation.models
    options = evaluation.options
    options = replace(options, resamples=options.resamples._replace(scheme=SecondBootstrap()), test=None)
    refits = refits_within(method, model.fitter, options)
    draws = Draws(
        functools.partial(_validate_again, options),
        count,
        "Outer resamples",
        catalogue.METHODS[method].traceable(evaluation.block.sample, options),
        refits=refits,
        at_once=min(refits, _REFITS_AT_ONCE),
    )
    (found,) = evaluation.mean_over(draws)
    return found


def _validate_again(options: MethodOptions, evaluation: Evaluation, batch: Batch) -> list[Drawn]:
    (method,) = evaluation.methods
    block = Bootstrap().resampled(evaluation.block, batch)
    fitters = [model.fitter for model in evaluation.models]
    within = catalogue.evaluate(Evaluation.of(block, fitters, evaluation.methods, options, detailed=False))
    return [Drawn(findings.outcomes[method].value, findings.mishaps) for findings in within]
