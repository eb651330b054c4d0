"""Array-like and frame-like arguments to NumPy and pandas."""

import functools
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from .._engine import checks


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


def label_codes(name: str, labels: Any, n: int, rows: np.ndarray) -> np.ndarray:
    """Number the labels of the rows in use, in order of appearance."""
    codes = pd.factorize(per_row(name, np.asarray(labels), n)[rows])[0]
    if (codes < 0).any():
        raise ValueError(f"{name} is missing in row {rows[codes < 0][0]}. Label that row or drop it.")
    return codes


class UserFunction:
    """A user's function in a form that pickles, lambdas too, and that keys compiled code."""

    def __init__(self, name: str, function: Callable) -> None:
        if not callable(function):
            raise ValueError(f"{name}={checks.brief(function)} is not allowed: give a JAX function.")
        self.name, self.function = name, function

    def __call__(self, *arguments: Any) -> Any:
        import jax

        try:
            return self.function(*arguments)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise ValueError(
                f"{self.name} cannot be traced by JAX ({type(error).__name__}). Write it with "
                "jax.numpy, without branching on the values or selecting rows by them."
            ) from error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserFunction) and other.function is self.function

    def __hash__(self) -> int:
        return id(self.function)

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", "function")

    def __reduce__(self) -> tuple:
        return _restore, (self.name, cloudpickle.dumps(self.function))


@functools.lru_cache(maxsize=64)  # a worker that is sent a function again compiles nothing
def _restore(name: str, pickled: bytes) -> UserFunction:
    return UserFunction(name, pickle.loads(pickled))
