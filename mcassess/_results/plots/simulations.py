"""Pictures of simulations and studies."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from ..._basics import checks
from ..._simulation.means import TARGETS
from .common import axes, band, legend_beside, text

_MOST_POINTS = 2000


def _error_of(frame: pd.DataFrame) -> str:
    return [name for name in TARGETS if name in set(frame["quantity"])][-1]


def _against_complexity(frame: pd.DataFrame, quantities: list[str], ax: Any, y: str) -> Any:
    """Along each path; or, without one, across the procedures."""
    paths = "step" in frame
    frame = frame.dropna(subset="step") if paths else frame
    names = list(frame["procedure"].unique())
    ax = axes(ax, "size, or position of the penalty" if paths else "", y, counted_x=paths)
    for place, name in enumerate(names if paths else [None]):
        for index, quantity in enumerate(quantities):
            rows = frame[(frame["quantity"] == quantity) & ((frame["procedure"] == name) | (not paths))]
            several = paths and len(names) > 1
            label = (
                f"{name}: {quantity}" if several and len(quantities) > 1 else name if several else quantity
            )
            style = (
                {"color": f"C{place}", "linestyle": ("-", "--", ":")[-1 - index if index else 0]}
                if several
                else {}
            )
            band(ax, rows["step"].to_numpy(int) if paths else np.arange(len(rows)), rows, str(label), **style)
    if not paths:
        ax.set_xticks(range(len(names)), map(text, names))
    return ax


def bias_variance(found: Any, ax: Any) -> Any:
    frame = found.to_frame()
    checks.one_of("A quantity of this simulation", "bias2", list(frame["quantity"].unique()))
    ax = _against_complexity(frame, [_error_of(frame), "bias2", "variance"], ax, "mean squared error")
    ax.axhline(
        frame.loc[frame["quantity"] == "noise", "estimate"].iloc[0], color="0.6", linewidth=0.8, label="noise"
    )
    legend_beside(ax)
    return ax


def df(found: Any, ax: Any) -> Any:
    frame = found.to_frame()
    if "step" not in frame:
        return _against_complexity(frame, ["df"], ax, "degrees of freedom")
    ax = axes(ax, "mean size", "degrees of freedom", counted_x=True)
    for name, rows in frame.groupby("procedure", sort=False):
        size, own = rows.loc[rows["quantity"] == "model_size", "estimate"], rows[rows["quantity"] == "df"]
        if len(size):
            band(ax, size.to_numpy(), own, str(name))
    ax.axline(
        (0, found._dataset.sample.intercept), slope=1, color="0.6", linestyle="--", label="without a search"
    )
    ax.legend(frameon=False)
    return ax


def estimators(found: Any, ax: Any) -> Any:
    """With the replicates kept, one point for each; otherwise each method's bias and RMSE."""
    target, table = _error_of(found.to_frame()), found.estimators()
    if found.replicates is not None and len(found._layouts) == 1 and "step" not in table:
        ax, rows = axes(ax, f"true error ({target})", "estimate"), found.replicates.head(_MOST_POINTS)
        for method in table["method"].unique():
            ax.scatter(rows[target], rows[method], s=5, alpha=0.4, linewidths=0, label=method)
        ax.axline((rows[target].mean(),) * 2, slope=1, color="k", linewidth=1, label="a perfect estimate")
        ax.legend(frameon=False, markerscale=3)
        return ax
    table = table[table["target"] == target]
    ax = axes(
        ax,
        "step" if "step" in table else "",
        f"estimate - {target}: bias, with bars of one RMSE",
        counted_x=True,
    )
    methods, names = list(table["method"].unique()), list(table["procedure"].unique())
    for (name, method), rows in table.groupby(["procedure", "method"], sort=False):
        if "step" in table:
            ax.errorbar(
                rows["step"].fillna(0).to_numpy(int),
                rows["bias"],
                rows["rmse"],
                fmt="o-",
                markersize=3,
                elinewidth=0.5,
                label=text(f"{name}: {method}"),
            )
        else:
            place = names.index(name)
            x = methods.index(method) + 0.6 * ((place + 0.5) / len(names) - 0.5)
            ax.errorbar(
                x,
                rows["bias"],
                rows["rmse"],
                fmt="o",
                color=f"C{place}",
                label=text(name) if method == methods[0] else None,
            )
            ax.set_xticks(range(len(methods)), methods)
    ax.axhline(0, color="0.6", linewidth=0.8)
    legend_beside(ax)
    return ax


def study(found: Any, quantity: str | None, x: str | None, ax: Any) -> Any:
    frame = found.to_frame()
    quantity = checks.one_of("quantity", quantity or _error_of(frame), list(frame["quantity"].unique()))
    frame = frame[frame["quantity"] == quantity]
    choices = [*found.axes, *["step"] * ("step" in frame)] or ["procedure"]
    x = checks.one_of("x", x or max(choices, key=lambda name: frame[name].nunique()), choices)
    facets = [name for name in found.axes if name != x and frame[name].nunique() > 1]
    panels = list(frame.groupby(facets, sort=False)) if facets else [((), frame)]
    if ax is None:
        columns = frame[facets[-1]].nunique() if len(facets) > 1 else min(3, len(panels))
        rows = math.ceil(len(panels) / columns)
        size = 1.8 + 2.9 * columns, 0.9 + 2.3 * rows
        ax = plt.subplots(rows, columns, figsize=size, squeeze=False, sharex=True, layout="constrained")[1]
        for unused in ax.flat[len(panels) :]:
            unused.set_visible(False)
    every = np.ravel(ax)
    if len(every) < len(panels):
        raise ValueError(
            f"ax holds {len(every)} axes, but the study has {len(panels)} panels. Give that many, or None."
        )
    lines = ["procedure", *["step"] * ("step" in frame and x != "step")]
    for panel, (values, cell) in zip(every, panels, strict=False):
        axes(panel, x, quantity).set_title(
            text(", ".join(f"{k} = {v}" for k, v in zip(facets, values, strict=True))), size="medium"
        )
        for label, line in cell.dropna(subset=x).groupby(lines, sort=False, dropna=False):
            numeric = line[x].dtype.kind in "fiu"
            line = line.sort_values(x) if numeric else line
            band(
                panel,
                line[x].to_numpy(float) if numeric else list(map(text, line[x])),
                line,
                " ".join(str(part) for part in label if not pd.isna(part)),
            )
        if frame[x].dtype.kind == "f" and frame[x].max() > 30 * frame[x].min() > 0:
            panel.set_xscale("log")
    every[0].figure.legend(*every[0].get_legend_handles_labels(), frameon=False, loc="outside right upper")
    return ax
