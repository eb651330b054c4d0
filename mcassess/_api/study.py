"""`study` and `load`."""

import contextlib
import functools
import importlib.metadata
import inspect
import os
import platform
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._data.truth import Truth
from .._engine import checks
from .._engine.keys import choose_seed
from .._engine.run import job
from .._engine.settings import SETTINGS, devices
from .._methods.experiment import Experiment, Layout, Summary, named_procedures
from .._methods.trial import Plan
from .._results import tables
from .._results.study import Study
from .._studies import runner
from .._studies.folder import KEPT, Folder, read_record, read_table
from .._studies.grid import Cell, cells, described
from .._studies.runner import CellRun
from .common import warn_of_failures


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

    costs, needs_jax, probes = [], False, []
    for cell in every:  # find every mistake before any work
        experiment, layouts = experiment_of(cell)
        for name in targets:
            checks.one_of(
                "target_mcse",
                name,
                list(dict.fromkeys(q for layout in layouts.values() for q in layout.reported)),
            )
        costs.append(experiment.seconds)
        needs_jax |= experiment.needs_jax
        probes.append((cell, experiment.probe()) if path is not None and path.exists() else None)

    identity = {"seed": seed, "procedures": described(procedures), **described(_changed(options))}
    record = {
        "identity": identity,
        "axes": list(every[0].values),
        "grid": described(grid),
        "constants": described(constants),
    }
    record |= {"n_replicates": most, "target_mcse": targets, "spec": spec}
    frames: dict[str, list[pd.DataFrame]] = {"summary": [], "estimators": [], "cells": []}
    kept: list[dict] = []

    def finish(one: CellRun) -> None:
        failed, lost_rank = sum(summary.counts for summary in one.totals.values())  # type: ignore[misc]
        counts = pd.DataFrame({"n_replicates": [one.done], "n_failed": failed, "n_rank_deficient": lost_rank})
        frames["cells"].append(
            _labelled(one.cell, counts.assign(on_target=_excess(targets, one) <= 1) if targets else counts)
        )
        for name, table in (("summary", tables.quantities), ("estimators", tables.estimators)):
            frames[name].append(_labelled(one.cell, tables.by_procedure(table, one.layouts, one.totals)))
        kept.extend(one.kept)

    with (
        contextlib.nullcontext() if path is None else Folder.locked(path) as folder,
        job(most * sum(costs), needs_jax),
    ):
        record |= _environment()
        if folder is not None:
            folder.require(identity)
            for cell, probe in filter(None, probes):
                folder.saved(cell, probe, False)
            folder.begin(record)

        def start(cell: Cell) -> CellRun:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # they were given above
                return CellRun(
                    cell,
                    *experiment_of(cell),
                    folder,
                    _kept_frames if keep else None,
                    runner.first_round(most, bool(targets)),
                )

        with contextlib.closing(
            runner.Runner(costs, most, functools.partial(_excess, targets)).finished(map(start, every))
        ) as done:
            for one in done:
                finish(one)
        found = {name: _joined(parts) for name, parts in frames.items()}
        if folder is not None:
            record["kept"] = {kind: [files[kind] for files in kept] for kind in KEPT} if keep else None
            folder.finish(record, found)
    warn_of_failures(found["cells"].n_failed.sum())
    if targets and not found["cells"].on_target.all():
        checks.warn(
            f"{(~found['cells'].on_target).sum()} cells did not reach target_mcse "
            f"within n_replicates={most}. Raise it."
        )
    if path is not None:
        return load(path)
    in_memory = {kind: _joined([piece[kind] for piece in kept]) for kind in KEPT if keep}
    return Study(
        cells=found["cells"],
        record=record,
        _summary=found["summary"],
        _estimators=found["estimators"],
        _kept=in_memory.get,
    )


def load(path: str | os.PathLike) -> Study:
    """Open the folder of a finished study."""
    folder = Path(path).absolute()
    record = read_record(folder)
    if record is None or "tables" not in record:
        problem = "no readable study" if record is None else "a study that has not finished"
        raise ValueError(
            f"{path} holds {problem}. Run the study with this folder as out; it resumes what is there."
        )
    found = {name: read_table(folder, file) for name, file in record["tables"].items()}
    kept = functools.partial(_read_kept, folder, record["kept"])
    return Study(
        cells=found["cells"],
        record=record,
        _summary=found["summary"],
        _estimators=found["estimators"],
        _kept=kept,
    )


def _changed(options: dict[str, Any]) -> dict[str, Any]:
    """Writing out a default does not make another study."""
    known = {**inspect.signature(Experiment.of).parameters, **inspect.signature(Plan.of).parameters}
    return {
        name: value for name, value in options.items() if described(value) != described(known[name].default)
    }


def _read_kept(folder: Path, files: dict[str, list[str]] | None, kind: str) -> pd.DataFrame | None:
    return None if files is None else _joined([read_table(folder, name) for name in files[kind]])


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """An axis that mixes text and numbers becomes text, which Parquet can hold."""
    frame = pd.concat(frames, ignore_index=True)
    return frame.astype(
        {
            name: str
            for name in frame
            if frame[name].dtype == object and pd.api.types.infer_dtype(frame[name]).startswith("mixed")
        }
    )


def _labelled(cell: Cell, frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns={axis: f"{axis} (result)" for axis in cell.values})
    return pd.concat([pd.DataFrame(cell.labels, frame.index), frame], axis=1)


def _kept_frames(one: CellRun, piece: dict[str, Summary], first: int) -> dict[str, pd.DataFrame]:
    made = {
        kind: tables.by_procedure(functools.partial(getattr(tables, kind), first=first), one.layouts, piece)
        for kind in KEPT
    }
    return {kind: _labelled(one.cell, frame) for kind, frame in made.items()}


def _excess(targets: dict[str, float], one: CellRun) -> float:
    if not targets:
        return 0.0
    found = (tables.means(one.layouts[name], summary) for name, summary in one.totals.items())
    ratios = [
        np.max(means[name][1]) / target
        for means in found
        for name, target in targets.items()
        if name in means
    ]
    return float(np.nan_to_num(np.max(ratios), nan=np.inf, posinf=1e9))


def _environment() -> dict[str, Any]:
    versions = {
        name: importlib.metadata.version(name) for name in ("mcassess", "jax", "jaxlib", "numpy", "pandas")
    }
    device = ", ".join(device.device_kind if device else "cpu (NumPy)" for device in devices())
    where = device if SETTINGS.get().client is None else f"a Dask cluster, coordinated from {device}"
    return {"versions": versions | {"python": platform.python_version()}, "device": where}
