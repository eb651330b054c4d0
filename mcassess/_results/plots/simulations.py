"""Pictures of simulations."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator, NullFormatter

from ..._basics import checks
from .. import words
from ..study_tables import true_error
from .common import axes, band, height_for, legend_beside, name_rows, style_of, text

_MOST_POINTS = 2000


def bias_variance(found: Any, ax: Any) -> Any:
    frame = found.to_frame()
    checks.one_of("A quantity of this simulation", "bias2", list(frame["quantity"].unique()))
    draw = _along_paths if "step" in frame else _across_procedures
    ax = draw(frame, [true_error(frame), "bias2", "variance"], ax, "Mean squared error")
    noise = _rows_of(frame, "noise")["estimate"].iloc[0]
    mark = ax.axhline if "step" in frame else ax.axvline
    mark(noise, color="0.6", linewidth=0.8, label="Noise")
    ax.set_title(f"Bias and variance over {found.n_replicates:,} replicates")
    legend_beside(ax)
    return ax


def df(found: Any, ax: Any) -> Any:
    frame = found.to_frame()
    if "step" not in frame:
        return _across_procedures(frame, ["df"], ax, "Degrees of freedom")
    ax = axes(ax, "Mean number of terms", "Degrees of freedom", "What a search costs", counted_x=True)
    for place, (name, rows) in enumerate(frame.groupby("procedure", sort=False)):
        size = _rows_of(rows, "model_size")["estimate"]
        if len(size):
            band(ax, size.to_numpy(), _rows_of(rows, "df"), words.procedure(str(name)), **style_of(place))
    intercept = found._dataset.sample.intercept
    ax.axline((0, intercept), slope=1, color="0.6", linestyle="--", label="Without a search")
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
        ax,
        "Step" if paths else "",
        "Bias, with bars of one RMSE",
        f"Estimates of the {words.named(target)}",
        counted_x=True,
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
    title = f"Coverage over {found.n_replicates:,} replicates"
    label = "Coverage of the naive 95% interval, within two MCSEs"
    ax = axes(ax, label, "", title, height=1.6 + 0.3 * len(terms))
    ax.axvline(0.95, color="0.6", linewidth=0.8)
    for name, rows in table.groupby("procedure", sort=False):
        place = procedures.index(name)
        y = rows["term"].map(terms.index) + 0.6 * ((place + 0.5) / len(procedures) - 0.5)
        style = style_of(place) | {"linestyle": "none"}
        ax.errorbar(
            rows["coverage"],
            y,
            xerr=2 * rows["coverage_mcse"],
            markersize=4,
            label=text(words.procedure(str(name))),
            **style,
        )
    ax.set_yticks(range(len(terms)), map(text, terms))
    ax.invert_yaxis()
    legend_beside(ax)
    return ax


def replicate(found: Any, ax: Any) -> Any:
    """Of a path, its last step."""
    coefs = found.coefs.drop_duplicates("procedure", keep="last").set_index("procedure")
    coefs = coefs.drop(columns=["replicate", "Intercept", "step"], errors="ignore")
    ax = axes(ax, "Coefficient", "", found._title(), height=height_for(coefs.shape[1]))
    ax.axvline(0, color="0.6", linewidth=0.8)
    for place, (name, values) in enumerate(coefs.iterrows()):
        y = np.arange(len(values)) + 0.6 * ((place + 0.5) / len(coefs) - 0.5)
        ax.plot(values, y, label=text(words.procedure(str(name))), **style_of(place) | {"linestyle": "none"})
    name_rows(ax, coefs.columns)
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
    ax = axes(
        ax,
        "Sample size",
        textwrap.fill(words.capital(found._figure), 40),
        f"Learning curve of {words.procedure(found.procedure)}",
    )
    estimates = sums["weighted"] / sums["precision"]
    ax.errorbar(
        sums.index, estimates, 2 * sums["precision"] ** -0.5, fmt="o-", markersize=3, label="Simulated"
    )
    ax.axhline(found.target, color="0.4", linestyle="--", linewidth=1, label=f"Target: {found.target:g}")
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
    """Dashes tell the quantity. With several paths, colours and markers tell the procedure."""
    ax = axes(ax, "Size, or position of the penalty", y, counted_x=True)
    paths = frame.dropna(subset="step").groupby("procedure", sort=False)
    for place, (name, path) in enumerate(paths):
        for order, quantity in enumerate(quantities):
            rows = _rows_of(path, quantity)
            label = words.titled(quantity)
            style = style_of(order)
            if paths.ngroups > 1:
                label = f"{words.procedure(str(name))}: {words.named(quantity)}"
                style = style_of(place) | {"linestyle": style["linestyle"]}
            band(ax, rows["step"].to_numpy(int), rows, label, **style)
    return ax


def _across_procedures(frame: pd.DataFrame, quantities: list[str], ax: Any, x: str) -> Any:
    """They have no order, so no line joins them."""
    names = frame["procedure"].unique()
    ax = axes(ax, f"{x}, within two MCSEs", "", height=height_for(len(names)) + 0.4)
    for place, quantity in enumerate(quantities):
        rows = _rows_of(frame, quantity)
        style = style_of(place) | {"linestyle": "none", "markersize": 5}
        ax.errorbar(
            rows["estimate"], range(len(rows)), xerr=2 * rows["mcse"], label=words.titled(quantity), **style
        )
    name_rows(ax, map(words.procedure, names))
    return ax


def _each_replicate(replicates: pd.DataFrame, methods: list[str], target: str, ax: Any) -> Any:
    ax = axes(ax, f"True {words.named(target)}", "Estimate")
    rows = replicates.head(_MOST_POINTS)
    for place, method in enumerate(methods):
        marker = style_of(place)["marker"]
        ax.scatter(
            rows[target],
            rows[method],
            s=6,
            alpha=0.4,
            linewidths=0,
            marker=marker,
            label=words.titled(method),
        )
    centre = rows[target].mean()
    ax.axline((centre, centre), slope=1, color="k", linewidth=1, label="A perfect estimate")
    ax.legend(frameon=False, markerscale=3)
    return ax


def _bias_by_step(table: pd.DataFrame, ax: Any) -> None:
    for place, ((name, method), rows) in enumerate(table.groupby(["procedure", "method"], sort=False)):
        steps = rows["step"].fillna(0).to_numpy(int)
        label = text(f"{words.procedure(name)}: {words.named(method)}")
        ax.errorbar(
            steps, rows["bias"], rows["rmse"], markersize=3, elinewidth=0.5, label=label, **style_of(place)
        )


def _bias_by_method(table: pd.DataFrame, ax: Any) -> None:
    """The procedures stand side by side at each method's tick."""
    methods = list(table["method"].unique())
    names = list(table["procedure"].unique())
    for (name, method), rows in table.groupby(["procedure", "method"], sort=False):
        place = names.index(name)
        x = methods.index(method) + 0.6 * ((place + 0.5) / len(names) - 0.5)
        label = text(words.procedure(name)) if method == methods[0] else None
        ax.errorbar(
            x, rows["bias"], rows["rmse"], fmt=style_of(place)["marker"], color=f"C{place}", label=label
        )
    ax.set_xticks(
        range(len(methods)),
        map(words.titled, methods),
        size="small",
        rotation=30,
        ha="right",
        rotation_mode="anchor",
    )
