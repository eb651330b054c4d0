"""A simulation's tables, from the summaries of its procedures."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .._blocks.terms import INTERCEPT
from .._simulation.accuracy import Accuracy, accuracies
from .._simulation.means import means
from .._simulation.summary import Layout, Summary

Columns = dict[str, np.ndarray]  # each of shape (rows, S), or one that broadcasts to it
Table = Callable[[Layout, Summary], Columns | None]  # None for a layout that has no such rows


def by_procedure(table: Table, layouts: dict[str, Layout], summaries: dict[str, Summary]) -> pd.DataFrame:
    """Each procedure's rows in turn. Any `metric` follows `procedure`, and any `step` is last."""
    frames = []
    has_metrics = False
    for name, layout in layouts.items():
        own = table(layout, summaries[name])
        if own is None:
            continue
        columns: Columns = {"procedure": np.array(layout.procedure, object)}
        if layout.metric is not None:
            has_metrics = True
            columns["metric"] = np.array(layout.metric, object)
        columns |= own
        if layout.steps is not None:
            columns["step"] = np.array(layout.steps)
        arrays = np.broadcast_arrays(*columns.values())
        frames.append(pd.DataFrame({key: array.ravel() for key, array in zip(columns, arrays, strict=True)}))
    frame = pd.concat(frames, ignore_index=True)
    if has_metrics:
        frame.insert(1, "metric", frame.pop("metric"))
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


def estimators(layout: Layout, summary: Summary) -> Columns | None:
    if not layout.has_errors:
        return None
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


def replicates(layout: Layout, summary: Summary, first: int = 0) -> Columns | None:
    return _by_replicate(summary.values, list(layout.quantities), first) if layout.has_errors else None


def coefs(layout: Layout, summary: Summary, first: int = 0) -> Columns | None:
    if layout.metric is not None:
        return None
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
