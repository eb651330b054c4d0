"""A simulation's tables, from the tallies of its procedures."""

import itertools
from collections.abc import Callable

import numpy as np
import pandas as pd

from .._basics.means import jackknife_error, mean_and_error
from .._blocks.terms import INTERCEPT
from .._simulation.summary import Layout, Summary
from .._simulation.tally import Tally
from . import population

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


def _target(layout: Layout) -> str:
    """The error that is measured on the population."""
    return [name for name in TARGETS if name in layout.quantities][-1]


def by_part(layout: Layout, summary: Summary) -> dict[str, np.ndarray]:
    """(parts, S) values of the quantities that are measured on the population."""
    whole = summary.tally.pooled()
    steps, parts = summary.part_sums.shape
    with np.errstate(all="ignore"):
        error = summary.part_sums.T / whole.count[0]
        found = {_target(layout): error}
        if layout.noise is not None:
            squares = parts * (whole.error_sum[0] ** 2).reshape(steps, parts, -1).sum(2).T
            found["bias2"], found["variance"] = _split(whole, error - layout.noise, squares)
    return found


def means(layout: Layout, summary: Summary) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each quantity's (S,) estimates and Monte Carlo errors."""
    whole = summary.tally.pooled()
    count = whole.count[0]
    with np.errstate(all="ignore"):
        errors = np.sqrt(np.einsum("sqq->qs", whole.comoment[0]) / (count - 1) / count)
    found = dict(zip(layout.quantities, zip(whole.mean[0].T, errors, strict=True), strict=True))
    if (noise := layout.noise) is not None:
        index = layout.quantities.index(_target(layout))
        values, errors = summary.tally.jackknife(
            lambda t: _split(t, t.mean[..., index] - noise, (t.error_sum**2).sum(-1))
        )
        found["bias2"] = values[0], errors[0]
        found["variance"] = values[1], errors[1]
        found["noise"] = np.full(len(count), noise), np.zeros(len(count))
    if population.is_sampled(summary):
        for name, values in by_part(layout, summary).items():
            estimate, error = found[name]
            found[name] = estimate, np.hypot(error, mean_and_error(values.T)[1])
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


def _measures(layout: Layout, summary: Summary, method: str, target: str, averaged: bool) -> np.ndarray:
    """(6, S): the bias, RMSE and correlation, each followed by its MCSE."""
    place = layout.quantities.index(target)
    measures = _against(layout.quantities.index(method), place, averaged)
    values, errors = summary.tally.jackknife(measures)
    if target == "out_of_sample" and population.is_sampled(summary):
        with np.errstate(all="ignore"):
            left_out = measures(population.without_each_part(summary, place)).swapaxes(0, 1)
        errors = np.hypot(errors, jackknife_error(left_out, np.ones(left_out.shape, bool)))
    return np.stack([values, errors], 1).reshape(6, -1)


def _coverage(layout: Layout, summary: Summary, method: str, target: str, averaged: bool) -> np.ndarray:
    """(2, S): the share of the method's intervals that hold the target, and its MCSE."""
    kept = summary.intervals.get(method)
    if kept is None:
        return np.full((2, len(summary.part_sums)), np.nan)
    lower, upper, *own_targets = np.concatenate(kept).T
    truth = own_targets[TARGETS.index(target)]
    if averaged:
        truth = summary.tally.pooled().mean[0, :, layout.quantities.index(target), None]

    def share_holding(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return mean_and_error(np.where(np.isnan(lower), np.nan, (lower <= values) & (values <= upper)))

    share, error = share_holding(truth)
    if target == "out_of_sample" and population.is_sampled(summary):
        shift = mean_and_error(by_part(layout, summary)[target].T)[1][:, None]
        error = np.hypot(error, (share_holding(truth + shift)[0] - share_holding(truth - shift)[0]) / 2)
    return np.stack([share, error])


def estimators(layout: Layout, summary: Summary) -> dict[str, np.ndarray]:
    targets = [name for name in TARGETS if name in layout.quantities]
    labels = []
    rows = []
    for method in dict.fromkeys(["train", *layout.methods]):
        for averaged, target in itertools.product((False, True), targets):
            labels.append((method, f"mean_{target}" if averaged else target))
            measures = _measures(layout, summary, method, target, averaged)
            rows.append([*measures, *_coverage(layout, summary, method, target, averaged)])
    names = [name + suffix for name in _MEASURES for suffix in ("", "_mcse")]
    method_labels, target_labels = np.array(labels, object).T[..., None]
    return {
        "method": method_labels,
        "target": target_labels,
        **dict(zip(names, np.swapaxes(rows, 0, 1), strict=True)),
    }


def _kept(pieces: list[np.ndarray], names: list[str], first: int) -> dict[str, np.ndarray]:
    values = np.concatenate(pieces)
    return {
        "replicate": first + np.arange(len(values))[:, None],
        **dict(zip(names, values.transpose(2, 0, 1), strict=True)),
    }


def replicates(layout: Layout, summary: Summary, first: int = 0) -> dict[str, np.ndarray]:
    return _kept(summary.values, list(layout.quantities), first)


def coefs(layout: Layout, summary: Summary, first: int = 0) -> dict[str, np.ndarray]:
    names = [
        f"{name} (coef)" if name in ("replicate", "procedure", "step") else name for name in layout.columns
    ]
    return _kept(summary.coefs, [INTERCEPT, *names], first)
