"""Curves that describe predictions, such as their calibration, and the refits that correct them."""

import functools
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from .._basics import tolerances
from .._engine.batches import Batch
from .._families.base import Family
from .._families.gaussian import Gaussian
from .._families.newton import Slopes, Step, maximise
from .._procedures.base import solved
from .evaluation import Draws, Evaluation

_GRID_POINTS = 50
_TAIL = 0.01  # of the predictions, beyond the curve's ends
# The quantiles at which Harrell places knots, by the least rows that they need.
_KNOTS = {100: (0.05, 0.35, 0.65, 0.95), 30: (0.1, 0.5, 0.9)}
_MOST_STEPS = 25  # where classes separate in a tail, the curve has by then stopped moving
_MOST_RESAMPLES = 200
_MOST_ROWS_SHOWN = 300


class Curve(Protocol):
    """Values on a fixed grid."""

    @property
    def grid(self) -> np.ndarray: ...

    def __call__(self, y: np.ndarray, linear: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """From some rows' responses, linear predictors and positive weights."""


def curve_of(curve: Curve, y: np.ndarray, linear: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From (n,) responses and weights, and (n, any) linear predictors, which may be NaN."""
    row, column = np.nonzero(~np.isnan(linear) & (weights > 0)[:, None])
    if not len(row):
        return np.full(len(curve.grid), np.nan)
    with np.errstate(all="ignore"):
        return curve(y[row], linear[row, column], weights[row])


@dataclass(frozen=True)
class Sensitivity:
    """The ROC curve: the share of events that is caught, at each share of false alarms."""

    @property
    def grid(self) -> np.ndarray:
        return np.linspace(0, 1, 101)

    def __call__(self, y: np.ndarray, linear: np.ndarray, weights: np.ndarray) -> np.ndarray:
        order = np.argsort(-linear)
        ends_a_tie = np.append(-np.diff(linear[order]) > tolerances.TIED_PREDICTORS, True)
        caught, alarms = (np.append(0, (weights * share)[order].cumsum()[ends_a_tie]) for share in (y, 1 - y))
        return np.interp(self.grid, alarms / alarms[-1], caught / caught[-1])


@dataclass(frozen=True)
class NetBenefit:
    """Of treating those whose risk exceeds each threshold (Vickers and Elkin, 2006)."""

    @property
    def grid(self) -> np.ndarray:
        return np.arange(1, 100) / 100

    def __call__(self, y: np.ndarray, linear: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A false alarm costs the threshold's odds."""
        odds = self.grid / (1 - self.grid)
        exceeded = np.searchsorted(np.log(odds), linear)
        counts = (np.bincount(exceeded, weights * share, len(odds) + 1) for share in (y, 1 - y))
        caught, alarms = (count[:0:-1].cumsum()[::-1] for count in counts)
        return (caught - odds * alarms) / weights.sum()


@dataclass(frozen=True)
class Smoother:
    """The family's regression on a natural cubic spline, whose knots are fixed by one model's predictors."""

    family: Family
    grid: np.ndarray
    centre: float
    scale: float  # 0 where the model predicts a constant
    knots: np.ndarray  # of the standardised predictions; none for a line

    @classmethod
    def of(cls, family: Family, fitted: np.ndarray) -> Self:
        centre = float(fitted.mean())
        if fitted.std() <= tolerances.ALIASED * abs(centre):
            return cls(family, family.mean(np, np.array([centre])), centre, 0.0, np.empty(0))
        scale = float(fitted.std())
        x = (fitted - centre) / scale
        knots = np.empty(0)
        for least_rows, quantiles in _KNOTS.items():
            candidates = np.quantile(x, quantiles)
            if len(x) >= least_rows and np.diff(candidates).min() > tolerances.DISTINCT_KNOTS:
                knots = candidates
                break
        first, last = family.mean(np, np.quantile(fitted, [_TAIL, 1 - _TAIL]))
        return cls(family, np.linspace(first, last, _GRID_POINTS), centre, scale, knots)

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

    def __call__(self, y: np.ndarray, linear: np.ndarray, weights: np.ndarray) -> np.ndarray:
        basis = self._basis(linear)
        if np.linalg.cond((basis * weights) @ basis.T) > tolerances.SMOOTHER_CONDITION:
            return np.full(len(self.grid), np.nan)
        start = self.family.link(np, np.average(y, weights=weights))

        def slopes_at(coef: np.ndarray) -> Slopes:
            score, weight = self.family.derivatives(np, y, start + coef[:, 0] @ basis)
            return Slopes(
                (basis @ (weights * score))[:, None], ((basis * (weights * weight)) @ basis.T)[..., None]
            )

        def step_from(_: np.ndarray, slopes: Slopes) -> Step:
            change = np.linalg.pinv(np.nan_to_num(slopes.curvature[..., 0]), hermitian=True) @ slopes.gradient
            return Step(change, np.isfinite(change).all(0))

        unit = (y.std() or 1) if isinstance(self.family, Gaussian) else 1
        ended = maximise(
            np,
            slopes_at,
            step_from,
            np.zeros((len(basis), 1)),
            np.ones(1, bool),
            reach=1 / unit,
            tolerance=tolerances.LAST_NEWTON_STEP,
            most_steps=_MOST_STEPS,
        )
        return self.family.mean(np, start + ended.coef[:, 0] @ self._basis(self.family.link(np, self.grid)))


class Refitted(NamedTuple):
    """From bootstrap resamples, which are the last axis."""

    curve_gaps: list[np.ndarray]  # each refit's curve on all the rows, less that on its resample
    predictions: np.ndarray  # linear ones, at some of the rows


def rows_to_show(fitted: np.ndarray) -> np.ndarray:
    """Evenly spread in the order of their predictions."""
    places = np.linspace(0, len(fitted) - 1, min(len(fitted), _MOST_ROWS_SHOWN))
    return fitted.argsort(kind="stable")[places.round().astype(int)]


def refitted(evaluation: Evaluation, curves: list[Curve], rows: np.ndarray) -> Refitted:
    """For one procedure, in the first of the evaluation's resamples."""
    parts: list[Refitted] = []
    count = min(_MOST_RESAMPLES, evaluation.options.resamples.number)
    draws = Draws(functools.partial(_refit, curves, rows), count, "Bootstrap", traceable=False)
    evaluation.each_batch(draws, lambda _, part: parts.append(part))
    gaps = [np.concatenate(own, -1) for own in zip(*(part.curve_gaps for part in parts), strict=True)]
    return Refitted(gaps, np.concatenate([part.predictions for part in parts], -1))


def _refit(curves: list[Curve], rows: np.ndarray, evaluation: Evaluation, batch: Batch) -> Refitted:
    (model,) = evaluation.models
    block = evaluation.options.resamples.scheme.resampled(evaluation.block, batch)
    linear = np.asarray(solved(model.fitter, block).linear_predictor(block.rows, block.sample.family))[0, 0]
    y = np.asarray(block.y)[0, :, 0]
    gaps = [np.zeros((len(curve.grid), batch.padded)) for curve in curves]
    for draw, counted in enumerate(block.weights_of()[: batch.count]):
        own = linear[:, [draw]]
        for gap, curve in zip(gaps, curves, strict=True):
            gap[:, draw] = curve_of(curve, y, own, block.sample.weights) - curve_of(curve, y, own, counted)
    return Refitted(gaps, linear[rows])
