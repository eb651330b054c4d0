"""Steps that the calls on a user's data share."""

from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from .._engine.keys import root_key
from .._engine.limits import COMPILED_SPEEDUP, require_memory, require_time
from .._input.design import Design
from .._input.prepare import prepare
from .._methods import catalogue
from .._methods.evaluation import MethodOptions, Outcome, Trial
from .._procedures.base import Procedure, checked
from .._procedures.ols import OLS
from .._results.assessment import Estimate


def design_and_procedure(
    X: Any, y: Any, procedure: Procedure | None, **options: Any
) -> tuple[Design, Procedure]:
    """The data, coded so that each of the procedure's models is whole; and it, prepared for them."""
    procedure = OLS() if procedure is None else checked(procedure)
    if procedure.needs_validation:
        raise ValueError(
            'select="validation" needs the validation set that simulate draws. On data, give "cv".'
        )
    design = prepare(X, y, companions=procedure.companions, **options)
    return design, prepared(procedure, design)


def prepared(procedure: Procedure, design: Design) -> Procedure:
    return procedure.prepared(design.sample, design.given)


def planned(design: Design, **options: Any) -> MethodOptions:
    return MethodOptions.of(design.sample, design.given, **options)


def start_trial(
    design: Design, procedure: Procedure, plan: MethodOptions, names: tuple[str, ...], named: bool, seed: int
) -> Trial:
    trial = Trial(design.block(root_key(seed)), procedure, plan, names, detailed=True)
    trial.methods = catalogue.valid(trial, named)
    return trial


def require_feasible(procedure: Procedure, refits: int, kept_each: int = 1) -> None:
    job, remedy = (
        f"{refits:,} refits of {procedure!r}",
        "Lower n_resamples or repeats, or use kfold rather than loocv.",
    )
    require_memory(
        8 * refits * kept_each * (1 if procedure.steps is None else len(procedure.steps)), job, remedy
    )
    require_time(refits * procedure.seconds / COMPILED_SPEEDUP, job, remedy)


def warn_of_failures(count: int) -> None:
    if count:
        checks.warn(
            f"{count:,} fits gave NaN or did not converge. They are left out, so the results may be biased."
        )


def estimates(trial: Trial, outcomes: dict[str, Outcome], design: Design, seed: int) -> dict[str, Estimate]:
    """Wrap the outcomes of a trial on one data set, and warn of what went wrong in it."""
    steps = trial.procedure.steps

    def unwrapped(values: Any) -> Any:
        values = (np.full(trial.train.shape, values) if np.ndim(values) < 2 else values)[:, 0]
        if steps is None:
            return values[0] if values.ndim > 1 else values[0].item()
        return values if values.ndim > 1 else pd.Series(values, pd.Index(steps, name="step"))

    warn_of_failures(trial.n_failed)
    if heavy := [name for name, outcome in outcomes.items() if not np.all(outcome.reliable)]:
        checks.warn(
            f"One draw supplies over a tenth of the sum in {', '.join(heavy)}. The errors are heavy-tailed, "
            "so the estimate and its MCSE are not reliable. Prefer kfold, or a less flexible model."
        )
    found = {}
    for name, outcome in outcomes.items():
        if not trial.n_failed and name in catalogue.BOOTSTRAP and np.isnan(outcome.value).any():
            raise ValueError(
                f"None of the {trial.plan.resamples.count} resamples leaves a row out, "
                f"so {name} is undefined. Give more."
            )
        lower, upper = map(unwrapped, outcome.interval) if outcome.interval else (None, None)
        found[name] = Estimate(
            method=name,
            value=unwrapped(outcome.value),
            mcse=unwrapped(outcome.mcse),
            reliable=unwrapped(np.logical_and(outcome.reliable, not trial.n_failed)),
            draws=None if outcome.draws is None else unwrapped(outcome.draws),
            lower=lower,
            upper=upper,
            parts={key: unwrapped(part) for key, part in outcome.parts.items()},
            seed=seed,
            n_dropped=design.n_dropped,
            missing=design.missing,
            n_failed=trial.n_failed,
        )
    return found
