"""The rows as the user gave them, to which labels, weights, folds and resamples refer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._basics import checks
from .arrays import per_row


def index_of(*values: Any) -> pd.Index | None:
    """The row labels of the first of these that has any."""
    return next((value.index for value in values if isinstance(value, pd.DataFrame | pd.Series)), None)


def named_column(frame: pd.DataFrame | None, argument: str, value: Any) -> Any:
    """The values of an argument that may name a column."""
    if not isinstance(value, str):
        return value
    if frame is None:
        raise ValueError(
            f"{argument}={value!r} names a column, but X is not a data frame. Give the values themselves."
        )
    return frame[checks.one_of(argument, value, list(frame.columns))]


def _counts_from_zero(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def require_aligned(name: str, labels: pd.Index | None, index: pd.Index | None) -> None:
    """Refuse to pair rows by position where their labels say otherwise.

    pandas numbers rows from 0 when it has no labels for them, so such an index conflicts only with
    the same numbers in another order.
    """
    if labels is None or index is None or len(labels) != len(index) or labels.equals(index):
        return
    if labels.isin(index).all() and index.isin(labels).all():
        problem = "the same index labels as the data, but in another order"
    elif _counts_from_zero(labels) or _counts_from_zero(index):
        return
    else:
        problem = "other index labels than the data"
    raise ValueError(
        f"{name} has {problem}. Match them with .loc, or pass .to_numpy() to pair the rows by position."
    )


@dataclass(frozen=True, eq=False)
class GivenRows:
    """`count` rows, of which those in `used` are complete and have a positive weight."""

    count: int
    used: np.ndarray
    index: pd.Index | None = None
    # For a splitter to look at:
    X: Any = None
    y: np.ndarray | None = None
    groups: Any = None
    classes: tuple[Any, Any] = (0, 1)  # the user's labels for them, where y has classes
    gap: int | None = None  # where the rows are in order of time: between those that train and that test

    @classmethod
    def all_of(cls, count: int, index: pd.Index | None, groups: Any) -> Self:
        return cls(count, np.arange(count), index, groups=groups)

    def column(self, argument: str, name: str) -> pd.Series:
        return named_column(self.X if isinstance(self.X, pd.DataFrame) else None, argument, name)

    def codes(self, name: str, labels: Any) -> np.ndarray:
        """Number the labels of the rows in use, in order of appearance."""
        require_aligned(name, index_of(labels), self.index)
        in_use = per_row(name, np.asarray(labels), self.count)[self.used]
        codes, _ = pd.factorize(in_use)
        if (codes < 0).any():
            raise ValueError(
                f"{name} is missing in row {self.used[codes < 0][0]}. Label that row or drop it."
            )
        return codes
