"""Score fits to resamples: on the rows left out, on all the rows, and on the resample."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from .._basics.shapes import Array, ByStep, Counts, Module, Predictions, Responses, RowWeights
from .._engine.kernel import kernel
from .._engine.tracing import any_exception, at_hand
from .base import Metric, RowLoss
from .moments import MomentMetric
from .scoring import mean_loss, over_rows, score
from .squared import SQUARED_ERROR
from .sums import ErrorSums


class Wanted(NamedTuple):
    """What the methods need of the scores."""

    oob: bool
    optimism: bool
    by_row: bool  # the losses of the rows left out, for the metrics that have any


class Resampled(NamedTuple):
    """A block's predictions, and how its rows count."""

    y: Responses
    predicted: Predictions
    counts: Counts  # in the resample
    whole: Counts | None  # in the data from which it was drawn, unless each counts once
    weights: RowWeights

    def left_out(self, xp: Module) -> Counts:
        flags = (self.counts == 0).astype(float)
        return flags if self.whole is None else flags * self.whole


class ResampleScores(NamedTuple):
    """One metric's (S, N) values; None for what was not asked for."""

    oob: Array | None  # NaN where no row is left out
    optimism: Array | None  # its value on all the rows, less that on the resample
    checksum: Array  # NaN just where the fit failed
    row_loss: Array | None = None  # (S, G, n, C), and 0 for the rows in the resample


def score_resamples(resampled: Resampled, metrics: Sequence[Metric], wanted: Wanted) -> list[ResampleScores]:
    """By each metric. Those that are functions of moments share one set of sums, unless it loses digits."""
    sharing: list[Metric] = [metric for metric in metrics if isinstance(metric, MomentMetric)]
    shared = {}
    if sharing:
        if SQUARED_ERROR in metrics and not wanted.by_row:
            sharing.append(SQUARED_ERROR)
        scores, unsafe = _from_sums(resampled, metrics=tuple(sharing), wanted=wanted)
        if not any_exception(at_hand(unsafe)):
            shared = {metric.name: one for metric, one in zip(sharing, scores, strict=True)}
    return [
        shared.get(metric.name) or _by_one_metric(resampled, metric=metric, wanted=wanted)
        for metric in metrics
    ]


@kernel(resident=True)
def _by_one_metric(xp: Module, resampled: Resampled, *, metric: Metric, wanted: Wanted) -> ResampleScores:
    if isinstance(metric, RowLoss):
        return _by_row_loss(xp, resampled, metric, wanted)
    y, predicted, counts, whole, weights = resampled

    def value(counting: Counts | None) -> ByStep:
        return score.function(xp, y, predicted, counting, weights, metric=metric)

    oob = None
    if wanted.oob:
        left_out = resampled.left_out(xp)
        oob = xp.where((left_out > 0).any(1).ravel(), value(left_out), xp.nan)
    optimism = value(whole) - value(counts) if wanted.optimism else None
    return ResampleScores(oob, optimism, over_rows(xp, predicted))


def _by_row_loss(xp: Module, resampled: Resampled, metric: RowLoss, wanted: Wanted) -> ResampleScores:
    y, predicted, counts, whole, weights = resampled
    losses = metric.loss(xp, y, predicted)
    optimism = None
    if wanted.optimism:
        optimism = mean_loss(xp, losses, whole, weights) - mean_loss(xp, losses, counts, weights)
    if not wanted.oob:
        return ResampleScores(None, optimism, optimism)
    left_out = resampled.left_out(xp)
    losses_left_out = losses * left_out
    total = over_rows(xp, losses_left_out, weights)
    row_loss = None
    if wanted.by_row:
        row_loss = losses_left_out if whole is None else losses * (counts == 0)
    return ResampleScores(total / over_rows(xp, left_out, weights), optimism, total, row_loss)


@kernel(resident=True)
def _from_sums(
    xp: Module, resampled: Resampled, *, metrics: tuple[Any, ...], wanted: Wanted
) -> tuple[list[ResampleScores], Array]:
    """With (N,) flags for the problems whose sums lose digits."""
    sums = ErrorSums.of(xp, resampled.y, resampled.predicted, resampled.weights)
    countings = {}
    if wanted.oob:
        countings["left out"] = resampled.left_out(xp)
    if wanted.optimism:
        countings |= {"whole": resampled.whole, "resample": resampled.counts}
    found = {name: sums.moments(counting) for name, counting in countings.items()}
    checksum = next(iter(found.values())).checksum

    def scores(metric: Any) -> ResampleScores:
        values = {name: metric.of_moments(xp, one.moments) for name, one in found.items()}
        optimism = values["whole"] - values["resample"] if wanted.optimism else None
        return ResampleScores(values.get("left out"), optimism, checksum)

    unsafe = xp.stack([one.unsafe for one in found.values()]).any((0, 1))
    return [scores(metric) for metric in metrics], unsafe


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
