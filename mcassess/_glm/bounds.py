"""Bounds on the deviances of a fitted model's neighbours, from its curvature H alone.

A row's weight changes by a factor of at most e^d when its predictor moves by d. A step whose length is
r in the norm of H moves no predictor by more than rho r, where rho^2 is the greatest x'inv(H)x. So along it
the deviance lies above its tangent by at least 2 (e^(-rho r) - 1 + rho r)/rho^2, where a parabola has r^2.

Leaving rows out can only lower a deviance. Those that are fitted perfectly are left out, so that the bounds
hold for a separated model too.
"""

from typing import NamedTuple

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array, Module
from .._blocks.block import Block, Sample
from .._engine.kernel import kernel
from .._engine.tracing import array_module
from .._families.base import Family
from .._linear.sweep import diagonal
from .models import inverse_on
from .tiles import Tile, on_problems

_DAMPING = 1e-12  # so that a singular H has an inverse


class Neighbourhood(NamedTuple):
    """Of L models."""

    inverse: Array  # (q, q, L), of H on their own columns
    rho: Array  # (L,), and infinite where nothing can be said
    scores: Array | None  # (q, L) the score statistic of adding each other column

    def wald(self, coef: Array) -> Array:
        """(q, L) statistics of dropping each column."""
        variances = diagonal(self.inverse)
        return coef**2 / array_module().where(variances > 0, variances, np.inf)

    def without(self, coef: Array, column: Array, model: Array) -> Array:
        """(..., q) coefficients near those of some models, each without a column. NaN if it was not in it."""
        with np.errstate(all="ignore"):
            share = coef[column, model] / self.inverse[column, column, model]
            return coef.T[model] - self.inverse[column, :, model] * share[..., None]


@kernel(shared_loops=True, small_sums=True)
def _neighbourhood(
    xp: Module, tile: Tile, used: Array, coef: Array, candidates: Array | None, *, family: Family
) -> Neighbourhood:
    score, weight = tile.derivatives(xp, family, coef)
    counted = weight + abs(score) > tolerances.FITTED_PERFECTLY * tile.weights
    H = tile.curvature(xp, xp.where(counted, weight, 0))
    damping = _DAMPING * xp.where(diagonal(H) > 0, diagonal(H), 1)
    H = H + np.eye(len(H))[..., None] * damping
    inverse = inverse_on(xp, H, used)
    widest = inverse
    scores = None
    if candidates is not None:
        widest = inverse_on(xp, H, candidates)
        projected = H.transpose(2, 0, 1) @ inverse.transpose(2, 0, 1)
        left = diagonal(H) - (projected.transpose(1, 2, 0) * H).sum(1)
        scores = tile.gradient(score) ** 2 / xp.maximum(left, damping)
    rho = xp.sqrt(xp.where(counted, tile.quadratic_forms(xp, widest), 0).max(1).ravel())
    # Where the damping is felt, the columns are too nearly dependent for H to be trusted.
    is_sound = (damping * coef**2).sum(0) < tolerances.DEVIANCE_BOUND_MARGIN
    if candidates is not None:
        is_sound = is_sound & ((damping * diagonal(widest)).max(0) < tolerances.DEVIANCE_BOUND_SHARE**2)
    return Neighbourhood(inverse, xp.where(is_sound & (rho > 0), rho, xp.inf), scores)


def neighbourhood(
    block: Block, problems: np.ndarray, used: Array, coef: Array, candidates: Array | None = None
) -> Neighbourhood:
    """With (q, L) `candidates`, which include the columns `used`, it is that of adding one of them."""
    return on_problems(_neighbourhood, block, problems, used, coef, candidates, family=block.sample.family)


def _margin(sample: Sample) -> Array:
    return tolerances.DEVIANCE_BOUND_MARGIN * (1 + sample.weights.mean())


def least_rise(sample: Sample, wald: Array, rho: Array) -> Array:
    """Of the deviance, on dropping columns whose joint Wald statistic is at least that."""
    xp = array_module()
    with np.errstate(all="ignore"):
        reach = rho * xp.sqrt(wald)
        rise = 2 * (xp.expm1(-reach) + reach) / rho**2
        return xp.fmax(rise * (1 - tolerances.DEVIANCE_BOUND_SHARE) - _margin(sample), 0)


def greatest_fall(sample: Sample, scores: Array, rho: Array) -> Array:
    """On adding a column with that score statistic: the most by which its tangent outruns the bound."""
    xp = array_module()
    with np.errstate(all="ignore"):
        reach = rho * xp.sqrt(scores)
        fall = 2 * (reach + (1 - reach) * xp.log1p(-reach)) / rho**2
        return xp.where(reach < 1, fall * (1 + tolerances.DEVIANCE_BOUND_SHARE) + _margin(sample), xp.inf)
