"""The schemes that `resamples=` and `folds=` ask for."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.block import Sample
from .._input.given import GivenRows
from .base import Resampling, Splitting
from .bootstrap import Bootstrap
from .checked import CheckedFolds, CheckedResamples, splits_a_group
from .folds import GivenFolds, RandomFolds
from .given_resamples import GivenResamples


class Resamples(NamedTuple):
    """A way of resampling, and how many resamples to take."""

    scheme: Resampling
    number: int


def chosen_resamples(n_resamples: Any, resamples: Any, given: GivenRows) -> Resamples:
    checks.refuse_class("resamples", resamples)
    if resamples is None or isinstance(resamples, Resampling):
        scheme = Bootstrap() if resamples is None else resamples
        return Resamples(
            scheme if checks.is_ours(scheme) else CheckedResamples(scheme),
            checks.whole_number("n_resamples", n_resamples),
        )
    listed = GivenResamples.of(resamples, given)
    return Resamples(listed, len(listed.places))


def chosen_folds(folds: Any, sample: Sample, given: GivenRows) -> Splitting:
    """From a count, a label for each row as given, a scikit-learn splitter or the splits of one."""
    checks.refuse_class("folds", folds)
    if isinstance(folds, Splitting):
        if not hasattr(folds, "count"):
            raise ValueError(f"folds={type(folds).__name__} has no count. Set it to the number of folds.")
        return CheckedFolds(folds)
    if isinstance(folds, Iterator):
        folds = list(folds)
    if _is_splitter(folds):
        labels = _labels_of_splits(_splits_of(folds, given), type(folds).__name__, given)
    elif isinstance(folds, list | tuple) and folds and isinstance(folds[0], list | tuple):
        labels = _labels_of_splits(folds, "[(train, test), ...]", given)
    elif np.ndim(folds) == 0:
        return RandomFolds(checks.whole_number("folds", folds, 2))
    else:
        labels = given.codes("folds", folds)
    if not labels.any():
        raise ValueError("folds has one label only. Give at least two, so that each fold has rows to fit to.")
    if splits_a_group(labels[:, None], sample):
        raise ValueError("folds splits one of the groups. Give a group's rows one label, or give a count.")
    return GivenFolds(int(labels.max()) + 1, labels)


def _is_splitter(folds: Any) -> bool:
    return hasattr(folds, "get_n_splits")


def _filled(values: Any, rows: GivenRows) -> np.ndarray | None:
    """A splitter may refuse missing values. Only dropped rows have them, so any value will do."""
    if values is None:
        return None
    filled = np.array(values).reshape(rows.count)
    filled[pd.isna(filled)] = filled[rows.used[0]]
    return filled


def _splits_of(splitter: Any, rows: GivenRows) -> list:
    X = np.zeros((rows.count, 1)) if rows.X is None else rows.X
    try:
        return list(splitter.split(X, _filled(rows.y, rows), _filled(rows.groups, rows)))
    except (ValueError, TypeError) as error:
        raise ValueError(f"folds={type(splitter).__name__} cannot split these rows: {error}") from error


def _labels_of_splits(splits: Iterable, name: str, rows: GivenRows) -> np.ndarray:
    """The fold, from 0, of each row in use."""
    labels = np.full(rows.count, -1)
    every = np.arange(rows.count)
    not_a_partition = ValueError(
        f"folds={name} does not partition the {rows.count:,} rows as given. Give splits that test each "
        "row once and train on all the rest, as KFold's do; for several rounds, use repeats."
    )
    for fold, split in enumerate(splits):
        if len(split) != 2 or not np.array_equal(np.sort(np.append(*split)), every):
            raise not_a_partition
        test = np.asarray(split[1], int)
        if (labels[test] >= 0).any():
            raise not_a_partition
        labels[test] = fold
    if (labels[rows.used] < 0).any():
        raise not_a_partition
    return np.unique(labels[rows.used], return_inverse=True)[1]
