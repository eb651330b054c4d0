"""`study`."""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._basics import checks
from .._engine.fork import survives_fork
from .._engine.target import job
from .._results import tables
from .._results.cell_tables import CellTables, joined, kept_frames
from .._results.estimates import warn_of_failures
from .._results.replicate import Replicate
from .._results.study import Study
from .._simulation.truth import Truth
from .._studies.folder import Folder, locked
from .._studies.plan import StudyPlan
from .._studies.reuse import computed_again, require_same_work
from .._studies.runner import finished_cells
from .load import load


@survives_fork
def study(
    truth: Callable[..., Truth],
    grid: Any,
    procedures: Any = None,
    *,
    n_replicates: int = 10_000,
    target_mcse: Mapping[str, float] | None = None,
    constants: Mapping[str, Any] | None = None,
    out: str | os.PathLike | None = None,
    keep: bool = False,
    seed: int | None = None,
    spec: str | None = None,
    **options: Any,
) -> Study:
    """Run a simulation in every cell of a grid of settings, such as sample sizes and noise levels.

    Each cell is a call of `simulate`. Its draws depend on the seed and its own values.

    Args:
        truth: A function from a cell's values, as keywords, to a `Truth`.
        grid: {name: values}, which are crossed; or a list of {name: value}.
        procedures: A way to obtain a model, such as `Lasso()`; or {name: procedure}. By default, a plain fit.
        n_replicates: Data sets for each cell; with `target_mcse`, the most.
        target_mcse: {quantity: Monte Carlo standard error}. A cell stops once every procedure is that
            precise, by every metric.
        constants: More keywords for `truth`, the same in every cell and without a column.
        out: A folder to save the work in as it goes. The same call then resumes, and one with more cells,
            replicates or procedures reuses it.
        keep: Whether to keep each replicate; with `out`, in Parquet files.
        seed: A whole number that fixes every random draw. By default the folder's, or a new one.
        spec: Text to store in the study's `record`.
        options: Keywords of `simulate`, such as `methods`, `metrics` and `formula`.

    Returns:
        A `Study`, with tables and plots over the grid.

    Examples:
        >>> import mcassess as mca
        >>> def truth(n):
        ...     return mca.Truth.gaussian(n, [2, -1, 0, 0, 0, 0])
        >>> found = mca.study(truth, {"n": [20, 80]}, {"all": mca.OLS()}, n_replicates=500, seed=1)
        >>> found.table()["all"].round(2).to_dict()  # the error on new rows, by n
        {20: 1.59, 80: 1.1}
    """
    path = None if out is None else Path(out)
    plan = StudyPlan.of(
        truth,
        grid,
        procedures,
        n_replicates=n_replicates,
        target_mcse=target_mcse,
        constants=constants,
        path=path,
        keep=keep,
        seed=seed,
        spec=spec,
        options=options,
    )
    found, error = _run_in_memory(plan) if path is None else _run_in_folder(plan, path)
    warn_of_failures(found.cells.n_failed.sum(), error)
    if plan.stopping.targets and (missed := (~found.cells.on_target).sum()):
        checks.warn(
            f"{missed} cells did not reach target_mcse within n_replicates={plan.stopping.most}. "
            "Raise that and, where new rows are sampled, n_population."
        )
    found._replay = functools.partial(_replayed, plan)
    return found


def _replayed(plan: StudyPlan, row: int, replicate: int) -> Replicate:
    cell = plan.cells[row]
    experiment = plan.experiment(cell).keeping()
    with job(runs_on=experiment.setup.runs_on):
        summaries = computed_again(experiment, np.array([replicate]))
    frames = {
        table: tables.by_procedure(functools.partial(table, first=replicate), experiment.layouts, summaries)
        for table in (tables.replicates, tables.coefs)
    }
    X, y = experiment.setup.data(replicate)
    return Replicate(
        cell=str(cell),
        replicate=replicate,
        seed=plan.recipe.seed,
        X=X,
        y=y,
        coefs=frames[tables.coefs],
        _quantities=frames[tables.replicates],
    )


def _run_in_memory(plan: StudyPlan) -> tuple[Study, str | None]:
    """With the first error that an estimator raised."""
    with job(plan.survey.workload, plan.survey.runs_on):
        record = plan.record()
        found = _run_cells(plan, None)
    kept = {kind: joined(pieces) for kind, pieces in found.kept.items()}
    return Study._of(record, found.frames, kept.get), found.first_error


def _run_in_folder(plan: StudyPlan, path: Path) -> tuple[Study, str | None]:
    with locked(path), job(plan.survey.workload, plan.survey.runs_on):
        folder = Folder.of(path, plan.identity)
        plan = plan.saved_as(folder.identity)
        require_same_work(plan, folder)
        record = plan.record()
        folder.begin(record)
        found = _run_cells(plan, folder)
        folder.finish(record, found.frames, found.kept)
    return load(path), found.first_error


def _run_cells(plan: StudyPlan, folder: Folder | None) -> CellTables:
    with contextlib.closing(finished_cells(plan, folder, kept_frames)) as runs:
        return CellTables.of(runs)
