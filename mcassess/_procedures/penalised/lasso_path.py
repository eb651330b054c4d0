"""The exact lasso path, one knot at a time, on standardised moments.

With the active columns swept and s their signs, let r be the response's row and t = M s. At
penalty alpha, r + alpha t is an active column's coefficient and an inactive one's correlation with
the residual. A knot is where a coefficient reaches 0 or a correlation reaches +-alpha.
"""

from collections.abc import Callable, Iterator
from typing import Annotated, NamedTuple

import numpy as np

from ..._basics import tolerances
from ..._basics.shapes import Array, Module, MomentMatrices
from ..._engine.control_flow import barrier, loop_while, with_entry
from ..._engine.kernel import kernel
from ..._engine.run import checkpoint
from ..._engine.target import RunsOn, present_target, running_on
from ..._engine.tracing import array_module, is_tracing
from ..._linear.sweep import diagonal, sweep

_WIDE = 48  # beyond so many columns, a CPU is quicker if it never forms the swept matrix
_SPARE_KNOTS = 8  # a kernel has room for one knot a column, and these for columns that leave again


class LassoSolutions(NamedTuple):
    """(A, N, p) each. The slopes are NaN where they are not optimal."""

    slopes: np.ndarray
    refit: np.ndarray  # by least squares on the active columns
    active: np.ndarray


class _Segments(NamedTuple):
    """Pieces of the path, each of which ends at a knot. On one, the slopes are refit + alpha slant."""

    knot: Array  # (..., N) the penalty there; 0 at the end of the path
    refit: Array  # (..., N, p)
    slant: Array
    active: Array


def most_knots(p: int) -> int:
    return 12 * (p + 1)


def along_the_path(M: np.ndarray, alphas: np.ndarray, live: np.ndarray) -> LassoSolutions:
    """At (A, N) penalties."""
    xp = array_module()
    p = len(M) - 1
    if not p:
        nothing = np.zeros((*alphas.shape, 0))
        return LassoSolutions(nothing, nothing, nothing.astype(bool))
    reached = alphas * (1 + tolerances.LASSO_AT_KNOT)
    follow, runs_on = _route(p)
    with running_on(runs_on):
        pieces = zip(*follow(M, xp.where(live, reached.min(0), np.inf)), strict=True)
        path = _Segments(*map(xp.concatenate, pieces))
        segment = (path.knot[:-1, None] > reached).sum(0, dtype=np.int32)
        place = segment, np.arange(M.shape[2])
        refit = path.refit[place]
        slopes = path.slant[place]
        slopes *= alphas[..., None]
        slopes += refit
        slopes = xp.where(is_optimal(M, slopes, alphas)[..., None], slopes, np.nan)
    return LassoSolutions(slopes, refit, path.active[place])


def _route(p: int) -> tuple[Callable[[np.ndarray, np.ndarray], Iterator[_Segments]], RunsOn]:
    """Each follows the path until every problem's knot is down to its (N,) least penalty."""
    if p > _WIDE and not present_target().accelerator:
        return _by_outer_products, RunsOn.NUMPY
    return _by_sweeps, RunsOn.KERNELS


class _Knot(NamedTuple):
    """Where the path next bends, and how."""

    segment: _Segments  # up to it
    column: Array  # (N,) that enters or leaves
    at: Array  # (p + 1, N) the same as flags, with none at the end of the path
    direction: Array  # (N,) 1 to enter and -1 to leave
    signs: Array  # past the knot


def _next_knot(xp: Module, r: Array, t: Array, independent: Array, signs: Array, alpha: Array) -> _Knot:
    """`independent` flags the columns that the active ones do not span."""
    active = signs != 0
    toward = 1 - xp.sign(r) * t
    leaving = xp.where(signs * t > 0, -r / t, 0)
    entering = xp.where((toward > tolerances.LASSO_DEPENDENT) & independent, abs(r) / toward, 0)
    knots = xp.where(active, leaving, entering)[:-1]
    column = knots.argmax(0)
    alpha = xp.minimum(xp.maximum(knots.max(0), 0), alpha)
    at = (xp.arange(len(r))[:, None] == column) & (alpha > 0)
    return _Knot(
        segment=_Segments(alpha, xp.where(active, r, 0)[:-1].T, xp.where(active, t, 0)[:-1].T, active[:-1].T),
        column=column,
        at=at,
        direction=xp.where((at & active).any(0), -1.0, 1.0),
        signs=xp.where(at, xp.where(active, 0, xp.sign(r)), signs),
    )


class _Swept(NamedTuple):
    """Each problem just past a knot."""

    M: Array
    signs: Array
    alpha: Array


def _by_sweeps(M: np.ndarray, least: np.ndarray) -> Iterator[_Segments]:
    p = len(M) - 1
    floor = tolerances.LASSO_DEPENDENT * diagonal(M)
    swept = _Swept(M, np.zeros(M.shape[1:]), np.full(M.shape[2], np.inf))
    room = min(p + _SPARE_KNOTS, most_knots(p))
    if is_tracing():  # a path with more knots is then not optimal, and so an exception
        yield _sweep_on(swept, floor, least, room=room + p)[1]
        return
    knots = 0
    while knots < most_knots(p):
        checkpoint()
        swept, segments, count = _sweep_on(swept, floor, least, room=room)
        count = int(np.asarray(count))
        found = _Segments(*(np.asarray(part)[:count] for part in segments))
        yield found
        if not (found.knot[-1] > least).any():
            return
        knots += count


