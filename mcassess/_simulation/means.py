"""The mean of each quantity over a procedure's replicates, and its Monte Carlo error."""

import numpy as np

from .._basics.means import mean_and_error
from . import population_error
from .summary import Layout, Summary
from .tally import Figure, Tally

TARGETS = ("in_sample", "out_of_sample")  # the true errors, which the methods estimate


def means(layout: Layout, summary: Summary) -> dict[str, Figure]:
    """(S,) for each quantity that is reported, with the methods' estimates last."""
    found = _plain_means(layout, summary.tally)
    if layout.noise is not None:
        found |= _decomposition(layout, summary.tally, layout.noise)
    if population_error.is_sampled(summary):
        for name, values in by_part(layout, summary).items():
            _, error = mean_and_error(values.T)
            found[name] = found[name].widened(error)
    last = [name for name in layout.methods if name != "train"]
    first = [name for name in found if name not in last]
    return {name: found[name] for name in first + last if name in layout.reported}


def by_part(layout: Layout, summary: Summary) -> dict[str, np.ndarray]:
    """(parts, S) values of the quantities that are measured on the population."""
    whole = summary.tally.pooled()
    steps, parts = summary.part_sums.shape
    with np.errstate(all="ignore"):
        error = summary.part_sums.T / whole.count[0]
        found = {_measured_on_population(layout): error}
        if layout.noise is not None:
            squares = (whole.error_sum[0] ** 2).reshape(steps, parts, -1)
            squared_sum = parts * squares.sum(2).T
            found["bias2"], found["variance"] = _bias2_and_variance(whole, error - layout.noise, squared_sum)
    return found


def _measured_on_population(layout: Layout) -> str:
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
    place = layout.quantities.index(_measured_on_population(layout))

    def split(pooled: Tally) -> np.ndarray:
        risk = pooled.mean[..., place] - noise
        return _bias2_and_variance(pooled, risk, (pooled.error_sum**2).sum(-1))

    bias2, variance = tally.jackknife(split).unstacked()
    steps = len(bias2.estimate)
    return {"bias2": bias2, "variance": variance, "noise": Figure(np.full(steps, noise), np.zeros(steps))}


def _bias2_and_variance(tally: Tally, risk: np.ndarray, squared_sum: np.ndarray) -> np.ndarray:
    """The two stacked, from the mean squared error and the square of the summed errors."""
    variance = (tally.count * risk - squared_sum / tally.count) / (tally.count - 1)
    return np.stack([risk - variance, variance])
