"""Pictures of a validation and of a comparison."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from .. import words
from . import fits
from .common import axes, legend_beside, text

_RUNS = 20  # of neighbouring rows, which share a point of the band


def calibration(found: Any, ax: Any) -> Any:
    curve = found.calibration()
    response = found.response
    ax = axes(
        ax,
        f"Predicted risk of {response}" if found._has_classes else f"Predicted {response}",
        "Observed share of events" if found._has_classes else f"Mean observed {response}",
        f"Calibration of {words.procedure(found.procedure)}",
    )
    _both(ax, found, curve)
    _diagonal(ax, curve["predicted"].mean(), "Perfect calibration")
    shown = found._diagnostics.shown_predictions()
    shown = shown[(shown >= curve["predicted"].min()) & (shown <= curve["predicted"].max())]
    ax.plot(
        shown, np.full(len(shown), 0.015), "|", color="0.4", alpha=0.5, transform=ax.get_xaxis_transform()
    )
    ax.legend(frameon=False, loc="upper left")
    return ax


def instability(found: Any, ax: Any) -> Any:
    """After Riley and Collins, 2023."""
    own = found._diagnostics.shown_predictions()
    refits = found._diagnostics.refits_predictions()
    title = f"Instability of {words.procedure(found.procedure)}"
    ax = axes(ax, f"The model's prediction of {found.response}", "A refit's prediction", title)
    ax.scatter(
        own.repeat(refits.shape[1]),
        refits.ravel(),
        s=2,
        color="0.6",
        alpha=0.15,
        linewidths=0,
        rasterized=True,
    )
    known = refits[:, ~np.isnan(refits).any(0)]
    if known.size:
        runs = np.array_split(np.arange(len(own)), min(len(own), _RUNS))
        centres = [own[run].mean() for run in runs]
        gaps = np.array([np.quantile(known[run] - own[run, None], [0.025, 0.975]) for run in runs])
        label = f"95% of {known.shape[1]} bootstrap refits"
        lower, upper = np.clip(centres + gaps.T, known.min(), known.max())  # so that a risk stays a risk
        ax.plot(centres, lower, "--", color="C0", label=label)
        ax.plot(centres, upper, "--", color="C0")
    _diagonal(ax, own.mean(), "The model")
    legend_beside(ax)
    return ax


def roc(found: Any, ax: Any) -> Any:
    curve = found.roc()
    ax = axes(ax, "False positive rate", "Sensitivity", f"ROC curve of {words.procedure(found.procedure)}")
    _both(ax, found, curve)
    _diagonal(ax, 0.5, "Chance")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.legend(frameon=False, loc="lower right")
    return ax


def decision(found: Any, ax: Any) -> Any:
    curve = found.decision()
    ax = axes(
        ax, "Risk at which to treat", "Net benefit", f"Decision curve of {words.procedure(found.procedure)}"
    )
    _both(ax, found, curve)
    ax.plot(curve["threshold"], curve["treat_all"], "-.", color="0.4", linewidth=1, label="Treat all")
    ax.axhline(0, color="k", linestyle=":", linewidth=1, label="Treat none")
    highest = found._diagnostics.prevalence
    ax.set_ylim(-0.2 * highest, 1.1 * highest)
    legend_beside(ax)
    return ax


def observed(found: Any, ax: Any) -> Any:
    return fits.observed(found.fit, ax)


KINDS = {
    "observed": observed,
    "calibration": calibration,
    "instability": instability,
    "roc": roc,
    "decision": decision,
}


def comparison(found: Any, ax: Any) -> Any:
    frame = found.to_frame()
    label = f"{words.titled(found.metric)} less the baseline's, with a {100 * found.level:g}% interval"
    ax = axes(ax, label, "", f"Predicting {found.response}", height=1.6 + 0.4 * len(frame))
    places = np.arange(len(frame))
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.hlines(places, frame["lower"], frame["upper"], color="C0")
    ax.plot(frame["difference"], places, "o", color="C0")
    names = [
        words.procedure(name) + (" (baseline)" if name == found.baseline else "") for name in frame.index
    ]
    ax.set_yticks(places, [text(textwrap.fill(name, 32, max_lines=2)) for name in names])
    ax.set_ylim(len(frame) - 0.5, -0.5)
    return ax


def _both(ax: Any, found: Any, curve: pd.DataFrame) -> None:
    corrected = "On the test set" if found.method == "holdout" else "Corrected for overfitting"
    marker = "o" if len(curve) == 1 else ""
    ax.plot(curve.iloc[:, 0], curve["apparent"], "--", marker=marker, color="C1", label="Apparent")
    ax.plot(curve.iloc[:, 0], curve["corrected"], marker=marker, color="C0", label=corrected)


def _diagonal(ax: Any, through: float, label: str) -> None:
    ax.axline((through, through), slope=1, color="k", linestyle=":", linewidth=1, label=label)
