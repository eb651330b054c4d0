"""Means and their standard errors."""

import numpy as np

from .shapes import Array, Module


def jackknife_error(left_out: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The standard error from estimates (groups, ...) that each leave out one `present` group."""
    with np.errstate(all="ignore"):
        count = present.sum(0)
        centred = np.where(present, left_out - np.where(present, left_out, 0).sum(0) / count, 0)
        return np.where(count > 1, np.sqrt((count - 1) / count * (centred**2).sum(0)), np.nan)


def mean_and_error(draws: Array, xp: Module = np) -> tuple[Array, Array]:
    """Over the last axis, skipping NaN."""
    known = ~xp.isnan(draws)
    count = known.sum(-1)
    values = draws if xp is np and known.all() else xp.where(known, draws, 0)
    with np.errstate(all="ignore"):
        mean = values.sum(-1) / count
        centred = values - mean[..., None]
        centred *= known
        size = xp.where(mean != 0, abs(mean), 1)  # so that the squares of huge or tiny losses fit
        centred /= size[..., None]
        return mean, size * xp.sqrt(xp.einsum("...b,...b->...", centred, centred) / (count - 1) / count)
