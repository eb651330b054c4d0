"""Newton's method for L concave problems in lockstep, as one loop. The problems are the last axis."""

from collections.abc import Callable
from typing import NamedTuple

from .._basics.shapes import Array, Module
from .._engine.control_flow import loop_while

_MOST_OVERSHOOT = 1.5  # times the curvature that a step assumed


class Slopes(NamedTuple):
    """Of the function to be maximised."""

    gradient: Array  # (k, L)
    curvature: Array  # (k, k, L), positive definite


class Step(NamedTuple):
    """To the maximum of the quadratic model."""

    change: Array  # (k, L)
    safe: Array  # (L,)


class Maximum(NamedTuple):
    """Where the problems ended."""

    coef: Array
    converged: Array
    unfinished: Array  # those that only ran out of steps. Any others met a step that was not safe.


class _State(NamedTuple):
    """Before a step."""

    count: Array
    coef: Array
    last_step: Array
    last_gradient: Array
    expected_fall: Array  # of the gradient, along the last step
    active: Array
    converged: Array


def maximise(
    xp: Module,
    slopes_at: Callable[[Array], Slopes],
    step_from: Callable[[Array, Slopes], Step],
    start: Array,
    active: Array,
    *,
    reach: Array,
    tolerance: float,
    most_steps: Array,
) -> Maximum:
    """A problem ends with a step that moves no row's predictor by more than `tolerance`.

    `reach` is the (k, L) most that a unit of each coefficient moves one. A step along which the gradient
    fell far more than expected has overshot, and is halved: that needs no value of the function.
    """

    def goes_on(state: _State) -> Array:
        return state.active.any() & (state.count < most_steps)

    def take_step(state: _State) -> _State:
        slopes = slopes_at(state.coef)
        fall = ((state.last_gradient - slopes.gradient) * state.last_step).sum(0)
        overshot = ~(fall <= _MOST_OVERSHOOT * state.expected_fall)
        change, safe = step_from(state.coef, slopes)
        retreats = state.active & overshot & (state.count > 0)
        advances = state.active & ~overshot & safe
        arrives = advances & ((abs(change) * reach).sum(0) < tolerance)
        half = state.last_step / 2
        expected_fall = ((slopes.curvature * change).sum(1) * change).sum(0)
        return _State(
            count=state.count + 1,
            coef=state.coef + xp.where(advances, change, xp.where(retreats, -half, 0)),
            last_step=xp.where(advances, change, half),
            last_gradient=xp.where(advances, slopes.gradient, state.last_gradient),
            expected_fall=xp.where(advances, expected_fall, state.expected_fall / 2),
            active=(advances & ~arrives) | retreats,
            converged=state.converged | arrives,
        )

    zeros = xp.zeros(start.shape)
    first = _State(xp.zeros((), int), start, zeros, zeros, zeros[0], active, xp.zeros_like(active))
    last = loop_while(xp, goes_on, take_step, first)
    return Maximum(last.coef, last.converged, last.active)
