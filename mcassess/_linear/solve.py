"""Least squares from moments, with the problems in the last axis and the response last.

Moments square the condition number, so each solution says where it is safe. `floor` is added to the
diagonal against which pivots are judged. `_route` chooses the algorithm.

XLA's batched LAPACK calls can deadlock on a CPU, so nothing here makes them there: a wide system goes to
NumPy's LAPACK if it is solved from the host, and goes by panels if it is solved within another kernel.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import numpy as np
lazy from jax.lax import linalg

from .._basics import tolerances
from .._basics.shapes import Array, Module, MomentMatrices
from .._engine.control_flow import barrier, by_lapack, in_one_loop
from .._engine.kernel import kernel
from .._engine.target import RunsOn, present_target, running_on
from .._engine.tracing import array_module, at_hand
from .sweep import diagonal

_UNROLL_LIMIT = 12  # wider systems take too long to compile entry by entry
_MANY_PROBLEMS = 300  # from which NumPy too is faster entry by entry
_PANEL = 6  # columns
_PANEL_LIMIT = 14  # wider systems are quicker by LAPACK, one at a time
_ROOM = 1e300  # as the sum of squares of a response that there is not


class Solution(NamedTuple):
    """(..., N) coefficients, and (N,) flags for where they can be trusted."""

    coef: Array
    safe: Array


def suits_a_kernel(columns: int) -> bool:
    """Whether a CPU solves so many columns as quickly within a kernel as LAPACK would."""
    return columns <= _PANEL_LIMIT


def _where_to_solve(columns: int) -> contextlib.AbstractContextManager:
    return running_on(RunsOn.KERNELS if suits_a_kernel(columns) else RunsOn.BLAS)


def _route(xp: Module, columns: int, problems: int) -> Callable[[Module, Array], tuple[Array, Array]]:
    """Each gives the coefficients, and the inverses of the pivots or values at least as great."""
    if xp is np:
        return _entry_by_entry if 0 < columns <= _PANEL_LIMIT and problems >= _MANY_PROBLEMS else _by_cholesky
    if not suits_a_kernel(columns) and present_target().accelerator:
        return _by_cholesky
    return _entry_by_entry if 0 < columns <= _UNROLL_LIMIT else _by_panels


def _solve(xp: Module, M: Array, floor: Array) -> Solution:
    k = len(M) - 1
    coef, inverse_pivots = _route(xp, k, M.shape[2])(xp, M)
    scale = diagonal(M)[:k] + floor
    safe = (inverse_pivots * scale < 1 / tolerances.SMALL_PIVOT) & (scale > 0)
    return Solution(coef, safe.all(0))


def _by_panels(xp: Module, M: Array) -> tuple[Array, Array]:
    """Gauss-Jordan elimination, a few columns in each pass. Those that are done are dropped."""
    k = len(M) - 1
    rest = M[:k]
    inverse_pivots = [xp.zeros((0, M.shape[2]))]
    for first in range(0, k, _PANEL):
        width = min(_PANEL, k - first)
        rows, inverses = _reduced_rows(xp, rest[first : first + width])
        inverse_pivots.extend(inverses)
        place = np.arange(k)[:, None, None] - first
        is_outside = (place < 0) | (place >= width)
        later = xp.where(is_outside, rest[:, width:], 0)
        for j, row in enumerate(rows):
            later = later - xp.where(is_outside, rest[:, j, None], xp.where(place == j, -1.0, 0)) * row
        (rest,) = barrier(xp, later)
    return rest[:, 0], abs(xp.concatenate(inverse_pivots))


def _reduced_rows(xp: Module, strip: Array) -> tuple[Sequence[Array], list[Array]]:
    """Solve the leading square of some rows for their other columns. Also gives its inverse pivots."""
    width = len(strip)
    rows = []
    for row in strip[:, None]:  # with all entries of one shape, XLA makes one loop of it
        rows.append(xp.broadcast_arrays(*(row[:, j, None] for j in range(width)), row[:, width:]))
    inverses = []
    for j in range(width):
        inverses.append(1 / rows[j][0])
        reduced = [entry * inverses[-1] for entry in rows[j][1:]]
        rows = [[entry - row[0] * by for entry, by in zip(row[1:], reduced, strict=True)] for row in rows]
        rows[j] = reduced
    found = in_one_loop(xp, [row[0] for row in rows] + inverses)
    return found[:width], [inverse[:1] for inverse in found[width:]]


def _entry_by_entry(xp: Module, M: Array) -> tuple[Array, Array]:
    """Gaussian elimination of the lower triangle, as one vectorised loop over the problems."""
    rows = [[M[None, i, j] for j in range(i + 1)] for i in range(len(M))]
    slopes = []
    inverse_pivots = []
    while len(rows) > 1:
        inverse_pivots.append(1 / rows[0][0])
        slopes.append([row[0] * inverse_pivots[-1] for row in rows[1:]])
        rows = [
            [row[j] - slope * rows[j][0] for j in range(1, len(row))]
            for row, slope in zip(rows[1:], slopes[-1], strict=True)
        ]
    coef: list[Array] = []
    for *on_later_columns, value in reversed(slopes):
        for slope, later in zip(on_later_columns, coef, strict=True):
            value = value - slope * later
        coef.insert(0, value)
    found = xp.stack(in_one_loop(xp, coef + inverse_pivots))
    return found[: len(coef)], abs(found[len(coef) :])


def _by_cholesky(xp: Module, M: Array) -> tuple[Array, Array]:
    """The factor's last row z gives the coefficients by L'b = z."""
    L = _cholesky(xp, M)
    roots = xp.diagonal(L, 0, 1, 2)[:, :-1]
    if xp is np:  # which has no batched triangular solve
        coef = L[:, -1, :-1].copy()
        for j in reversed(range(len(M) - 1)):
            coef[:, j] /= roots[:, j]
            coef[:, :j] -= coef[:, j, None] * L[:, j, :j]
    else:
        coef = linalg.triangular_solve(L[:, :-1, :-1], L[:, -1:, :-1], lower=True)[:, 0]
    return coef.T, roots.T**-2


def _cholesky(xp: Module, M: Array) -> Array:
    """(N, m, m) factors, whose last pivots mean nothing. One that fails has tiny pivots, or NaN."""
    if xp is not np:
        return by_lapack(xp, xp.linalg.cholesky, _with_room_for_a_perfect_fit(xp, M.transpose(2, 0, 1)))
    try:
        return np.linalg.cholesky(M.transpose(2, 0, 1))
    except np.linalg.LinAlgError:  # NumPy does not say which one failed
        return np.stack(
            [_cholesky_or_tiny(one) for one in _with_room_for_a_perfect_fit(np, M.transpose(2, 0, 1))]
        )


def _cholesky_or_tiny(A: np.ndarray) -> np.ndarray:
    try:
        return np.linalg.cholesky(A)
    except np.linalg.LinAlgError:
        return 1e-100 * np.eye(len(A))


def _with_room_for_a_perfect_fit(xp: Module, A: Array) -> Array:
    """Raise the response's sum of squares, so that its pivot is positive."""
    is_last = xp.arange(A.shape[-1]) == A.shape[-1] - 1
    return xp.where(is_last[:, None] & is_last, 2 * A[..., -1:, -1:] + 1, A)


