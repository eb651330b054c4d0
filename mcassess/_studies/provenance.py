"""Whether a cell's saved replicates are those that the present call would compute.

The options and procedures are compared by value, but a truth is the result of a function, and a
Custom model is one. So each cell stores a description of them. Where it matches, the work is reused.
Where only the code differs, or the description cannot say, saved replicates are computed again.
"""

import functools
import importlib.metadata
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._engine.batches import GROUPS, Batch, Batches
from .._engine.run import run
from .._metrics.own_loss import OwnLoss
from .._schemes.base import Splitting
from .._schemes.checked import CheckedFolds, CheckedResamples
from .._schemes.folds import GivenFolds
from .._simulation.experiment import Experiment
from .._simulation.setup import Setup
from .._simulation.summary import Summary, absorb
from .._simulation.tally import Tally
from .._user_code.functions import Program
from . import pieces
from .folder import Folder, Saved
from .grid import Cell

_SAMPLED_REPLICATES = 200
_ROUNDING_OF_FIGURES = 1e-7


def description(experiment: Experiment) -> dict[str, Any]:
    """As JSON. `code` is None where some of it cannot be seen into."""
    setup = experiment.setup
    digests = [program.trace.digest for program in _programs(setup)]
    packages = ["mcassess", "jax"] if digests else ["mcassess"]
    return {
        "versions": {name: _version(name) for name in packages},
        "code": None if None in digests or _has_users_classes(setup) else digests,
        "columns": list(setup.data.sample.terms.columns),
        "numbers": {name: _sketch(array) for name, array in _parameters(setup).items()},
    }


_version = functools.cache(importlib.metadata.version)


def _programs(setup: Setup) -> list[Program]:
    """The user's functions that it runs."""
    programs = list(setup.data.programs)
    if isinstance(setup.loss, OwnLoss):
        programs.append(setup.loss.function)
    for name in sorted(setup.fitters):
        programs.extend(setup.fitters[name].traits.programs)
    return programs


def _has_users_classes(setup: Setup) -> bool:
    """Their code is not among the programs."""
    procedures = setup.procedures.values()
    return (
        isinstance(setup.options.folds, CheckedFolds)
        or isinstance(setup.options.resamples.scheme, CheckedResamples)
        or any(not type(procedure).__module__.startswith("mcassess.") for procedure in procedures)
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
    }
    found = source.parameters | {name: array for name, array in optional.items() if array is not None}
    found["sigma"] = setup.data.sigma
    found["n"] = np.array([source.n])
    noise = setup.data.family.noise
    if not isinstance(noise, Program):
        found[f"noise {noise}"] = np.ones(1)
    return {name: array for name, array in found.items() if array.size}


def _sketch(array: np.ndarray) -> list:
    """Each column's mean, spread and pattern. Unlike a hash, these survive another machine's rounding."""
    columns = array.reshape(len(array), -1).astype(float)
    mean = columns.mean(0)
    pattern = np.sin(np.arange(1, len(columns) + 1)) @ (columns - mean) / np.sqrt(len(columns))
    return [mean.tolist(), columns.std(0).tolist(), pattern.tolist()]


def _same_truth(saved: dict[str, Any], present: dict[str, Any]) -> bool:
    return saved["columns"] == present["columns"] and _same_numbers(saved["numbers"], present["numbers"])


def _same_numbers(saved: dict[str, list], present: dict[str, list]) -> bool:
    if saved.keys() != present.keys():
        return False
    for name, sketch in present.items():
        mean, spread, _ = np.array(sketch)
        if np.shape(saved[name]) != np.shape(sketch):
            return False
        if (abs(np.subtract(saved[name], sketch)) > 1e-13 * abs(mean) + 1e-11 * spread).any():
            return False
    return True


def require_same_work(folder: Folder, cell: Cell, experiment: Experiment) -> None:
    saved = sorted(folder.saved(cell, keep=False))
    if not saved:
        return
    before = folder.description(cell)
    present = description(experiment)
    experiment = experiment.keeping()
    if before is not None and not _same_truth(before, present):
        same = False
    elif (
        before is None
        or before["versions"] != present["versions"]
        or None in (before["code"], present["code"])
    ):
        first = saved[0]
        groups = max(1, GROUPS * _SAMPLED_REPLICATES // (first.stop - first.start))
        same = _agrees(folder, experiment, first, groups)
    else:
        same = before["code"] == present["code"] or all(
            _agrees(folder, experiment, piece, GROUPS) for piece in saved
        )
    if not same:
        raise ValueError(
            f"{folder.path} holds other work for ({cell}) than this call would do: the truth, a function "
            "or the version of mcassess has changed. Give another folder."
        )


def _agrees(folder: Folder, experiment: Experiment, piece: Saved, groups: int) -> bool:
    """Compute again the replicates in a piece's first jackknife groups, whose means it holds."""
    replicates = np.arange(piece.start, piece.stop)
    replicates = replicates[replicates % GROUPS < groups]
    found: dict[str, Summary] = {}

    def work(draws: Batch) -> dict[str, Summary]:
        return experiment(replace(draws, listed=replicates[draws.ids]))

    size = experiment.batch_size()
    blocks = Batches(len(replicates), size)
    run(work, blocks, lambda _, part: absorb(found, part), values=size * experiment.values, remote=True)

    used = (np.arange(GROUPS) < groups)[None].astype(float)
    kept = folder.kept_coefs(piece)
    for name, summary in pieces.decode(piece.path.read_bytes()).items():
        if not _same_means(summary.tally.pooled(used), found[name].tally.pooled()):
            return False
        if kept is not None:  # the errors of least squares are the same whatever the true slopes
            rows = kept[(kept["procedure"] == name) & kept["replicate"].isin(replicates)]
            if not _same_coefs(rows, np.concatenate(found[name].coefs)):
                return False
    return True


def _same_means(before: Tally, present: Tally) -> bool:
    if before.mean.shape != present.mean.shape or not np.array_equal(before.count, present.count):
        return False
    spread = np.sqrt(np.einsum("usqq->usq", before.comoment) / np.maximum(before.count, 1)[..., None])
    in_sample = abs(before.mean[..., 1:2])  # which sets the scale for a quantity that is 0 but for rounding
    size = abs(before.mean) + spread + _ROUNDING_OF_FIGURES * in_sample
    return not (abs(before.mean - present.mean) > _ROUNDING_OF_FIGURES * size).any()


def _same_coefs(rows: pd.DataFrame, coefs: np.ndarray) -> bool:
    """Compares a kept frame, whose coefficients follow the column `replicate`, with (R, S, q) values."""
    present = coefs.reshape(-1, coefs.shape[2])
    first = list(rows.columns).index("replicate") + 1
    before = rows.iloc[:, first : first + present.shape[1]].to_numpy(float)
    if before.shape != present.shape:
        return False
    size = np.fmax.reduce(abs(before), 0, initial=0)
    return not (abs(before - present) > _ROUNDING_OF_FIGURES * size).any()
