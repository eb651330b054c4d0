"""The schemes that `resamples=` and `folds=` ask for."""

import numbers
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.block import Sample
from .._input.given import GivenRows
from .base import Folds, Resampling, Splitting
from .bootstrap import Bootstrap
from .checked import CheckedFolds, CheckedResamples, splits_a_group
from .folds import GivenFolds, RandomFolds
from .given_resamples import GivenResamples
from .listed import folds_of_roles, roles_of_splits
from .rolling import InnerRolling, Rolling, as_rolling, rolling_roles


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


def chosen_folds(folds: Any, sample: Sample, given: GivenRows) -> Folds:
    """From a count, labels or their column's name, `Rolling`, a scikit-learn splitter or its splits."""
    checks.refuse_class("folds", folds)
    if isinstance(folds, Splitting):
        if not hasattr(folds, "count"):
            raise ValueError(f"folds={type(folds).__name__} has no count. Set it to the number of folds.")
        return CheckedFolds(folds)
    if isinstance(folds, Rolling):
        return folds_of_roles(rolling_roles(folds, sample, given), repr(folds), sample)
    if isinstance(folds, Iterator):
        folds = list(folds)
    if _is_splitter(folds):
        return _listed(_splits_of(folds, given), type(folds).__name__, sample, given)
    if isinstance(folds, list | tuple) and folds and isinstance(folds[0], list | tuple):
        return _listed(folds, "[(train, test), ...]", sample, given)
    if isinstance(folds, str):
        return _labelled(given.column("folds", folds), sample, given)
    if np.ndim(folds) == 0:
        return RandomFolds(checks.whole_number("folds", folds, 2))
    return _labelled(folds, sample, given)


def chosen_inner_folds(folds: Any, sample: Sample, given: GivenRows) -> Folds:
    """Those by which a procedure tunes. Where the rows are in order, a count of them predicts forwards."""
    if isinstance(folds, numbers.Real) and given.gap is not None:
        folds = Rolling(cast(int, folds), given.gap)
    rolling = as_rolling(folds)
    if rolling is None or getattr(folds, "test_size", None) is not None:
        return chosen_folds(folds, sample, given)
    return InnerRolling.of(rolling, sample)


def in_order_of(folds: Any, given: GivenRows) -> GivenRows:
    """Marked as being in order of time, if a call's folds say so."""
    rolling = as_rolling(folds)
    return given if rolling is None else replace(given, gap=rolling.gap)


def _listed(splits: Iterable, name: str, sample: Sample, given: GivenRows) -> Folds:
    return folds_of_roles(roles_of_splits(splits, name, given.count)[:, given.used], name, sample)


def _labelled(labels: Any, sample: Sample, given: GivenRows) -> Folds:
    labels = given.codes("folds", labels)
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
