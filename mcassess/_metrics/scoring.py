"""Kernels that score (S, G, n, C) predictions by any metric. A failed fit predicts NaN."""

from typing import Annotated

import numpy as np

from .._basics.shapes import Array, ByStep, Counts, Module, Predictions, Responses, RowWeights
from .._engine.kernel import kernel
from .._engine.target import present_target
from .base import Metric, RowLoss


def over_rows(xp: Module, values: Array, weights: Array | None = None) -> Array:
    """Sum (..., G, n, C) values over the rows, and flatten the problems."""
    # A CPU sums down columns far more slowly than it multiplies by a vector.
    if xp is np or (values.shape[-1] > 1 and not present_target().accelerator):
        total = (xp.ones(values.shape[-2]) if weights is None else weights) @ values
    else:
        total = (values if weights is None else values * weights[:, None]).sum(-2)
    return total.reshape(*total.shape[:-2], -1)


def mean_loss(xp: Module, losses: Array, counts: Array | None, weights: Array) -> Array:
    if counts is None:
        return over_rows(xp, losses, weights) / weights.sum()
    counts = counts.astype(float)
    return over_rows(xp, losses * counts, weights) / over_rows(xp, counts, weights)


def metric_values(xp: Module, metric: Metric, y: Array, predicted: Array, weights: Array) -> Array:
    """(..., S, N) from (..., 1 or S, G, n, C) weights. A metric takes the rows last."""
    values = metric.score(xp, y.swapaxes(-1, -2), predicted.swapaxes(-1, -2), weights.swapaxes(-1, -2))
    *leading, G, _, C = np.broadcast_shapes(y.shape, predicted.shape, weights.shape)
    return xp.broadcast_to(values, (*leading, G, C)).reshape(*leading, -1)


@kernel()
def score(
    xp: Module,
    y: Responses,
    predicted: Predictions,
    counts: Counts | None,
    weights: RowWeights,
    *,
    metric: Metric,
) -> ByStep:
    """Over the rows, each as often as it is counted."""
    if isinstance(metric, RowLoss):
        return mean_loss(xp, metric.loss(xp, y, predicted), counts, weights)
    counted = weights[:, None] if counts is None else weights[:, None] * counts
    return metric_values(xp, metric, y, predicted, counted)


@kernel()
def score_without_failures(
    xp: Module, y: Responses, predicted: Predictions, counts: Counts, weights: RowWeights, *, metric: Metric
) -> tuple[ByStep, Predictions]:
    """The same over the rows that could be predicted, and flags for those that could not."""
    if isinstance(metric, RowLoss):
        losses = metric.loss(xp, y, predicted)
        known = ~xp.isnan(losses) & (counts > 0)
        values = mean_loss(xp, xp.where(known, losses, 0), known * counts, weights)
    else:
        known = ~xp.isnan(predicted) & (counts > 0)
        values = metric_values(
            xp, metric, y, xp.where(known, predicted, y), known * counts * weights[:, None]
        )
    return values, ~known & (counts > 0)


@kernel()
def row_losses(xp: Module, y: Responses, predicted: Predictions, *, metric: RowLoss) -> Predictions:
    return metric.loss(xp, y, predicted)


@kernel()
def score_left_out(
    xp: Module,
    y: Responses,
    fitted: Predictions,
    inflation: Annotated[Array, "#G n"],
    weights: RowWeights,
    *,
    metric: Metric,
) -> ByStep:
    """Of errors inflated by 1/(1 - h)."""
    predicted = y - (y - fitted) * inflation[..., None]
    return score.function(xp, y, predicted, None, weights, metric=metric)


@kernel()
def paired_loss(
    xp: Module,
    y: Annotated[Array, "G L #C"],
    y_shares: Annotated[Array, "L"],
    fitted: Predictions,
    shares: RowWeights,
    *,
    metric: RowLoss,
) -> ByStep:
    """The weighted sum of the losses of some rows' responses against every fitted value."""
    losses = metric.loss(xp, y[:, :, None], fitted[:, :, None])
    return over_rows(xp, (losses * shares[:, None]).sum(-2), y_shares)


@kernel()
def covariance_sum(
    xp: Module, y: Responses, fitted: Predictions, mean: Responses, centre: Array, weights: RowWeights
) -> ByStep:
    """Sum of weight (fitted - centre) (y - mean); the centre changes only the variance."""
    return over_rows(xp, (fitted - centre) * (y - mean), weights)
