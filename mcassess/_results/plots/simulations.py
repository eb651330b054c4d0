"""Pictures of simulations."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator, NullFormatter

from ..._basics import checks
from ..study_tables import true_error
from .common import axes, band, legend_beside, style_of, text

_MOST_POINTS = 2000


def bias_variance(found: Any, ax: Any) -> Any:
    frame = found.to_frame()
    checks.one_of("A quantity of this simulation", "bias2", list(frame["quantity"].unique()))
    draw = _along_paths if "step" in frame else _across_procedures
    ax = draw(frame, [true_error(frame), "bias2", "variance"], ax, "mean squared error")
    noise = _rows_of(frame, "noise")["estimate"].iloc[0]
    ax.axhline(noise, color="0.6", linewidth=0.8, label="noise")
    legend_beside(ax)
    return ax


def df(found: Any, ax: Any) -> Any:
    frame = found.to_frame()
    if "step" not in frame:
        return _across_procedures(frame, ["df"], ax, "degrees of freedom")
    ax = axes(ax, "mean size", "degrees of freedom", counted_x=True)
    for name, rows in frame.groupby("procedure", sort=False):
        size = _rows_of(rows, "model_size")["estimate"]
        if len(size):
            band(ax, size.to_numpy(), _rows_of(rows, "df"), str(name))
    intercept = found._dataset.sample.intercept
    ax.axline((0, intercept), slope=1, color="0.6", linestyle="--", label="without a search")
    ax.legend(frameon=False)
    return ax


def estimators(found: Any, ax: Any) -> Any:
    """With the replicates kept, one point for each; otherwise each method's bias and RMSE."""
    target = true_error(found.to_frame())
    table = found.estimators()
    paths = "step" in table
    if found.replicates is not None and len(found._layouts) == 1 and not paths:
        return _each_replicate(found.replicates, list(table["method"].unique()), target, ax)
    ax = axes(
        ax, "step" if paths else "", f"estimate - {target}: bias, with bars of one RMSE", counted_x=True
    )
    draw = _bias_by_step if paths else _bias_by_method
    draw(table[table["target"] == target], ax)
    ax.axhline(0, color="0.6", linewidth=0.8)
    legend_beside(ax)
    return ax


def coverage(found: Any, ax: Any) -> Any:
    """The procedures stand side by side at each term."""
    table = found.coefficients()
    procedures = list(table["procedure"].unique())
    table = table.dropna(subset="coverage")
    if table.empty:
        raise ValueError(
            "No procedure has a coverage, which needs true coefficients and an unpenalised model."
        )
    terms = list(table["term"].unique())
    ax = axes(ax, "Coverage of the naive 95% interval, within two MCSEs", "", height=1.6 + 0.3 * len(terms))
    ax.axvline(0.95, color="0.6", linewidth=0.8)
    for name, rows in table.groupby("procedure", sort=False):
        place = procedures.index(name)
        y = rows["term"].map(terms.index) + 0.6 * ((place + 0.5) / len(procedures) - 0.5)
        style = style_of(place) | {"linestyle": "none"}
        ax.errorbar(
            rows["coverage"], y, xerr=2 * rows["coverage_mcse"], markersize=4, label=text(name), **style
        )
    ax.set_yticks(range(len(terms)), map(text, terms))
    ax.invert_yaxis()
    legend_beside(ax)
    return ax


def learning_curve(found: Any, ax: Any) -> Any:
    """Simulations at one size are pooled."""
    rows = found.to_frame().dropna()
    precision = np.maximum(rows["mcse"], 1e-12) ** -2
    sums = (
        pd.DataFrame({"precision": precision, "weighted": precision * rows["estimate"]})
        .groupby(rows["n"])
        .sum()
    )
    ax = axes(ax, "Sample size", found._figure, f"Learning curve of {found.procedure}")
    estimates = sums["weighted"] / sums["precision"]
    ax.errorbar(
        sums.index, estimates, 2 * sums["precision"] ** -0.5, fmt="o-", markersize=3, label="simulated"
    )
    ax.axhline(found.target, color="0.4", linestyle="--", linewidth=1, label=f"target: {found.target:g}")
    ax.axvspan(found.lower, found.upper, color="C3", alpha=0.2, linewidth=0)
    ax.axvline(
        found.n, color="C3", linewidth=1, label=f"n = {found.n:,} ({found.lower:,} to {found.upper:,})"
    )
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.legend(frameon=False)
    return ax


KINDS = {"coverage": coverage, "bias_variance": bias_variance, "df": df, "estimators": estimators}


def _rows_of(frame: pd.DataFrame, quantity: str) -> pd.DataFrame:
    return frame[frame["quantity"] == quantity]


def _along_paths(frame: pd.DataFrame, quantities: list[str], ax: Any, y: str) -> Any:
    """With several paths, colour tells the procedure and dashes tell the quantity."""
    ax = axes(ax, "size, or position of the penalty", y, counted_x=True)
    paths = frame.dropna(subset="step").groupby("procedure", sort=False)
    for place, (name, path) in enumerate(paths):
        for quantity, dashes in zip(quantities, ("-", "--", "-"), strict=True):
            rows = _rows_of(path, quantity)
            steps = rows["step"].to_numpy(int)
            if paths.ngroups == 1:
                band(ax, steps, rows, quantity)
            else:
                band(ax, steps, rows, f"{name}: {quantity}", color=f"C{place}", linestyle=dashes)
    return ax


def _across_procedures(frame: pd.DataFrame, quantities: list[str], ax: Any, y: str) -> Any:
    ax = axes(ax, "", y)
    for quantity in quantities:
        rows = _rows_of(frame, quantity)
        band(ax, np.arange(len(rows)), rows, quantity)
    names = frame["procedure"].unique()
    ax.set_xticks(range(len(names)), map(text, names))
    return ax


def _each_replicate(replicates: pd.DataFrame, methods: list[str], target: str, ax: Any) -> Any:
    ax = axes(ax, f"true error ({target})", "estimate")
    rows = replicates.head(_MOST_POINTS)
    for method in methods:
        ax.scatter(rows[target], rows[method], s=5, alpha=0.4, linewidths=0, label=method)
    centre = rows[target].mean()
    ax.axline((centre, centre), slope=1, color="k", linewidth=1, label="a perfect estimate")
    ax.legend(frameon=False, markerscale=3)
    return ax


def _bias_by_step(table: pd.DataFrame, ax: Any) -> None:
    for (name, method), rows in table.groupby(["procedure", "method"], sort=False):
        steps = rows["step"].fillna(0).to_numpy(int)
        label = text(f"{name}: {method}")
        ax.errorbar(steps, rows["bias"], rows["rmse"], fmt="o-", markersize=3, elinewidth=0.5, label=label)


def _bias_by_method(table: pd.DataFrame, ax: Any) -> None:
    """The procedures stand side by side at each method's tick."""
    methods = list(table["method"].unique())
    names = list(table["procedure"].unique())
    for (name, method), rows in table.groupby(["procedure", "method"], sort=False):
        place = names.index(name)
        x = methods.index(method) + 0.6 * ((place + 0.5) / len(names) - 0.5)
        label = text(name) if method == methods[0] else None
        ax.errorbar(x, rows["bias"], rows["rmse"], fmt="o", color=f"C{place}", label=label)
    ax.set_xticks(range(len(methods)), methods)
