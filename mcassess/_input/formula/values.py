"""What an expression gives: a value for each row, in whichever container formulaic's functions chose.

That is a Series, an array of one or two dimensions or a dictionary of columns, any of which may be
wrapped in a `FactorValues` that says how to code it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues


def unwrapped(values: Any) -> Any:
    return values.__wrapped__ if isinstance(values, FactorValues) else values


def mapped(function: Callable[[Any], Any], values: Any) -> Any:
    """Apply a function to each array within, and keep the containers."""
    if isinstance(values, FactorValues):
        return FactorValues(mapped(function, values.__wrapped__), metadata=values.__formulaic_metadata__)
    if isinstance(values, dict):
        return {key: mapped(function, column) for key, column in values.items()}
    return function(values)


def as_table(values: Any) -> np.ndarray:
    """(rows, columns)."""
    values = unwrapped(values)
    if isinstance(values, dict):
        return np.hstack([as_table(column) for column in values.values()])
    array = np.asarray(values)
    return array[:, None] if array.ndim == 1 else array


def has_rows(values: Any, count: int) -> bool:
    values = unwrapped(values)
    if isinstance(values, dict):
        return all(has_rows(column, count) for column in values.values())
    return np.shape(values)[:1] == (count,)


def missing_rows(values: Any) -> np.ndarray:
    return pd.isna(as_table(values)).any(1)


def take(values: Any, rows: np.ndarray) -> Any:
    def take_from(array: Any) -> Any:
        if isinstance(array, pd.Series | pd.DataFrame):
            return array.iloc[rows].reset_index(drop=True)
        return np.asarray(array)[rows]

    return mapped(take_from, values)


def blanked(values: Any, rows: np.ndarray) -> Any:
    """As numbers, with NaN in the flagged rows."""

    def blank(array: Any) -> Any:
        numbers = array.astype(float)
        numbers[rows] = np.nan
        return numbers

    return mapped(blank, values) if rows.any() else values


def is_declared_factor(values: Any) -> bool:
    return isinstance(values, FactorValues) and values.__formulaic_metadata__.kind.value == "categorical"


def spans_intercept(values: Any) -> bool:
    return isinstance(values, FactorValues) and values.__formulaic_metadata__.spans_intercept
