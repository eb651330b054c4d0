"""The area under the ROC curve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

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
    events = listed(y)
    weightings = [listed(weights) for weights in weightings]
    raised = values + _TIE * events
    right, pairs = _ordered_pairs(xp, raised, events, weightings)
    if xp is np:
        in_order = np.sort(raised)
        tied = np.flatnonzero((np.diff(in_order) <= 2 * _TIE).any(-1))
        lowered = values[tied] - _TIE * _some(events, tied)
        fewer, _ = _ordered_pairs(np, lowered, _some(events, tied), [_some(one, tied) for one in weightings])
        right[:, tied] = (right[:, tied] + fewer) / 2
    else:
        right = (right + _ordered_pairs(xp, values - _TIE * events, events, weightings)[0]) / 2
    right = xp.where(xp.isnan(values.sum(-1)), xp.nan, right)
    return [(one.reshape(shape), every.reshape(shape)) for one, every in zip(right, pairs, strict=True)]


def _some(array: Array, lanes: np.ndarray) -> Array:
    return array if len(array) == 1 else array[lanes]


def _ordered_pairs(xp: Module, values: Array, events: Array, weightings: list[Array]) -> tuple[Array, Array]:
    """(weightings, L) each. An event beats the non-events that are sorted before it."""
    L, n = values.shape
    order = values.argsort(-1)

    def in_order(array: Array) -> Array:
        return array.ravel().take(order if len(array) == 1 else order + n * xp.arange(L)[:, None])

    events = in_order(events)
    right = []
    pairs = []
    for weights in map(in_order, weightings):
        of_events = weights * events
        others_so_far = (weights - of_events).cumsum(-1)
        right.append(xp.einsum("ln,ln->l", of_events, others_so_far))
        pairs.append(of_events.sum(-1) * others_so_far[:, -1])
    return xp.stack(right), xp.stack(pairs)
