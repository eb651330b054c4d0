"""Whether a grid of penalties ends before the best one.

A grid falls by a set ratio from a penalty that leaves nothing in the model. One dominant slope, or
one column in large units, can put that so high that even the last fit is far from least squares.
"""

import numpy as np

from ..._basics import tolerances
from ..._blocks.block import Block
from ..._linear.factor import factors_of
from ..._linear.fits import LinearFits
from .standardise import ScaledMoments, scaled_moments


def ends_too_soon(block: Block, path: LinearFits, standardize: bool) -> np.ndarray:
    """(N,) flags, judged by the path's last step."""
    sample = block.sample
    rows = np.full(block.size, sample.n)
    if block.counts is not None:
        rows = np.count_nonzero(np.asarray(block.counts), 1).ravel()
    residual_df = rows - sample.p - sample.intercept
    k = path.k[-1]
    solved = block.live & ~np.isnan(path.coef[-1, 0])
    short = np.zeros(block.size, bool)

    narrow = np.flatnonzero(solved & (residual_df > 0))
    if len(narrow):
        data = scaled_moments(block, standardize)
        gains = _gains(data, path.coef[-1], narrow) * residual_df[narrow]
        of_least_squares, of_one_column = gains
        spare = np.maximum(sample.p + sample.intercept - k[narrow], 0)
        # Fitting noise with the spare parameters would gain a chi-squared amount. That hides much where
        # they are many, so neither may the penalty hold one slope back by more than its standard error.
        short[narrow] = (of_least_squares > 1 + spare + 3 * np.sqrt(2 * spare)) | (of_one_column > 1)

    # Without a least-squares fit to compare with, the path should at least get halfway to the full rank.
    wide = np.flatnonzero(solved & (residual_df <= 0) & (k < rows / 2))
    if len(wide):
        every_column = np.ones((len(wide), sample.p), bool)
        rank = factors_of(block, wide).solve_masks(np.arange(len(wide)), every_column).rank
        short[wide] = k[wide] < rank / 2
    return short


def _gains(data: ScaledMoments, coef: np.ndarray, problems: np.ndarray) -> np.ndarray:
    """(2, N): how far these fits' RSS falls by refitting all the slopes, and by the best single one.

    With g the gradient X'(y - Xb), that is g' inv(X'X) g, and the greatest g_j^2/(X'X)_jj. The unit is
    the RSS of least squares.
    """
    M = data.moments.transpose(2, 0, 1)[problems]
    slopes = data.scaling.slopes(coef).T[problems]
    G = M[:, :-1, :-1]
    with_response = M[:, -1, :-1]
    gradient = with_response - (G @ slopes[..., None])[..., 0]
    rss = M[:, -1, -1] - (slopes * (with_response + gradient)).sum(1)

    index = np.arange(G.shape[1])
    squares = G[:, index, index]
    G[:, index, index] = np.where(squares > 0, squares * (1 + tolerances.REGULARISER), 1)
    fall = (gradient * np.linalg.solve(G, gradient[..., None])[..., 0]).sum(1)
    least = np.maximum(rss - fall, tolerances.LEAST_MEASURABLE_RSS * M[:, -1, -1])
    by_one = (gradient**2 / G[:, index, index]).max(1, initial=0)
    return np.stack([fall, by_one]) / np.where(least > 0, least, np.inf)
