"""A simulation's tables, from the summaries of its procedures."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .._blocks.terms import INTERCEPT
from .._simulation.accuracy import Accuracy, accuracies
from .._simulation.means import means
from .._simulation.summary import Layout, Summary

Columns = dict[str, np.ndarray]  # each of shape (rows, S), or one that broadcasts to it
Table = Callable[[Layout, Summary], Columns]


def by_procedure(table: Table, layouts: dict[str, Layout], summaries: dict[str, Summary]) -> pd.DataFrame:
    """Each procedure's rows in turn. `step` is the last column, if any procedure has a path."""
    frames = []
    for name, layout in layouts.items():
        columns = {"procedure": np.array(name, object), **table(layout, summaries[name])}
        if layout.steps is not None:
            columns["step"] = np.array(layout.steps)
        arrays = np.broadcast_arrays(*columns.values())
        frames.append(pd.DataFrame({key: array.ravel() for key, array in zip(columns, arrays, strict=True)}))
    frame = pd.concat(frames, ignore_index=True)
    if "step" not in frame:
        return frame
    order = [*frame.columns.drop("step"), "step"]
    return frame[order].astype({"step": "Int64"})


def quantities(layout: Layout, summary: Summary) -> Columns:
    found = means(layout, summary)
    return {
        "quantity": _labels(list(found)),
        "estimate": np.stack([figure.estimate for figure in found.values()]),
        "mcse": np.stack([figure.mcse for figure in found.values()]),
    }


def estimators(layout: Layout, summary: Summary) -> Columns:
    found = accuracies(layout, summary)
    columns = {
        "method": _labels([one.method for one in found]),
        "target": _labels([f"mean_{one.target}" if one.averaged else one.target for one in found]),
    }
    for measure in Accuracy._fields:
        figures = [getattr(accuracy, measure) for accuracy in found.values()]
        columns[measure] = np.stack([figure.estimate for figure in figures])
        columns[f"{measure}_mcse"] = np.stack([figure.mcse for figure in figures])
    return columns


def replicates(layout: Layout, summary: Summary, first: int = 0) -> Columns:
    return _by_replicate(summary.values, list(layout.quantities), first)


def coefs(layout: Layout, summary: Summary, first: int = 0) -> Columns:
    taken = ("replicate", "procedure", "step")
    names = [f"{name} (coef)" if name in taken else name for name in layout.columns]
    return _by_replicate(summary.coefs, [INTERCEPT, *names], first)


def _labels(names: list[str]) -> np.ndarray:
    return np.array(names, object)[:, None]


def _by_replicate(pieces: list[np.ndarray], names: list[str], first: int) -> Columns:
    """From (replicates, S, names) pieces, of which the first replicate has the number `first`."""
    values = np.concatenate(pieces)
    numbers = first + np.arange(len(values))
    by_name = dict(zip(names, values.transpose(2, 0, 1), strict=True))
    return {"replicate": numbers[:, None], **by_name}
