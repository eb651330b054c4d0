"""Score fits to resamples: on the rows left out, on all the rows, and on the resample."""

import functools
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from .._basics.shapes import Array, ByStep, Counts, Module, Predictions, Responses, RowWeights
from .._engine.control_flow import by_tiles, each_along_first
from .._engine.kernel import kernel
from .._engine.target import present_target
from .._engine.tracing import any_exception, at_hand
from .base import Metric, RowLoss
from .moments import MomentMetric
from .scoring import over_rows, sums_of_products, weights_by_row
from .squared import SQUARED_ERROR
from .sums import rough_moments

_TILE_VALUES = 1 << 16
_LEAST_TILE = 16  # resamples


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

    def countings(self, xp: Module, wanted: Wanted) -> dict[str, Counts | None]:
        """The ways in which the rows are to be scored."""
        countings = {}
        if wanted.oob:
            flags = (self.counts == 0).astype(float)
            countings["left out"] = flags if self.whole is None else flags * self.whole
        if wanted.optimism:
            countings |= {"whole": self.whole, "resample": self.counts.astype(float, copy=False)}
        return countings


class ResampleScores(NamedTuple):
    """One metric's (S, N) values; None for what was not asked for."""

    oob: Array | None  # NaN where no row is left out
    optimism: Array | None  # its value on all the rows, less that on the resample
    checksum: Array  # NaN just where the fit failed
    row_loss: Array | None = None  # (S, G, n, C), and 0 for the rows in the resample


def score_resamples(resampled: Resampled, metrics: Sequence[Metric], wanted: Wanted) -> list[ResampleScores]:
    """By each metric. Those that are functions of moments share one set of sums, unless it loses digits."""
    if wanted.optimism and isinstance(resampled.counts, np.ndarray):  # once, for all the metrics
        resampled = resampled._replace(counts=resampled.counts.astype(float, copy=False))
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


@kernel(resident=True, shared_loops=True, small_sums=True)
def _by_one_metric(xp: Module, resampled: Resampled, *, metric: Metric, wanted: Wanted) -> ResampleScores:
    if isinstance(metric, RowLoss):
        return _by_row_loss(xp, resampled, metric, wanted)
    values = _within_the_cache(xp, functools.partial(_by_counting, xp, metric, wanted), resampled)
    return _scores(values, values["checksum"])


def _by_counting(xp: Module, metric: Metric, wanted: Wanted, resampled: Resampled) -> dict[str, ByStep]:
    y, predicted, _, _, weights = resampled
    countings = resampled.countings(xp, wanted)
    weightings = [weights_by_row(counts, weights) for counts in countings.values()]
    S, G, _, C = predicted.shape
    found = metric.score_each(xp, y.swapaxes(-1, -2), predicted.swapaxes(-1, -2), weightings)
    flat = [xp.broadcast_to(values, (S, G, C)).reshape(S, -1) for values in found]
    values = dict(zip(countings, flat, strict=True))
    if wanted.oob:
        leaves_any_out = over_rows(xp, countings["left out"]) > 0
        values["left out"] = xp.where(leaves_any_out, values["left out"], xp.nan)
    (checksum,) = sums_of_products(xp, [(predicted,)], weights)
    return values | {"checksum": checksum}


def _within_the_cache(xp: Module, score: Callable, resampled: Resampled) -> dict[str, ByStep]:
    """On a CPU, a few resamples of one step at a time, since such a metric passes over them many times."""
    S, G, n, C = resampled.predicted.shape
    tile = max(_LEAST_TILE, _TILE_VALUES // n // _LEAST_TILE * _LEAST_TILE)
    if G > 1 or C == 1 or tile >= S * C or present_target().accelerator:
        return score(resampled)
    own = [
        name
        for name in ("y", "predicted", "counts", "whole")
        if np.shape(getattr(resampled, name))[-1:] == (C,)
    ]

    def of_tile(*parts: Array) -> dict[str, ByStep]:
        return score(resampled._replace(**dict(zip(own, parts, strict=True))))

    def of_step(predicted: Array) -> dict[str, Array]:
        arrays = tuple(getattr(resampled._replace(predicted=predicted[None]), name) for name in own)
        return {name: values[0] for name, values in by_tiles(xp, of_tile, arrays, tile).items()}

    return each_along_first(xp, of_step, resampled.predicted)


def _by_row_loss(xp: Module, resampled: Resampled, metric: RowLoss, wanted: Wanted) -> ResampleScores:
    y, predicted, counts, _, weights = resampled
    losses = metric.loss(xp, y, predicted)
    countings = resampled.countings(xp, wanted)
    terms = [term for counting in countings.values() for term in ((counting, losses), (counting,))]
    sums = sums_of_products(xp, terms, weights)
    S, G, _, C = predicted.shape
    totals = [xp.broadcast_to(total, (S, G * C)) for total in sums[::2]]
    means = {name: total / weight for name, total, weight in zip(countings, totals, sums[1::2], strict=True)}
    return _scores(means, totals[0])._replace(row_loss=losses * (counts == 0) if wanted.by_row else None)


def _scores(by_counting: dict[str, Array], checksum: Array) -> ResampleScores:
    optimism = by_counting["whole"] - by_counting["resample"] if "whole" in by_counting else None
    return ResampleScores(by_counting.get("left out"), optimism, checksum)


@kernel(resident=True, shared_loops=True, small_sums=True)
def _from_sums(
    xp: Module, resampled: Resampled, *, metrics: tuple[Any, ...], wanted: Wanted
) -> tuple[list[ResampleScores], Array]:
    """With (N,) flags for the problems whose sums lose digits."""
    countings = resampled.countings(xp, wanted)
    found = rough_moments(xp, resampled.y, resampled.predicted, list(countings.values()), resampled.weights)

    def scores(metric: Any) -> ResampleScores:
        values = [metric.of_moments(xp, one.moments) for one in found]
        return _scores(dict(zip(countings, values, strict=True)), found[0].checksum)

    unsafe = xp.stack([one.unsafe for one in found]).any((0, 1))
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