@kernel(resident=True, shared_loops=True)
def solve_in_basis(
    xp: Module,
    M: MomentMatrices,
    basis: Annotated[Array, "q k"],
    floor: Annotated[Array, "k"],
    y_origin: Annotated[Array, "#N"],
) -> Solution:
    """(1, q, N) coefficients of X's columns, for y on its own scale, from the moments of X basis."""
    coef, safe = _solve(xp, M, floor[:, None])
    return Solution(with_origin(xp, (basis @ coef)[None], y_origin), safe)


def with_origin(xp: Module, coef: Array, y_origin: Array) -> Array:
    """(..., q, N) coefficients for y, from those for y less its origin."""
    return xp.concatenate([coef[..., :1, :] + y_origin, coef[..., 1:, :]], -2)


def solve(M: Array, basis: np.ndarray, floor: np.ndarray, y_origin: np.ndarray) -> Solution:
    """`solve_in_basis` from the host. The coefficients stay where they were computed."""
    with _where_to_solve(basis.shape[1]):
        coef, safe = solve_in_basis(M, basis, floor, y_origin)
    return Solution(coef, at_hand(safe))


def solve_subsets(M: Array, floor: np.ndarray, used: np.ndarray) -> Solution:
    """For y less its origin, on the columns that `used` (q, N) marks."""
    used = array_module().vstack([used, np.ones(used.shape[1], bool)])  # the response is always there
    floors = floor[:, None] * used
    with _where_to_solve(len(used) - 1):
        if present_target().compiled:
            return _solve_masked(M, floors, used)
        with np.errstate(all="ignore"):
            return _solve_packed(np.asarray(M), floors, used)


