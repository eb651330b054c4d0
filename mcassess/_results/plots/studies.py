"""The picture of a study: a quantity against one axis, with a panel for each value of the others."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from ..._basics import checks
from .common import axes, band, text
from .simulations import true_error

_LOG_SCALE_RATIO = 30  # of an axis's greatest value to its least


def study(found: Any, quantity: str | None, x: str | None, ax: Any, metric: str | None) -> Any:
    frame = found.to_frame()
    quantity = checks.one_of("quantity", quantity or true_error(frame), list(frame["quantity"].unique()))
    frame = frame[frame["quantity"] == quantity]
    has_metrics = "metric" in frame and "metric" not in found.axes
    metrics = list(frame["metric"].dropna().unique()) if has_metrics else []
    label = quantity
    if metrics or metric is not None:
        metric = checks.one_of("metric", metric or metrics[0], metrics)
        frame = frame[frame["metric"] == metric]
        label = f"{quantity} {metric}"
    x = _checked_x(x, frame, found.axes)
    facets = [name for name in found.axes if name != x and frame[name].nunique() > 1]
    groups = list(frame.groupby(facets, sort=False)) if facets else [((), frame)]
    if ax is None:
        columns = frame[facets[-1]].nunique() if len(facets) > 1 else min(3, len(groups))
        ax = _new_panels(len(groups), columns)
    panels = np.ravel(ax)
    if len(panels) < len(groups):
        raise ValueError(
            f"ax holds {len(panels)} axes, but the study has {len(groups)} panels. Give that many, or None."
        )
    for panel, (values, rows) in zip(panels, groups, strict=False):
        title = ", ".join(f"{name} = {value}" for name, value in zip(facets, values, strict=True))
        axes(panel, x, label).set_title(text(title), size="medium")
        _draw_lines(panel, rows, x)
        if frame[x].dtype.kind == "f" and frame[x].max() > _LOG_SCALE_RATIO * frame[x].min() > 0:
            panel.set_xscale("log")
    handles, labels = panels[0].get_legend_handles_labels()
    panels[0].figure.legend(handles, labels, frameon=False, loc="outside right upper")
    return ax


def _checked_x(x: str | None, frame: pd.DataFrame, grid_axes: list[str]) -> str:
    choices = list(grid_axes)
    if "step" in frame:
        choices.append("step")
    if not choices:
        choices.append("procedure")
    most_values = max(choices, key=lambda name: frame[name].nunique())
    return checks.one_of("x", x or most_values, choices)


def _new_panels(count: int, columns: int) -> np.ndarray:
    rows = math.ceil(count / columns)
    size = (1.8 + 2.9 * columns, 0.9 + 2.3 * rows)
    _, panels = plt.subplots(rows, columns, figsize=size, squeeze=False, sharex=True, layout="constrained")
    for unused in panels.flat[count:]:
        unused.set_visible(False)
    return panels


def _draw_lines(panel: Any, rows: pd.DataFrame, x: str) -> None:
    """One for each procedure, or for each step of its path."""
    keys = ["procedure"]
    if "step" in rows and x != "step":
        keys.append("step")
    for values, line in rows.dropna(subset=x).groupby(keys, sort=False, dropna=False):
        label = " ".join(str(value) for value in values if not pd.isna(value))
        if line[x].dtype.kind in "fiu":
            line = line.sort_values(x)
            band(panel, line[x].to_numpy(float), line, label)
        else:
            band(panel, list(map(text, line[x])), line, label)
