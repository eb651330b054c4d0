"""Pictures of fits."""

import re
from typing import Any

import numpy as np
lazy from scipy import stats
lazy from scipy.optimize import isotonic_regression

from ..._linear.criteria import direction
from .. import words
from .common import axes, dots, height_for, legend_beside, style_of, text

_MANY_POINTS = 2000
_MOST_ROWS = 40
_MOST_NAMED = 12
_NAME_HEIGHT = 0.045  # of the axes
_NULL_DENSITY = "Density if the smaller model holds"


def _title(model: Any) -> str:
    return f"{words.capital(words.procedure(model.procedure))} for {model.response}"


def _points(ax: Any, x: np.ndarray, y: np.ndarray) -> None:
    style = {"s": 14, "alpha": 0.7} if len(x) < _MANY_POINTS else {"s": 2, "alpha": 0.2, "rasterized": True}
    ax.scatter(x, y, **style)


def fit(model: Any, ax: Any) -> Any:
    if model._only_predictor is None:
        ax = axes(ax, f"Fitted {model.response}", "Residual", _title(model))
        _points(ax, model.fitted, model.residuals)
        ax.axhline(0, color="k", linewidth=1)
        return ax
    name, x = model._only_predictor
    ax = axes(ax, name, model.response, _title(model))
    order = np.argsort(x)
    _points(ax, x, model.fitted + model.residuals)
    ax.plot(x[order], model.fitted[order], color="k")
    return ax


def observed(model: Any, ax: Any) -> Any:
    ax = axes(
        ax,
        f"Predicted {model.response}, in the rows that were fitted",
        f"Observed {model.response}",
        _title(model),
    )
    _points(ax, model.fitted, model.fitted + model.residuals)
    if model._predict.family.has_classes:
        _shares_of_events(model, ax)
    centre = model.fitted.mean()
    ax.axline((centre, centre), slope=1, color="k", linestyle=":", linewidth=1, label="As predicted")
    ax.legend(frameon=False)
    return ax


def _shares_of_events(model: Any, ax: Any) -> None:
    """Zeros and ones show little until they are averaged."""
    groups = np.array_split(np.argsort(model.fitted), min(model.n, 10))
    predicted, observed = (
        [np.average(values[rows], weights=model.weights[rows]) for rows in groups]
        for values in (model.fitted, model.fitted + model.residuals)
    )
    ax.plot(predicted, observed, "s", color="k", label="Mean of a tenth of the rows")


def coefficients(model: Any, ax: Any) -> Any:
    if np.isnan(model.rank):
        raise ValueError('The model has no coefficients. Give kind="fit" or "observed".')
    rows = model.intervals().assign(estimate=model.coef)[model._in_model].iloc[1:]
    rows = rows[rows.index.isin(rows["estimate"].abs().nlargest(_MOST_ROWS).index)]
    label = "with 95% interval" if rows["lower"].notna().any() else "which has no valid interval"
    ax = axes(ax, f"Coefficient, {label}", "", _title(model), height=height_for(len(rows)))
    ax.axvline(0, color="0.6", linewidth=0.8)
    return dots(ax, rows["estimate"], rows["lower"], rows["upper"])


