"""The user's columns as they are, with their types and missing values, for a model that codes them itself."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._blocks.terms import Terms
from .arrays import as_frame, floats, require_columns

type OwnTable = pd.DataFrame | np.ndarray


def own_array(X: Any) -> np.ndarray:
    """With its own type, unless it is masked."""
    array = floats("X", X) if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"X is a {type(X).__name__} that reads as shape {array.shape}. Give a dense table of shape "
            "(rows, columns)."
        )
    return array[:, None] if array.ndim == 1 else array


def rows_of(table: OwnTable, rows: np.ndarray) -> OwnTable:
    """A copy."""
    return table.take(rows, axis=0)


@dataclass(frozen=True)
class OwnColumns:
    """Picks them out of new rows."""

    names: tuple[str, ...]
    by_name: bool

    @classmethod
    def of(cls, table: OwnTable) -> Self:
        if isinstance(table, pd.DataFrame):
            return cls(tuple(table.columns), by_name=True)
        return cls(Terms.numbered(table.shape[1]).names, by_name=False)

    def of_new_rows(self, data: Any) -> OwnTable:
        if isinstance(data, pd.Series) and set(self.names).issubset(map(str, data.index)):
            data = data.to_frame().T.infer_objects()
        frame = as_frame(data)
        if frame is not None and self.by_name:
            require_columns(frame, self.names)
            return frame[list(self.names)]
        array = own_array(data if frame is None else frame)
        width = len(self.names)
        if np.ndim(data) == 1 and len(array) == width:  # one row
            array = array.T
        if array.shape[1] != width:
            raise ValueError(
                f"The new X has shape {array.shape}, but {width} columns were fitted. Give (rows, {width})."
            )
        return pd.DataFrame(array, columns=list(self.names)) if self.by_name else array


def numeric_part(table: OwnTable) -> tuple[np.ndarray, tuple[str, ...]]:
    """The columns that hold numbers, and their names."""
    if isinstance(table, pd.DataFrame):
        numeric = table.select_dtypes("number", exclude="timedelta")
        return numeric.to_numpy(float, na_value=np.nan), tuple(numeric.columns)
    if table.dtype.kind in "fiub":
        return table, OwnColumns.of(table).names
    return np.empty((len(table), 0)), ()
