"""Kernels that score (S, G, n, C) predictions by any metric. A failed fit predicts NaN."""

from typing import Annotated, NamedTuple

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


def _mean_loss(xp: Module, losses: Array, counts: Array | None, weights: Array) -> Array:
    if counts is None:
        return over_rows(xp, losses, weights) / weights.sum()
    counts = counts.astype(float)
    return over_rows(xp, losses * counts, weights) / over_rows(xp, counts, weights)


def _metric_values(xp: Module, metric: Metric, y: Array, predicted: Array, weights: Array) -> Array:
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
        return _mean_loss(xp, metric.loss(xp, y, predicted), counts, weights)
    counted = weights[:, None] if counts is None else weights[:, None] * counts
    return _metric_values(xp, metric, y, predicted, counted)


@kernel()
def score_without_failures(
    xp: Module, y: Responses, predicted: Predictions, counts: Counts, weights: RowWeights, *, metric: Metric
) -> tuple[ByStep, Predictions]:
    """The same over the rows that could be predicted, and flags for those that could not."""
    if isinstance(metric, RowLoss):
        losses = metric.loss(xp, y, predicted)
        known = ~xp.isnan(losses) & (counts > 0)
        values = _mean_loss(xp, xp.where(known, losses, 0), known * counts, weights)
    else:
        known = ~xp.isnan(predicted) & (counts > 0)
        values = _metric_values(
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


class ResampleScores(NamedTuple):
    """One metric's (S, N) values; None for what was not asked for."""

    oob: Array
    optimism: Array | None  # its value on all the rows, less that on the resample
    checksum: Array  # NaN where the fit failed; `oob` is also NaN where no row is left out
    row_loss: Array | None = None  # (S, G, n, C), and 0 for the rows in the resample


@kernel(resident=True)
def score_resamples(
    xp: Module,
    y: Responses,
    predicted: Predictions,
    counts: Counts,
    weights: RowWeights,
    *,
    metric: Metric,
    optimism: bool,
    by_row: bool,
) -> ResampleScores:
    """Only a row's loss can be had `by_row`."""
    left_out = counts == 0
    if not isinstance(metric, RowLoss):
        countings = [left_out, xp.ones_like(counts), counts] if optimism else [left_out]
        stacked = xp.stack([counting.astype(float) for counting in countings])[:, None]
        oob, *others = _metric_values(xp, metric, y, predicted, stacked * weights[:, None])
        oob = xp.where(left_out.any(1).ravel(), oob, xp.nan)
        return ResampleScores(oob, others[0] - others[1] if optimism else None, over_rows(xp, predicted))

    losses = metric.loss(xp, y, predicted)
    flags = left_out.astype(float)
    losses_left_out = losses * flags
    total = over_rows(xp, losses_left_out, weights)
    scores = ResampleScores(total / over_rows(xp, flags, weights), None, total)
    if optimism:
        gap = _mean_loss(xp, losses, None, weights) - _mean_loss(xp, losses, counts, weights)
        scores = scores._replace(optimism=gap)
    return scores._replace(row_loss=losses_left_out) if by_row else scores


@kernel(resident=True)
def left_out_sums(
    xp: Module, row_loss: Predictions, counts: Counts, membership: Annotated[Array, "B groups"]
) -> Annotated[Array, "2 S G n _ groups"]:
    """Each row's losses, summed over each group of a problem's resamples; and how many left it out."""
    left_out = (counts == 0)[None]
    failed = xp.isnan(row_loss)
    if xp is not np or failed.any():
        left_out = left_out & ~failed
        row_loss = xp.where(failed, 0, row_loss)

    def by_group(values: Array) -> Array:
        sums = values.astype(float, copy=False).reshape(-1, len(membership)) @ membership.astype(float)
        return sums.reshape(*values.shape[:3], -1, membership.shape[1])

    return xp.stack(xp.broadcast_arrays(by_group(row_loss), by_group(left_out)))
