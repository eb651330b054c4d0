"""Which estimate of error to report, and what it comes to beside predicting the mean."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from .._basics import checks
from .._input.design import Design
from .._methods.options import MethodOptions
from .._metrics.base import Metric, RowLoss
from .._metrics.on_means import as_given_by_user
from .._metrics.own_loss import OwnLoss
from .._metrics.recalibration import RecalibratedIntercept
from .._procedures.base import Traits
from . import words

_SQUARED = ("squared", "mse")
# Best first, where neither a test set nor the procedure settles it.
_REASONS = {
    "kfold": "it tests on unseen rows, and each refit has most of the rest",
    "loocv": "it is nearly unbiased",
    "nested_cv": "it has an interval",
    "boot632plus": "it is the least biased of those that were run",
    "boot_optimism": "it is the least biased of those that were run",
    "covariance": "it is the least biased of those that were run",
    "boot632": "it is the least biased of those that were run",
    "loo_boot": "it errs, if at all, on the side of caution",
    "oob": "it errs, if at all, on the side of caution",
    "gcv": "it corrects for the number of coefficients",
    "cp": "it corrects for the number of coefficients",
}


class Choice(NamedTuple):
    """A method, and why it is used."""

    method: str
    reason: str


def recommended(methods: Collection[str], traits: Traits, options: MethodOptions) -> Choice | None:
    """None if all those that were run are too low."""
    if "holdout" in methods:
        return Choice("holdout", "the fit never saw those rows")
    if "kfold" in methods and not options.folds.is_partition:
        return Choice("kfold", "it keeps to the splits that were asked for")
    if "loocv" in methods and not traits.adapts:
        return Choice("loocv", "for a fixed model it is nearly unbiased, and needs no random splits")
    if "nested_cv" in methods and options.repeats == 1 and options.folds.is_partition:
        return Choice("nested_cv", "it averages over many splits, and has an interval")
    usable = (name for name in _REASONS if name in methods and not is_too_low(name, traits.adapts))
    return next((Choice(name, _REASONS[name]) for name in usable), None)


def about_choices(procedure: str, adapts: bool) -> list[str]:
    """A note on whether the estimates allow for choosing the model."""
    if adapts:
        return ["Every refit makes the procedure's choices again, so resampling allows for them."]
    if "terms=" in procedure:
        return [
            "If these rows chose the terms, the estimates are too kind: give that search as the procedure."
        ]
    return []


def is_too_low(method: str, adapts: bool) -> bool:
    """A count of coefficients misses what a search adds."""
    return method == "train" or (adapts and method in ("cp", "gcv"))


def errors_of_the_mean(design: Design, options: MethodOptions, on_test: bool) -> dict[str, float]:
    """By metric: the error of the best constant prediction, for those of ours that are errors."""
    sample = design.sample
    offset = design.offset if sample.has_offset else None
    found = {}
    with np.errstate(all="ignore"):
        if offset is None:
            constant = sample.family.link(np, np.asarray(design.y @ sample.weights / sample.total_weight))
        else:
            constant = RecalibratedIntercept(sample.family).score(np, design.y, offset[None], sample.weights)
        y, weights = design.y, sample.weights
        if on_test and options.test is not None:
            y, weights, offset = options.test.y, options.test.weights, options.test.offset
        predicted = np.full(len(y), constant) + (0 if offset is None else offset)
        for metric in filter(_is_our_error, options.metrics):
            found[metric.name] = float(metric.score(np, y, predicted, weights))
    return found


def _is_our_error(metric: Metric) -> bool:
    given = as_given_by_user(metric)
    is_error = isinstance(metric, RowLoss) or metric.name == "rmse"
    return is_error and checks.is_ours(given) and not isinstance(given, OwnLoss)


def in_words(metric: str, value: float, mcse: float, of_the_mean: float | None) -> str:
    """A squared error is given by its root, which is on the response's scale."""
    text = f"{words.named(metric)} {words.figure(value, 10 * mcse)}"
    shown = value
    if metric in _SQUARED and value >= 0:
        shown = math.sqrt(value)
        text = f"a typical error of {words.figure(shown, most=3)} (the root of {text})"
        of_the_mean = None if of_the_mean is None else math.sqrt(of_the_mean)
    if of_the_mean is None:
        return text
    link = "against" if shown < of_the_mean else "no better than the"
    return f"{text}, {link} {words.figure(of_the_mean, most=3)} for always predicting the mean"
