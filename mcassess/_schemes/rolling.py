"""Splits for rows that are in order of time: each fold is predicted from earlier rows alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.block import Block, Sample
from .._input.given import GivenRows
from .base import Folds
from .folds import present_units
from .splits import Division, Role

_FEWEST_TO_TRAIN = 3  # in an inner fold: on two rows all columns fit alike, and rounding would choose one


@dataclass(frozen=True)
class Rolling:
    """Cross-validation for rows that are in order of time, in which no fit sees the future.

    Give it as `folds=`. The splits are those of scikit-learn's `TimeSeriesSplit`: the last rows are cut into
    `n_splits` equal runs, and each is predicted from the rows before it. A procedure that tunes by a count of
    folds then predicts forwards too. With `groups`, all the numbers count groups, whose rows must lie
    together.

    Args:
        n_splits: How many runs of rows are predicted.
        gap: Rows to leave out between those that train and those that test.
        window: The most rows to train on. By default, all the earlier ones.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> day = np.arange(120)
        >>> y = rng.normal(size=120).cumsum()  # a random walk, whose trend will not last
        >>> round(mca.assess(day, y, seed=1)["kfold"].value, 1)  # random folds flatter it
        1.5
        >>> round(mca.assess(day, y, folds=mca.Rolling(5))["kfold"].value, 1)
        3.3
    """

    n_splits: int = 5
    gap: int = 0
    window: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_splits", checks.whole_number("n_splits", self.n_splits, 2))
        object.__setattr__(self, "gap", checks.whole_number("gap", self.gap, 0))
        if self.window is not None:
            object.__setattr__(self, "window", checks.whole_number("window", self.window))


def as_rolling(folds: Any) -> Rolling | None:
    """If they keep the order of the rows. A `TimeSeriesSplit` loses its `test_size`."""
    if isinstance(folds, Rolling):
        return folds
    if any(kind.__name__ == "TimeSeriesSplit" for kind in type(folds).__mro__):
        return Rolling(folds.n_splits, folds.gap, folds.max_train_size)
    return None


def _roles(rolling: Rolling, place: np.ndarray, length: Any) -> np.ndarray:
    """(K, ...) for rows at those places in series of that length."""
    size = np.maximum(1, length // (rolling.n_splits + 1))
    roles = []
    for later in range(rolling.n_splits, 0, -1):
        start = length - later * size
        stop = start - rolling.gap
        trains = (place < stop) & (place >= stop - (rolling.window or length))
        tests = (place >= start) & (place < start + size)
        roles.append((Role.TRAINS * trains + Role.TESTS * tests).astype(np.int8))
    return np.array(roles)


def _require_groups_in_order(sample: Sample) -> None:
    if sample.units is not None and (np.diff(sample.units) < 0).any():
        raise ValueError(
            "Folds that predict forwards take the groups one after another, but a group's rows lie apart. "
            "Sort the rows by time, and give the time as groups; or omit groups."
        )


def _require_dates_in_order(given: GivenRows) -> None:
    if (
        pd.api.types.is_datetime64_any_dtype(given.groups)
        and not pd.Index(given.groups)[given.used].is_monotonic_increasing
    ):
        raise ValueError(
            "groups holds dates that are not in order. Sort the rows by them, the earliest first."
        )


def rolling_roles(rolling: Rolling, sample: Sample, given: GivenRows) -> np.ndarray:
    """(K, n). Dropped rows keep their places in the series."""
    _require_groups_in_order(sample)
    _require_dates_in_order(given)
    if sample.units is None:
        place, length, unit = given.used, given.count, "rows"
    else:
        place, length, unit = sample.units, sample.n_units, "groups"
    size = length // (rolling.n_splits + 1)
    if not size or length - rolling.n_splits * size <= rolling.gap:
        raise ValueError(
            f"folds={rolling!r} leaves nothing to fit to among {length:,} {unit}. "
            "Give fewer splits, or a smaller gap."
        )
    return _roles(rolling, place, length)


@dataclass(frozen=True)
class InnerRolling(Folds):
    """For tuning: each problem's own rows are its series. Copies of a row have one place in it."""

    count: int
    rolling: Rolling

    @classmethod
    def of(cls, rolling: Rolling, sample: Sample) -> Self:
        _require_groups_in_order(sample)
        return cls(rolling.n_splits, rolling)

    def divide(self, block: Block) -> Division:
        present = present_units(block)
        if present is None:
            present = np.ones((1, block.sample.n_units, 1), bool)
        roles = present * _roles(self.rolling, present.cumsum(1) - 1, present.sum(1, keepdims=True))
        n_training = (roles == Role.TRAINS).sum(2, keepdims=True)
        # A short series has fewer folds. The others test nothing, and are fitted only to keep their shape.
        is_possible = n_training >= np.clip(n_training.max(0), 1, _FEWEST_TO_TRAIN)
        roles = np.where(is_possible, roles, np.int8(Role.TRAINS))
        return Division.of_roles(
            block, roles if block.sample.units is None else roles[:, :, block.sample.units]
        )
