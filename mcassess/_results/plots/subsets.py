"""Pictures of subsets."""

from typing import Any

import numpy as np

from ..._linear.criteria import direction
from ..._search import bitsets
from .. import words
from .common import axes, legend_beside, style_of, text

_MANY_POINTS = 3000
_LEVELS = 400


def scores(found: Any, score: str, ax: Any) -> Any:
    ax = axes(ax, "Terms", words.titled(score), f"Subsets of {len(found._terms)} terms", counted_x=True)
    values = found._values(score)
    finite = np.isfinite(values)
    size = found._size[finite]
    values = values[finite]
    if len(values) > _MANY_POINTS:  # a point for each level that any subset reaches looks the same
        low = values.min()
        step = (np.ptp(values) or 1) / _LEVELS
        reached = np.zeros((size.max() + 1, _LEVELS + 1), bool)
        reached[size, ((values - low) / step).round().astype(np.intp)] = True
        size, level = np.nonzero(reached)
        values = low + level * step
    others = f"{len(found):,} subsets" if len(size) > len(np.unique(size)) else None
    ax.scatter(size, values, s=8, color="0.65", linewidths=0, label=others, rasterized=True)
    curve = found.curve(score)
    label = "Best of each size"
    if curve.ndim > 1:
        curve = curve.mean()
        label += ", on average"
    ax.plot(curve, "o-", color="C0", markersize=4, label=label)
    if score not in (found._criteria.misfit, "r2") and curve.notna().any():
        best = (direction(score) * curve).idxmin()
        ax.plot(best, curve[best], "v", color="C3", markersize=9, label="Best of all")
    legend_beside(ax)
    return ax


def train_test(found: Any, score: str, ax: Any) -> Any:
    held_out = [name for name in found.scores if name in found._measured]
    if not held_out:
        raise ValueError('kind="train_test" needs an error on other rows. Give test=, or scores="kfold".')
    misfit = found._criteria.misfit
    loss = "Mean squared error" if misfit == "rss" else "Mean loss"
    ax = axes(ax, "Terms", loss, "The best-fitting subset of each size", counted_x=True)
    rows = found._leaders(misfit)
    ax.plot(
        found._size[rows],
        found._values(misfit, rows) * found._loss_per_misfit / found._criteria.total,
        "x:",
        color="0.4",
        label="Training error",
    )
    for place, name in enumerate(held_out):
        ax.plot(found._size[rows], found._values(name, rows), label=words.titled(name), **style_of(place))
    ax.legend(frameon=False)
    return ax


def terms(found: Any, score: str, ax: Any) -> Any:
    """For a stack, the share of data sets in which the best model holds the term."""
    names = found._terms.names
    rows = found._leaders(score)
    sizes = found._size[rows]
    held = np.zeros((found._size.max() + 1, len(names)))
    np.add.at(held, sizes, bitsets.unpack(found._codes[rows], len(names)) / (found.n_datasets or 1))
    ax = axes(
        ax,
        "Terms",
        "",
        f"Terms in the best model of each size, by {words.named(score)}",
        counted_x=True,
        height=1.6 + 0.22 * len(names),
    )
    ax.pcolormesh(
        np.arange(sizes.min(), len(held) + 1) - 0.5,
        np.arange(len(names) + 1) - 0.5,
        held[sizes.min() :].T,
        cmap="Blues",
        vmin=0,
        vmax=1.3,
        edgecolors="white",
        linewidth=0.5,
    )
    ax.set_yticks(range(len(names)), map(text, names))
    ax.invert_yaxis()
    return ax