@kernel(shared_loops=True)
def _solve_masked(
    xp: Module, M: MomentMatrices, floor: Annotated[Array, "m N"], used: Annotated[Array, "m N"]
) -> Solution:
    """A column that is not used becomes one of the identity, whose coefficient is 0."""
    (used,) = barrier(xp, used.astype(float))
    masked = M * (used[:, None] * used) + np.eye(len(M))[..., None] * (1 - used)
    return _solve(xp, masked, floor[:-1])


def _solve_packed(M: np.ndarray, floor: np.ndarray, used: np.ndarray) -> Solution:
    """Where shapes are free, move each problem's columns to the front, and drop what none then uses."""
    m, N = used.shape
    problem = np.arange(N)
    order = np.argsort(~used[:-1], 0, kind="stable")[: used.sum(0).max() - 1]
    order = np.vstack([order, np.full(N, m - 1)])
    packed = M.take((order[:, None] * m + order) * N + problem)
    found = _solve_masked.function(np, packed, floor[order, problem], used[order, problem])
    coef = np.zeros((m - 1, N))
    coef[order[:-1], problem] = found.coef
    return Solution(coef, found.safe)


def nested_rss(M: Array, floor: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (k + 1, N) RSS on the first 0, 1, ..., k of the columns `order`, and where they are safe."""
    with running_on(RunsOn.BLAS):
        return _nested_rss(M, floor, np.append(order, len(floor) - 1))


@kernel()
def _nested_rss(
    xp: Module, M: MomentMatrices, floor: Annotated[Array, "m"], order: Annotated[Array, "k"]
) -> tuple[Annotated[Array, "k N"], Annotated[Array, "N"]]:
    """Each column takes the square of its entry in the factor's last row off the RSS."""
    M = M[order[:, None], order]
    L = _cholesky(xp, M)
    falls = xp.concatenate([xp.zeros_like(M[:1, 0]), L[:, -1, :-1].T ** 2])
    rss = M[-1, -1] - falls.cumsum(0)
    pivots = xp.concatenate([xp.diagonal(L, 0, 1, 2).T[:-1] ** 2, rss[-1:]])
    return rss, (pivots > tolerances.SMALL_PIVOT_OF_NESTED_MODELS * (diagonal(M) + floor[order, None])).all(0)


def solve_system(xp: Module, A: Array, b: Array, used: Array | None) -> Solution:
    """Within a kernel: (k, k, N) positive definite systems, on the entries that (k, N) flags mark."""
    corner = xp.full((1, 1, b.shape[1]), _ROOM, float)
    M = xp.concatenate([xp.concatenate([A, b[:, None]], 1), xp.concatenate([b[None], corner], 1)])
    floor = xp.zeros((len(M), b.shape[1]))
    if used is None:
        return _solve(xp, M, floor[1:])
    used = xp.concatenate([used, xp.ones_like(used[:1])])
    return _solve_packed(M, floor, used) if xp is np else _solve_masked.function(xp, M, floor, used)
