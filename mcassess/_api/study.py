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

import numpy as np

from .._data.truth import Truth
from .._engine import checks
from .._engine.keys import choose_seed
from .._engine.run import job
from .._engine.settings import SETTINGS, devices
from .._methods.experiment import Experiment, Layout, named_procedures
from .._methods.trial import Plan
from .._results.cell_tables import CellTables, joined, kept_frames
from .._results.study import Study
from .._studies import runner
from .._studies.folder import KEPT, Folder, read_record
from .._studies.grid import Cell, cells, described
from .._studies.runner import CellRun
from .common import warn_of_failures
from .load import load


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
    every, most, procedures = (
        cells(grid, constants),
        checks.whole_number("n_replicates", n_replicates),
        named_procedures(procedures),
    )
    if not isinstance(target_mcse, Mapping | None):
        raise ValueError(
            f"target_mcse={target_mcse!r} names no quantity. Give, for instance, {{'in_sample': 0.01}}."
        )
    targets = {
        name: checks.number(f"target_mcse for {name}", value) for name, value in (target_mcse or {}).items()
    }
    path = None if out is None else Path(out)
    saved = None if path is None else read_record(path)
    seed = choose_seed(saved["identity"]["seed"] if seed is None and saved else seed)

    def experiment_of(cell: Cell) -> tuple[Experiment, dict[str, Layout]]:
        try:
            experiment = Experiment.of(
                truth(**cell.arguments), cell.key(seed), procedures, keep=keep, **options
            )
            return experiment, experiment.check()
        except ValueError as error:
            raise ValueError(f"In the cell ({cell}): {error}" if cell.values else str(error)) from error

    costs, needs_jax, probes = _survey(every, experiment_of, targets, path is not None and path.exists())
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
        job(most * sum(costs), needs_jax),
    ):
        record |= _environment()
        if folder is not None:
            folder.require(identity)
            for cell, probe in probes:
                folder.saved(cell, probe, False)
            folder.begin(record)

        def start(cell: Cell) -> CellRun:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # the survey gave them
                first = runner.first_round(most, bool(targets))
                return CellRun(cell, *experiment_of(cell), folder, kept_frames if keep else None, first)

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
        checks.warn(f"{missed} cells did not reach target_mcse within n_replicates={most}. Raise it.")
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
    every: list[Cell], experiment_of: Callable, targets: dict[str, float], resuming: bool
) -> tuple[list[float], bool, list[tuple[Cell, np.ndarray]]]:
    """Find every mistake before any work. Gives each cell's cost, whether any needs JAX, and probes."""
    costs, needs_jax, probes = [], False, []
    for cell in every:
        experiment, layouts = experiment_of(cell)
        reported = list(dict.fromkeys(name for layout in layouts.values() for name in layout.reported))
        for name in targets:
            checks.one_of("target_mcse", name, reported)
        costs.append(experiment.seconds)
        needs_jax |= experiment.needs_jax
        if resuming:
            probes.append((cell, experiment.probe()))
    return costs, needs_jax, probes


def _changed(options: dict[str, Any]) -> dict[str, Any]:
    """Writing out a default does not make another study."""
    known = {**inspect.signature(Experiment.of).parameters, **inspect.signature(Plan.of).parameters}
    return {
        name: value for name, value in options.items() if described(value) != described(known[name].default)
    }


def _environment() -> dict[str, Any]:
    versions = {
        name: importlib.metadata.version(name) for name in ("mcassess", "jax", "jaxlib", "numpy", "pandas")
    }
    device = ", ".join(device.device_kind if device else "cpu (NumPy)" for device in devices())
    where = device if SETTINGS.get().client is None else f"a Dask cluster, coordinated from {device}"
    return {"versions": versions | {"python": platform.python_version()}, "device": where}
