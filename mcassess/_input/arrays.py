"""Array-like and frame-like arguments to NumPy and pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from . import sizes


def as_frame(value: Any) -> pd.DataFrame | None:
    """A pandas or polars table with its names as text; None for anything else."""
    if type(value).__module__.startswith("polars") and hasattr(value, "get_columns"):
        return pd.DataFrame({column.name: _from_polars(column) for column in value.get_columns()})
    if isinstance(value, dict):
        value = pd.DataFrame(value)
    if not isinstance(value, pd.DataFrame):
        return None
    frame = value.set_axis([str(name) for name in value.columns], axis=1)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"The data have more than one column named {twice!r}. Rename or drop one.")
    return frame


def _from_polars(column: Any) -> Any:
    levels = getattr(column.dtype, "categories", None) if type(column.dtype).__name__ == "Enum" else None
    return column.to_numpy() if levels is None else pd.Categorical(column.to_list(), levels.to_list())


def floats(name: str, value: Any) -> np.ndarray:
    """float64, with NaN for whatever is missing, and not copied if it is that already."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(float), np.nan)
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":
            array = np.where(pd.isna(array), np.nan, array)
        if value is not None and array.dtype.kind in "fiubO":
            return array.astype(float, copy=False)
        problem = "is missing" if value is None else f"holds values of type {array.dtype}"
    except (TypeError, ValueError) as error:
        problem = f"cannot be read as numbers ({error})"
    raise ValueError(f"{name} {problem}. Give an array of real numbers; factors go in a data frame.")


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


def predictor_frame(X: Any) -> pd.DataFrame | None:
    return as_frame(X.to_frame(X.name or "x1") if isinstance(X, pd.Series) else X)


def refuse_infinity(name: str, X: np.ndarray, columns: Sequence[str], rows: np.ndarray | None = None) -> None:
    """`rows` are the places of X's rows among those given."""
    if np.isinf(X).any():
        row, column = np.argwhere(np.isinf(X))[0].tolist()
        raise ValueError(
            f"{name} is infinite in column {columns[column]!r}, row {row if rows is None else rows[row]} "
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
