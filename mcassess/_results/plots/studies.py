"""Pictures of a study."""

import math
import textwrap
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from ..._basics import checks
from .. import words
from ..study_tables import Shown
from .common import axes, band, legend_beside, style_of, text

_LOG_SCALE_RATIO = 30  # of an axis's greatest value to its least
_STAIRCASE_HEIGHT = 0.16  # as a share of the figures' range


class Drawing(NamedTuple):
    """What to draw of a study."""

    shown: Shown
    axes: list[str]  # of the grid
    procedures: list[str]  # all of them, so that each keeps its colour from one picture to the next
    reference: float | None  # a level to mark


def panels(drawing: Drawing, x: str | None, ax: Any) -> Any:
    """The figure against one axis, with a panel for each value of the others."""
    frame, label = drawing.shown
    x = _checked_x(x, frame, drawing.axes)
    facets = [name for name in drawing.axes if name != x and frame[name].nunique() > 1]
    groups = list(frame.groupby(facets, sort=False)) if facets else [((), frame)]
    is_own = ax is None
    if is_own:
        columns = frame[facets[-1]].nunique() if len(facets) > 1 else min(3, len(groups))
        ax = _new_panels(len(groups), columns)
    each = np.ravel(ax)
    if len(each) < len(groups):
        raise ValueError(
            f"ax holds {len(each)} axes, but the study has {len(groups)} panels. Give that many, or None."
        )
    for panel, (values, rows) in zip(each, groups, strict=False):
        title = ", ".join(f"{name} = {value}" for name, value in zip(facets, values, strict=True))
        is_inner = is_own and not panel.get_subplotspec().is_first_col()
        axes(panel, words.titled(x), "" if is_inner else textwrap.fill(words.capital(label), 30)).set_title(
            text(title), size="medium"
        )
        _draw_lines(panel, rows, x, drawing.procedures)
        _mark(panel, drawing.reference)
        if frame[x].dtype.kind == "f" and frame[x].max() > _LOG_SCALE_RATIO * frame[x].min() > 0:
            panel.set_xscale("log")
    handles, labels = each[0].get_legend_handles_labels()
    each[0].figure.legend(handles, labels, frameon=False, loc="outside right upper")
    return ax


def nested_loop(drawing: Drawing, x: str | None, ax: Any) -> Any:
    """All the cells in a row, with a staircase below for each axis (Rücker and Schwarzer, 2014).

    The axis `x` varies fastest.
    """
    frame, label = drawing.shown
    varying = [name for name in drawing.axes if frame[name].nunique() > 1]
    if not varying or ("step" in frame and frame["step"].notna().any()):
        raise ValueError('kind="nested_loop" needs several cells, and procedures that give one model each.')
    if x is not None:
        varying.append(varying.pop(varying.index(checks.one_of("x", x, varying))))
    levels = pd.DataFrame({name: frame[name].factorize()[0] for name in varying}, frame.index)
    place = levels.groupby(varying).ngroup()
    cells = levels.drop_duplicates().sort_values(varying)
    edges = np.arange(len(cells) + 1)

    ax = axes(
        ax, f"The {len(cells)} cells, in the order that the staircases show", words.capital(label), height=5.5
    )
    for name, rows in frame.assign(mcse=place).sort_values("mcse").groupby("procedure", sort=False):
        style = style_of(drawing.procedures.index(str(name)))
        del style["marker"]
        ax.stairs(rows["estimate"], edges, baseline=None, label=text(words.procedure(str(name))), **style)
    _mark(ax, drawing.reference)
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    band_height = _STAIRCASE_HEIGHT * (high - low)
    for depth, name in enumerate(varying, 1):
        floor = low - depth * band_height
        ax.stairs(
            floor + 0.45 * band_height * cells[name] / cells[name].max(), edges, baseline=None, color="0.45"
        )
        values = ", ".join(map(str, frame[name].unique()))
        ax.text(0, floor + 0.52 * band_height, text(textwrap.shorten(f" {name}: {values}", 80)), size="small")
    ax.set(xticks=[], xlim=(0, len(cells)), ylim=(low - (len(varying) + 0.15) * band_height, high))
    legend_beside(ax)
    return ax


def _mark(panel: Any, level: float | None) -> None:
    if level is not None:
        panel.axhline(level, color="0.6", linewidth=0.8, zorder=0)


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
    _, grid = plt.subplots(
        rows, columns, figsize=size, squeeze=False, sharex=True, sharey=True, layout="constrained"
    )
    for unused in grid.flat[count:]:
        unused.set_visible(False)
    return grid


def _draw_lines(panel: Any, rows: pd.DataFrame, x: str, procedures: list[str]) -> None:
    """One for each procedure, or for each step of its path."""
    keys = ["procedure"]
    if "step" in rows and x != "step":
        keys.append("step")
    for values, line in rows.dropna(subset=x).groupby(keys, sort=False, dropna=False):
        label = " ".join(words.procedure(str(value)) for value in values if not pd.isna(value))
        style = style_of(procedures.index(str(values[0])))
        if len(values) > 1 and not pd.isna(values[1]):  # the steps of a path differ in their markers
            style["marker"] = style_of(int(values[1]))["marker"]
        if line[x].dtype.kind in "fiu":
            line = line.sort_values(x)
            band(panel, line[x].to_numpy(float), line, label, **style)
        else:
            # The values of such an axis have no order, so no line joins them.
            style["linestyle"] = "none"
            panel.errorbar(
                list(map(text, line[x])), line["estimate"], 2 * line["mcse"], label=text(label), **style
            )
