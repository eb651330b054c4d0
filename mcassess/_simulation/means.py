"""The mean of each quantity over a procedure's replicates, and its Monte Carlo error."""

import functools
from typing import Any

import numpy as np

from .._basics.means import mean_and_error
from . import population_error
from .summary import Layout, Summary
from .tally import ALL_THEN_EACH_LEFT_OUT, Figure, Tally

TARGETS = ("in_sample", "out_of_sample")  # the true errors, which the methods estimate


def means(layout: Layout, summary: Summary) -> dict[str, Figure]:
    """(S,) for each quantity that is reported, with the methods' estimates last."""
    found = _every_mean(layout, summary)
    last = [name for name in layout.methods if name != "train"]
    first = [name for name in found if name not in last]
    return {name: found[name] for name in first + last if name in layout.reported}


def ratios(layout: Layout, summary: Summary) -> dict[str, Figure]:
    """(S,) for each of the layout's."""
    found = _every_mean(layout, summary)
    return {name: found[name] for name in layout.ratios}


def _every_mean(layout: Layout, summary: Summary) -> dict[str, Figure]:
    found = _plain_means(layout, summary.tally)
    if layout.noise is not None:
        found |= _decomposition(layout, summary.tally, layout.noise)
        error, mcse = found[measured_on_population(layout)]
        for name, (offset, divisor) in layout.ratios.items():
            found[name] = Figure((error - offset) / divisor, mcse / divisor)
    if population_error.is_sampled(summary):
        for name, values in by_part(layout, summary).items():
            _, error = mean_and_error(values.T - values[0, :, None])  # so that a constant has none
            found[name] = found[name].widened(error)
    return found


def by_part(layout: Layout, summary: Summary) -> dict[str, np.ndarray]:
    """(parts, S) values of the quantities that are measured on the population."""
    whole = summary.tally.pooled()
    steps, parts = summary.part_sums.shape
    with np.errstate(all="ignore"):
        error = summary.part_sums.T / whole.count[0]
        found = {measured_on_population(layout): error}
        if layout.noise is not None:
            squares = (whole.error_sum[0] ** 2).reshape(steps, parts, -1)
            squared_sum = parts * squares.sum(2).T
            noise: Any = layout.noise if layout.noise_by_part is None else layout.noise_by_part[:, None]
            found["bias2"], found["variance"] = _bias2_and_variance(whole, error - noise, squared_sum)
            found["noise"] = np.broadcast_to(noise, error.shape)
            found["relative_test_error"] = error / noise
            if layout.signal:
                found["relative_risk"] = (error - noise) / layout.signal
    return found


def without_each_group(layout: Layout, summary: Summary) -> dict[str, np.ndarray]:
    """(1 + groups, S) values of each quantity: from all the replicates, and then without each group."""
    with np.errstate(all="ignore"):
        pooled = summary.tally.pooled(ALL_THEN_EACH_LEFT_OUT)
        found = {name: pooled.mean[..., place] for place, name in enumerate(layout.quantities)}
        if layout.noise is not None:
            found["bias2"], found["variance"] = _split(layout, pooled)
            error = found[measured_on_population(layout)]
            found |= {name: (error - offset) / divisor for name, (offset, divisor) in layout.ratios.items()}
    return found


def measured_on_population(layout: Layout) -> str:
    return "out_of_sample" if "out_of_sample" in layout.quantities else "in_sample"


def _plain_means(layout: Layout, tally: Tally) -> dict[str, Figure]:
    whole = tally.pooled()
    count = whole.count[0]
    squares = np.einsum("sqq->qs", whole.comoment[0])
    with np.errstate(all="ignore"):
        errors = np.sqrt(squares / (count - 1) / count)
    return {
        name: Figure(whole.mean[0, :, place], errors[place]) for place, name in enumerate(layout.quantities)
    }


def _decomposition(layout: Layout, tally: Tally, noise: float) -> dict[str, Figure]:
    """The three parts of the squared error."""
    bias2, variance = tally.jackknife(functools.partial(_split, layout)).unstacked()
    steps = len(bias2.estimate)
    return {"bias2": bias2, "variance": variance, "noise": Figure(np.full(steps, noise), np.zeros(steps))}


def _split(layout: Layout, pooled: Tally) -> np.ndarray:
    risk = pooled.mean[..., layout.quantities.index(measured_on_population(layout))] - layout.noise
    return _bias2_and_variance(pooled, risk, (pooled.error_sum**2).sum(-1))


def _bias2_and_variance(tally: Tally, risk: np.ndarray, squared_sum: np.ndarray) -> np.ndarray:
    """The two stacked, from the mean squared error and the square of the summed errors."""
    variance = (tally.count * risk - squared_sum / tally.count) / (tally.count - 1)
    return np.stack([risk - variance, variance])
