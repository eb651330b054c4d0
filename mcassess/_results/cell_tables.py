"""The tables of a study, gathered cell by cell."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import pandas as pd

from .._simulation.summary import Layout, Summary
from .._studies.cell_run import CellRun
from .._studies.grid import Cell
from . import tables
from .study_tables import column


class CellTables(NamedTuple):
    """What is left of a study's cells once they have run."""

    frames: dict[str, pd.DataFrame]  # by name
    kept: dict[str, list[Any]]  # "replicates" and "coefs": for each piece, a frame or the name of its file
    first_error: str | None  # that an estimator raised

    @classmethod
    def of(cls, runs: Iterable[CellRun]) -> Self:
        """Takes the cells one at a time, so that they need not all be in memory."""
        by_cell: dict[str, list[pd.DataFrame]] = {}
        kept: dict[str, list[Any]] = {}
        error = None
        for run in runs:
            own_error = run.experiment.setup.first_error
            error = error or own_error
            for name, frame in _tables_of(run).items():
                by_cell.setdefault(name, []).append(_labelled(run.cell, frame))
            for kind, pieces in run.kept.items():
                kept.setdefault(kind, []).extend(pieces)
        return cls({name: joined(frames) for name, frames in by_cell.items()}, kept, error)


def _tables_of(run: CellRun) -> dict[str, pd.DataFrame]:
    layouts = run.experiment.layouts
    return {
        "summary": tables.by_procedure(tables.quantities, layouts, run.totals),
        "estimators": tables.by_procedure(tables.estimators, layouts, run.totals),
        "relative_errors": tables.by_procedure(tables.relative_errors, layouts, run.totals),
        "coefficients": tables.by_procedure(tables.coefficients, layouts, run.totals),
        "differences": tables.differences(layouts, run.totals),
        "cells": _counts(run),
    }


def kept_frames(
    cell: Cell, layouts: dict[str, Layout], piece: dict[str, Summary], first: int
) -> dict[str, pd.DataFrame]:
    """The rows of one piece, whose replicates are numbered from `first`."""
    frames = {}
    for kind, table in (("replicates", tables.replicates), ("coefs", tables.coefs)):
        frame = tables.by_procedure(functools.partial(table, first=first), layouts, piece)
        frames[kind] = _labelled(cell, frame)
    return frames


def joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """An axis that mixes text and numbers becomes text, which Parquet can hold."""
    frame = pd.concat(frames, ignore_index=True)
    return frame.astype({name: str for name in frame if _is_mixed(frame[name])})


def _is_mixed(column: pd.Series) -> bool:
    return column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed")


def _counts(run: CellRun) -> pd.DataFrame:
    row = {
        "n_replicates": run.done,
        "n_failed": sum(summary.n_failed for summary in run.totals.values()),
        "n_rank_deficient": sum(summary.n_lost_rank for summary in run.totals.values()),
    }
    if not run.experiment.setup.data.sample.is_gaussian:
        row["n_separated"] = sum(summary.n_separated for summary in run.totals.values())
    if run.stopping.targets:
        row["on_target"] = run.on_target
    return pd.DataFrame([row])


def _labelled(cell: Cell, frame: pd.DataFrame) -> pd.DataFrame:
    """With a column for each axis in front."""
    frame = frame.rename(columns={axis: column(axis, [axis]) for axis in cell.values})
    return pd.concat([pd.DataFrame(cell.labels, frame.index), frame], axis=1)
