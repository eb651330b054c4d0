"""Ridge and lasso paths by Newton's method, each penalty from the solutions at the last two."""

import functools
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array, Module
from .._engine.control_flow import loop, loop_while, with_entry
from .._engine.kernel import kernel
from .._families.base import Family
from .._families.newton import Maximum, Slopes, Step, maximise
from .._linear.solve import solve_system
from .._linear.sweep import diagonal
from .models import inverse_on
from .tiles import Tile

_MOST_STEPS = 100
_MOVES_A_COLUMN = 6
_ENTRY = 1 + 1e-8  # times its penalty: the gradient at which a column enters, clear of rounding


class Path(NamedTuple):
    """(A, ..., L) each."""

    coef: Array  # NaN where it did not converge
    k: Array


@kernel(shared_loops=True, small_sums=True)
def penalised_path(
    xp: Module,
    tile: Tile,
    used: Annotated[Array, "q L"],
    units: Annotated[Array, "q L"],
    alphas: Annotated[Array, "A L"],
    start: Annotated[Array, "q L"],
    *,
    family: Family,
    absolute: bool,
) -> Path:
    """Maximise the log likelihood less alpha units |b| if `absolute`, and otherwise less alpha units b^2/2.

    The penalties descend. Any that is 0 is skipped.
    """

    def at_penalty(step: Array, state: tuple[Array, Array, Path]) -> tuple[Array, Array, Path]:
        before, last, path = state
        penalties = alphas[step] * units
        guess = 2 * last - before
        if absolute:
            guess = xp.where((guess * last > 0) | (units == 0), guess, 0)
        is_near = (abs(guess - last) * tile.reach).sum(0) < 1
        solve = _lasso if absolute else _ridge
        coef, converged, k = solve(
            xp, tile, family, used, penalties, xp.where(is_near, guess, last), alphas[step] > 0
        )
        found = with_entry(xp, path.coef, step, xp.where(converged, coef, xp.nan))
        return last, xp.where(converged, coef, last), Path(found, with_entry(xp, path.k, step, k))

    room = Path(xp.zeros((len(alphas), *start.shape)), xp.zeros(alphas.shape, int if absolute else float))
    return loop(xp, 0, len(alphas), at_penalty, (start, start, room))[-1]


def _damped(xp: Module, curvature: Array) -> Array:
    """Along dependent columns a step is then long but finite, and a lasso's ends where one reaches 0."""
    return curvature * (1 + tolerances.PENALISED_DAMPING * np.eye(len(curvature))[..., None])


def _maximum(
    xp: Module, tile: Tile, slopes_at: Callable, step_from: Callable, start: Array, active: Array
) -> Maximum:
    return maximise(
        xp,
        slopes_at,
        step_from,
        start,
        active,
        reach=tile.reach,
        tolerance=tolerances.LAST_NEWTON_STEP,
        most_steps=_MOST_STEPS,
    )


def _ridge(
    xp: Module, tile: Tile, family: Family, used: Array, penalties: Array, start: Array, active: Array
) -> tuple[Array, Array, Array]:
    """k is the trace of the hat matrix."""

    def slopes_at(coef: Array) -> Slopes:
        gradient, curvature = tile.slopes(xp, family, coef)
        return Slopes(gradient - penalties * coef, curvature + np.eye(len(coef))[..., None] * penalties)

    def step_from(_: Array, slopes: Slopes) -> Step:
        change, _ = solve_system(xp, _damped(xp, slopes.curvature), slopes.gradient, used)
        return Step(change, xp.isfinite(change).all(0))

    coef, converged, _ = _maximum(xp, tile, slopes_at, step_from, start, active)
    inverse = inverse_on(xp, slopes_at(coef).curvature, used)
    return coef, converged, used.sum(0) - (penalties * diagonal(inverse)).sum(0)


def _lasso(
    xp: Module, tile: Tile, family: Family, used: Array, penalties: Array, start: Array, active: Array
) -> tuple[Array, Array, Array]:
    """k counts the coefficients that are not 0."""
    slopes_at = functools.partial(tile.slopes, xp, family)
    step_from = functools.partial(_lasso_step, xp, used, penalties, active)
    coef, converged, _ = _maximum(xp, tile, slopes_at, step_from, start, active)
    return coef, converged, (used & ((coef != 0) | (penalties == 0))).sum(0)


class _Face(NamedTuple):
    """The columns that are free to move, and the signs that they keep."""

    moves: Array
    coef: Array
    free: Array
    signs: Array
    searching: Array


def _lasso_step(
    xp: Module, used: Array, penalties: Array, active: Array, start: Array, slopes: Slopes
) -> Step:
    """To the exact maximum of the quadratic model less the penalty, by a search over signs.

    Move towards the best point with the present signs, and drop the first column to reach 0. On arriving,
    let in the column whose gradient most exceeds its penalty.
    """
    H = _damped(xp, slopes.curvature)
    index = xp.arange(len(start))[:, None]
    is_penalised = penalties > 0

    def gradient_at(coef: Array) -> Array:
        return slopes.gradient - (H * (coef - start)).sum(1)

    def move(face: _Face) -> _Face:
        change, _ = solve_system(xp, H, gradient_at(face.coef) - penalties * face.signs, face.free)
        crosses = face.free & is_penalised & (face.signs * (face.coef + change) < 0)
        shares = xp.where(crosses, -face.coef / change, xp.inf)
        share = xp.minimum(shares.min(0), 1)
        leaves = crosses & (shares <= share)
        coef = xp.where(leaves, 0, face.coef + share * change)
        has_arrived = ~crosses.any(0)

        gradient = gradient_at(coef)
        excess = xp.where(used & ~face.free, abs(gradient) / penalties, 0)
        enters = has_arrived & (index == excess.argmax(0)) & (excess > _ENTRY)
        return _Face(
            moves=face.moves + 1,
            coef=xp.where(face.searching, coef, face.coef),
            free=xp.where(face.searching, (face.free & ~leaves) | enters, face.free),
            signs=xp.where(enters, xp.sign(gradient), face.signs),
            searching=face.searching & (~has_arrived | enters.any(0)),
        )

    def goes_on(face: _Face) -> Array:
        return face.searching.any() & (face.moves < _MOVES_A_COLUMN * len(start))

    first = _Face(xp.zeros((), int), start, used & ((start != 0) | ~is_penalised), xp.sign(start), active)
    last = loop_while(xp, goes_on, move, first)
    change = last.coef - start
    return Step(change, ~last.searching & xp.isfinite(change).all(0))
