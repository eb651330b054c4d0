"""The exact lasso path, one knot at a time, on standardised moments.

With the active columns swept and s their signs, let r be the response's row and t = M s. At
penalty alpha, r + alpha t is an active column's coefficient and an inactive one's correlation with
the residual. A knot is where a coefficient reaches 0 or a correlation reaches +-alpha.
"""

from .backend import Array, Module, barrier, kernel
from .linear import diagonal, sweep

_DEPENDENT = 1e-12


@kernel(resident=True, outer_products=True)
def next_knot(xp: Module, M: Array, signs: Array, alpha: Array, scale: Array) -> tuple[tuple, tuple]:
    """Return the state past the next knot, and the active (N, p) r, t and flags up to it."""
    r, t = barrier(xp, M[-1], (M * signs[:, None]).sum(0))
    active, toward = signs != 0, 1 - xp.sign(r) * t
    leaving = xp.where(signs * t > 0, -r / t, 0)
    entering = xp.where((toward > _DEPENDENT) & (diagonal(M) > _DEPENDENT * scale), abs(r) / toward, 0)
    knots = xp.where(active, leaving, entering)[:-1]
    column = knots.argmax(0)
    alpha = xp.clip(knots.max(0), 0, alpha)
    at = (xp.arange(len(M))[:, None] == column) & (alpha > 0)
    pivot_column = xp.where(alpha > 0, xp.take_along_axis(M, column[None, None], 0)[0], 0)
    pivot = xp.where(at, pivot_column, 0).sum(0) + (alpha == 0)
    swept = sweep(xp, M, pivot_column, at, pivot, xp.where((at & active).any(0), -1.0, 1.0))
    moved = xp.where(at, xp.where(active, 0, xp.sign(r)), signs)
    state = swept, moved, alpha
    return state, (xp.where(active, r, 0)[:-1].T, xp.where(active, t, 0)[:-1].T, active[:-1].T)


@kernel()
def optimal(xp: Module, M: Array, slopes: Array, alphas: Array) -> Array:
    """Whether (A, N, p) slopes meet the optimality conditions on the moments as they were given."""
    M, slopes, alphas = M.transpose(2, 0, 1), slopes.swapaxes(0, 1), alphas.T[..., None]
    correlation = M[:, -1:, :-1] - slopes @ M[:, :-1, :-1]
    gap = xp.where(slopes == 0, abs(correlation) - alphas, abs(correlation - alphas * xp.sign(slopes)))
    squares = xp.diagonal(M, 0, 1, 2)[:, None]
    return (gap <= 1e-6 * alphas + 1e-9 * xp.sqrt(squares[..., :-1] * squares[..., -1:])).all(2).T
