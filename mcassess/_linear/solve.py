"""Least squares from moments, with the problems in the last axis and the response last.

Moments square the condition number, so each solver also says where it cannot be trusted. `floor`
is added to the diagonal against which pivots are judged.
"""

import contextlib
import functools
import operator

import numpy as np

from .._basics.shapes import Array, Module
from .._engine.control_flow import barrier, in_one_loop, loop
from .._engine.kernel import kernel

SMALL_PIVOT = 1e-6
_UNROLL_LIMIT = 12  # wider systems take too long to compile entry by entry
_MANY_PROBLEMS = 500  # from which NumPy too is faster entry by entry
SWEEP_LIMIT = 14  # wider systems go to LAPACK, one at a time


def diagonal(M: Array) -> Array:
    index = np.arange(len(M))
    return M[index, index]


def sweep(xp: Module, M: Array, column: Array, at: Array, pivot: Array, sign: Array = 1.0) -> Array:
    """The symmetric sweep operator on the column that `at` marks; sign -1 undoes it."""
    column = xp.where(at, -sign, column)
    column, slope, others = barrier(xp, column, column / pivot, 1.0 - at)
    return M * (others[:, None] * others) - slope[:, None] * column


def _sweep_range(xp: Module, M: Array, start: int, stop: int) -> tuple[Array, Array]:
    """Also gives the diagonal of the inverse of those columns' moments, which is huge if they are singular.

    Rounding can leave singular moments indefinite, and the swept diagonal then looks harmless. A pivot
    still shows it, and for sound moments its inverse is the smaller of the two.
    """
    index = xp.arange(len(M))[:, None]

    def step(j: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        M, pivots = state
        return sweep(xp, M, M[j], index == j, M[j, j]), xp.where(index == j, M[j, j], pivots)

    found = None
    if xp is np and start == 0 and M.shape[2] < stop:
        with contextlib.suppress(np.linalg.LinAlgError):  # one is singular, and the loop will show which
            found = _sweep_by_lapack(M, stop)
    M, pivots = found or loop(xp, start, stop, step, (M, xp.ones(M.shape[1:])))
    return M, xp.maximum(abs(diagonal(M)[start:stop]), 1 / abs(pivots[start:stop]))


def _sweep_by_lapack(M: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """[[A, B], [B', D]] becomes [[-inv(A), S], [S', D - B'S]], where S = inv(A) B. Also gives the pivots."""
    M = M.transpose(2, 0, 1)
    pivots = np.einsum("nii->in", np.linalg.cholesky(M[:, :k, :k])) ** 2
    scale = np.einsum("nii->ni", M)[:, :k, None] ** -0.5  # so that pivoting ignores the units
    swept = M.copy()
    swept[:, :k, :k] = -np.eye(k)
    swept[:, :k] = scale * np.linalg.solve(M[:, :k, :k] * scale * scale.swapaxes(1, 2), scale * swept[:, :k])
    swept[:, k:, :k] = swept[:, :k, k:].swapaxes(1, 2)
    swept[:, k:, k:] -= M[:, k:, :k] @ swept[:, :k, k:]
    return (0.5 * (swept + swept.swapaxes(1, 2))).transpose(1, 2, 0), pivots


def _unrolled(xp: Module, M: Array) -> tuple[Array, Array]:
    """Gaussian elimination entry by entry, as one vectorised loop over the problems."""
    rows, slopes, inverses = [[M[None, i, j] for j in range(i + 1)] for i in range(len(M))], [], []
    while len(rows) > 1:
        inverses.append(1 / rows[0][0])
        slopes.append([row[0] * inverses[-1] for row in rows[1:]])
        rows = [
            [entry - slope * rows[j][0] for j, entry in enumerate(row) if j]
            for row, slope in zip(rows[1:], slopes[-1], strict=True)
        ]
    b: list[Array] = []
    for *others, own in reversed(slopes):
        b.insert(0, functools.reduce(operator.sub, map(operator.mul, others, b), own))
    found = xp.stack(in_one_loop(xp, b + inverses))
    return found[: len(b)], abs(found[len(b) :])


def cholesky(M: np.ndarray) -> np.ndarray:
    """(N, m, m) factors under NumPy, whose last pivots mean nothing. One that fails has tiny pivots."""
    try:
        return np.linalg.cholesky(M.transpose(2, 0, 1))
    except np.linalg.LinAlgError:  # NumPy does not say which one failed
        return np.stack([_cholesky_or_tiny(M[..., problem].copy()) for problem in range(M.shape[2])])


def _cholesky_or_tiny(A: np.ndarray) -> np.ndarray:
    A[-1, -1] = 2 * A[-1, -1] + 1  # a perfect fit is no failure
    try:
        return np.linalg.cholesky(A)
    except np.linalg.LinAlgError:
        return 1e-100 * np.eye(len(A))


def _by_lapack(xp: Module, M: Array) -> tuple[Array, Array]:
    """Compiled on accelerators only: XLA's batched LAPACK calls can deadlock on a CPU."""
    if xp is np:
        L: Array = cholesky(M)
        b, roots = L[:, -1, :-1].copy(), np.einsum("nii->ni", L)[:, :-1]
        for j in reversed(range(len(M) - 1)):
            b[:, j] /= roots[:, j]
            b[:, :j] -= b[:, j, None] * L[:, j, :j]
        return b.T, roots.T**-2
    from jax.lax import linalg

    A = M.transpose(2, 0, 1)
    L = linalg.cholesky(A[:, :-1, :-1], symmetrize_input=False)
    z = linalg.triangular_solve(L, A[:, :-1, -1:], left_side=True, lower=True)
    b = linalg.triangular_solve(L, z, left_side=True, lower=True, transpose_a=True)
    return b[..., 0].T, xp.diagonal(L, 0, 1, 2).T ** -2


def _solve(xp: Module, M: Array, floor: Array) -> tuple[Array, Array]:
    """Coefficients (k, N), and whether they are safe."""
    k = len(M) - 1
    few = xp is np and M.shape[2] < _MANY_PROBLEMS
    if k <= SWEEP_LIMIT and (few or not 0 < k <= _UNROLL_LIMIT):
        swept, inverses = _sweep_range(xp, M, 0, k)
        b = swept[k, :k]
    else:
        b, inverses = (_unrolled if k <= _UNROLL_LIMIT else _by_lapack)(xp, M)
    scale = diagonal(M)[:k] + floor
    return b, ((inverses * scale < 1 / SMALL_PIVOT) & (scale > 0)).all(0)


@kernel(shared_loops=True)
def solve_in_basis(xp: Module, M: Array, basis: Array, floor: Array) -> tuple[Array, Array]:
    """Coefficients (q, N) of X's columns from the moments of X basis, and where they are safe."""
    b, safe = _solve(xp, M, floor[:, None])
    return basis @ b, safe


@kernel(shared_loops=True, outer_products=True)
def solve_subset(xp: Module, M: Array, floor: Array, used: Array) -> tuple[Array, Array]:
    """The same for the columns that `used` (q, N) marks."""
    q, N = used.shape
    used = xp.concatenate([used, xp.ones_like(used[:1])])
    floor = floor * used
    if xp is np:  # where shapes are free, move the used columns to the front and drop the rest
        order = np.argsort(~used[:-1], 0, kind="stable")[: used.sum(0).max() - 1]
        order, lanes = np.vstack([order, np.full(N, q)]), np.arange(N)
        M, used, floor = (
            M.take((order[:, None] * (q + 1) + order) * N + lanes),
            used[order, lanes],
            floor[order, lanes],
        )
    (used,) = barrier(xp, used.astype(float))
    b, safe = _solve(xp, M * (used[:, None] * used) + np.eye(len(M))[..., None] * (1 - used), floor[:-1])
    if xp is np:
        b, packed = np.zeros((q, N)), b
        b[order[:-1], lanes] = packed
    return b, safe


@kernel(outer_products=True)
def leverage(xp: Module, X: Array, columns: Array, weights: Array, floor: Array) -> Array:
    """Hat values (G, n) of many designs; 1 throughout one whose moments are not safe."""
    X = X[:, :, columns]
    M = ((X * weights[:, None]).swapaxes(1, 2) @ X).transpose(1, 2, 0)
    swept, inverses = _sweep_range(xp, M, 0, len(M))
    safe = (inverses * (diagonal(M) + floor[:, None])).sum(0) < 1 / SMALL_PIVOT
    return xp.where(safe[:, None], -weights * (X @ swept.transpose(2, 0, 1) * X).sum(2), 1)


@kernel(resident=True, outer_products=True)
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
    forward, of_forced = _sweep_range(xp, M, 0, n_forced)
    inverse, of_free = _sweep_range(xp, forward, n_forced, swept)
    inverse, inverses = -inverse, xp.concatenate([of_forced, of_free])
    inflation = (xp.maximum(inverses, abs(diagonal(inverse)[:swept])) * scale[:swept]).sum(0)
    cancellation = (scale[-1] + (inverse[-1] ** 2 * scale)[:swept].sum(0)) / abs(inverse[-1, -1])
    free = slice(n_forced, None)
    return forward[free, free], inverse[free, free], scale[free], inflation + cancellation


@kernel(resident=True)
def without_ones(xp: Module, X: Array) -> Array:
    return X[..., 1:]


@kernel()
def apply(xp: Module, matrix: Array, y: Array) -> Array:
    return matrix @ y[0]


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
