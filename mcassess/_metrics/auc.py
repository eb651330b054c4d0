"""The area under the ROC curve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array, Module
from .._engine.control_flow import histogram
from .._engine.target import RunsOn
from .base import WithinFolds

_TIE = tolerances.TIED_PREDICTORS


@dataclass(frozen=True)
class AreaUnderCurve(WithinFolds):
    """The share of pairs of an event and a non-event that are in the right order. Ties count a half.

    That is the mean of two counts: with the events' predictions raised a little, and with them lowered.
    """

    name = "auc"
    higher_is_better = True
    no_information = 0.5
    runs_on = RunsOn.BLAS  # NumPy's sort is vectorised, and XLA's on a CPU is not

    def score(self, xp: Module, y: Array, predicted: Array, weights: Array) -> Array:
        return self.score_each(xp, y, predicted, [weights])[0]

    def score_each(self, xp: Module, y: Array, predicted: Array, weightings: Sequence[Array]) -> list[Array]:
        return [
            right / xp.where(pairs > 0, pairs, xp.nan)
            for right, pairs in _pairs(xp, y, predicted, weightings)
        ]

    def score_within(
        self, xp: Module, y: Array, predicted: Array, weights: Array, fold: Array, n_folds: int
    ) -> Array:
        """With each fold's predictions lifted above the last's, the pairs across folds are known."""
        predicted = xp.where(weights > 0, predicted, 0)
        span = 2 * abs(predicted).max(-1, keepdims=True) + 1
        ((right, _),) = _pairs(xp, y, predicted + span * fold, [weights])
        events, others = (_by_fold(xp, weights * share, fold, n_folds) for share in (y, 1 - y))
        across = (events * (others.cumsum(-1) - others)).sum(-1)
        within = (events * others).sum(-1)
        return (right - across) / xp.where(within > 0, within, xp.nan)


def _by_fold(xp: Module, values: Array, fold: Array, n_folds: int) -> Array:
    values, fold = xp.broadcast_arrays(values, xp.maximum(fold, 0))
    count = math.prod(values.shape[:-1])
    cells = fold.reshape(count, -1) + n_folds * xp.arange(count)[:, None]
    return histogram(xp, cells.ravel(), count * n_folds, values.ravel()).reshape(*values.shape[:-1], n_folds)


def _pairs(xp: Module, y: Array, predicted: Array, weightings: Sequence[Array]) -> list[tuple[Array, Array]]:
    """For each weighting, the weight of the pairs in the right order, and that of all pairs."""
    *shape, n = np.broadcast_shapes(y.shape, predicted.shape, *(weights.shape for weights in weightings))

    def listed(array: Array) -> Array:
        """(L or 1, n)."""
        return array.reshape(1, n) if array.size == n else xp.broadcast_to(array, (*shape, n)).reshape(-1, n)

    values = xp.broadcast_to(predicted, (*shape, n)).reshape(-1, n)
    signs = 2.0 * listed(y) - 1
    signed = [listed(weights) * signs for weights in weightings]
    shifts = _TIE / 2 * signs
    order, tied = _sorted(xp, values + shifts)
    right, pairs = _ordered_pairs(xp, order, signed)
    if xp is not np:
        right = (right + _ordered_pairs(xp, (values - shifts).argsort(-1), signed)[0]) / 2
    elif len(tied):
        order, _ = _sorted(np, values[tied] - _some(shifts, tied))
        right[:, tied] = (
            right[:, tied] + _ordered_pairs(np, order, [_some(one, tied) for one in signed])[0]
        ) / 2
    right = xp.where(xp.isnan(values @ xp.ones(n)), xp.nan, right)
    return [(one.reshape(shape), every.reshape(shape)) for one, every in zip(right, pairs, strict=True)]


def _some(array: Array, lanes: np.ndarray) -> Array:
    return array if len(array) == 1 else array[lanes]


def _sorted(xp: Module, values: Array) -> tuple[Array, Any]:
    """The order along each of (L, n) rows, which it overwrites; and under NumPy, the rows that have ties."""
    if xp is not np:
        return values.argsort(-1), None
    values = np.ascontiguousarray(values)
    n = values.shape[-1]
    low_bits = (1 << n.bit_length()) - 1
    if low_bits * tolerances.EPSILON * max(values.max(), -values.min()) < _TIE / 10:
        # Values sort much faster than their places do, so each place rides in bits that decide nothing.
        words = values.view(np.int64)
        words &= ~low_bits
        words |= np.arange(n)
        values.sort()
        order = words & low_bits
    else:
        order = values.argsort(-1)
        values.sort()
    return order, np.flatnonzero(np.diff(values).min(-1, initial=np.inf) <= 2.5 * _TIE)


def _ordered_pairs(xp: Module, order: Array, signed: list[Array]) -> tuple[Array, Array]:
    """(weightings, L) each, from weights that are negative for non-events. An event beats those before it."""
    L, n = order.shape
    right = []
    pairs = []
    for weights in signed:
        places = order if len(weights) == 1 else order + n * xp.arange(L)[:, None]
        weights = weights.ravel().take(places, mode="clip")
        of_events = xp.maximum(weights, 0)
        others_so_far = (of_events - weights).cumsum(-1)
        right.append(xp.einsum("ln,ln->l", of_events, others_so_far))
        pairs.append(of_events @ xp.ones(n) * others_so_far[:, -1])
    return xp.stack(right), xp.stack(pairs)
