"""Errors on new normal rows by quadrature, for a binomial model with coefficients.

The fitted and the true linear predictors are then jointly normal. A metric sees only each prediction and
the chance of an event given it, so a grid of predictions stands for all the rows.
"""

from typing import Annotated, NamedTuple

import numpy as np

from .._basics.shapes import Array, ByStep, Coefficients, Module
from .._engine.kernel import kernel
from .._families.binomial import BINOMIAL
from .._metrics.base import Metric
from .._metrics.scoring import score

POINTS = 240
_END = 6.5  # standard deviations
_GRID = np.linspace(-_END, _END, POINTS)
_DENSITY = np.exp(-(_GRID**2) / 2)
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(20)
MOST_SPREAD = 3.0  # of the true predictor. Beyond it, risks are too nearly steps for so few points.


class NormalScores(NamedTuple):
    """A `NormalRows` without binary columns."""

    root: Annotated[Array, "p p"]
    true_coef: Annotated[Array, "q"]


class Grid(NamedTuple):
    """(S, POINTS, N) each."""

    predicted: Array
    chance: Array  # of an event


@kernel(resident=True)
def grid_of(xp: Module, coef: Coefficients, truth: NormalScores) -> Grid:
    fitted = xp.einsum("pk,spn->skn", truth.root, coef[:, 1:])
    true = truth.true_coef[1:] @ truth.root
    spread = xp.sqrt((fitted**2).sum(1))[:, None]
    along = (true @ fitted)[:, None] / xp.where(spread > 0, spread, 1)
    across = xp.sqrt(xp.maximum(true @ true - along**2, 0))
    z = _GRID[None, :, None]
    centre = truth.true_coef[0] + along * z
    shares = _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
    chance = sum(
        share * BINOMIAL.mean(xp, centre + node * across) for node, share in zip(_NODES, shares, strict=True)
    )
    return Grid(coef[:, :1] + spread * z, chance)


@kernel()
def score_grid(xp: Module, grid: Grid, *, metric: Metric) -> ByStep:
    """Each point counts as an event and as none, by their chances. The steps go as designs."""
    y = np.repeat([1.0, 0.0], POINTS)[None, :, None]
    chances = xp.concatenate([grid.chance, 1 - grid.chance], 1)
    predicted = xp.concatenate([grid.predicted, grid.predicted], 1)[None]
    weights = xp.asarray(np.tile(_DENSITY, 2))
    y = xp.broadcast_to(y, (len(chances), *y.shape[1:]))
    return score.function(xp, y, predicted, chances, weights, metric=metric).reshape(len(chances), -1)
