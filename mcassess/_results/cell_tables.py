"""The tables of a study, gathered cell by cell."""

import functools

import numpy as np
import pandas as pd

from .._simulation.summary import Summary
from .._studies.folder import KEPT
from .._studies.grid import Cell
from .._studies.runner import CellRun
from . import tables


class CellTables:
    def __init__(self, targets: dict[str, float]) -> None:
        self._targets = targets
        self._frames: dict[str, list[pd.DataFrame]] = {"summary": [], "estimators": [], "cells": []}
        self.kept: list[dict] = []

    def add(self, one: CellRun) -> None:
        failed = sum(summary.n_failed for summary in one.totals.values())
        lost_rank = sum(summary.n_lost_rank for summary in one.totals.values())
        counts = pd.DataFrame({"n_replicates": [one.done], "n_failed": failed, "n_rank_deficient": lost_rank})
        if self._targets:
            counts["on_target"] = self.excess(one) <= 1
        self._frames["cells"].append(_labelled(one.cell, counts))
        for name, table in (("summary", tables.quantities), ("estimators", tables.estimators)):
            self._frames[name].append(
                _labelled(one.cell, tables.by_procedure(table, one.layouts, one.totals))
            )
        self.kept.extend(one.kept)

    def frames(self) -> dict[str, pd.DataFrame]:
        return {name: joined(parts) for name, parts in self._frames.items()}

    def excess(self, one: CellRun) -> float:
        """The greatest ratio of an MCSE to its target."""
        if not self._targets:
            return 0.0
        found = (tables.means(one.layouts[name], summary) for name, summary in one.totals.items())
        ratios = [
            np.max(means[name][1]) / target
            for means in found
            for name, target in self._targets.items()
            if name in means
        ]
        return float(np.nan_to_num(np.max(ratios), nan=np.inf, posinf=1e9))


def joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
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


def kept_frames(one: CellRun, piece: dict[str, Summary], first: int) -> dict[str, pd.DataFrame]:
    made = {
        kind: tables.by_procedure(functools.partial(getattr(tables, kind), first=first), one.layouts, piece)
        for kind in KEPT
    }
    return {kind: _labelled(one.cell, frame) for kind, frame in made.items()}
