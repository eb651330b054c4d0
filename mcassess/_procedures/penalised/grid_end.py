"""Whether a grid of penalties ends before the best one.

A grid falls by a set ratio from a penalty that leaves nothing in the model. One dominant slope, or
one column in large units, can put that so high that even the last fit is far from least squares.
"""

import numpy as np

from ..._basics import tolerances
from ..._basics.shapes import Array
from ..._blocks.block import Block
from ..._engine.tracing import array_module, at_hand, exceptions, is_tracing
from ..._linear.factor import factors_of
from ..._linear.fits import LinearFits
from ..._linear.solve import solve
from ..._linear.sweep import diagonal
from .standardise import ScaledMoments, scaled_moments


def ends_too_soon(block: Block, path: LinearFits, standardize: bool) -> np.ndarray:
    """(N,) flags, judged by the path's last step."""
    xp = array_module()
    sample = block.sample
    rows = xp.full(block.size, sample.n)
    if block.counts is not None:
        rows = xp.count_nonzero(at_hand(block.counts), 1).ravel()
    residual_df = rows - sample.p - sample.intercept
    k = path.k[-1]
    solved = block.live & ~xp.isnan(path.coef[-1, 0])
    short = xp.zeros(block.size, bool)

    narrow = solved & (residual_df > 0)
    if is_tracing() or narrow.any():
        of_least_squares, of_one_column = (
            _gains(scaled_moments(block, standardize), path.coef[-1]) * residual_df
        )
        spare = xp.maximum(sample.p + sample.intercept - k, 0)
        # Fitting noise with the spare parameters would gain a chi-squared amount. That hides much where
        # they are many, so neither may the penalty hold one slope back by more than its standard error.
        short = narrow & ((of_least_squares > 1 + spare + 3 * xp.sqrt(2 * spare)) | (of_one_column > 1))

    # Without a least-squares fit to compare with, the path should at least get halfway to the full rank.
    wide = exceptions(solved & (residual_df <= 0) & (k < rows / 2))
    if len(wide):
        every_column = np.ones((len(wide), sample.p), bool)
        rank = factors_of(block, wide).solve_masks(np.arange(len(wide)), every_column).rank
        short[wide] = k[wide] < rank / 2
    return short


def _gains(data: ScaledMoments, coef: Array) -> Array:
    """(2, N): how far these fits' RSS falls by refitting all the slopes, and by the best single one.

    With g the gradient X'(y - Xb), that is g' inv(X'X) g, and the greatest g_j^2/(X'X)_jj. The unit is
    the RSS of least squares.
    """
    xp = array_module()
    M = data.moments
    p = len(M) - 1
    slopes = data.scaling.slopes(coef)
    gradient = M[-1, :-1] - (M[:-1, :-1] * slopes).sum(1)
    rss = M[-1, -1] - (slopes * (M[-1, :-1] + gradient)).sum(0)

    squares = diagonal(M)[:-1]
    squares = xp.where(squares > 0, squares * (1 + tolerances.REGULARISER), 1)
    G = xp.where(np.eye(p, dtype=bool)[..., None], squares, M[:-1, :-1])
    last_row = xp.concatenate([gradient, M[-1:, -1]])
    of_residuals = xp.concatenate([xp.concatenate([G, gradient[:, None]], 1), last_row[None]])
    with np.errstate(all="ignore"):
        step = at_hand(solve(of_residuals, np.eye(p), np.zeros(p), np.zeros(1)).coef)[0]
        fall = (gradient * step).sum(0)
        least = xp.maximum(rss - fall, tolerances.LEAST_MEASURABLE_RSS * M[-1, -1])
        by_one = (gradient**2 / squares).max(0, initial=0)
        return xp.stack([fall, by_one]) / xp.where(least > 0, least, np.inf)
