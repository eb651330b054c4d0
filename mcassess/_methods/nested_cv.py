"""Nested cross-validation, after Bates, Hastie and Tibshirani.

Each outer fold's error is compared with cross-validation on the other folds. The squared gap, less
the outer error's own variance, estimates the mean squared error of cross-validation as an estimate
of this fit's error.
"""

from statistics import NormalDist

import numpy as np

from .._engine.batches import Batch
from .._input import sizes
from .._procedures.base import Procedure
from .._schemes.held_out import Omissions
from .cross_validation import failed_folds, row_losses
from .evaluation import Method, MethodOptions, Outcome, Trial, by_problem
from .mean import Mean

_MOST_PREDICTIONS = 10_000_000  # of one round, held at once; those outer folds share their fits


def _rounds(plan: MethodOptions) -> int:
    """`repeats`, or as many as make `n_resamples` outer folds."""
    return plan.repeats if plan.repeats > 1 else -(-plan.resamples.count // plan.folds.count)


def _mean(trial: Trial, values: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean of the `used` rows' losses, and each row's weight in it."""
    weights = used * trial.block.sample.weights
    weights /= weights.sum(-1, keepdims=True)
    return np.einsum("s...n,...n->s...", values, weights), weights


def _mean_and_variance(trial: Trial, values: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance is the mean's, with units as independent."""
    sample, (mean, weights) = trial.block.sample, _mean(trial, values, used)
    shares = values - mean[..., None]
    shares *= weights
    if sample.units is not None:
        order = np.argsort(sample.units, kind="stable")
        starts = np.searchsorted(sample.units[order], np.arange(sample.n_units))
        shares, used = np.add.reduceat(shares[..., order], starts, -1), used[..., order[starts]]
    count = np.count_nonzero(used, -1)
    return mean, np.einsum("...n,...n->...", shares, shares) * count / (count - 1)


def _nested_cv(trial: Trial) -> Outcome:
    block, plan, K = trial.block, trial.plan, trial.plan.folds.count

    # By the problem's shape alone, since which folds share a fit decides that fit's own draws.
    together = max(1, _MOST_PREDICTIONS // (len(trial.train) * block.sample.n))

    def work(draws: Batch) -> tuple[list[np.ndarray], int, int]:
        copies = block.draws("nested", draws)
        labels, failed, lost_rank = plan.folds.labels(copies), 0, 0
        by_row = np.ascontiguousarray(by_problem(labels, copies.size))
        sums, crossed = np.zeros((2, len(trial.train), copies.size)), 0.0
        for outer in np.array_split(np.arange(K), -(-K // together)):
            # The pair of an outer fold with itself gives that fold's own errors.
            predicted, lost = trial.held_out(copies, labels, Omissions.of_nested_folds(K, outer))
            values, held = row_losses(trial, copies, predicted), by_row == outer[:, None]
            inner, (error, variance) = _mean(trial, values, ~held)[0], _mean_and_variance(trial, values, held)
            sums += np.stack([inner, (inner - error) ** 2 - variance]).sum(-1) / K
            crossed = crossed + np.einsum("spkn,pkn->spn", values, held)
            lost_rank += lost
            if np.isnan(inner + error).any():
                failed += sum(failed_folds(copies, labels, part) for part in np.moveaxis(values, 2, 0))
        plain, naive_variance = _mean_and_variance(trial, np.asarray(crossed), by_row[:, 0] >= 0)
        return [sums[0] - (1 + (K - 2) / K) * (sums[0] - plain), sums[1], naive_variance], failed, lost_rank

    def collect(draws: Batch, result: tuple[list[np.ndarray], int, int]) -> None:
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
    sizes.require_ordinary("For nested_cv, y", np.ravel(trial.block.y), sizes.EXTREME_FOR_VARIANCES)
    folds, most = trial.plan.folds, trial.block.sample.n_units // 2
    if folds.given is not None or not 3 <= folds.count <= most:
        given = folds.count if folds.given is None else "labels"
        raise ValueError(
            f"nested_cv draws folds of two rows or more, but folds is {given}. Give a count from 3 to {most}."
        )


def _refits(procedure: Procedure, plan: MethodOptions) -> int:
    return _rounds(plan) * plan.folds.count * (plan.folds.count + 1) // 2


METHODS = {"nested_cv": Method(_nested_cv, _refits, _check, lambda procedure, plan: False)}
