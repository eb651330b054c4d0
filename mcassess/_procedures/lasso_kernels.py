"""The exact lasso path, one knot at a time, on standardised moments.

With the active columns swept and s their signs, let r be the response's row and t = M s. At
penalty alpha, r + alpha t is an active column's coefficient and an inactive one's correlation with
the residual. A knot is where a coefficient reaches 0 or a correlation reaches +-alpha.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._basics.shapes import Array, Module
from .._engine.control_flow import barrier
from .._engine.kernel import kernel
from .._linear.solve import diagonal, sweep

_DEPENDENT = 1e-12


class _Knot(NamedTuple):
    alpha: Array  # (N,); 0 at the end of the path
    column: Array  # (N,) that enters or leaves
    at: Array  # (p + 1, N) the same as flags, with none at the end
    direction: Array  # (N,) 1 to enter and -1 to leave
    signs: Array  # past the knot
    segment: tuple  # the active (N, p) r, t and flags up to it


def _next(xp: Module, r: Array, t: Array, squares: Array, signs: Array, alpha: Array, scale: Array) -> _Knot:
    active, toward = signs != 0, 1 - xp.sign(r) * t
    leaving = xp.where(signs * t > 0, -r / t, 0)
    entering = xp.where((toward > _DEPENDENT) & (squares > _DEPENDENT * scale), abs(r) / toward, 0)
    knots = xp.where(active, leaving, entering)[:-1]
    column, alpha = knots.argmax(0), xp.minimum(xp.maximum(knots.max(0), 0), alpha)
    at = (xp.arange(len(r))[:, None] == column) & (alpha > 0)
    moved = xp.where(at, xp.where(active, 0, xp.sign(r)), signs)
    segment = xp.where(active, r, 0)[:-1].T, xp.where(active, t, 0)[:-1].T, active[:-1].T
    return _Knot(alpha, column, at, xp.where((at & active).any(0), -1.0, 1.0), moved, segment)


@kernel(resident=True, outer_products=True)
def _past_knot(xp: Module, M: Array, signs: Array, alpha: Array, scale: Array) -> tuple[tuple, tuple]:
    r, t = barrier(xp, M[-1], (M * signs[:, None]).sum(0))
    knot = _next(xp, r, t, diagonal(M), signs, alpha, scale)
    column = xp.where(knot.alpha > 0, xp.take_along_axis(M, knot.column[None, None], 0)[0], 0)
    pivot = xp.where(knot.at, column, 0).sum(0) + (knot.alpha == 0)
    return (sweep(xp, M, column, knot.at, pivot, knot.direction), knot.signs, knot.alpha), knot.segment


def knots(M: np.ndarray) -> Iterator[tuple[np.ndarray, tuple]]:
    """Each knot's penalty, and the segment of the path that ends there."""
    state, scale = (M, np.zeros(M.shape[1:]), np.full(M.shape[2], np.inf)), diagonal(M)
    while True:
        state, segment = _past_knot(*state, scale)
        yield np.asarray(state[2]), segment


def knots_of_wide(M: np.ndarray) -> Iterator[tuple[np.ndarray, tuple]]:
    """The same under NumPy, keeping the sweeps as outer products: knot k then costs k p, not p^2."""
    m, _, N = M.shape
    lanes, scale, alpha = np.arange(N), diagonal(M), np.full(N, np.inf)
    r, t, squares, signs, unswept = M[-1], np.zeros((m, N)), scale, np.zeros((m, N)), np.ones((m, N))
    swept, pivots, count = np.empty((N, 32, m)), np.empty((N, 32)), 0
    while True:
        with np.errstate(all="ignore"):
            knot = _next(np, r, t, squares, signs, alpha, scale)
            j, others, going = knot.column, ~knot.at, knot.alpha > 0
            earlier = (swept[lanes, :count, j] / pivots[:, :count])[:, None] @ swept[:, :count]
            column = (M[j, :, lanes].T * unswept * unswept[j, lanes] - earlier[:, 0].T) * going
            pivot = column[j, lanes] + ~going
            t = t - signs[j, lanes] * column
            column = np.where(knot.at, -knot.direction, column)
            slope, signs, alpha = column / pivot, knot.signs, knot.alpha
            r, squares = r * others - slope * column[-1], squares * others - slope * column
            t = t * others - slope * np.einsum("mn,mn->n", column, signs)
        if count == pivots.shape[1]:
            swept, pivots = np.concatenate([swept, swept], 1), np.concatenate([pivots, pivots], 1)
        unswept *= others
        swept[lanes[going], :count, j[going]] = 0
        swept[:, count], pivots[:, count], count = column.T, pivot, count + 1
        yield alpha, knot.segment


@kernel()
def optimal(xp: Module, M: Array, slopes: Array, alphas: Array) -> Array:
    """Whether (A, N, p) slopes meet the optimality conditions on the moments as they were given."""
    M, slopes, alphas = M.transpose(2, 0, 1), slopes.swapaxes(0, 1), alphas.T[..., None]
    correlation = M[:, -1:, :-1] - slopes @ M[:, :-1, :-1]
    gap = xp.where(slopes == 0, abs(correlation) - alphas, abs(correlation - alphas * xp.sign(slopes)))
    squares = xp.diagonal(M, 0, 1, 2)[:, None]
    return (gap <= 1e-7 * alphas + 1e-11 * xp.sqrt(squares[..., :-1] * squares[..., -1:])).all(2).T
