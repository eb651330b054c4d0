"""Try a user's metric, for the slips that would give a wrong figure only in resamples."""

from typing import Any

import numpy as np

from .._basics import tolerances
from .._engine.constant import read_only
from .base import Metric, RowLoss

_PROBED_ROWS = 200


def require_sound(metric: Metric, y: np.ndarray, predicted: np.ndarray) -> None:
    """On some real (n,) responses and predictions, since others might lie outside what it is defined for."""
    rows = np.unique(np.linspace(0, len(y) - 1, _PROBED_ROWS).astype(int))
    y = read_only(y[rows])
    predicted = read_only(predicted[rows])
    with np.errstate(all="ignore"):
        if isinstance(metric, RowLoss):
            _require_elementwise(metric, y, predicted)
        else:
            _require_weights_to_count(metric, y, predicted)


def _agree(one: Any, other: Any) -> bool:
    size = np.fmax.reduce(abs(np.ravel(other)), initial=0)
    return np.allclose(one, other, tolerances.ROUNDING_OF_FIGURES, tolerances.TIE * size, equal_nan=True)


def _require_elementwise(metric: RowLoss, y: np.ndarray, predicted: np.ndarray) -> None:
    losses = metric.loss(np, y, predicted)
    half = slice(len(y) // 2 + 1)
    if np.shape(losses) != y.shape or not _agree(metric.loss(np, y[half], predicted[half]), losses[half]):
        raise ValueError(
            f"The loss {metric.name!r} must give each row a value that depends on that row alone. "
            "Otherwise, write it as an extend.Metric."
        )


def _require_weights_to_count(metric: Metric, y: np.ndarray, predicted: np.ndarray) -> None:
    def score(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """With as many axes as the methods give it."""
        values = metric.score(np, y[None, None], predicted[None, None, None], weights[None])
        if np.shape(values) != (1, 1, len(weights)):
            raise ValueError(
                f"The metric {metric.name!r} gave shape {np.shape(values)}, not {(1, 1, len(weights))}. "
                "Its score must use the weights, and reduce the last axis alone."
            )
        return values[0, 0]

    place = np.arange(len(y))
    weights = np.array([place % 2 == 0, place % 2 * 3, place % 3 * 2], float)
    weights = read_only(weights[weights.any(1)])
    together = score(y, predicted, weights)
    if not _agree(np.concatenate([score(y, predicted, one[None]) for one in weights]), together):
        raise ValueError(
            f"The metric {metric.name!r} mixes the resamples that it is given together. "
            "Reduce along the last axis alone: write weights.sum(-1), not weights.sum()."
        )
    for one, value in zip(weights, together, strict=True):
        kept = one > 0
        if not _agree(score(y[kept], predicted[kept], one[None, kept]), value):
            raise ValueError(
                f"The metric {metric.name!r} depends on rows whose weight is 0, which it is not to score. "
                "Weight every sum by `weights`."
            )