@kernel(resident=True, large=True)
def _sweep_on(
    xp: Module, start: _Swept, floor: Annotated[Array, "m N"], least: Annotated[Array, "N"], *, room: int
) -> tuple[_Swept, _Segments, Array]:
    """Past at least one knot, and at most `room`. Also gives the segments on the way, and their number."""
    m, N = floor.shape

    def goes_on(state: tuple[_Swept, _Segments, Array]) -> Array:
        swept, _, count = state
        return (count == 0) | ((count < room) & (swept.alpha > least).any())

    def past_next_knot(state: tuple[_Swept, _Segments, Array]) -> tuple[_Swept, _Segments, Array]:
        (M, signs, alpha), segments, count = state
        r, t = barrier(xp, M[-1], (M * signs[:, None]).sum(0))
        knot = _next_knot(xp, r, t, diagonal(M) > floor, signs, alpha)
        going = knot.segment.knot > 0
        column = xp.where(going, xp.take_along_axis(M, knot.column[None, None], 0)[0], 0)
        pivot = xp.where(going, xp.where(knot.at, column, 0).sum(0), 1)
        swept = _Swept(sweep(xp, M, column, knot.at, pivot, knot.direction), knot.signs, knot.segment.knot)
        stored = (
            with_entry(xp, whole, count, part) for whole, part in zip(segments, knot.segment, strict=True)
        )
        return swept, _Segments(*stored), count + 1

    shape = room, N, m - 1
    empty = _Segments(xp.zeros((room, N)), xp.empty(shape), xp.empty(shape), xp.empty(shape, bool))
    return loop_while(xp, goes_on, past_next_knot, (start, empty, 0))


class _OuterProducts:
    """Swept moments, kept as the moments less a sum of outer products: knot k then costs k p, not p^2."""

    def __init__(self, M: np.ndarray) -> None:
        m, _, N = M.shape
        self._M = M
        self._problem = np.arange(N)
        self._unswept = np.ones((m, N))  # a sweep clears its own row and column of all that came before
        self._columns = np.empty((N, 32, m))
        self._pivots = np.empty((N, 32))
        self._count = 0

    def column(self, j: np.ndarray) -> np.ndarray:
        """(m, N): column j of each problem."""
        problem = self._problem
        so_far = slice(self._count)
        slopes = self._columns[problem, so_far, j] / self._pivots[:, so_far]
        subtracted = (slopes[:, None] @ self._columns[:, so_far])[:, 0].T
        return self._M[j, :, problem].T * self._unswept * self._unswept[j, problem] - subtracted

    def sweep(self, at: np.ndarray, column: np.ndarray, pivot: np.ndarray) -> None:
        if self._count == self._pivots.shape[1]:
            self._columns = np.concatenate([self._columns, self._columns], 1)
            self._pivots = np.concatenate([self._pivots, self._pivots], 1)
        j, problem = np.nonzero(at)
        self._unswept[j, problem] = 0
        self._columns[problem, : self._count, j] = 0
        self._columns[:, self._count] = column.T
        self._pivots[:, self._count] = pivot
        self._count += 1


def _by_outer_products(M: np.ndarray, least: np.ndarray) -> Iterator[_Segments]:
    """Under NumPy. Only r, t and the diagonal are updated at each knot."""
    m, _, N = M.shape
    swept = _OuterProducts(M)
    problem = np.arange(N)
    squares = diagonal(M)
    floor = tolerances.LASSO_DEPENDENT * squares
    r = M[-1]
    t = np.zeros((m, N))
    signs = np.zeros((m, N))
    alpha = np.full(N, np.inf)
    for _ in range(most_knots(m - 1)):
        checkpoint()
        with np.errstate(all="ignore"):
            knot = _next_knot(np, r, t, squares > floor, signs, alpha)
            alpha = knot.segment.knot
            column = np.where(alpha > 0, swept.column(knot.column), 0)
            pivot = np.where(alpha > 0, column[knot.column, problem], 1)
            t = t - signs[knot.column, problem] * column
            signs = knot.signs
            column = np.where(knot.at, -knot.direction, column)
            slope = column / pivot
            r = np.where(knot.at, 0, r) - slope * column[-1]
            t = np.where(knot.at, 0, t) - slope * np.einsum("mn,mn->n", column, signs)
            squares = np.where(knot.at, 0, squares) - slope * column
        swept.sweep(knot.at, column, pivot)
        yield _Segments(*(part[None] for part in knot.segment))
        if not (alpha > least).any():
            return


@kernel()
def is_optimal(
    xp: Module, M: MomentMatrices, slopes: Annotated[Array, "A N p"], alphas: Annotated[Array, "A N"]
) -> Annotated[Array, "A N"]:
    """Whether slopes meet the optimality conditions on the moments as they were given."""
    M = M.transpose(2, 0, 1)
    slopes = slopes.swapaxes(0, 1)
    alphas = alphas.T[..., None]
    correlation = M[:, -1:, :-1] - slopes @ M[:, :-1, :-1]
    gap = xp.where(slopes == 0, abs(correlation) - alphas, abs(correlation - alphas * xp.sign(slopes)))
    squares = xp.diagonal(M, 0, 1, 2)[:, None]
    scale = xp.sqrt(squares[..., :-1] * squares[..., -1:])
    return (gap <= tolerances.LASSO_GAP_OF_PENALTY * alphas + tolerances.LASSO_GAP_OF_SCALE * scale).all(2).T
