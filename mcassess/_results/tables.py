"""A simulation's tables, from the tallies of its procedures."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .._data.terms import INTERCEPT
from .._engine.tally import Tally, mean_and_error
from .._methods.experiment import Layout, Summary

TARGETS = ("in_sample", "out_of_sample")
_MEASURES = ("bias", "rmse", "correlation", "coverage")


def by_procedure(table: Callable, layouts: dict[str, Layout], summaries: dict[str, Summary]) -> pd.DataFrame:
    """`table` gives columns of shape (rows, S), or that broadcast to it."""
    frames = []
    for name, layout in layouts.items():
        columns = {"procedure": np.array(name, object), **table(layout, summaries[name])}
        if layout.steps is not None:
            columns["step"] = np.array(layout.steps)
        arrays = np.broadcast_arrays(*columns.values())
        frames.append(pd.DataFrame({key: array.ravel() for key, array in zip(columns, arrays, strict=True)}))
    frame = pd.concat(frames, ignore_index=True)
    return (
        frame[[*frame.columns.drop("step"), "step"]].astype({"step": "Int64"}) if "step" in frame else frame
    )


def _split(tally: Tally, risk: np.ndarray, squared_sum: np.ndarray) -> np.ndarray:
    """Squared bias and variance, from the mean squared error and the square of the summed errors."""
    variance = (tally.count * risk - squared_sum / tally.count) / (tally.count - 1)
    return np.stack([risk - variance, variance])


def means(layout: Layout, summary: Summary) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each quantity's (S,) estimates and Monte Carlo errors."""
    whole, parts = summary.tally.pooled(), summary.part_sums.shape[1]
    count, target = whole.count[0], [name for name in TARGETS if name in layout.quantities][-1]
    with np.errstate(all="ignore"):
        errors = np.sqrt(np.einsum("sqq->qs", whole.comoment[0]) / (count - 1) / count)
        found = dict(zip(layout.quantities, zip(whole.mean[0].T, errors, strict=True), strict=True))
        by_part = {target: summary.part_sums.T / count}
        if (noise := layout.noise) is not None:
            index = layout.quantities.index(target)
            values, errors = summary.tally.jackknife(
                lambda t: _split(t, t.mean[..., index] - noise, (t.error_sum**2).sum(-1))
            )
            found |= {
                "bias2": (values[0], errors[0]),
                "variance": (values[1], errors[1]),
                "noise": (0 * count + noise, 0 * count),
            }
            squares = parts * (whole.error_sum[0] ** 2).reshape(len(count), parts, -1).sum(2).T
            by_part["bias2"], by_part["variance"] = _split(whole, by_part[target] - noise, squares)
    if parts > 1:  # the population is a sample too, and the same one for every replicate
        for name, values in by_part.items():
            found[name] = found[name][0], np.hypot(found[name][1], mean_and_error(values.T)[1])
    last = [name for name in layout.methods if name != "train"]
    return {name: found[name] for name in [*(name for name in found if name not in last), *last]}


def quantities(layout: Layout, summary: Summary) -> dict[str, np.ndarray]:
    found = means(layout, summary)
    estimate, mcse = map(np.stack, zip(*found.values(), strict=True))
    return {"quantity": np.array(list(found), object)[:, None], "estimate": estimate, "mcse": mcse}


def _against(method: int, target: int, averaged: bool) -> Callable[[Tally], np.ndarray]:
    def measures(tally: Tally) -> np.ndarray:
        bias, C = tally.mean[..., method] - tally.mean[..., target], tally.comoment
        own, joint, other = C[..., method, method], C[..., method, target], C[..., target, target]
        if averaged:
            return np.stack([bias, np.sqrt(bias**2 + own / tally.count), np.nan * bias])
        return np.stack(
            [bias, np.sqrt(bias**2 + (own - 2 * joint + other) / tally.count), joint / np.sqrt(own * other)]
        )

    return measures


def estimators(layout: Layout, summary: Summary) -> dict[str, np.ndarray]:
    targets, index = [name for name in TARGETS if name in layout.quantities], layout.quantities.index
    grand_mean, labels, rows = summary.tally.pooled().mean[0], [], []
    for method in dict.fromkeys(["train", *layout.methods]):
        kept = summary.rows.get(f"interval:{method}")
        intervals = None if kept is None else np.concatenate(kept).T
        for averaged in (False, True):
            for place, target in enumerate(targets):
                values, errors = summary.tally.jackknife(_against(index(method), index(target), averaged))
                coverage = np.full((2, len(grand_mean)), np.nan)
                if intervals is not None:
                    truth = grand_mean[:, index(target), None] if averaged else intervals[2 + place]
                    covered = (intervals[0] <= truth) & (truth <= intervals[1])
                    coverage = np.stack(mean_and_error(np.where(np.isnan(intervals[0]), np.nan, covered)))
                labels.append((method, "mean_" * averaged + target))
                rows.append([*np.stack([values, errors], 1).reshape(6, -1), *coverage])
    names = [name + suffix for name in _MEASURES for suffix in ("", "_mcse")]
    method_labels, target_labels = np.array(labels, object).T[..., None]
    return {
        "method": method_labels,
        "target": target_labels,
        **dict(zip(names, np.swapaxes(rows, 0, 1), strict=True)),
    }


def _kept(summary: Summary, key: str, names: list[str], first: int) -> dict[str, np.ndarray]:
    values = np.concatenate(summary.rows[key])
    return {
        "replicate": first + np.arange(len(values))[:, None],
        **dict(zip(names, values.transpose(2, 0, 1), strict=True)),
    }


def replicates(layout: Layout, summary: Summary, first: int = 0) -> dict[str, np.ndarray]:
    return _kept(summary, "values", list(layout.quantities), first)


def coefs(layout: Layout, summary: Summary, first: int = 0) -> dict[str, np.ndarray]:
    names = [
        f"{name} (coef)" if name in ("replicate", "procedure", "step") else name for name in layout.columns
    ]
    return _kept(summary, "coef", [INTERCEPT, *names], first)
