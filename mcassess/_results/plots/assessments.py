"""Pictures of error estimates and of stability."""

from typing import Any

import numpy as np
import pandas as pd

from .common import axes, band, legend_beside, text

_TAIL = 0.005  # of the draws, which may be left out lest a long tail hide the rest
_MOST_TERMS = 40


def estimate(found: Any, ax: Any) -> Any:
    if np.ndim(found.value):
        return _by_step(ax, [found], "")
    if found.method != "optimism":
        ax = axes(ax, found.metric or "error", "")
        return _histogram(ax, found.draws, {found.method: found.value}, both_tails=found.metric is not None)
    train = found.parts["train"]
    ax = axes(ax, "error on new responses", "", f"Optimism {found.value:.4g}")
    draws = None if found.draws is None else train + found.draws
    return _histogram(
        ax, draws, {"training error": train, "mean error on new responses": train + found.value}
    )


def assessment(found: Any, estimates: list, ax: Any) -> Any:
    """Draws those of its `estimates`, which are all by one metric."""
    if np.ndim(estimates[0].value):
        return _by_step(ax, estimates, found.procedure)
    metric = estimates[0].metric
    label = metric or f"{found.loss} error"
    with_draws = {one.method: one.draws for one in estimates if np.size(one.draws) > 1}
    draws = None
    if with_draws:
        method = "oob" if "oob" in with_draws else next(iter(with_draws))
        draws = with_draws[method]
        label += f" in each draw of {method}"
    ax = axes(ax, label, "", f"{found.procedure} for {found.response}")
    return _histogram(ax, draws, {one.method: one.value for one in estimates}, both_tails=metric is not None)


def inclusion(found: Any, ax: Any) -> Any:
    shares = found.inclusion.sort_values().tail(_MOST_TERMS)
    height = 1.6 + 0.22 * len(shares)
    ax = axes(ax, "share of resamples that select it", "", found.selected.procedure, height=height)
    selected = shares.index.isin(found.selected.selected)
    for chosen, color, label in (
        (selected, "C0", "selected on the data"),
        (~selected, "0.7", "not selected"),
    ):
        places = np.flatnonzero(chosen)
        ax.barh(places, shares.iloc[places], color=color, label=label if len(places) else None)
    ax.set_yticks(range(len(shares)), map(text, shares.index))
    ax.set_xlim(0, 1)
    ax.legend(frameon=False, loc="lower right")
    return ax


def _by_step(ax: Any, estimates: list, title: str) -> Any:
    ax = axes(ax, "step", estimates[0].metric or "estimate", title, counted_x=True)
    frame = pd.concat([one.to_frame() for one in estimates])
    for method, rows in frame.fillna({"mcse": 0}).groupby("method", sort=False):
        band(ax, rows["step"], rows, str(method))
    legend_beside(ax)
    return ax


def _histogram(ax: Any, draws: np.ndarray | None, lines: dict[str, float], both_tails: bool = False) -> Any:
    """A loss has its long tail on the right, but a metric such as r2 has it on the left."""
    if draws is None or not np.isfinite(draws).any():
        ax.set_yticks([])
    else:
        _bars(ax, draws[np.isfinite(draws)], list(filter(np.isfinite, lines.values())), both_tails)
    for place, name in enumerate(sorted(lines, key=lines.__getitem__)):
        style = ("-", "--", ":")[place % 3]
        ax.axvline(lines[name], color=f"C{place}", linestyle=style, label=f"{name} {lines[name]:.4g}")
    legend_beside(ax)
    return ax


def _bars(ax: Any, draws: np.ndarray, marked: list[float], both_tails: bool) -> None:
    """Of the draws but for their tails, and at least as far as the `marked` values."""
    shown = draws <= max([np.quantile(draws, 1 - _TAIL), *marked])
    if both_tails:
        shown &= draws >= min([np.quantile(draws, _TAIL, method="lower"), *marked])
    label = "draws"
    if hidden := (~shown).sum():
        label += f" ({hidden:,} lie further {'out' if both_tails else 'right'})"
    ax.hist(draws[shown], bins=min(60, 5 + len(draws) // 25), color="0.82", label=label)
    ax.set_ylabel("draws")