def curve(model: Any, ax: Any) -> Any:
    rows = model.curve
    if rows is None:
        raise ValueError(f'{model.procedure} chose from no path, so it has no curve. Give kind="fit".')
    is_penalised = "alpha" in rows
    criterion = re.search(r"select='(\w+)'", model.procedure)
    select = criterion[1] if criterion else ""
    score = "Cross-validated error, within one SE" if "se" in rows else words.titled(select or "Criterion")
    ax = axes(ax, "Penalty" if is_penalised else "Terms", score, _title(model), counted_x=not is_penalised)
    x = rows["alpha"] if is_penalised else rows["size"]
    blends = rows["relax"] if "relax" in rows else np.zeros(len(rows))
    for place, (blend, line) in enumerate(rows.groupby(blends)):
        label = f"Relaxed by {blend:g}" if np.ptp(blends) else None
        style = style_of(place) | {"markersize": 3, "elinewidth": 0.5}
        ax.errorbar(x[line.index], line["score"], line.get("se"), label=label, **style)
    best = (direction(select) * rows["score"]).idxmin()
    best_label = "Minimum" if direction(select) > 0 else "Maximum"
    ax.plot(x[best], rows["score"][best], "v", color="C3", markersize=8, zorder=3, label=best_label)
    if "se" in rows:
        level = rows["score"][best] + rows["se"][best]
        ax.axhline(level, color="C3", linestyle=":", linewidth=1, label="One SE above it")
    ax.axvline(x[rows["chosen"]].iloc[0], color="k", linestyle="--", linewidth=1, label="Chosen")
    if is_penalised and (x > 0).all():
        ax.set_xscale("log")
    legend_beside(ax)
    return ax


KINDS = {"fit": fit, "observed": observed, "coefficients": coefficients, "curve": curve}


def path(models: Any, ax: Any) -> Any:
    """The largest coefficients are named where their lines end."""
    first = next(iter(models))
    coef = models.coef.iloc[:, 1:]
    if first._spread is None:
        ax = axes(ax, "Terms", "Coefficient", _title(first), counted_x=True)
    else:
        ax = axes(ax, "Penalty", "Coefficient for one standard deviation", _title(first))
        penalties = [model.tuning["alpha"] for model in models]
        is_like_first = [model.tuning.get("relax") == first.tuning.get("relax") for model in models]
        coef = (coef * first._spread).set_axis(penalties)[is_like_first].sort_index(ascending=False)
        if min(penalties) > 0:
            ax.set_xscale("log")
        ax.invert_xaxis()
    largest = coef.iloc[-1].abs().nlargest(_MOST_NAMED).index
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.plot(coef.drop(columns=largest), color="0.8", linewidth=0.8)
    ends = coef.iloc[-1][largest].sort_values()
    lines = [ax.plot(coef[name], label=text(name))[0] for name in ends.index]
    heights = _spread_out(ends.to_numpy(), np.ptp(ax.get_ylim()) * _NAME_HEIGHT)
    for (name, end), height, line in zip(ends.items(), heights, lines, strict=True):
        pointer = {"arrowstyle": "-", "color": line.get_color(), "linewidth": 0.5, "relpos": (0, 0.5)}
        beside = ax.get_yaxis_transform()
        ax.annotate(
            text(name),
            (coef.index[-1], end),
            (1.01, height),
            textcoords=beside,
            va="center",
            size="small",
            arrowprops=pointer,
        )
    return ax


def _spread_out(heights: np.ndarray, gap: float) -> np.ndarray:
    """Ascending heights, moved so that no two are closer than the gap."""
    steps = gap * np.arange(len(heights))
    return isotonic_regression(heights - steps).x + steps if len(heights) else heights


def f_test(test: Any, ax: Any) -> Any:
    return _against_null(
        test,
        stats.f(*test.df),
        axes(ax, "F", _NULL_DENSITY, f"F on {test.df[0]} and {test.df[1]} degrees of freedom"),
    )


def ratio_test(test: Any, ax: Any) -> Any:
    ax = axes(ax, "Fall in deviance", _NULL_DENSITY, f"Chi-squared on {test.df[0]} degrees of freedom")
    return _against_null(test, stats.chi2(test.df[0]), ax)


def _against_null(test: Any, null: Any, ax: Any) -> Any:
    least = null.ppf(0.05 if test.df[0] == 1 else 0.001)  # with one degree, the density at 0 is infinite
    most = max(null.isf(0.005), 1.1 * min(test.statistic, 1e9))
    x = np.linspace(least, most, 500)
    ax.plot(x, null.pdf(x))
    ax.axvline(test.statistic, color="C3", linestyle="--", label=f"Observed: p = {test.pvalue:.3g}")
    ax.legend(frameon=False)
    return ax
