"""The schemes that `resamples=` and `folds=` ask for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._basics import checks
from .._blocks.sample import Sample
from .._input.given import GivenRows
from .base import Resampling, Splitting
from .bootstrap import Bootstrap
from .checked import CheckedFolds, CheckedResamples, splits_a_group
from .folds import GivenFolds, RandomFolds
from .given_resamples import GivenResamples
from .splitters import is_splitter, labels_of_splits, splits_of


class Resamples(NamedTuple):
    """A way of resampling, and how many resamples to take."""

    scheme: Resampling
    number: int


def chosen_resamples(n_resamples: Any, resamples: Any, given: GivenRows) -> Resamples:
    if resamples is None or isinstance(resamples, Resampling):
        scheme = Bootstrap() if resamples is None else CheckedResamples(resamples)
        return Resamples(scheme, checks.whole_number("n_resamples", n_resamples))
    listed = GivenResamples.of(resamples, given)
    return Resamples(listed, len(listed.places))


def chosen_folds(folds: Any, sample: Sample, given: GivenRows) -> Splitting:
    """From a count, a label for each row as given, a scikit-learn splitter or the splits of one."""
    if isinstance(folds, Splitting):
        return CheckedFolds(folds)
    if isinstance(folds, Iterator):
        folds = list(folds)
    if is_splitter(folds):
        labels = labels_of_splits(splits_of(folds, given), type(folds).__name__, given)
    elif isinstance(folds, list | tuple) and folds and isinstance(folds[0], list | tuple):
        labels = labels_of_splits(folds, "[(train, test), ...]", given)
    elif np.ndim(folds) == 0:
        return RandomFolds(checks.whole_number("folds", folds, 2))
    else:
        labels = given.codes("folds", folds)
    if not labels.any():
        raise ValueError("folds has one label only. Give at least two, so that each fold has rows to fit to.")
    if splits_a_group(labels[:, None], sample):
        raise ValueError("folds splits one of the groups. Give a group's rows one label, or give a count.")
    return GivenFolds(int(labels.max()) + 1, labels)
