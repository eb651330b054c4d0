"""How well each method estimates the true error, over a procedure's replicates."""

import functools
from typing import NamedTuple

import numpy as np

from .._basics.means import jackknife_error, mean_and_error
from . import population_error
from .means import TARGETS, by_part
from .summary import Layout, Summary
from .tally import Figure, Tally


class Comparison(NamedTuple):
    """A method, and the true error that it is held against."""

    method: str
    target: str
    averaged: bool  # whether that is the mean over replicates, rather than each fit's own


class Accuracy(NamedTuple):
    """The outcome of a comparison. Each figure is (S,), and NaN where it has no meaning."""

    bias: Figure
    rmse: Figure
    correlation: Figure
    coverage: Figure


def accuracies(layout: Layout, summary: Summary) -> dict[Comparison, Accuracy]:
    comparisons = [
        Comparison(method, target, averaged)
        for method in dict.fromkeys(["train", *layout.methods])
        for averaged in (False, True)
        for target in TARGETS
        if target in layout.quantities
    ]
    return {comparison: _accuracy(layout, summary, comparison) for comparison in comparisons}


def _accuracy(layout: Layout, summary: Summary, comparison: Comparison) -> Accuracy:
    method = layout.quantities.index(comparison.method)
    target = layout.quantities.index(comparison.target)
    statistic = functools.partial(_from_moments, method=method, target=target, averaged=comparison.averaged)
    found = summary.tally.jackknife(statistic)
    if _rests_on_a_sample(summary, comparison):
        with np.errstate(all="ignore"):
            left_out = statistic(population_error.without_each_part(summary, target)).swapaxes(0, 1)
        found = found.widened(jackknife_error(left_out, np.ones(left_out.shape, bool)))
    bias, rmse, correlation = found.unstacked()
    return Accuracy(bias, rmse, correlation, _coverage(layout, summary, comparison))


def _rests_on_a_sample(summary: Summary, comparison: Comparison) -> bool:
    return comparison.target == "out_of_sample" and population_error.is_sampled(summary)


def _from_moments(tally: Tally, method: int, target: int, averaged: bool) -> np.ndarray:
    """The bias, RMSE and correlation of one quantity against another, stacked."""
    bias = tally.mean[..., method] - tally.mean[..., target]
    method_squares = tally.comoment[..., method, method]
    if averaged:  # the target is a constant
        gap_squares = method_squares
        correlation = np.full_like(bias, np.nan)
    else:
        products = tally.comoment[..., method, target]
        target_squares = tally.comoment[..., target, target]
        gap_squares = method_squares - 2 * products + target_squares
        correlation = products / np.sqrt(method_squares * target_squares)
    rmse = np.sqrt(bias**2 + gap_squares / tally.count)
    return np.stack([bias, rmse, correlation])


def _coverage(layout: Layout, summary: Summary, comparison: Comparison) -> Figure:
    """The share of the method's intervals that hold the target."""
    intervals = summary.intervals.get(comparison.method)
    if intervals is None:
        unknown = np.full(len(summary.part_sums), np.nan)
        return Figure(unknown, unknown)
    lower, upper, *own_targets = np.concatenate(intervals).T
    if comparison.averaged:
        truth = summary.tally.pooled().mean[0, :, layout.quantities.index(comparison.target), None]
    else:
        truth = own_targets[TARGETS.index(comparison.target)]

    def share_holding(values: np.ndarray) -> Figure:
        holds = (lower <= values) & (values <= upper)
        return Figure(*mean_and_error(np.where(np.isnan(lower), np.nan, holds)))

    coverage = share_holding(truth)
    if not _rests_on_a_sample(summary, comparison):
        return coverage
    # The sample's error moves the target of every replicate alike.
    _, shift = mean_and_error(by_part(layout, summary)[comparison.target].T)
    above = share_holding(truth + shift[:, None]).estimate
    below = share_holding(truth - shift[:, None]).estimate
    return coverage.widened((above - below) / 2)
