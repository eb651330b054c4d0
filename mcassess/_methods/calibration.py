"""A smooth curve of the response against the prediction, and the refits that correct it."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._basics import tolerances
from .._engine.batches import Batch
from .._procedures.base import solved
from .evaluation import Draws, Evaluation

_GRID_POINTS = 50
_TAIL = 0.01  # of the predictions, beyond the curve's ends
# The quantiles at which Harrell places knots, by the least rows that they need.
_KNOTS = {100: (0.05, 0.35, 0.65, 0.95), 30: (0.1, 0.5, 0.9)}
_MOST_RESAMPLES = 200
_MOST_ROWS_SHOWN = 300


@dataclass(frozen=True)
class Smoother:
    """Least squares on a natural cubic spline, whose knots are fixed by one model's predictions."""

    grid: np.ndarray
    centre: float
    scale: float  # 0 where the model predicts a constant
    knots: np.ndarray  # of the standardised predictions; none for a line

    @classmethod
    def of(cls, fitted: np.ndarray) -> Self:
        centre = float(fitted.mean())
        if fitted.std() <= tolerances.ALIASED * abs(centre):
            return cls(np.array([centre]), centre, 0.0, np.empty(0))
        scale = float(fitted.std())
        x = (fitted - centre) / scale
        knots = np.empty(0)
        for least_rows, quantiles in _KNOTS.items():
            candidates = np.quantile(x, quantiles)
            if len(x) >= least_rows and np.diff(candidates).min() > tolerances.DISTINCT_KNOTS:
                knots = candidates
                break
        first, last = np.quantile(fitted, [_TAIL, 1 - _TAIL])
        return cls(np.linspace(first, last, _GRID_POINTS), centre, scale, knots)

    def _basis(self, predicted: np.ndarray) -> np.ndarray:
        """(k, rows)."""
        if not self.scale:
            return np.ones((1, len(predicted)))
        x = (predicted - self.centre) / self.scale
        # With d_j = ((x - t_j)+^3 - (x - t_last)+^3)/(t_last - t_j), differences of them are linear in both
        # tails.
        beyond = np.maximum(x - self.knots[:, None], 0)
        cubes = beyond * beyond * beyond
        d = (cubes[:-1] - cubes[-1:]) / (self.knots[-1:] - self.knots[:-1])[:, None]
        return np.vstack([np.ones(len(x)), x, d[:-1] - d[-1:]])

    def curve(self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """On the grid, from (n,) responses and weights and (n, any) predictions, which may be NaN."""
        products: Any = 0
        sums: Any = 0
        for column in predicted.T:
            known = ~np.isnan(column)
            basis = self._basis(column[known])
            weighted = basis * weights[known]
            products += weighted @ basis.T
            sums += weighted @ (y[known] - self.centre)
        if np.linalg.cond(products) > tolerances.SMOOTHER_CONDITION:
            return np.full(len(self.grid), np.nan)
        return self.centre + np.linalg.solve(products, sums) @ self._basis(self.grid)


class Refitted(NamedTuple):
    """From bootstrap resamples, which are the last axis."""

    curve_gaps: np.ndarray  # each refit's curve on all the rows, less that on its resample
    predictions: np.ndarray  # at some of the rows


def rows_to_show(fitted: np.ndarray) -> np.ndarray:
    """Evenly spread in the order of their predictions."""
    places = np.linspace(0, len(fitted) - 1, min(len(fitted), _MOST_ROWS_SHOWN))
    return fitted.argsort(kind="stable")[places.round().astype(int)]


def refitted(evaluation: Evaluation, smoother: Smoother, rows: np.ndarray) -> Refitted:
    """For one procedure, in the first of the evaluation's resamples."""
    parts: list[Refitted] = []
    count = min(_MOST_RESAMPLES, evaluation.options.resamples.number)
    draws = Draws(functools.partial(_refit, smoother, rows), count, "Bootstrap", traceable=False)
    evaluation.each_batch(draws, lambda _, part: parts.append(part))
    return Refitted(*(np.concatenate(arrays, -1) for arrays in zip(*parts, strict=True)))


def _refit(smoother: Smoother, rows: np.ndarray, evaluation: Evaluation, batch: Batch) -> Refitted:
    (model,) = evaluation.models
    block = evaluation.options.resamples.scheme.resampled(evaluation.block, batch)
    predicted = np.asarray(solved(model.fitter, block).predict(block.rows))[0, 0]
    y = np.asarray(block.y)[0, :, 0]
    gaps = np.zeros((len(smoother.grid), batch.padded))
    for draw, counted in enumerate(block.weights_of()[: batch.count]):
        own = predicted[:, [draw]]
        gaps[:, draw] = smoother.curve(y, own, block.sample.weights) - smoother.curve(y, own, counted)
    return Refitted(gaps, predicted[rows])
