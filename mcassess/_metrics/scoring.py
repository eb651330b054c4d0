"""Kernels that score (S, G, n, C) predictions by any metric. A failed fit predicts NaN."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from .._basics.shapes import Array, ByStep, Counts, Module, Predictions, Responses, RowWeights
from .._engine.control_flow import reduced_in_one_loop
from .._engine.kernel import kernel
from .._engine.target import present_target
from .base import Metric, RowLoss, WithinFolds

_ROWS_IN_A_LOOP = 8
_TOO_FEW_FOR_A_PRODUCT = 1 << 15  # values: XLA takes longer to start one than to add them up


def over_rows(xp: Module, values: Array, weights: Array | None = None) -> Array:
    """Sum (..., G, n, C) values over the rows, and flatten the problems."""
    # A CPU sums down columns far more slowly than it multiplies by a vector.
    if xp is np or (values.shape[-1] > 1 and not present_target().accelerator):
        total = (xp.ones(values.shape[-2]) if weights is None else weights) @ values
    else:
        total = (values if weights is None else values * weights[:, None]).sum(-2)
    return total.reshape(*total.shape[:-2], -1)


def sums_of_products(xp: Module, terms: Sequence[Sequence[Array | None]], weights: RowWeights) -> list[Array]:
    """Each term's product, summed over the rows, in a form that broadcasts to (S, N).

    Its factors broadcast to (S, G, n, C), and None stands for 1.
    """
    given = [[factor for factor in term if factor is not None] for term in terms]
    shape = np.broadcast_shapes(*(factor.shape for term in given for factor in term))
    if xp is np or shape[-1] == 1 or present_target().accelerator:
        return [_sum_of_product(xp, factors, weights, shape) for factors in given]

    # Storing each product would overflow a CPU's cache. So one loop adds up a few rows of them all.
    products = [xp.broadcast_to(math.prod(factors, start=weights[:, None]), shape) for factors in given]
    runs, rest = _in_runs(xp, products, greatest=False)
    if runs[0].size > _TOO_FEW_FOR_A_PRODUCT:
        sums = [over_rows(xp, partial) for partial in runs]
    else:
        sums = list(reduced_in_one_loop(xp, runs, len(shape) - 2))
    if rest is not None:
        sums = [total.reshape(more.shape) + more for total, more in zip(sums, rest, strict=True)]
    return [total.reshape(*shape[:-3], -1) for total in sums]


def _in_runs(
    xp: Module, arrays: Sequence[Array], greatest: bool
) -> tuple[Sequence[Array], Sequence[Array] | None]:
    """(..., n, C) arrays reduced to an eighth of their rows; and any rows left over, reduced to one."""
    *leading, n, C = arrays[0].shape
    run = min(n, _ROWS_IN_A_LOOP)
    whole = n - n % run
    runs = [array[..., :whole, :].reshape(*leading, run, -1, C) for array in arrays]
    rest = [array[..., whole:, :] for array in arrays]
    reduced = functools.partial(reduced_in_one_loop, xp, axis=len(leading), greatest=greatest)
    return reduced(runs), reduced(rest) if whole < n else None


def greatest_over_rows(xp: Module, arrays: Sequence[Array]) -> Sequence[Array]:
    """Of (..., n, C) arrays of one shape."""
    *_, n, C = arrays[0].shape
    if xp is np or C == 1 or n < _ROWS_IN_A_LOOP**2 or present_target().accelerator:
        return [array.max(-2) for array in arrays]
    runs, rest = _in_runs(xp, arrays, greatest=True)
    found = greatest_over_rows(xp, runs)
    return found if rest is None else [xp.maximum(most, more) for most, more in zip(found, rest, strict=True)]


def _sum_of_product(xp: Module, factors: list[Array], weights: RowWeights, shape: tuple[int, ...]) -> Array:
    """Factors that all problems share go with the weights."""
    *_, G, n, C = shape
    weights = math.prod((factor.ravel() for factor in factors if factor.size == n), start=weights)
    own = [factor for factor in factors if factor.size != n]
    if not own:
        return weights.sum()
    if xp is np and len(own) == 2 and C > 1 and (weights == 1).all():  # which stores no product
        total = np.einsum("...nc,...nc->...c", *own)
    else:
        product = functools.reduce(operator.mul, own)
        total = over_rows(xp, product, weights).reshape(*product.shape[:-2], -1)
    return xp.broadcast_to(total, (*total.shape[:-2], G, C)).reshape(*total.shape[:-2], -1)


def _mean_loss(xp: Module, losses: Array, counts: Array | None, weights: Array) -> Array:
    if counts is None:
        return over_rows(xp, losses, weights) / weights.sum()
    counts = counts.astype(float, copy=False)
    return over_rows(xp, losses * counts, weights) / over_rows(xp, counts, weights)


def _metric_values(xp: Module, metric: Metric, y: Array, predicted: Array, weights: Array) -> Array:
    """(..., S, N) from (..., 1 or S, G, n, C) weights. A metric takes the rows last."""
    values = metric.score(xp, y.swapaxes(-1, -2), predicted.swapaxes(-1, -2), weights.swapaxes(-1, -2))
    *leading, G, _, C = np.broadcast_shapes(y.shape, predicted.shape, weights.shape)
    return xp.broadcast_to(values, (*leading, G, C)).reshape(*leading, -1)


def weights_by_row(counts: Counts | None, weights: RowWeights) -> Array:
    """With the rows last, as a metric takes them."""
    return weights[None] if counts is None else (weights[:, None] * counts).swapaxes(-1, -2)


@kernel()
def score_within_folds(
    xp: Module,
    y: Responses,
    predicted: Predictions,
    counts: Counts | None,
    weights: RowWeights,
    fold: Counts,
    *,
    metric: WithinFolds,
    n_folds: int,
) -> ByStep:
    y, predicted, fold = (array.swapaxes(-1, -2) for array in (y, predicted, fold))
    values = metric.score_within(xp, y, predicted, weights_by_row(counts, weights), fold, n_folds)
    return values.reshape(len(predicted), -1)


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
