"""The sweep operator, on moments with the problems in the last axis and the response last."""

from typing import Annotated, NamedTuple

import numpy as np

from .._basics.shapes import Array, Module, MomentMatrices
from .._engine.control_flow import barrier, loop
from .._engine.kernel import kernel


def diagonal(M: Array) -> Array:
    index = np.arange(len(M))
    return M[index, index]


def sweep(xp: Module, M: Array, column: Array, at: Array, pivot: Array, sign: Array = 1.0) -> Array:
    """The symmetric sweep on the column that `at` marks; sign -1 undoes it."""
    column = xp.where(at, -sign, column)
    column, slope, others = barrier(xp, column, column / pivot, 1.0 - at)
    return M * (others[:, None] * others) - slope[:, None] * column


def sweep_range(xp: Module, M: Array, start: int, stop: int) -> tuple[Array, Array]:
    """Also gives the diagonal of the inverse of those columns' moments, which is huge if they are singular.

    Rounding can leave singular moments indefinite, and the swept diagonal then looks harmless. A pivot
    still shows it, and for sound moments its inverse is the smaller of the two.
    """
    swept = None
    if xp is np and start == 0 and stop > M.shape[2]:  # fewer problems than columns
        swept = _all_at_once(M, stop)
    M, pivots = swept or _column_by_column(xp, M, start, stop)
    return M, xp.maximum(abs(diagonal(M)[start:stop]), 1 / abs(pivots[start:stop]))


def _column_by_column(xp: Module, M: Array, start: int, stop: int) -> tuple[Array, Array]:
    """Also gives the pivots."""
    index = xp.arange(len(M))[:, None]

    def step(j: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        M, pivots = state
        return sweep(xp, M, M[j], index == j, M[j, j]), xp.where(index == j, M[j, j], pivots)

    return loop(xp, start, stop, step, (M, xp.ones(M.shape[1:])))


def _all_at_once(M: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray] | None:
    """By LAPACK, [[A, B], [B', D]] becomes [[-inv(A), S], [S', D - B'S]], where S = inv(A) B.

    Also gives the pivots. None if any A is singular, since NumPy does not say which.
    """
    M = M.transpose(2, 0, 1)
    A = M[:, :k, :k]
    scale = np.einsum("nii->ni", A)[..., None] ** -0.5  # so that pivoting ignores the units
    swept = M.copy()
    swept[:, :k, :k] = -np.eye(k)
    try:
        pivots = np.einsum("nii->in", np.linalg.cholesky(A)) ** 2
        swept[:, :k] = scale * np.linalg.solve(A * scale * scale.swapaxes(1, 2), scale * swept[:, :k])
    except np.linalg.LinAlgError:
        return None
    swept[:, k:, :k] = swept[:, :k, k:].swapaxes(1, 2)
    swept[:, k:, k:] -= M[:, k:, :k] @ swept[:, :k, k:]
    return (0.5 * (swept + swept.swapaxes(1, 2))).transpose(1, 2, 0), pivots


class SearchForms(NamedTuple):
    """Two (m, m, N) matrices over the free columns and the response.

    Eliminating a column from the first adds it to the model, and from the second drops it. The corner
    is then the new model's RSS in the first, and minus that in the second.
    """

    forward: Array  # the moments of the free columns, given the forced ones
    inverse: Array  # [[V, -b], [-b', -rss]] of the model with them all
    scale: Array  # against which each pivot is judged
    condition: Array  # (N,) bounds the relative error of an RSS, in units of rounding


@kernel(resident=True, large=True)
def search_forms(
    xp: Module,
    M: MomentMatrices,
    floor: Annotated[Array, "m"],
    order: Annotated[Array, "k"],
    *,
    n_forced: int,
    invert: bool,
) -> SearchForms:
    """Prepare the columns `order` (forced ones, free ones, the response) for a search.

    Without `invert` the inverse form is not computed, and the condition covers the forced columns alone.
    """
    M = M[order][:, order]
    scale = diagonal(M) + floor[order, None]
    swept = len(M) - 1 if invert else n_forced
    forward, of_forced = sweep_range(xp, M, 0, n_forced)
    negated, of_free = sweep_range(xp, forward, n_forced, swept)
    inverse = -negated
    inverse_diagonal = xp.maximum(xp.concatenate([of_forced, of_free]), abs(diagonal(inverse)[:swept]))
    inflation = (inverse_diagonal * scale[:swept]).sum(0)
    cancellation = (scale[-1] + (inverse[-1] ** 2 * scale)[:swept].sum(0)) / abs(inverse[-1, -1])
    free = slice(n_forced, None)
    return SearchForms(forward[free, free], inverse[free, free], scale[free], inflation + cancellation)
