"""Array-like and frame-like arguments to NumPy and pandas."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
lazy import narwhals.stable.v2 as nw

from . import sizes

_NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}


def as_frame(value: Any) -> pd.DataFrame | None:
    """A table or a dictionary of columns in pandas, with its names as text; None for anything else."""
    frame = _in_pandas(value)
    if frame is None:
        return None
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"The data have more than one column named {twice!r}. Rename or drop one.")
    return frame


def _in_pandas(value: Any) -> pd.DataFrame | None:
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, dict):
        return pd.DataFrame(value)
    if isinstance(value, list | tuple | pd.Series) or hasattr(value, "__array_namespace__"):
        return None

    table = nw.from_native(value, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        return None
    if table.implementation.is_polars():
        # Unlike an Enum's, these levels have no order of their own, so the first row would set the baseline.
        table = table.with_columns(nw.selectors.categorical().cast(nw.String))
    return table.to_pandas()


def predictor_frame(X: Any) -> pd.DataFrame | None:
    """As `as_frame`, but a Series is a table of one column."""
    if isinstance(X, pd.Series):
        X = X.to_frame(X.name or "x1")
    return as_frame(X)


def require_columns(frame: pd.DataFrame, names: Iterable[str]) -> None:
    for name in names:
        if name not in frame:
            raise ValueError(f"The new data have no column {name!r}. Give every column that the model uses.")


def holds_numbers(column: pd.Series) -> bool:
    """Flags count as numbers, and so do numbers that are held as objects. Categories do not."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return types.is_numeric_dtype(column) or types.infer_dtype(column, skipna=True) in _NUMERIC_KINDS


def floats(name: str, value: Any) -> np.ndarray:
    """float64, with NaN for whatever is missing, and not copied if it is that already."""
    if value is None:
        raise _not_numbers(name, "is missing")
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(float), np.nan)
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":
            array = np.where(pd.isna(array), np.nan, array).astype(float)
    except (TypeError, ValueError) as error:
        raise _not_numbers(name, f"cannot be read as numbers ({error})") from None
    if array.dtype.kind not in "fiub":
        raise _not_numbers(name, f"holds values of type {array.dtype}")
    return array.astype(float, copy=False)


def _not_numbers(name: str, problem: str) -> ValueError:
    return ValueError(f"{name} {problem}. Give an array of real numbers; factors go in a data frame.")


def finite(name: str, value: Any) -> np.ndarray:
    array = floats(name, value)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds {array[~np.isfinite(array)][0]}. Give finite numbers only.")
    return array


def per_row(name: str, array: np.ndarray, n: int) -> np.ndarray:
    if array.shape not in ((n,), (n, 1)):
        raise ValueError(f"{name} has shape {array.shape}, but X has {n} rows. Give one value for each row.")
    return array.reshape(n)


def matrix(name: str, X: Any) -> np.ndarray:
    array = floats(name, X)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {array.shape}. Give a table of shape (rows, columns).")
    return array[:, None] if array.ndim == 1 else array


def refuse_infinity(name: str, X: np.ndarray, columns: Sequence[str], rows: np.ndarray | None = None) -> None:
    """`rows` are the places of X's rows among those given."""
    if not np.isinf(X).any():
        return
    row, column = np.argwhere(np.isinf(X))[0].tolist()
    if rows is not None:
        row = rows[row]
    raise ValueError(
        f"{name} is infinite in column {columns[column]!r}, row {row} "
        "(from 0). Correct the value, or set it to NaN to drop the row."
    )


def checked_weights(weights: Any, n: int) -> np.ndarray:
    if weights is None:
        return np.ones(n)
    weights = per_row("weights", floats("weights", weights), n)
    bad = np.flatnonzero((weights < 0) | np.isinf(weights))
    if len(bad):
        raise ValueError(
            f"weights is {weights[bad[0]]} in row {bad[0]} (from 0). Give finite weights of 0 or more."
        )
    if n and not (weights > 0).any():
        raise ValueError("weights has no positive value. Give at least one row a positive weight.")
    sizes.require_ordinary("weights", weights, sizes.EXTREME_COLUMN)
    return weights
