"""`study`."""

import contextlib
import importlib.metadata
import inspect
import os
import platform
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .._basics import checks
from .._engine.fork import survives_fork
from .._engine.options import OPTIONS
from .._engine.random import choose_seed
from .._engine.target import RunsOn, job, job_targets
from .._methods.options import MethodOptions
from .._results.cell_tables import CellTables, joined, kept_frames
from .._results.estimates import warn_of_failures
from .._results.study import Study
from .._simulation.experiment import Experiment
from .._simulation.setup import Setup, named_procedures
from .._simulation.summary import Layout
from .._simulation.truth import Truth
from .._studies import provenance, runner
from .._studies.folder import KEPT, Folder, saved_seed
from .._studies.grid import Cell, cells, described
from .._studies.runner import CellRun
from .load import load
from .targets import checked_targets, require_reachable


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
    """Run `simulate` in every cell of a grid. A cell's draws depend on the seed and its own values.

    Args:
        truth: A function from a cell's values, as keywords, to a `Truth`.
        grid: {name: values}, which are crossed; or a list of {name: value}.
        n_replicates: For each cell; with `target_mcse`, the most.
        target_mcse: {quantity: MCSE}. A cell stops once every procedure is that precise.
        constants: More keywords for `truth`, the same in every cell and without a column.
        out: A folder to save the work in as it goes. The same call then resumes, and a larger one
            reuses it.
        keep: Whether to keep each replicate; with `out`, in Parquet files.
        seed: By default the folder's, or a new one.
        spec: Text to store in the record.
        options: Those of `simulate`.
    """
    if not callable(truth):
        raise ValueError(
            f"truth={checks.brief(truth)} is not allowed: give a function from grid values to a Truth."
        )
    every = cells(grid, constants)
    most = checks.whole_number("n_replicates", n_replicates)
    procedures = named_procedures(procedures)
    targets = checked_targets(target_mcse)
    path = None if out is None else Path(out)
    seed = choose_seed(saved_seed(path) if seed is None and path is not None else seed)

    def experiment_of(cell: Cell) -> tuple[Experiment, dict[str, Layout]]:
        experiment = Experiment.of(
            Setup.of(truth(**cell.arguments), cell.key(seed), procedures, keep=keep, **options)
        )
        return experiment, experiment.layouts

    def quietly_again(cell: Cell) -> tuple[Experiment, dict[str, Layout]]:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the survey gave them
            return experiment_of(cell)

    costs, runs_on = _survey(every, experiment_of, targets)
    identity = {"seed": seed, "procedures": described(procedures), **described(_changed(options))}
    record = {
        "identity": identity,
        "axes": list(every[0].values),
        "grid": described(grid),
        "constants": described(constants),
        "n_replicates": most,
        "target_mcse": targets,
        "spec": spec,
    }
    gathered = CellTables(targets)
    with (
        contextlib.nullcontext() if path is None else Folder.locked(path) as folder,
        job(most * sum(costs), runs_on),
    ):
        record |= _environment()
        if folder is not None:
            folder.require(identity)
            record["identity"] = folder.identity
            if isinstance(folder.identity.get("methods"), list):  # saved pieces have them in that order
                options["methods"] = folder.identity["methods"]
            for cell in filter(folder.has_pieces, every):
                provenance.require_same_work(folder, cell, quietly_again(cell)[0])
            folder.begin(record)

        def start(cell: Cell) -> CellRun:
            experiment, layouts = quietly_again(cell)
            if folder is not None:
                folder.describe(cell, provenance.description(experiment))
            first = runner.first_round(most, bool(targets))
            return CellRun(cell, experiment, layouts, folder, kept_frames if keep else None, first)

        with contextlib.closing(
            runner.Runner(costs, most, gathered.excess).finished(map(start, every))
        ) as done:
            for one in done:
                gathered.add(one)
        found = gathered.frames()
        if folder is not None:
            record["kept"] = (
                {kind: [files[kind] for files in gathered.kept] for kind in KEPT} if keep else None
            )
            folder.finish(record, found)
    warn_of_failures(found["cells"].n_failed.sum())
    if targets and (missed := (~found["cells"].on_target).sum()):
        checks.warn(
            f"{missed} cells did not reach target_mcse within n_replicates={most}. "
            "Raise that and, where new rows are sampled, n_population."
        )
    if path is not None:
        return load(path)
    in_memory = {kind: joined([piece[kind] for piece in gathered.kept]) for kind in KEPT if keep}
    return Study(
        cells=found["cells"],
        record=record,
        _summary=found["summary"],
        _estimators=found["estimators"],
        _kept=in_memory.get,
    )


def _survey(
    every: list[Cell], experiment_of: Callable, targets: dict[str, float]
) -> tuple[list[float], RunsOn]:
    """Find every mistake before any work. Gives each cell's cost, and what they ask of the back end."""
    costs = []
    needs = []
    for cell in every:
        try:
            experiment, layouts = experiment_of(cell)
            require_reachable(targets, experiment, layouts)
        except ValueError as error:
            raise ValueError(f"In the cell ({cell}): {error}" if cell.values else str(error)) from error
        costs.append(experiment.setup.seconds)
        needs.append(experiment.setup.runs_on)
    return costs, RunsOn.together(needs)


def _changed(options: dict[str, Any]) -> dict[str, Any]:
    """Writing out a default does not make another study."""
    known = {**inspect.signature(Setup.of).parameters, **inspect.signature(MethodOptions.of).parameters}
    return {
        name: value for name, value in options.items() if described(value) != described(known[name].default)
    }


def _environment() -> dict[str, Any]:
    versions = {
        name: importlib.metadata.version(name) for name in ("mcassess", "jax", "jaxlib", "numpy", "pandas")
    }
    device = ", ".join(one.device.device_kind if one.compiled else "cpu (NumPy)" for one in job_targets())
    where = device if OPTIONS.get().client is None else f"a Dask cluster, coordinated from {device}"
    return {"versions": versions | {"python": platform.python_version()}, "device": where}
