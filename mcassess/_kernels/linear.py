"""Least squares from moments, with the problems in the last axis and the response last.

Moments square the condition number, so each solver also says where it cannot be trusted. `floor`
is added to the diagonal against which pivots are judged.
"""

import numpy as np

from .backend import Array, Module, barrier, kernel, loop
from .moments import cross_products

SMALL_PIVOT = 1e-6
_UNROLL_LIMIT = 20  # wider systems go to LAPACK, one at a time


def diagonal(M: Array) -> Array:
    index = np.arange(len(M))
    return M[index, index]


def sweep(xp: Module, M: Array, column: Array, at: Array, sign: Array = 1.0) -> Array:
    """The symmetric sweep operator on the column that `at` marks; sign -1 undoes it."""
    inverse = 1 / xp.where(at, column, 0).sum(0)
    edge = barrier(xp, xp.where(at, -inverse, sign * column * inverse))
    inner = M - (column * inverse)[:, None] * column
    return xp.where(at[:, None], edge, xp.where(at, edge[:, None], inner))


def _sweep_range(xp: Module, M: Array, start: int, stop: int) -> Array:
    index = xp.arange(len(M))[:, None]
    return loop(xp, start, stop, lambda j, M: sweep(xp, M, M[j], index == j), M)


def _solve(xp: Module, M: Array) -> tuple[Array, Array]:
    """Coefficients (k, N) and pivots (k + 1, N), of which the last is the RSS."""
    k = len(M) - 1
    if xp is not np and k > _UNROLL_LIMIT:
        from jax.lax import linalg

        A = M.transpose(2, 0, 1)
        L = linalg.cholesky(A[:, :k, :k], symmetrize_input=False)
        z = linalg.triangular_solve(L, A[:, :k, k:], left_side=True, lower=True)
        b = linalg.triangular_solve(L, z, left_side=True, lower=True, transpose_a=True)
        rss = M[k, k] - (z * z).sum((1, 2))
        return b[..., 0].T, xp.concatenate([xp.diagonal(L, 0, 1, 2).T ** 2, rss[None]])
    slopes, pivots = [], []
    for _ in range(k):
        pivots.append(M[0, 0])
        slopes.append(barrier(xp, M[0, 1:] / M[0, 0]))
        M = barrier(xp, M[1:, 1:] - slopes[-1][:, None] * M[0, 1:])
    b: list[Array] = []
    for slope in reversed(slopes):
        known = (slope[:-1] * np.array(b)).sum(0) if xp is np and b else _dot(slope, b)
        b.insert(0, barrier(xp, slope[-1] - known))
    return xp.stack(b) if b else M[0, :0], xp.stack([*pivots, M[0, 0]])


def _dot(left: Array, right: list[Array]) -> Array:
    return sum(left[j] * entry for j, entry in enumerate(right))


@kernel()
def solve_in_basis(
    xp: Module, X: Array, basis: Array, y: Array, counts: Array, weights: Array, floor: Array
) -> tuple[Array, Array]:
    """Coefficients (q, N) of X's columns for the model X basis, and where they are safe."""
    M = cross_products(xp, X, basis, y, counts, weights)
    b, pivots = _solve(xp, M)
    return basis @ b, (pivots[:-1] > SMALL_PIVOT * (diagonal(M)[:-1] + floor[:, None])).all(0)


@kernel()
def solve_subset(xp: Module, M: Array, floor: Array, used: Array) -> tuple[Array, Array]:
    """The same for the columns that `used` (q, N) marks."""
    used = xp.concatenate([used, xp.ones_like(used[:1])])
    b, pivots = _solve(xp, xp.where(used[:, None] & used, M, np.eye(len(M))[..., None]))
    safe = ~used | (pivots > SMALL_PIVOT * (diagonal(M) + floor))
    return b, safe[:-1].all(0)


@kernel()
def leverage(xp: Module, X: Array, columns: Array, weights: Array, floor: Array) -> Array:
    """Hat values (G, n) of many designs; 1 throughout one whose moments are not safe."""
    X = X[:, :, columns]
    M = ((X * weights[:, None]).swapaxes(1, 2) @ X).transpose(1, 2, 0)
    inverse = -_sweep_range(xp, M, 0, len(M))
    safe = abs(diagonal(inverse) * (diagonal(M) + floor[:, None])).sum(0) < 1 / SMALL_PIVOT
    return xp.where(safe[:, None], weights * (X @ inverse.transpose(2, 0, 1) * X).sum(2), 1)


@kernel(resident=True)
def search_forms(
    xp: Module, M: Array, floor: Array, order: Array, *, n_forced: int, invert: bool
) -> tuple[Array, Array, Array, Array]:
    """Prepare the columns `order` (forced ones, free ones, the response) for a search.

    Returns the moments of the free columns given the forced ones, the inverse form
    [[V, -b], [-b', -rss]] of the model with them all, the scale of each pivot, and a condition
    number that bounds the relative error of an RSS in units of rounding. Eliminating a column adds
    it in the first form and drops it in the second. Without `invert` the second is not computed,
    and the condition number covers the forced columns alone.
    """
    M = M[order][:, order]
    scale = diagonal(M) + floor[order, None]
    swept = len(M) - 1 if invert else n_forced
    forward = _sweep_range(xp, M, 0, n_forced)
    inverse = -_sweep_range(xp, forward, n_forced, swept)
    inflation = abs(diagonal(inverse) * scale)[:swept].sum(0)
    cancellation = (scale[-1] + (inverse[-1] ** 2 * scale)[:swept].sum(0)) / abs(inverse[-1, -1])
    free = slice(n_forced, None)
    return forward[free, free], inverse[free, free], scale[free], inflation + cancellation


@kernel()
def apply(xp: Module, operator: Array, y: Array) -> Array:
    return operator @ y[0]


@kernel(resident=True)
def predict(xp: Module, X: Array, coef: Array, *, designs: int) -> Array:
    """(G or 1, n, q) rows and (S, q, N) coefficients give (S, G, n, C) predictions."""
    S, q, _ = coef.shape
    G, n, _ = X.shape
    if G == 1:
        flat = X[0] @ coef.swapaxes(0, 1).reshape(q, -1)
        return flat.reshape(n, S, designs, -1).transpose(1, 2, 0, 3)
    columns = coef.reshape(S, q, G, -1).transpose(2, 1, 0, 3).reshape(G, q, -1)
    return (X @ columns).reshape(G, n, S, -1).transpose(2, 0, 1, 3)
