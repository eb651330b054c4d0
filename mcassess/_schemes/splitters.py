"""Folds from scikit-learn's splitters, which see the rows as they were given, dropped ones too."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._input.given import GivenRows


def is_splitter(folds: Any) -> bool:
    return hasattr(folds, "get_n_splits")


def _filled(values: Any, rows: GivenRows) -> np.ndarray | None:
    """A splitter may refuse missing values. Only dropped rows have them, so any value will do."""
    if values is None:
        return None
    filled = np.array(values).reshape(rows.count)
    filled[pd.isna(filled)] = filled[rows.used[0]]
    return filled


def splits_of(splitter: Any, rows: GivenRows) -> list:
    X = np.zeros((rows.count, 1)) if rows.X is None else rows.X
    try:
        return list(splitter.split(X, _filled(rows.y, rows), _filled(rows.groups, rows)))
    except (ValueError, TypeError) as error:
        raise ValueError(f"folds={type(splitter).__name__} cannot split these rows: {error}") from error


def labels_of_splits(splits: Iterable, name: str, rows: GivenRows) -> np.ndarray:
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
