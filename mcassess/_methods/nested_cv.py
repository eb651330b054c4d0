"""Nested cross-validation, after Bates, Hastie and Tibshirani.

Each outer fold's error is compared with cross-validation on the other folds. The squared gap, less
the outer error's own variance, estimates the mean squared error of cross-validation as an estimate
of this fit's error.
"""

from dataclasses import replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from .._blocks.block import Block, Sample
from .._engine.batches import Batch, ceil_div
from .._engine.tracing import any_exception, array_module
from .._input import sizes
from .._metrics.base import Metric
from .._metrics.scoring import row_losses
from .._procedures.base import Fitter
from .._schemes.folds import RandomFolds
from .._schemes.splits import Division, Splits
from .base import Method, Obstacle, row_losses_only
from .cross_validation import failed_folds, rows_last
from .evaluation import Drawn, Draws, Evaluation
from .options import MethodOptions
from .outcome import Findings, Mishaps, Outcome

_MOST_PREDICTIONS = 10_000_000  # of one round, held at once; those outer folds share their fits


class _Round(NamedTuple):
    """(M, S, N) each, from one set of folds."""

    estimate: np.ndarray  # corrected for the smaller training sets
    squared_error: np.ndarray
    naive_variance: np.ndarray  # as if the rows' losses were independent


def _rounds(options: MethodOptions) -> int:
    """`repeats`, or as many as make `n_resamples` outer folds."""
    return options.repeats if options.repeats > 1 else ceil_div(options.resamples.number, options.folds.count)


def _shares(sample: Sample, used: np.ndarray) -> np.ndarray:
    """Each row's weight in the mean over the `used` ones."""
    weights = used * sample.weights
    weights /= weights.sum(-1, keepdims=True)
    return weights


