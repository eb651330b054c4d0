"""Nested cross-validation, after Bates, Hastie and Tibshirani.

Each outer fold's error is compared with cross-validation on the other folds. The squared gap, less
the outer error's own variance, estimates the mean squared error of cross-validation as an estimate
of this fit's error.
"""

from statistics import NormalDist

import numpy as np

from .._engine.budget import Draws
from .._procedures.base import Procedure
from .cross_validation import failed_folds, row_losses
from .draws import Mean
from .trial import Method, Outcome, Plan, Trial, by_problem


def _rounds(plan: Plan) -> int:
    """`repeats`, or as many as make `n_resamples` outer folds."""
    return plan.repeats if plan.repeats > 1 else -(-plan.resamples.count // plan.folds.count)


def _mean_and_variance(trial: Trial, values: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of the `used` rows' losses, and its variance with units as independent."""
    setting = trial.block.setting
    weights = used * setting.weights / (used @ setting.weights)[..., None]
    mean = np.einsum("spn,pn->sp", values, weights)
    shares = (values - mean[..., None]) * weights
    if setting.units is not None:
        order = np.argsort(setting.units, kind="stable")
        starts = np.searchsorted(setting.units[order], np.arange(setting.n_units))
        shares, used = np.add.reduceat(shares[..., order], starts, -1), used[..., order[starts]]
    count = used.sum(-1)
    return mean, (shares**2).sum(-1) * count / (count - 1)


def _nested_cv(trial: Trial) -> Outcome:
    block, plan, K = trial.block, trial.plan, trial.plan.folds.count

    def work(draws: Draws) -> tuple[list[np.ndarray], int, int]:
        copies = block.draws("nested", draws)
        labels, sums, failed, lost_rank = (
            plan.folds.labels(copies),
            np.zeros((2, len(trial.train), copies.size)),
            0,
            0,
        )
        by_row, crossed = by_problem(labels, copies.size)[:, 0], 0.0
        for fold in range(K):
            # Holding out the outer fold again changes nothing, which gives its own errors too.
            outer = copies.draws("outer", Draws(fold, 1, 1)).reweighted(labels != fold)
            predicted, lost = trial.held_out(outer, labels, K)
            values, held = row_losses(trial, copies, predicted), by_row == fold
            inner, _ = _mean_and_variance(trial, values, ~held)
            error, variance = _mean_and_variance(trial, values, held)
            sums += np.stack([inner / K, ((inner - error) ** 2 - variance) / K])
            crossed = crossed + values * held
            failed, lost_rank = failed + failed_folds(copies, labels, values), lost_rank + lost
        plain, naive_variance = _mean_and_variance(trial, np.asarray(crossed), by_row >= 0)
        return [sums[0] - (1 + (K - 2) / K) * (sums[0] - plain), sums[1], naive_variance], failed, lost_rank

    def collect(draws: Draws, result: tuple[list[np.ndarray], int, int]) -> None:
        for mean, values in zip(means, result[0], strict=True):
            mean.add(draws, values)
        trial.count("nested_cv", *result[1:])

    means = [Mean(trial, _rounds(plan)) for _ in range(3)]
    trial.each_draw(_rounds(plan), work, collect, "Nested cross-validation", K)
    outcome, squared_error, naive = (mean.outcome() for mean in means)
    error = np.sqrt(np.clip((K - 1) / K * squared_error.value, naive.value, K * naive.value))
    half = NormalDist().inv_cdf((1 + plan.level) / 2) * error
    outcome.interval, outcome.parts = (outcome.value - half, outcome.value + half), {"se": error}
    return outcome


def _check(trial: Trial) -> None:
    folds, most = trial.plan.folds, trial.block.setting.n_units // 2
    if folds.given is not None or not 3 <= folds.count <= most:
        given = folds.count if folds.given is None else "labels"
        raise ValueError(
            f"nested_cv draws folds of two rows or more, but folds is {given}. Give a count from 3 to {most}."
        )


def _refits(procedure: Procedure, plan: Plan) -> int:
    return _rounds(plan) * plan.folds.count**2


METHODS = {"nested_cv": Method(_nested_cv, _refits, _check, lambda procedure, plan: False)}
