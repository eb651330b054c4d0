"""Centre and scale a block's columns for a penalty, each problem by its own rows.

A column is scaled by its weighted root mean square, about the mean if there is an intercept.
"""

from typing import NamedTuple

import numpy as np

from ..._basics import tolerances
from ..._basics.caching import remembered
from ..._blocks.block import Block
from ..._engine.tracing import array_module, at_hand, exceptions
from ..._linear.factor import factors_of
from ..._linear.least_squares import problem_origins
from ..._linear.moments import moments_of
from ..._linear.sweep import diagonal


class Scaling(NamedTuple):
    """How N problems' columns were centred and scaled."""

    centre: np.ndarray  # (p + 1, N), from the origin, the response's last
    scale: np.ndarray  # (p, N); infinite for a constant column, which thus drops out
    y_origin: np.ndarray  # (N or 1,)

    def coefficients(self, slopes: np.ndarray) -> np.ndarray:
        """(S, q, N) from (S, p, N) slopes of the scaled columns."""
        slopes = slopes / self.scale
        intercept = self.centre[-1] - (slopes * self.centre[:-1]).sum(1) + self.y_origin
        return array_module().concatenate([intercept[:, None], slopes], 1)

    def slopes(self, coef: np.ndarray) -> np.ndarray:
        """(p, N) of the scaled columns, from (q, N) coefficients."""
        xp = array_module()
        return coef[1:] * xp.where(xp.isinf(self.scale), 0, self.scale)


class ScaledMoments(NamedTuple):
    """(p + 1, p + 1, N) moments of the scaled columns and the response, per unit of weight."""

    moments: np.ndarray
    scaling: Scaling


class ScaledRows(NamedTuple):
    """Scaled rows, times the roots of their weights. Problems that share their columns share one X."""

    X: np.ndarray  # (N or 1, n, p)
    y: np.ndarray  # (N, n)
    scaling: Scaling


def _scale(variance: np.ndarray, mean: np.ndarray, standardize: bool) -> np.ndarray:
    xp = array_module()
    varies = variance > (tolerances.ALIASED * mean) ** 2
    return xp.where(varies, xp.sqrt(abs(variance)) if standardize else 1, np.inf)


@remembered
def scaled_moments(block: Block, standardize: bool) -> ScaledMoments:
    M = at_hand(moments_of(block))
    total = M[0, 0]
    centre = M[0, 1:] / total if block.sample.intercept else np.zeros(M[0, 1:].shape)
    M = M[1:, 1:] / total
    squares = diagonal(M)
    M -= centre[:, None] * centre
    # A column that hardly varies in a resample is centred again from the rows.
    again = exceptions((diagonal(M) < tolerances.CANCELLATION * squares).any(0) & block.live)
    if len(again):
        factor = factors_of(block, again)
        M[..., again] = (factor.R.swapaxes(1, 2) @ factor.R).transpose(1, 2, 0) / factor.total
        centre[:, again] = factor.centre.T
    scale = _scale(diagonal(M)[:-1], centre[:-1] + block.rows.origin.T, standardize)
    both = array_module().vstack([1 / scale, np.ones(block.size)])
    M *= both
    M *= both[:, None]
    return ScaledMoments(M, Scaling(centre, scale, problem_origins(block)))


@remembered
def scaled_rows(block: Block, standardize: bool) -> ScaledRows:
    """In time and memory linear in p, where moments would take its square."""
    distinct = np.arange(1 if block.shares_rows else block.size)
    weights = block.weights_of(distinct)
    total = weights.sum(1, keepdims=True)
    shares = weights / total if block.sample.intercept else np.zeros(weights.shape)  # in the means
    roots = np.sqrt(weights)

    X = block.by_design(np.asarray(block.rows.raw), distinct)
    means = (shares[:, None] @ X)[:, 0]
    X = X - means[:, None]
    X *= roots[..., None]
    scale = _scale(np.einsum("lnp,lnp->lp", X, X) / total, means, standardize)
    X /= scale[:, None]

    y_origin = problem_origins(block)
    y = block.by_problem(block.y) - y_origin[:, None]
    y_mean = (shares * y).sum(1)

    shape = block.sample.p, block.size
    X_centre = means - block.by_design(block.rows.origin, distinct)
    centre = np.vstack([np.broadcast_to(X_centre.T, shape), y_mean])
    scaling = Scaling(centre, np.broadcast_to(scale.T, shape), y_origin)
    return ScaledRows(X, (y - y_mean[:, None]) * roots, scaling)


def scaled_factors(block: Block, problems: np.ndarray, scaling: Scaling) -> np.ndarray:
    """(L, r, p + 1) triangular factors of those problems' scaled columns and response."""
    both = np.vstack([scaling.scale[:, problems], np.ones(len(problems))])
    return factors_of(block, problems).R / both.T[:, None]
