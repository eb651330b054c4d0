"""Pictures of error estimates and of stability."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.transforms import ScaledTranslation

from .. import words
from .common import axes, band, height_for, legend_beside, name_rows, style_of

_TAIL = 0.005  # of the draws, which may be left out lest a long tail hide the rest
_MOST_TERMS = 40
_LABEL_HEIGHT = 0.55  # inches, for the ticks and the label under the axes
_MARKERS: dict[str, dict[str, Any]] = {
    "": {"marker": "o", "color": "C0", "markersize": 5},
    "report this": {"marker": "D", "color": "C3", "markersize": 7},
    "too low": {"marker": "x", "color": "0.4"},
    "too kind": {"marker": "x", "color": "0.4"},
}


def estimate(found: Any, kind: str, ax: Any) -> Any:
    if np.ndim(found.value):
        return _by_step(ax, [found], "")
    label = words.titled(found.metric or "Prediction error")
    if kind == "dots":
        return _dot_plot(ax, [found], "Optimism" if found.method == "optimism" else label, "", {})
    if found.method != "optimism":
        ax = axes(ax, f"{label} in each draw", "")
        return _histogram(ax, found.draws, {found.method: found.value}, both_tails=found.metric is not None)
    train = found.parts["train"]
    ax = axes(ax, "Error on new responses", "", f"An optimism of {found.value:.4g}")
    draws = None if found.draws is None else train + found.draws
    return _histogram(ax, draws, {"train": train, "Mean error on new responses": train + found.value})


def assessment(found: Any, estimates: list, kind: str, ax: Any) -> Any:
    """Draws those of its `estimates`, which are all by one metric."""
    title = f"Predicting {found.response} with {words.procedure(found.procedure)}"
    if np.ndim(estimates[0].value):
        ax = _by_step(ax, estimates, title)
        if found.recommended in estimates:
            step = found._best_step(found.recommended)
            ax.plot(step, found.recommended.value[step], "v", color="k", markersize=9, label="Best step")
            legend_beside(ax)
        return ax
    metric = estimates[0].metric
    label = words.titled(metric or found.loss)
    if kind == "dots":
        return _dot_plot(
            ax, estimates, label, title, {one.method: found._remark(one.method) for one in estimates}
        )
    with_draws = {one.method: one.draws for one in estimates if np.size(one.draws) > 1 and one.lower is None}
    draws = None
    if with_draws:
        method = "oob" if "oob" in with_draws else next(iter(with_draws))
        draws = with_draws[method]
        label += f" in each draw of the {words.named(method)}"
    ax = axes(ax, label, "", title)
    return _histogram(ax, draws, {one.method: one.value for one in estimates}, both_tails=metric is not None)


def _dot_plot(ax: Any, estimates: list, label: str, title: str, remarks: dict[str, str]) -> Any:
    """A method's own interval is thin with caps, and two Monte Carlo errors are a thick bar."""
    ax = axes(ax, label, "", title, height=height_for(len(estimates)) + 0.6)
    drawn = {}
    for place, one in enumerate(estimates):
        if one.lower is not None:
            reach = [[one.value - one.lower], [one.upper - one.value]]
            drawn["Confidence interval"] = ax.errorbar(
                one.value, place, xerr=reach, fmt="none", color="k", capsize=3, linewidth=1
            )
        if one.mcse > 0:
            ends = one.value + 2 * one.mcse * np.array([-1, 1])
            (drawn["Two Monte Carlo errors"],) = ax.plot(
                ends, [place, place], color="C0", linewidth=3, alpha=0.5
            )
        remark = remarks.get(one.method, "")
        (dot,) = ax.plot(one.value, place, linestyle="none", **_MARKERS.get(remark, _MARKERS[""]))
        if remark:
            drawn[words.capital(remark)] = dot
    name_rows(ax, [words.titled(one.method) for one in estimates])
    if drawn:
        below = {"loc": "upper right", "bbox_to_anchor": (1, 0), "borderaxespad": 0, "borderpad": 0}
        shift = ScaledTranslation(0, -_LABEL_HEIGHT, ax.figure.dpi_scale_trans)
        style = {"frameon": False, "fontsize": "small", "ncols": len(drawn), "columnspacing": 1}
        ax.legend(drawn.values(), drawn, bbox_transform=ax.transAxes + shift, **below, **style)
    return ax


def inclusion(found: Any, ax: Any) -> Any:
    shares = found.inclusion.sort_values(ascending=False, kind="stable").head(_MOST_TERMS)
    title = f"Stability of {words.procedure(found.selected.procedure)}"
    ax = axes(ax, "Share of resamples that select the term", "", title, height=height_for(len(shares)))
    selected = shares.index.isin(found.selected.selected)
    for chosen, color, label in (
        (selected, "C0", "Selected on the data"),
        (~selected, "white", "Not selected"),
    ):
        places = np.flatnonzero(chosen)
        ax.barh(
            places, shares.iloc[places], color=color, edgecolor="C0", label=label if len(places) else None
        )
    name_rows(ax, shares.index)
    ax.set_xlim(0, 1)
    legend_beside(ax)
    return ax


def _by_step(ax: Any, estimates: list, title: str) -> Any:
    ax = axes(
        ax,
        "Size, or position of the penalty",
        words.titled(estimates[0].metric or "Prediction error"),
        title,
        counted_x=True,
    )
    frame = pd.concat([one.to_frame() for one in estimates])
    for place, (method, rows) in enumerate(frame.fillna({"mcse": 0}).groupby("method", sort=False)):
        band(ax, rows["step"], rows, words.titled(str(method)), **style_of(place))
    legend_beside(ax)
    return ax


def _histogram(ax: Any, draws: np.ndarray | None, lines: dict[str, float], both_tails: bool = False) -> Any:
    """A loss has its long tail on the right, but a metric such as r2 has it on the left."""
    if draws is None or not np.isfinite(draws).any():
        ax.set_yticks([])
    else:
        _bars(ax, draws[np.isfinite(draws)], list(filter(np.isfinite, lines.values())), both_tails)
    for place, name in enumerate(sorted(lines, key=lines.__getitem__)):
        style = ("-", "--", ":", "-.")[place % 4]
        ax.axvline(
            lines[name], color=f"C{place}", linestyle=style, label=f"{words.titled(name)}: {lines[name]:.4g}"
        )
    legend_beside(ax)
    return ax


def _bars(ax: Any, draws: np.ndarray, marked: list[float], both_tails: bool) -> None:
    """Of the draws but for their tails, and at least as far as the `marked` values."""
    shown = draws <= max([np.quantile(draws, 1 - _TAIL), *marked])
    if both_tails:
        shown &= draws >= min([np.quantile(draws, _TAIL, method="lower"), *marked])
    label = "Draws"
    if hidden := (~shown).sum():
        label += f" ({hidden:,} lie further {'out' if both_tails else 'right'})"
    ax.hist(draws[shown], bins=min(60, 5 + len(draws) // 25), color="0.82", label=label)
    ax.set_ylabel("Draws")
