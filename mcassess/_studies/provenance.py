"""A description of what a cell's replicates are computed from: its truth, and the user's code."""

from typing import Any

import numpy as np

from .._basics import checks, tolerances
from .._basics.version import version_of
from .._families.gaussian import Gaussian
from .._metrics.on_means import as_given_by_user
from .._metrics.own_loss import OwnLoss
from .._procedures.estimator.procedure import Estimator
from .._schemes.base import Splitting
from .._schemes.checked import CheckedFolds, CheckedResamples
from .._schemes.folds import GivenFolds
from .._schemes.listed import ListedSplits
from .._simulation.experiment import Experiment
from .._simulation.setup import Setup
from .._user_code.functions import Program


def description(experiment: Experiment) -> dict[str, Any]:
    """As JSON. `code` is None where some of it cannot be seen into."""
    setup = experiment.setup
    digests = [program.trace.digest for program in _programs(setup)]
    packages = ["mcassess", "jax"] if digests else ["mcassess"]
    return {
        "versions": {name: version_of(name) for name in packages},
        "code": None if None in digests or _has_users_classes(setup) else digests,
        "procedures": sorted(setup.fitters),
        "columns": list(setup.data.sample.terms.columns),
        "numbers": {name: _sketch(array) for name, array in _parameters(setup).items()},
    }


def _programs(setup: Setup) -> list[Program]:
    """The user's functions that it runs."""
    programs = list(setup.data.programs)
    programs.extend(
        metric.function
        for metric in map(as_given_by_user, setup.options.metrics)
        if isinstance(metric, OwnLoss)
    )
    for name in sorted(setup.fitters):
        programs.extend(setup.fitters[name].traits.programs)
    return programs


def _has_users_classes(setup: Setup) -> bool:
    """Their code is not among the programs."""
    procedures = setup.procedures.values()
    metrics = map(as_given_by_user, setup.options.metrics)
    return (
        isinstance(setup.options.folds, CheckedFolds)
        or isinstance(setup.options.resamples.scheme, CheckedResamples)
        or any(not checks.is_ours(one) for one in (*procedures, setup.data.family, *metrics))
        or any(isinstance(procedure, Estimator) for procedure in procedures)
        or any(isinstance(getattr(procedure, "folds", None), Splitting) for procedure in procedures)
    )


def _parameters(setup: Setup) -> dict[str, np.ndarray]:
    """The numbers that decide its results, other than those that a user gave as options."""
    source = setup.data.source
    folds = setup.options.folds
    optional = {
        "support": source.support,
        "units": source.column_units,
        "folds": folds.by_row if isinstance(folds, GivenFolds) else None,
        "splits": folds.roles.T if isinstance(folds, ListedSplits) else None,
    }
    found = source.parameters | {name: array for name, array in optional.items() if array is not None}
    found["sigma"] = setup.data.sigma
    found["n"] = np.array([source.n])
    family = setup.data.family
    noise = family.noise if isinstance(family, Gaussian) else f"{family.name}, {setup.options.scoring.label}"
    if not isinstance(noise, Program):
        found[f"noise {noise}"] = np.ones(1)
    return {name: array for name, array in found.items() if array.size}


def _sketch(array: np.ndarray) -> list:
    """Each column's mean, spread and pattern. Unlike a hash, these survive another machine's rounding."""
    columns = array.reshape(len(array), -1).astype(float)
    mean = columns.mean(0)
    pattern = np.sin(np.arange(1, len(columns) + 1)) @ (columns - mean) / np.sqrt(len(columns))
    return [mean.tolist(), columns.std(0).tolist(), pattern.tolist()]


def same_truth(saved: dict[str, Any], present: dict[str, Any]) -> bool:
    return saved["columns"] == present["columns"] and _same_numbers(saved["numbers"], present["numbers"])


def _same_numbers(saved: dict[str, list], present: dict[str, list]) -> bool:
    if saved.keys() != present.keys():
        return False
    for name, sketch in present.items():
        mean, spread, _ = np.array(sketch)
        if np.shape(saved[name]) != np.shape(sketch):
            return False
        allowed = tolerances.ROUNDING_OF_MEAN * abs(mean) + tolerances.ROUNDING_OF_SPREAD * spread
        if (abs(np.subtract(saved[name], sketch)) > allowed).any():
            return False
    return True
