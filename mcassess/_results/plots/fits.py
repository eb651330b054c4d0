"""Pictures of fits."""

from typing import Any

import numpy as np
lazy from scipy import stats

from .common import axes, legend_beside, text

_MANY_POINTS = 2000
_NULL_DENSITY = "density if the smaller model holds"


def fit(model: Any, ax: Any) -> Any:
    style = {"s": 14, "alpha": 0.7} if model.n < _MANY_POINTS else {"s": 2, "alpha": 0.2, "rasterized": True}
    if model._only_predictor is None:
        ax = axes(ax, f"fitted {model.response}", "residual", model.procedure)
        ax.scatter(model.fitted, model.residuals, **style)
        ax.axhline(0, color="C3")
        return ax
    name, x = model._only_predictor
    ax = axes(ax, name, model.response, model.procedure)
    order = np.argsort(x)
    ax.scatter(x, model.fitted + model.residuals, **style)
    ax.plot(x[order], model.fitted[order], color="C3")
    return ax


def curve(model: Any, ax: Any) -> Any:
    rows = model.curve
    if rows is None:
        raise ValueError(f'{model.procedure} chose from no path, so it has no curve. Give kind="fit".')
    is_penalised = "alpha" in rows
    score = "cross-validated error" if "se" in rows else "criterion"
    ax = axes(ax, "penalty" if is_penalised else "terms", score, model.procedure, counted_x=not is_penalised)
    x = rows["alpha"] if is_penalised else rows["size"]
    blends = rows["relax"] if "relax" in rows else np.zeros(len(rows))
    for blend, line in rows.groupby(blends):
        label = f"relax = {blend:g}" if np.ptp(blends) else None
        ax.errorbar(
            x[line.index], line["score"], line.get("se"), fmt="o-", markersize=3, elinewidth=0.5, label=label
        )
    ax.axvline(x[rows["chosen"]].iloc[0], color="k", linestyle="--", linewidth=1, label="chosen")
    if is_penalised and (x > 0).all():
        ax.set_xscale("log")
    ax.legend(frameon=False)
    return ax


def path(models: Any, ax: Any) -> Any:
    ax = axes(ax, "step", "coefficient", next(iter(models)).procedure, counted_x=True)
    coef = models.coef.iloc[:, 1:]
    largest = coef.abs().max().nlargest(10).index
    ax.plot(coef.drop(columns=largest), color="0.8", linewidth=0.8)
    for name in largest:
        ax.plot(coef[name], label=text(name))
    legend_beside(ax)
    return ax


def f_test(test: Any, ax: Any) -> Any:
    return _against_null(test, stats.f(*test.df), axes(ax, "F", _NULL_DENSITY, f"F{test.df}"))


def ratio_test(test: Any, ax: Any) -> Any:
    ax = axes(ax, "fall in deviance", _NULL_DENSITY, f"Chi-squared on {test.df[0]} degrees of freedom")
    return _against_null(test, stats.chi2(test.df[0]), ax)


def _against_null(test: Any, null: Any, ax: Any) -> Any:
    least = null.ppf(0.05 if test.df[0] == 1 else 0.001)  # with one degree, the density at 0 is infinite
    most = max(null.isf(0.005), 1.1 * min(test.statistic, 1e9))
    x = np.linspace(least, most, 500)
    ax.plot(x, null.pdf(x))
    ax.axvline(test.statistic, color="C3", label=f"observed: p = {test.pvalue:.3g}")
    ax.legend(frameon=False)
    return ax
