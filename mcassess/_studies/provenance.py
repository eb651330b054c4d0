"""Whether a cell's saved replicates are those that the present call would compute.

The options and procedures are compared by value, but a truth is the result of a function, and a
Custom model is one. So each cell stores a description of them. Where it matches, the work is reused.
Where it does not, or cannot say, saved replicates are computed again and compared.
"""

import importlib.metadata
from dataclasses import replace
from typing import Any

import numpy as np

from .._engine.budget import Blocks, Draws
from .._engine.run import run
from .._kernels.losses import GROUPS
from .._methods.experiment import Experiment, Summary, absorb
from . import pieces
from .folder import Folder, Saved
from .grid import Cell

_SAMPLED_REPLICATES = 200
_ROUNDING_OF_FIGURES = 1e-7


def description(experiment: Experiment) -> dict[str, Any]:
    """As JSON. `code` is None where some of it cannot be seen into."""
    digests = [program.trace.digest for program in experiment.programs]
    packages = ["mcassess", "jax"] if digests else ["mcassess"]
    return {
        "versions": {name: importlib.metadata.version(name) for name in packages},
        "code": None if None in digests or experiment.has_foreign_procedure else digests,
        "numbers": {name: _sketch(array) for name, array in experiment.parameters.items()},
    }


def _sketch(array: np.ndarray) -> list:
    """Each column's mean, spread and pattern. Unlike a hash, these survive another machine's rounding."""
    columns = array.reshape(len(array), -1).astype(float)
    mean = columns.mean(0)
    pattern = np.sin(np.arange(1, len(columns) + 1)) @ (columns - mean) / np.sqrt(len(columns))
    return [mean.tolist(), columns.std(0).tolist(), pattern.tolist()]


def _same_numbers(saved: dict[str, list], present: dict[str, list]) -> bool:
    if saved.keys() != present.keys():
        return False
    for name, sketch in present.items():
        mean, spread, _ = np.array(sketch)
        if np.shape(saved[name]) != np.shape(sketch):
            return False
        if (abs(np.subtract(saved[name], sketch)) > 1e-14 * abs(mean) + 1e-11 * spread).any():
            return False
    return True


def require_same_work(folder: Folder, cell: Cell, experiment: Experiment) -> None:
    saved = sorted(folder.saved(cell, keep=False))
    if not saved:
        return
    before = folder.description(cell)
    present = description(experiment)
    if before is None:
        same = _a_sample_agrees(experiment, saved[0])
    elif not _same_numbers(before["numbers"], present["numbers"]):
        same = _all_agree(experiment, saved)
    elif before["versions"] != present["versions"] or None in (before["code"], present["code"]):
        same = _a_sample_agrees(experiment, saved[0])
    else:
        same = before["code"] == present["code"] or _all_agree(experiment, saved)
    if not same:
        raise ValueError(
            f"{folder.path} holds other figures for ({cell}) than this call computes: the truth, a function "
            "or the version of mcassess has changed. Give another folder."
        )


def _all_agree(experiment: Experiment, saved: list[Saved]) -> bool:
    return all(_agrees(experiment, piece, GROUPS) for piece in saved)


def _a_sample_agrees(experiment: Experiment, piece: Saved) -> bool:
    groups = GROUPS * _SAMPLED_REPLICATES // (piece.stop - piece.start)
    return _agrees(experiment, piece, max(1, groups))


def _agrees(experiment: Experiment, piece: Saved, groups: int) -> bool:
    """Compute again the replicates in a piece's first jackknife groups, whose means it holds."""
    replicates = np.arange(piece.start, piece.stop)
    replicates = replicates[replicates % GROUPS < groups]
    found: dict[str, Summary] = {}

    def work(draws: Draws) -> dict[str, Summary]:
        return experiment(replace(draws, listed=replicates[draws.ids]))

    size = experiment.block_size()
    blocks = Blocks(len(replicates), size)
    run(work, blocks, lambda _, part: absorb(found, part), values=size * experiment.values, remote=True)

    used = (np.arange(GROUPS) < groups)[None].astype(float)
    for name, summary in pieces.decode(piece.path.read_bytes()).items():
        before = summary.tally.pooled(used)
        present = found[name].tally.pooled()
        if before.mean.shape != present.mean.shape or not np.array_equal(before.count, present.count):
            return False
        spread = np.sqrt(np.einsum("usqq->usq", before.comoment) / np.maximum(before.count, 1)[..., None])
        size_of_errors = 1e-7 * abs(before.mean[..., 1:2])  # for what is 0 but for rounding
        allowed = _ROUNDING_OF_FIGURES * (abs(before.mean) + spread + size_of_errors)
        if (abs(before.mean - present.mean) > allowed).any():
            return False
    return True
