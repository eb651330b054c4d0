"""Pictures of error estimates and of stability."""

from typing import Any

import numpy as np

from .common import axes, band, legend_beside, text


def _histogram(ax: Any, draws: np.ndarray | None, lines: dict[str, float], x: str, title: str) -> Any:
    ax = axes(ax, x, "" if draws is None else "draws", title)
    if draws is None:
        ax.set_yticks([])
    else:
        draws = draws[np.isfinite(draws)]
        end = max(
            np.quantile(draws, 0.995), *filter(np.isfinite, lines.values())
        )  # a long tail would hide the rest
        beyond = f"draws ({(draws > end).sum():,} lie further right)" if (draws > end).any() else "draws"
        ax.hist(draws[draws <= end], bins=min(60, 5 + len(draws) // 25), color="0.82", label=beyond)
    for place, (name, value) in enumerate(sorted(lines.items(), key=lambda line: line[1])):
        ax.axvline(
            value, color=f"C{place}", linestyle=("-", "--", ":")[place % 3], label=f"{name} {value:.4g}"
        )
    legend_beside(ax)
    return ax


def _by_step(ax: Any, frame: Any, title: str) -> Any:
    ax = axes(ax, "step", "estimate", title, counted_x=True)
    for method, rows in frame.fillna({"mcse": 0}).groupby("method", sort=False):
        band(ax, rows["step"], rows, method)
    legend_beside(ax)
    return ax


def estimate(found: Any, ax: Any) -> Any:
    if np.ndim(found.value):
        return _by_step(ax, found.to_frame(), "")
    if found.method != "optimism":
        return _histogram(ax, found.draws, {found.method: found.value}, "error", "")
    train = found.parts["train"]
    lines = {"training error": train, "mean error on new responses": train + found.value}
    return _histogram(
        ax,
        None if found.draws is None else train + found.draws,
        lines,
        "error on new responses",
        f"Optimism {found.value:.4g}",
    )


def assessment(found: Any, ax: Any) -> Any:
    frame = found.to_frame()
    if "step" in frame:
        return _by_step(ax, frame, found.procedure)
    drawn = [name for name in ("oob", *found) if name in found.estimates and np.size(found[name].draws) > 1]
    x = f"{found.loss} error" + (f" in each draw of {drawn[0]}" if drawn else "")
    return _histogram(
        ax,
        found[drawn[0]].draws if drawn else None,
        frame["estimate"].to_dict(),
        x,
        f"{found.procedure} for {found.response}",
    )


def inclusion(found: Any, ax: Any) -> Any:
    shares = found.inclusion.sort_values().tail(40)
    ax = axes(
        ax, "share of resamples that select it", "", found.selected.procedure, height=1.6 + 0.22 * len(shares)
    )
    for chosen, color, label in ((True, "C0", "selected on the data"), (False, "0.7", "not selected")):
        places = np.flatnonzero(shares.index.isin(found.selected.selected) == chosen)
        ax.barh(places, shares.iloc[places], color=color, label=label if len(places) else None)
    ax.set_yticks(range(len(shares)), map(text, shares.index))
    ax.set_xlim(0, 1)
    ax.legend(frameon=False, loc="lower right")
    return ax
