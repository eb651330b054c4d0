"""Score fits to resamples: on the rows left out, on all the rows, and on the rows drawn."""

from typing import Annotated, NamedTuple

import numpy as np

from .._basics.shapes import Array, Counts, Module, Predictions, Responses, RowWeights
from .._engine.batches import by_group
from .._engine.kernel import kernel
from .base import Metric, RowLoss
from .scoring import mean_loss, metric_values, over_rows


class ResampleScores(NamedTuple):
    """One metric's (S, N) values; None for what was not asked for."""

    oob: Array
    optimism: Array | None  # its value on all the rows, less that on the resample
    checksum: Array  # NaN where the fit failed; `oob` is also NaN where no row is left out
    row_loss: Array | None = None  # (S, G, n, C/B, groups) sums over the resamples that leave the row out
    row_count: Array | None = None  # how many those are


@kernel()
def score_resamples(
    xp: Module,
    y: Responses,
    predicted: Predictions,
    counts: Counts,
    weights: RowWeights,
    live: Annotated[Array, "B"] | None,
    *,
    metric: Metric,
    optimism: bool,
    groups: int,
) -> ResampleScores:
    """`live` marks the real draws among each problem's resamples. Without `groups` nothing is kept by row."""
    left_out = counts == 0
    if not isinstance(metric, RowLoss):
        countings = [left_out, xp.ones_like(counts), counts] if optimism else [left_out]
        stacked = xp.stack([counting.astype(float) for counting in countings])[:, None]
        oob, *others = metric_values(xp, metric, y, predicted, stacked * weights[:, None])
        oob = xp.where(left_out.any(1).ravel(), oob, xp.nan)
        return ResampleScores(oob, others[0] - others[1] if optimism else None, over_rows(xp, predicted))

    losses = metric.loss(xp, y, predicted)
    flags = left_out.astype(float)
    losses_left_out = losses * flags
    total = over_rows(xp, losses_left_out, weights)
    scores = ResampleScores(total / over_rows(xp, flags, weights), None, total)
    if optimism:
        gap = mean_loss(xp, losses, None, weights) - mean_loss(xp, losses, counts, weights)
        scores = scores._replace(optimism=gap)
    if not groups:
        return scores

    assert live is not None
    by_draw = (*losses.shape[:3], -1, len(live))
    if xp is np and live.all() and np.isfinite(total).all():  # nothing to leave out
        row_loss = losses_left_out.reshape(by_draw)
        row_count = np.broadcast_to(flags, losses.shape).reshape(by_draw)
    else:
        counted = (left_out & ~xp.isnan(losses)).reshape(by_draw) & live
        row_loss = xp.where(counted, losses.reshape(by_draw), 0)
        row_count = counted.astype(np.int32)
    return scores._replace(
        row_loss=_over_draws(row_loss, groups), row_count=_over_draws(row_count, groups).astype(np.int32)
    )


def _over_draws(values: Array, groups: int) -> Array:
    return by_group(values) if groups > 1 else values.sum(-1, keepdims=True)
