"""Whether a cell's saved replicates are those that the present call would compute.

The options and procedures are compared by value, but a truth is the result of a function, and a
Custom model is one. So each cell stores a description of them. Where it matches, the work is reused.
Where only the code differs, or the description cannot say, saved replicates are computed again.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._basics import tolerances
from .._engine.batches import GROUPS, Batch
from .._engine.run import run
from .._engine.target import RunsOn, running_on
from .._simulation.experiment import Experiment
from .._simulation.summary import Summary, absorb
from .._simulation.tally import Tally
from . import provenance
from .cell_store import CellStore, Saved
from .folder import Folder
from .plan import StudyPlan

_SAMPLED_REPLICATES = 200


def require_same_work(plan: StudyPlan, folder: Folder) -> None:
    for cell in plan.cells:
        store = folder.store(cell)
        saved = store.saved(keep=False)
        if saved and not _is_same_work(store, saved, plan.experiment(cell)):
            raise ValueError(
                f"{folder.path} holds other work for ({cell}) than this call would do: the truth, a function "
                "or the version of mcassess has changed. Give another folder."
            )


def _is_same_work(store: CellStore, saved: list[Saved], experiment: Experiment) -> bool:
    before = store.description()
    described = (before or {}).get("procedures", saved[0].procedures)
    present = provenance.description(experiment.only(described))
    if before is not None and not provenance.same_truth(before, present):
        return False
    if before is None or not _code_is_comparable(before, present):
        first = saved[0]
        groups = max(1, GROUPS * _SAMPLED_REPLICATES // (first.stop - first.start))
        return _agrees(store, experiment, first, groups)
    if before["code"] == present["code"]:
        return True
    return all(_agrees(store, experiment, piece, GROUPS) for piece in saved)


def _code_is_comparable(before: dict[str, Any], present: dict[str, Any]) -> bool:
    return before["versions"] == present["versions"] and None not in (before["code"], present["code"])


def _agrees(store: CellStore, experiment: Experiment, piece: Saved, groups: int) -> bool:
    """Compute again the replicates in a piece's first jackknife groups, whose means it holds."""
    replicates = np.arange(piece.start, piece.stop)
    replicates = replicates[replicates % GROUPS < groups]
    found = computed_again(experiment.only(piece.procedures).keeping(), replicates)
    used = (np.arange(GROUPS) < groups)[None].astype(float)
    kept = store.kept_rows(piece, "coefs")
    for name, summary in piece.summaries().items():
        if not _same_means(summary.tally.pooled(used), found[name].tally.pooled()):
            return False
        if (
            kept is not None and found[name].coefs
        ):  # the errors of least squares are the same whatever the true slopes
            rows = kept[(kept["procedure"] == name) & kept["replicate"].isin(replicates)]
            if not _same_coefs(rows, np.concatenate(found[name].coefs)):
                return False
    return True


def computed_again(experiment: Experiment, replicates: np.ndarray) -> dict[str, Summary]:
    def work(batch: Batch) -> dict[str, Summary]:
        return experiment(Batch.of(replicates[batch.ids[: batch.count]]))

    totals: dict[str, Summary] = {}
    is_users = experiment.runs_on is RunsOn.JAX
    with running_on(RunsOn.JAX if is_users else RunsOn.NUMPY):  # nothing else is worth compiling for so few
        pace = replace(experiment.pace, traceable=False)
        batches = pace.batches(len(replicates))
        values = pace.values_in_flight(batches.padded)
        run(work, batches, lambda _, part: absorb(totals, part), values=values, remote=True)
    return totals


def _same_means(before: Tally, present: Tally) -> bool:
    if before.mean.shape != present.mean.shape or not np.array_equal(before.count, present.count):
        return False
    spread = np.sqrt(np.einsum("usqq->usq", before.comoment) / np.maximum(before.count, 1)[..., None])
    errors = abs(before.mean[..., :2]).max(-1, keepdims=True)  # the scale for what is 0 but for rounding
    size = abs(before.mean) + spread + tolerances.ROUNDING_OF_FIGURES * errors
    return not (abs(before.mean - present.mean) > tolerances.ROUNDING_OF_FIGURES * size).any()


def _same_coefs(rows: pd.DataFrame, coefs: np.ndarray) -> bool:
    """Compares a kept frame, whose coefficients follow the column `replicate`, with (R, S, q) values."""
    present = coefs.reshape(-1, coefs.shape[2])
    first = list(rows.columns).index("replicate") + 1
    before = rows.iloc[:, first : first + present.shape[1]].to_numpy(float)
    if before.shape != present.shape:
        return False
    size = np.fmax.reduce(abs(before), 0, initial=0)
    return not (abs(before - present) > tolerances.ROUNDING_OF_FIGURES * size).any()
