"""Fits that need care, under NumPy: lost rank, bad conditioning, and separation.

They always start from the same point, and halve any step that does not gain.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import LinearConstraint, milp

from .._basics import tolerances
from .._basics.shapes import Array
from .._blocks.block import Block
from .._engine.batches import chunks
from .._engine.run import checkpoint
from .._engine.target import RunsOn, running_on
from .orthonormal import Orthonormal

_MOST_STEPS = 150
_MOST_HALVINGS = 60
_SCORING_STEPS = 5  # of Firth's, before its exact curvature is worth working out


class Maxima(NamedTuple):
    """L fits. NaN where one failed."""

    coef: Array  # (q, L)
    deviance: Array
    rank: Array
    separated: Array


class _Move(NamedTuple):
    """The next step of some models."""

    step: np.ndarray
    is_last: np.ndarray
    is_near: np.ndarray  # whether it will do, should rounding keep it from being the last
    separates: np.ndarray


class _Climb(NamedTuple):
    """Where L models ended, and by what move."""

    coef: np.ndarray
    is_near: np.ndarray
    separates: np.ndarray


def maximum_likelihood(block: Block, problems: np.ndarray, used: np.ndarray) -> Maxima:
    return _in_chunks(_maximum_likelihood, block, problems, used)


def firth(block: Block, problems: np.ndarray, used: np.ndarray) -> Maxima:
    return _in_chunks(_firth, block, problems, used)


def _in_chunks(fit: Callable, block: Block, problems: np.ndarray, used: np.ndarray) -> Maxima:
    q = len(used)
    parts = []
    with np.errstate(all="ignore"), running_on(RunsOn.NUMPY):
        for part in chunks(len(problems), q * max(block.sample.n, q * q) // 2):
            models = Orthonormal.of(block, problems[part], used[:, part])
            coef, separated = fit(models)
            deviance = models.deviance(coef)
            deviance[separated & (deviance < tolerances.FITTED_PERFECTLY * models.mean_weight)] = 0
            parts.append(
                Maxima(models.centred_coefficients(coef), deviance, models.present.sum(1), separated)
            )
    return Maxima(*(np.concatenate(arrays, -1) for arrays in zip(*parts, strict=True)))


def _climb(
    models: Orthonormal,
    loss_of: Callable[[Orthonormal, np.ndarray], np.ndarray],
    move_of: Callable[[Orthonormal, np.ndarray, int], _Move],
) -> _Climb:
    coef = models.start()
    found = _Climb(coef.copy(), np.zeros(len(coef), bool), np.zeros(len(coef), bool))
    left = np.arange(len(coef))
    loss = loss_of(models, coef)
    for count in range(_MOST_STEPS):
        checkpoint()
        move = move_of(models, coef, count)
        step = np.nan_to_num(move.step)
        for _ in range(_MOST_HALVINGS):
            new_loss = loss_of(models, coef + step)
            is_worse = ~(new_loss <= loss + tolerances.TIE * abs(loss)) & ~move.is_last
            if not is_worse.any():
                break
            step[is_worse] /= 2
        coef = coef + step
        loss = new_loss
        found.coef[left] = coef
        found.is_near[left] = move.is_near
        found.separates[left] |= move.separates
        if move.is_last.all():
            break
        if move.is_last.any():
            going = np.flatnonzero(~move.is_last)
            models, coef, loss, left = models.take(going), coef[going], loss[going], left[going]
    return found


def _damped_solution(curvature: np.ndarray, gradient: np.ndarray, present: np.ndarray) -> np.ndarray:
    size = (np.einsum("lkk->lk", curvature) * present).sum(1) + np.finfo(float).tiny
    damping = tolerances.DAMPING * size[:, None, None] * np.eye(gradient.shape[1])
    return np.linalg.solve(curvature + damping, gradient[..., None])[..., 0]


def _newton_move(models: Orthonormal, coef: np.ndarray, count: int) -> _Move:
    """A step that moves every row towards its own edge, or not at all, proves that there is no maximum."""
    score, weight = models.derivatives(coef)
    gradient = models.sums(score)
    step = _damped_solution(models.products(weight), gradient, models.present)
    gain = (gradient * step).sum(1) / models.mean_weight
    moves = models.moves(step)
    largest = abs(moves).max(1)
    edge = models.family.edge(np, models.y)
    wrong_way = np.where(edge == 0, abs(moves), -edge * moves).max(1)
    separates = (largest > 0.5) & (wrong_way <= tolerances.SEPARATING_STEP * largest)
    has_arrived = largest < tolerances.LAST_NEWTON_STEP
    is_last = has_arrived | ~(gain > tolerances.NEGLIGIBLE_DEVIANCE)
    return _Move(step, is_last, has_arrived, separates)


def _maximum_likelihood(models: Orthonormal) -> tuple[np.ndarray, np.ndarray]:
    coef, has_maximum, separated = _climb(models, Orthonormal.deviance, _newton_move)
    for model in np.flatnonzero(~has_maximum & ~separated):
        counted = models.weights[model] > 0
        separated[model] = is_separable(
            models.Z[model, counted], models.family.edge(np, models.y[model, counted])
        )
    score, weight = models.derivatives(coef)
    scale = np.sqrt(models.mean_weight * (1 + weight.sum(1) / models.weights.sum(1)))
    coef[~(abs(models.sums(score)).max(1) < tolerances.LAST_NEWTON_STEP * scale)] = np.nan
    return coef, separated


def is_separable(Z: np.ndarray, edge: np.ndarray) -> bool:
    """By a linear programme, where no step has settled it: the most that rows can move towards their edges.

    With each move held from 0 to 1, that is 0 or else at least 1.
    """
    signed = Z * np.where(edge == 0, 1, edge)[:, None] / abs(Z).max()
    best = milp(-signed.sum(0), constraints=LinearConstraint(signed, 0, abs(edge)), bounds=(-np.inf, np.inf))
    return best.fun is not None and best.fun < -0.5


def _penalised_deviance(models: Orthonormal, coef: np.ndarray) -> np.ndarray:
    sign, log_determinant = np.linalg.slogdet(models.products(models.derivatives(coef).weight))
    return np.where(sign > 0, models.deviance(coef) - log_determinant, np.inf)


def _firth_move(models: Orthonormal, coef: np.ndarray, count: int) -> _Move:
    """With H = Z'WZ, and u the rows of Z times a root of its inverse, the leverages are w u'u."""
    score, weight = models.derivatives(coef)
    skew, bend = models.family.weight_slopes(np, models.linear(coef))
    curvature = models.products(weight)
    values, vectors = np.linalg.eigh(curvature)
    U = models.Z @ (vectors / np.sqrt(abs(values))[:, None])
    leverage = weight * np.einsum("lnk,lnk->ln", U, U)
    gradient = models.sums(score + leverage * skew / 2)
    if count >= _SCORING_STEPS:
        # The penalty's own curvature has tr(A_i A_j)/2, where A_j is the derivative of H in the basis of u.
        skewed = models.Z * (weight * skew)[..., None]
        A = [(U * skewed[..., [j]]).swapaxes(1, 2) @ U for j in range(U.shape[2])]
        flat = np.stack(A, 1).reshape(*coef.shape, -1)
        exact = models.products(weight - leverage * bend / 2) + flat @ flat.swapaxes(1, 2) / 2
        is_concave = np.linalg.eigvalsh(np.nan_to_num(exact))[:, 0] > 0
        curvature[is_concave] = exact[is_concave]
    step = _damped_solution(curvature, gradient, models.present)
    largest = abs(models.moves(step)).max(1)
    is_near = largest < tolerances.LAST_NEWTON_STEP
    return _Move(step, ~(largest > tolerances.LAST_SCORING_STEP), is_near, np.zeros(len(coef), bool))


def _firth(models: Orthonormal) -> tuple[np.ndarray, np.ndarray]:
    coef, is_near, separated = _climb(models, _penalised_deviance, _firth_move)
    coef[~is_near] = np.nan
    return coef, separated