def _mean(losses: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return array_module().einsum("ms...n,...n->ms...", losses, shares)


def _mean_and_variance(sample: Sample, losses: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance is the mean's, with units as independent."""
    xp = array_module()
    shares = _shares(sample, used)
    mean = _mean(losses, shares)
    influence = losses - mean[..., None]
    influence *= shares
    if sample.units is not None:
        order = np.argsort(sample.units, kind="stable")
        starts = np.searchsorted(sample.units[order], np.arange(sample.n_units))
        influence = np.add.reduceat(influence[..., order], starts, -1)
        used = used[..., order[starts]]
    count = xp.count_nonzero(used, -1)
    return mean, xp.einsum("...n,...n->...", influence, influence) * count / (count - 1)


def _losses(metrics: tuple[Metric, ...], copies: Block, predicted: np.ndarray) -> np.ndarray:
    """(M, S, N, R, n)."""
    R = predicted.shape[3] // copies.per_design
    y = copies.repeat(copies.y, R)
    losses = [rows_last(row_losses(y, predicted, metric=metric), copies.size) for metric in metrics]
    return array_module().array(losses)


def _one_round(evaluation: Evaluation, copies: Block, labels: np.ndarray) -> Drawn:
    """For an evaluation of one procedure. The three parts of a `_Round` follow each other along axis 0."""
    xp = array_module()
    sample = copies.sample
    K = evaluation.options.folds.count
    # By the problem's shape alone, since which folds share a fit decides that fit's own draws.
    together = max(1, _MOST_PREDICTIONS // (evaluation.models[0].fitter.traits.n_steps * sample.n))
    by_row = rows_last(labels, copies.size).copy()
    nested_error: Any = 0.0
    squared_error: Any = 0.0
    plain_losses: Any = 0.0
    mishaps = Mishaps()
    for outer in np.array_split(np.arange(K), ceil_div(K, together)):
        ((predicted, troubles),) = evaluation.held_out(
            copies, Division(labels, Splits.of_nested_folds(K, outer))
        )
        losses = _losses(evaluation.metrics, copies, predicted)
        # The pair of an outer fold with itself gives that fold's own errors.
        in_outer = by_row == outer[:, None]
        inner_error = _mean(losses, _shares(sample, ~in_outer))
        outer_error, outer_variance = _mean_and_variance(sample, losses, in_outer)
        nested_error += inner_error.sum(-1) / K
        squared_error += ((inner_error - outer_error) ** 2 - outer_variance).sum(-1) / K
        plain_losses += xp.einsum("mspkn,pkn->mspn", losses, in_outer)

        failed = 0
        if any_exception(xp.isnan(inner_error + outer_error).any((0, 1, 3))):
            failed_rows = xp.isnan(losses).any((0, 1)).swapaxes(0, 1)
            failed = sum(failed_folds(copies, labels, rows) for rows in failed_rows)
        mishaps += Mishaps.in_folds(failed, troubles)

    plain_error, naive_variance = _mean_and_variance(sample, plain_losses, np.ones(by_row[:, 0].shape, bool))
    estimate = nested_error - (1 + (K - 2) / K) * (nested_error - plain_error)
    return Drawn(xp.concatenate(_Round(estimate, squared_error, naive_variance)), mishaps)


def _rounds_of(evaluation: Evaluation, batch: Batch) -> list[Drawn]:
    copies = evaluation.block.copies("nested", batch)
    labels = evaluation.options.folds.divide(copies).labels
    return [_one_round(replace(evaluation, models=(model,)), copies, labels) for model in evaluation.models]


def _traceable(sample: Sample, options: MethodOptions) -> bool:
    return sample.units is None


def _nested_cv(evaluation: Evaluation) -> list[Findings]:
    options = evaluation.options
    traceable = _traceable(evaluation.block.sample, options)
    means = evaluation.mean_over(
        Draws(_rounds_of, _rounds(options), "Nested cross-validation", traceable, _fits(options))
    )
    return [Findings({"nested_cv": _with_interval(mean, options)}, mishaps) for mean, mishaps in means]


def _with_interval(of_rounds: Outcome, options: MethodOptions) -> Outcome:
    xp = array_module()

    def of_estimate(values: Any) -> Any:
        return values[: len(of_rounds.metrics)] if np.ndim(values) else values

    K = options.folds.count
    mean = _Round(*xp.split(of_rounds.value, len(_Round._fields)))
    error = xp.sqrt(xp.clip((K - 1) / K * mean.squared_error, mean.naive_variance, K * mean.naive_variance))
    half_width = NormalDist().inv_cdf((1 + options.confidence) / 2) * error
    return Outcome(
        of_rounds.metrics,
        mean.estimate,
        mcse=of_estimate(of_rounds.mcse),
        draws=of_estimate(of_rounds.draws),
        reliable=of_estimate(of_rounds.reliable),
        interval=(mean.estimate - half_width, mean.estimate + half_width),
        parts={"se": error},
    )


def _obstacle(fitter: Fitter, block: Block, options: MethodOptions) -> Obstacle:
    deviations = np.asarray(block.y) - block.y_origin[:, None, None]
    sizes.require_ordinary("For nested_cv, y", deviations.ravel(), sizes.EXTREME_FOR_VARIANCES)
    folds = options.folds
    most = block.sample.n_units // 2
    if isinstance(folds, RandomFolds) and 3 <= folds.count <= most:
        return None
    given = folds.count if isinstance(folds, RandomFolds) else "not a count"
    return ValueError(
        f"nested_cv draws folds of two rows or more, but folds is {given}. Give a count from 3 to {most}."
    )


def _fits(options: MethodOptions) -> int:
    """In one round."""
    return options.folds.count * (options.folds.count + 1) // 2


def _refits(fitter: Fitter, options: MethodOptions) -> int:
    return _rounds(options) * _fits(options)


METHODS = {
    "nested_cv": Method(
        _nested_cv,
        _refits,
        _obstacle,
        by_default=lambda fitter, options: False,
        suits=row_losses_only,
        scores_own_fit=False,
        traceable=_traceable,
    )
}
