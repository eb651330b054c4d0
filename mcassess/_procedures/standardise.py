"""Centre and scale a block's columns for a penalty, each problem by its own rows.

A column is scaled by its weighted root mean square, about the mean if there is an intercept.
"""

from typing import NamedTuple

import numpy as np

from .._blocks.block import Block

_CANCELLATION = 1e-6


class Scaling(NamedTuple):
    """How N problems' columns were centred and scaled."""

    centre: np.ndarray  # (p + 1, N), from the rows' origin, the response's last
    scale: np.ndarray  # (p, N); infinite for a constant column, which thus drops out

    def coefficients(self, slopes: np.ndarray) -> np.ndarray:
        """(S, q, N) from (S, p, N) slopes of the scaled columns."""
        coef = np.empty((len(slopes), len(self.centre), slopes.shape[2]))
        np.divide(slopes, self.scale, out=coef[:, 1:])
        coef[:, 0] = self.centre[-1] - np.einsum("spn,pn->sn", coef[:, 1:], self.centre[:-1])
        return coef

    def slopes(self, coef: np.ndarray) -> np.ndarray:
        """(p, N) of the scaled columns, from (q, N) coefficients."""
        return coef[1:] * np.where(np.isinf(self.scale), 0, self.scale)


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
    varies = variance > 1e-26 * mean**2
    return np.where(varies, np.sqrt(abs(variance)) if standardize else 1, np.inf)


def scaled_moments(block: Block, standardize: bool) -> ScaledMoments:
    def compute() -> ScaledMoments:
        M = np.asarray(block.moments)
        total = M[0, 0]
        index = np.arange(len(M) - 1)
        centre = M[0, 1:] / total * block.sample.intercept
        squares = M[1 + index, 1 + index] / total
        M = M[1:, 1:] / total
        M -= np.multiply(centre[:, None], centre, out=np.empty_like(M))
        # A column that hardly varies in a resample is centred again from the rows.
        again = np.flatnonzero((M[index, index] < _CANCELLATION * squares).any(0) & block.live)
        if len(again):
            factor = block.factor(again)
            M[..., again] = (factor.R.swapaxes(1, 2) @ factor.R).transpose(1, 2, 0) / factor.total
            centre[:, again] = factor.centre.T
        scale = _scale(M[index, index][:-1], (centre + block.rows.origin.T)[:-1], standardize)
        both = np.vstack([1 / scale, np.ones(block.size)])
        M *= both
        M *= both[:, None]
        return ScaledMoments(M, Scaling(centre, scale))

    return block.remember(("scaled moments", standardize), compute)


def scaled_rows(block: Block, standardize: bool) -> ScaledRows:
    """In time and memory linear in p, where moments would take its square."""

    def compute() -> ScaledRows:
        sample = block.sample
        every = np.arange(block.size)
        distinct = every[:1] if block.shares_moments else every
        weights = np.tile(sample.weights, (len(distinct), 1))
        if block.counts is not None:
            weights *= block.of_problems(block.counts, every)
        shares = weights / weights.sum(1, keepdims=True)
        roots = np.sqrt(weights)

        X = np.asarray(block.rows.raw)
        X = X if len(X) == 1 else X[distinct // block.keys.shape[1]]
        means = (shares[:, None] @ X)[:, 0] * sample.intercept
        X = X - means[:, None]
        X *= roots[..., None]
        scale = _scale(np.einsum("lnp,lnp->lp", X, X) / weights.sum(1, keepdims=True), means, standardize)
        X /= scale[:, None]

        y = block.of_problems(block.y, every)
        y_mean = (shares * y).sum(1) * sample.intercept
        origin = block.rows.origin[:, :-1]
        origin = origin if len(origin) == 1 else origin[distinct // block.keys.shape[1]]
        shape = sample.p, block.size
        centre = np.vstack([np.broadcast_to((means - origin).T, shape), y_mean])
        return ScaledRows(X, (y - y_mean[:, None]) * roots, Scaling(centre, np.broadcast_to(scale.T, shape)))

    return block.remember(("scaled rows", standardize), compute)


def scaled_factors(block: Block, problems: np.ndarray, scaling: Scaling) -> np.ndarray:
    """(L, r, p + 1) triangular factors of those problems' scaled columns and response."""
    both = np.vstack([scaling.scale[:, problems], np.ones(len(problems))])
    return block.factor(problems).R / both.T[:, None]
