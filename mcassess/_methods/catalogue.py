"""The methods by name, and which of them a call runs."""

from typing import Any

from .._basics import checks
from .._procedures.base import Procedure
from . import bootstrap, cross_validation, nested_cv
from . import corrections as penalties
from .evaluation import Method, MethodOptions, Outcome, Trial

METHODS: dict[str, Method] = (
    penalties.METHODS | cross_validation.METHODS | nested_cv.METHODS | bootstrap.METHODS
)
BOOTSTRAP = tuple(bootstrap.METHODS)
_FROM_THE_FIT_TO_ALL_ROWS = ("train", "cp", "gcv", "covariance", "boot_optimism", "boot632", "boot632plus")
_DEFAULT_FOLDS = 10


def outcome(trial: Trial, name: str) -> Outcome:
    found = METHODS[name].compute(trial)
    return trial.from_one_fit(found) if name in _FROM_THE_FIT_TO_ALL_ROWS else found


def wanted(methods: Any, procedure: Procedure, plan: MethodOptions) -> tuple[str, ...]:
    """Those named, or those that would run by default if the data allow."""
    if methods is None:
        return tuple(name for name, method in METHODS.items() if method.by_default(procedure, plan))
    return tuple(dict.fromkeys(checks.one_of("methods", name, METHODS) for name in checks.listed(methods)))


def valid(trial: Trial, named: bool) -> tuple[str, ...]:
    """Refuse a method that was `named` but cannot run; otherwise leave it out."""
    trial.procedure.check(trial.block)
    if trial.plan.folds.count != _DEFAULT_FOLDS:
        trial.plan.folds.require_enough(trial.block.sample)
    names = []
    for name in trial.methods:
        try:
            METHODS[name].check(trial)
            names.append(name)
        except ValueError:
            if named:
                raise
    if any(METHODS[name].refits(trial.procedure, trial.plan) for name in names):
        trial.procedure.check_refits(trial.block)
    return tuple(names)


def refits(names: tuple[str, ...], procedure: Procedure, plan: MethodOptions) -> int:
    """For one data set. The bootstrap methods share theirs."""
    counts = {name: METHODS[name].refits(procedure, plan) for name in names}
    shared = max((counts.pop(name) for name in BOOTSTRAP if name in counts), default=0)
    return shared + sum(counts.values())
