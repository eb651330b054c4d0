"""Score procedures on each of the same splits, and test their differences (Nadeau and Bengio, 2003)."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtr, stdtrit

from .._basics import tolerances
from .._basics.means import mean_and_error
from .._blocks.block import Block
from .._engine.batches import Batch
from .._metrics.base import Metric
from .._metrics.scoring import score
from .._schemes.base import Folds
from .._schemes.splits import Division
from .cross_validation import round_of


class BySplit(NamedTuple):
    """For one call's procedures."""

    values: np.ndarray  # (procedures, rounds, K); NaN where the fit failed or the metric is not defined
    test_share: float  # the mean number of test rows over that of training rows


def by_split(block: Block, folds: Folds, metric: Metric, predictions: list[np.ndarray]) -> BySplit:
    """From each procedure's (R, 1, n, rounds) held-out predictions. One round may stand for all."""
    rounds = max(one.shape[-1] for one in predictions)
    values = np.full((len(predictions), rounds, folds.count), np.nan)
    y = np.asarray(block.y)[0, :, 0]
    tested = 0
    trained = 0
    for index in range(rounds):
        division = folds.divide(round_of(block, Batch.single(index)))
        tested_by = division.tested_by.ravel()
        trained += _training_rows(division)
        tested += int((tested_by >= 0).sum())
        for place, one in enumerate(predictions):
            predicted = one[..., index % one.shape[-1]].ravel()
            values[place, index] = _scores(y, predicted, block.sample.weights, tested_by, folds.count, metric)
    return BySplit(values, tested / trained)


def _training_rows(division: Division) -> int:
    labels, splits = division
    sizes = np.bincount(labels.ravel(), minlength=splits.n_labels)
    return sum(int(sizes @ splits.kept(np.array([fit]))[:, 0]) for fit in range(splits.n_fits))


def _scores(
    y: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    tested_by: np.ndarray,
    count: int,
    metric: Metric,
) -> np.ndarray:
    """(K,), with the splits as designs that are padded by rows of weight 0."""
    order = np.argsort(tested_by, kind="stable")
    starts = np.searchsorted(tested_by[order], np.arange(count + 1))
    sizes = np.diff(starts)
    offsets = np.arange(sizes.max())
    is_real = offsets < sizes[:, None]
    tests = order[np.minimum(starts[:-1, None] + np.where(is_real, offsets, 0), len(order) - 1)]
    rows = tests % len(y)
    counts = (is_real * weights[rows])[..., None]
    values = score(y[rows, None], predicted[None, tests, None], counts, np.ones(len(offsets)), metric=metric)
    return np.where(np.isnan(predicted[tests]).any(1) | (sizes == 0), np.nan, values[0])


class Difference(NamedTuple):
    """Of a procedure from the baseline."""

    difference: float
    se: float
    lower: float
    upper: float
    pvalue: float


def corrected_t_test(values: np.ndarray, baseline: np.ndarray, test_share: float, level: float) -> Difference:
    """Over the J splits that both have. They share rows, so their variance is scaled by 1/J + the share."""
    both = ~np.isnan(values - baseline)
    gaps = (values - baseline)[both]
    J = len(gaps)
    if J < 2:
        return Difference(gaps[0] if J else np.nan, np.nan, np.nan, np.nan, np.nan)
    if (abs(gaps) <= tolerances.TIE * abs(baseline[both]).max()).all():  # the same model by another route
        return Difference(0.0, 0.0, 0.0, 0.0, 1.0)
    mean, independent_error = mean_and_error(gaps)
    se = independent_error * np.sqrt(1 + J * test_share)
    margin = -stdtrit(J - 1, (1 - level) / 2) * se
    with np.errstate(divide="ignore"):
        pvalue = 2 * stdtr(J - 1, -abs(mean) / se)
    return Difference(mean, se, mean - margin, mean + margin, pvalue)
