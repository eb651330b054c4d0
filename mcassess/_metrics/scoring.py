"""Losses of (S, G, n, C) predictions, reduced over the rows to (S, N).

Responses and predictions are measured from `level`. A failed fit predicts NaN.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .._basics.shapes import Array, Module
from .._engine.batches import by_group
from .._engine.kernel import kernel

Loss: TypeAlias = str | Callable
_WIDEST_REDUCTION = 1000  # XLA sums down the columns of a wider array far more slowly than BLAS


def pointwise(xp: Module, y: Array, predicted: Array, level: Array, loss: Loss) -> Array:
    if loss == "squared":
        return (y - predicted) ** 2
    if loss == "absolute":
        return abs(y - predicted)
    assert callable(loss)
    return xp.vectorize(loss)(y + level, predicted + level).astype(float)


def over_rows(xp: Module, values: Array, weights: Array | None = None) -> Array:
    """Sum (..., G, n, C) values over the rows, and flatten the problems."""
    if xp is np or values.shape[-1] > _WIDEST_REDUCTION:
        total = (xp.ones(values.shape[-2]) if weights is None else weights) @ values
    else:
        total = (values if weights is None else values * weights[:, None]).sum(-2)
    return total.reshape(*total.shape[:-2], -1)


@kernel()
def row_losses(xp: Module, y: Array, predicted: Array, level: Array, *, loss: Loss) -> Array:
    return pointwise(xp, y, predicted, level, loss)


@kernel()
def loss_sum(
    xp: Module, y: Array, predicted: Array, counts: Array | None, weights: Array, level: Array, *, loss: Loss
) -> Array:
    losses = pointwise(xp, y, predicted, level, loss)
    return over_rows(xp, losses if counts is None else losses * counts, weights)


@kernel()
def left_out_loss(
    xp: Module, y: Array, fitted: Array, inflation: Array, weights: Array, level: Array, *, loss: Loss
) -> Array:
    """The mean loss of errors inflated by 1/(1 - h)."""
    losses = pointwise(xp, y, y - (y - fitted) * inflation[..., None], level, loss)
    return over_rows(xp, losses, weights) / weights.sum()


@kernel()
def resample_losses(
    xp: Module,
    y: Array,
    predicted: Array,
    counts: Array,
    weights: Array,
    level: Array,
    live: Array,
    *,
    loss: Loss,
    optimism: bool,
    groups: int,
) -> dict[str, Array]:
    """Each resample's out-of-bag loss, and what else is asked for.

    `live` (B,) marks the real draws among each problem's resamples. With `groups`, the losses of
    left-out rows and their number are also summed over resamples, as (S, G, n, C/B, groups).
    """
    losses, out = pointwise(xp, y, predicted, level, loss), counts == 0
    out_losses = losses * (flags := out.astype(float))
    result = {"out": over_rows(xp, out_losses, weights)}
    result["oob"] = result["out"] / over_rows(xp, flags, weights)
    if optimism:
        counts = counts.astype(float)
        seen = over_rows(xp, losses * counts, weights) / over_rows(xp, counts, weights)
        result["optimism"] = over_rows(xp, losses, weights) / weights.sum() - seen
    if groups:
        shape = (*losses.shape[:3], -1, len(live))
        if xp is np and live.all() and np.isfinite(result["out"]).all():  # nothing to leave out
            totals = out_losses.reshape(shape), np.broadcast_to(flags, losses.shape).reshape(shape)
        else:
            counted = (out & ~xp.isnan(losses)).reshape(shape) & live
            totals = xp.where(counted, losses.reshape(shape), 0), counted.astype(np.int32)
        loss_sum, count = (by_group(t) if groups > 1 else t.sum(-1, keepdims=True) for t in totals)
        result |= {"row_loss": loss_sum, "row_count": count.astype(np.int32)}
    return result


@kernel()
def pick_held_out(xp: Module, predicted: Array, serving: Array, first: Array, count: Array) -> Array:
    """The (S, G, n, C, R) predictions of the fits that `serving` names, or 0 if not among these."""
    index = serving[None] - first
    here, predicted = (
        (index >= 0) & (index < count),
        predicted.reshape(len(predicted), *serving.shape[:3], -1),
    )
    return xp.where(here, xp.take_along_axis(predicted, index * here, -1), 0)


@kernel()
def paired_loss(
    xp: Module, y: Array, fitted: Array, y_weights: Array, weights: Array, level: Array, *, loss: Loss
) -> Array:
    """The weighted sum of the losses of every response given against every fitted value."""
    losses = pointwise(xp, y[:, :, None], fitted[:, :, None], level, loss)
    return over_rows(xp, (losses * weights[:, None]).sum(-2), y_weights)


@kernel()
def covariance_sum(xp: Module, y: Array, fitted: Array, mean: Array, centre: Array, weights: Array) -> Array:
    """Sum of weight (fitted - centre) (y - mean); the centre changes only the variance."""
    return over_rows(xp, (fitted - centre) * (y - mean), weights)
