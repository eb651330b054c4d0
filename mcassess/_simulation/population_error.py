"""The Monte Carlo error that comes from a sampled population.

Every replicate is scored on the same sample of new rows, so no number of replicates removes that
sample's error. It is measured by the spread over the sample's independent parts.
"""

import numpy as np

from .summary import Summary, part_deviations
from .tally import Tally


def is_sampled(summary: Summary) -> bool:
    return summary.part_sums.shape[1] > 1


def without_each_part(summary: Summary, target: int) -> Tally:
    """The pooled tally, a row for each part, as if the quantity `target` had been measured without it.

    With d a part's error less the whole sample's, the target becomes itself less d/(parts - 1).
    Terms in the square of that are negligible.
    """
    whole = summary.tally.pooled()
    parts = summary.part_sums.shape[1]
    sums = part_deviations(summary.part_sums).T  # (parts, S)
    with np.errstate(all="ignore"):
        shift = sums / whole.count / (parts - 1)
    products = (summary.part_products.swapaxes(0, 1) - sums[..., None] * whole.mean) / (parts - 1)
    mean = whole.mean.repeat(parts, 0)
    mean[..., target] -= shift
    comoment = whole.comoment.repeat(parts, 0)
    comoment[..., target, :] -= products
    comoment[..., :, target] -= products
    return Tally(whole.count.repeat(parts, 0), mean, comoment, whole.error_sum)


def least_error(one: np.ndarray, other: np.ndarray) -> float:
    """A lower bound on the sample's error, from two independent runs' (parts, S) values of a quantity.

    Each run's spread over the parts is partly its own replicates' noise, but their covariance is not.
    """
    parts = len(one)
    one = one - one.mean(0)
    other = other - other.mean(0)
    covariance = (one * other).sum(0) / (parts - 1)
    noise = ((one - other) ** 2).sum(0) / (parts - 1) / 2
    doubt = np.sqrt(noise * (noise + 2 * abs(covariance)) / (parts - 1))
    return float(np.sqrt(np.fmax(covariance - 2 * doubt, 0).max() / parts))
