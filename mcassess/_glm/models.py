"""Fit listed models by Newton's method; and, with more care, those for which that does not plainly converge.

Convergence is judged by the rows' predictors, not by the likelihood. So it also shows that a maximum exists:
towards none, every step moves some predictor by 1 or more.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array, Module
from .._blocks.block import Block
from .._engine.kernel import kernel
from .._engine.tracing import array_module, at_hand, exceptions, is_tracing
from .._families.base import Family
from .._families.newton import Slopes, Step, maximise
from .._linear.solve import solve_system
from .._linear.sweep import sweep_range
from . import careful
from .careful import Maxima
from .tiles import Tile, on_problems

_STEPS = (6, 14)  # in lockstep; and then for the problems that are left
_SCORING_STEPS = 40


class _Ended(NamedTuple):
    """(..., L) each."""

    coef: Array
    converged: Array
    unfinished: Array
    deviance: Array | None


@kernel(shared_loops=True, small_sums=True)
def _by_newton(
    xp: Module,
    tile: Tile,
    used: Array | None,
    start: Array,
    most_steps: Array,
    *,
    family: Family,
    measured: bool,
) -> _Ended:
    ended = maximise(
        xp,
        functools.partial(tile.slopes, xp, family),
        lambda _, slopes: Step(*solve_system(xp, slopes.curvature, slopes.gradient, used)),
        start,
        xp.ones(start.shape[1], bool),
        reach=tile.reach,
        tolerance=tolerances.LAST_NEWTON_STEP,
        most_steps=most_steps,
    )
    return _Ended(*ended, tile.deviance(xp, family, ended.coef) if measured else None)


@kernel(shared_loops=True, small_sums=True)
def _by_firths_scoring(xp: Module, tile: Tile, used: Array, start: Array, *, family: Family) -> _Ended:
    """The penalty is half the curvature's log determinant. It adds leverage times skew/2 to each score."""

    def slopes_at(coef: Array) -> Slopes:
        score, weight = tile.derivatives(xp, family, coef)
        curvature = tile.curvature(xp, weight)
        leverage = weight * tile.quadratic_forms(xp, inverse_on(xp, curvature, used))
        skew, _ = family.weight_slopes(xp, tile.linear(xp, coef))
        return Slopes(tile.gradient(score + leverage * skew / 2), curvature)

    ended = maximise(
        xp,
        slopes_at,
        lambda _, slopes: Step(*solve_system(xp, slopes.curvature, slopes.gradient, used)),
        start,
        xp.ones(start.shape[1], bool),
        reach=tile.reach,
        tolerance=tolerances.LAST_SCORING_STEP,
        most_steps=_SCORING_STEPS,
    )
    return _Ended(*ended, None)


def inverse_on(xp: Module, A: Array, used: Array) -> Array:
    """Of (q, q, L) matrices on the columns that (q, L) flags mark, with 0 elsewhere."""
    flags = used.astype(float)
    both = flags[:, None] * flags
    negated, _ = sweep_range(xp, A * both + np.eye(len(A))[..., None] * (1 - flags), 0, len(A))
    return -negated * both


def maximum_likelihood(
    block: Block, problems: np.ndarray, used: Array, start: Array, measured: bool = True
) -> Maxima:
    """On (q, L) columns. A separated model has the deviance that it approaches, and coefficients near it."""
    xp = array_module()
    family = block.sample.family
    all_columns = isinstance(used, np.ndarray) and used.all() and not measured

    def newton(problems: np.ndarray, used: Array, start: Array, steps: int) -> _Ended:
        arrays = None if all_columns else used, start, np.int64(steps)
        return on_problems(_by_newton, block, problems, *arrays, family=family, measured=measured)

    ended = newton(problems, used, xp.where(used, start, 0), sum(_STEPS) if is_tracing() else _STEPS[0])
    left = np.empty(0, int) if is_tracing() else np.flatnonzero(ended.unfinished)
    if len(left):
        _put(ended, left, newton(problems[left], used[:, left], ended.coef[:, left], _STEPS[1]))
    return _finished(ended, block, problems, used, careful.maximum_likelihood)


def firth(block: Block, problems: np.ndarray, used: Array, start: Array) -> Maxima:
    start = array_module().where(used, start, 0)
    ended = on_problems(_by_firths_scoring, block, problems, used, start, family=block.sample.family)
    return _finished(ended, block, problems, used, careful.firth)


def _finished(ended: _Ended, block: Block, problems: np.ndarray, used: Array, with_care: Callable) -> Maxima:
    xp = array_module()
    deviance = xp.zeros(len(problems)) if ended.deviance is None else ended.deviance
    models = Maxima(ended.coef, deviance, used.sum(0), xp.zeros(len(problems), bool))
    left = exceptions(~ended.converged & at_hand(block.live)[problems])
    if len(left):
        _put(models, left, with_care(block, problems[left], used[:, left]))
    return models


def _put(whole: tuple, places: np.ndarray, part: tuple) -> None:
    for array, values in zip(whole, part, strict=True):
        if array is not None:
            array[..., places] = values


def listed(block: Block, wanted: Array, times: int = 1) -> np.ndarray:
    """The problems that (N,) flags mark, each so many times. A trace cannot leave any out."""
    return (np.arange(block.size) if is_tracing() else np.flatnonzero(wanted)).repeat(times)


def with_others(values: Array, problems: np.ndarray, others: Array) -> Array:
    """(..., N) `others`, but with `values` for the problems that were `listed`."""
    if len(problems) == others.shape[-1]:
        return values
    found = np.array(others)
    found[..., problems] = values
    return found
