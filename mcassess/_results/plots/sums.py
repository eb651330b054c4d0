"""Pictures of model averages and of shares of R2."""

from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from .. import words
from .common import axes, dots, height_for, name_rows

_MOST_ROWS = 40


def models(average: Any, ax: Any) -> Any:
    """A column for each model, as wide as its weight, and filled in the rows of its terms."""
    if average.inclusion.empty:
        raise ValueError("The average has no terms to draw. Give it predictors.")
    inclusion = average.inclusion.sort_values(ascending=False, kind="stable").head(_MOST_ROWS)
    weights = average.models["weight"].to_numpy()
    edges = np.append(0, weights.cumsum())
    title = f"The best models by {words.named(average.by)}, and their terms"
    ax = axes(ax, "Cumulative weight of the models", "", title, height=height_for(len(inclusion)))
    held = np.array([inclusion.index.isin(terms) for terms in average.models["terms"]])
    rows = np.arange(len(inclusion) + 1) - 0.5
    style = {"cmap": "Blues", "vmin": -0.1, "vmax": 1.3, "edgecolors": "white", "linewidth": 0.5}
    ax.pcolormesh(edges, rows, held.T.astype(float), **style)
    name_rows(ax, inclusion.index)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(range(len(inclusion)), [f"{share:.2f}" for share in inclusion])
    beside.set_ylabel("Inclusion")
    return ax


def coefficients(average: Any, ax: Any) -> Any:
    return _scaled_coefficients(average, ax, 1.0, "Averaged coefficient")


def standardised(average: Any, ax: Any) -> Any:
    return _scaled_coefficients(average, ax, average._spread, "Averaged effect of one standard deviation")


def _scaled_coefficients(average: Any, ax: Any, scale: Any, label: str) -> Any:
    rows = average.to_frame().join(average.intervals()).iloc[1:].mul(scale, axis=0)
    clearest = (rows["estimate"].abs() / rows["se"]).dropna().nlargest(_MOST_ROWS).index
    rows = rows[rows.index.isin(clearest)]
    title = f"Coefficients for {average.fit.response}, averaged by {words.named(average.by)}"
    ax = axes(ax, f"{label}, with 95% interval", "", title, height=height_for(len(rows)))
    ax.axvline(0, color="0.6", linewidth=0.8)
    return dots(ax, rows["estimate"], rows["lower"], rows["upper"])


def shares(importance: Any, ax: Any) -> Any:
    rows = importance.to_frame().sort_values("r2", ascending=False, kind="stable").head(_MOST_ROWS)
    label = "Share of R²"
    if "lower" in rows:
        label += f", with {100 * importance.level:g}% bootstrap interval"
    title = f"What explains {importance.response} (R² = {importance.r2:.2f})"
    ax = dots(
        axes(ax, label, "", title, height=height_for(len(rows))),
        rows["r2"],
        rows.get("lower"),
        rows.get("upper"),
    )
    ax.set_xlim(left=0)
    return ax
