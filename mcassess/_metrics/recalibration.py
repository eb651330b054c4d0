"""The family's regression of the response on the linear predictor, for families other than the Gaussian."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array, Module
from .._engine.control_flow import in_one_loop, loop
from .._engine.target import RunsOn
from .._families.base import Derivatives, Family
from .._families.newton import Slopes, Step, maximise
from .base import Metric
from .scoring import greatest_over_rows, sums_of_products

_MOST_STEPS = 200


@dataclass(frozen=True)
class _Recalibration(Metric):
    """NaN where the regression has no finite maximum, as with one class."""

    family: Family
    linear_in_y = True

    @property
    def runs_on(self) -> RunsOn:
        return self.family.runs_on


@dataclass(frozen=True)
class RecalibratedSlope(_Recalibration):
    """Nor is it defined if the predictions are all equal, or put the classes in perfect order."""

    name = "calibration_slope"
    ideal = 1.0

    def score(self, xp: Module, y: Array, predicted: Array, weights: Array) -> Array:
        rows = _ScoredRows.of(xp, self.family, y, predicted, weights)
        centre = (rows.lowest.min(0) + rows.highest.max(0)) / 2
        spread = rows.highest.max(0) - centre
        x = rows.linear - rows.by_row(centre)

        def slopes_at(coef: Array) -> Slopes:
            score, weight = rows.derivatives(rows.by_row(coef[0]) + rows.by_row(coef[1]) * x)
            weighted = weight * x
            *gradient, h00, h01, h11 = rows.sums(
                [(score,), (score, x), (weight,), (weighted,), (weighted, x)]
            )
            return Slopes(xp.stack(gradient), xp.stack([xp.stack([h00, h01]), xp.stack([h01, h11])]))

        def step_from(_: Array, slopes: Slopes) -> Step:
            (g0, g1), ((h00, h01), (_, h11)) = slopes
            determinant = h00 * h11 - h01**2
            change = xp.stack([h11 * g0 - h01 * g1, h00 * g1 - h01 * g0]) / determinant
            return Step(change, determinant > tolerances.ALIASED * h00 * h11)

        # The classes overlap if each reaches beyond the start of the other.
        overlap = xp.minimum(rows.highest[0] - rows.lowest[1], rows.highest[1] - rows.lowest[0])
        ones = xp.ones_like(centre)
        starts = xp.stack([centre, ones]), xp.stack([rows.typical, 0 * ones])
        exists = overlap > tolerances.TIED_PREDICTORS
        return rows.maximum(slopes_at, step_from, starts, exists, xp.stack([ones, spread]))


@dataclass(frozen=True)
class RecalibratedIntercept(_Recalibration):
    """With the slope held at 1."""

    name = "calibration_intercept"
    ideal = 0.0

    def score(self, xp: Module, y: Array, predicted: Array, weights: Array) -> Array:
        rows = _ScoredRows.of(xp, self.family, y, predicted, weights)

        def slopes_at(coef: Array) -> Slopes:
            score, weight = rows.derivatives(rows.linear + rows.by_row(coef[0]))
            gradient, curvature = rows.sums([(score,), (weight,)])
            return Slopes(gradient[None], curvature[None, None])

        # Where the weights have all but vanished, the longest step of any use spans the predictions.
        typical = rows.typical
        longest = 1 + abs(typical) + abs(rows.highest).max(0) + abs(rows.lowest).max(0)

        def step_from(_: Array, slopes: Slopes) -> Step:
            change = xp.clip(slopes.gradient / slopes.curvature[0], -longest, longest)
            return Step(change, xp.isfinite(change[0]))

        exists = xp.isfinite(rows.highest).all(0)
        starts = xp.zeros((1, len(exists))), (typical - rows.highest.max(0))[None]
        return rows.maximum(slopes_at, step_from, starts, exists, xp.ones((1, 1)))


@dataclass(frozen=True)
class _ScoredRows:
    """L problems, with the rows second to last, as a kernel stores them."""

    xp: Module
    family: Family
    shape: tuple[int, ...]  # of the result
    y: Array
    linear: Array
    weights: Array
    # (2, L) predictors of the rows that are not best fitted at infinity, and of those not at minus infinity:
    lowest: Array
    highest: Array

    @classmethod
    def of(cls, xp: Module, family: Family, y: Array, predicted: Array, weights: Array) -> Self:
        *shape, n = np.broadcast_shapes(y.shape, predicted.shape, weights.shape)
        y, weights = (xp.atleast_2d(array).swapaxes(-1, -2) for array in (y, weights))
        linear = xp.broadcast_to(predicted, (*shape, n)).swapaxes(-1, -2)
        edge = family.edge(xp, y)
        sides = [(weights > 0) & (edge <= 0), (weights > 0) & (edge >= 0)]
        signed = [xp.where(side, sign * linear, -xp.inf) for sign in (-1, 1) for side in sides]
        extremes = xp.stack(greatest_over_rows(xp, signed)).reshape(2, 2, -1)
        lowest = -extremes[0]
        highest = extremes[1]
        return cls(xp, family, tuple(shape), y, xp.where(weights > 0, linear, 0), weights, lowest, highest)

    def by_row(self, values: Array) -> Array:
        return values.reshape(*self.shape[:-1], 1, self.shape[-1])

    def derivatives(self, linear: Array) -> Derivatives:
        score, weight = self.family.derivatives(self.xp, self.y, linear)
        # They are stored, since XLA would not vectorise their exponentials within the sums.
        weighted = (score * self.weights)[None], (weight * self.weights)[None]
        return Derivatives(*in_one_loop(self.xp, weighted))

    def sums(self, terms: list[tuple[Array, ...]]) -> list[Array]:
        xp = self.xp
        shape = np.broadcast_shapes(self.linear.shape, (1, 1, 1, 1))
        whole = [tuple(xp.broadcast_to(factor, shape) for factor in term) for term in terms]
        return [total.ravel() for total in sums_of_products(xp, whole, xp.ones(shape[-2]))]

    @property
    def typical(self) -> Array:
        """(L,): the link of the mean response."""
        total, weight = self.sums([(self.weights, self.y), (self.weights,)])
        return self.family.link(self.xp, total / weight)

    def maximum(
        self, slopes_at: Callable, step_from: Callable, starts: Sequence[Array], exists: Array, reach: Array
    ) -> Array:
        """The last coefficient. The second start is for the problems whose weights vanish at the first."""
        xp = self.xp

        def try_start(index: Array, found: Array) -> Array:
            ended = maximise(
                xp,
                slopes_at,
                step_from,
                xp.where(index == 0, *starts),
                exists & xp.isnan(found),
                reach=reach,
                tolerance=tolerances.LAST_NEWTON_STEP,
                most_steps=_MOST_STEPS,
            )
            return xp.where(ended.converged, ended.coef[-1], found)

        return loop(xp, 0, len(starts), try_start, xp.full(exists.shape, xp.nan, float)).reshape(self.shape)
