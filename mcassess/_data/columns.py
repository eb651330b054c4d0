"""Code arrays and data frames as model columns. Names are never evaluated."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from .._engine import checks
from .arrays import as_frame, floats
from .terms import Terms

_NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_FEWEST_ROWS_TO_JUDGE = 5


def is_factor(name: str, column: pd.Series) -> bool:
    """Refuse columns that are neither numbers nor a plausible factor."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    kind = "floating" if types.is_numeric_dtype(column) else types.infer_dtype(column, skipna=True)
    if kind in _NUMERIC_KINDS:
        return False
    if kind.startswith(("date", "time", "period")):
        raise ValueError(f"Column {name!r} holds dates or times. Convert it to numbers, or drop it.")
    known = column.dropna()
    levels = pd.Series(known.unique())
    text = levels[pd.to_numeric(levels, errors="coerce").isna()]
    stray = known[known.isin(text)]
    if 0 < 2 * len(stray) < len(known):
        raise ValueError(
            f"Column {name!r} holds numbers, but row {stray.index[0]} has {stray.iloc[0]!r}. "
            "Correct that cell, or make the column categorical if it is a factor."
        )
    if len(levels) == len(known) >= _FEWEST_ROWS_TO_JUDGE:
        raise ValueError(
            f"Column {name!r} has different text in every row, such as {known.iloc[0]!r}. "
            "Convert it to numbers, or drop it if it is an identifier."
        )
    return True


def levels_of(name: str, column: pd.Series) -> pd.Index:
    levels = pd.Categorical(column).remove_unused_categories().categories
    folded = pd.Index([str(level).casefold() for level in levels])
    if folded.has_duplicates:
        alike = ", ".join(repr(level) for level in levels[folded.duplicated(keep=False)])
        checks.warn(f"Levels of {name!r} differ only by case, and are kept apart: {alike}.")
    return levels


def require_columns(frame: pd.DataFrame, names: Any) -> None:
    for name in names:
        if name not in frame:
            raise ValueError(f"The new data have no column {name!r}. Give every column that was fitted.")


def level_codes(name: str, column: pd.Series, levels: pd.Index) -> np.ndarray:
    codes = levels.get_indexer(column)
    unseen = (codes < 0) & column.notna().to_numpy()
    if unseen.any():
        raise ValueError(
            f"Column {name!r} has the level {column[unseen].iloc[0]!r}, which the fitted data do not. "
            f"Use one of {checks.brief(list(levels))}."
        )
    return codes


@dataclass(frozen=True)
class ColumnCoder:
    """Treatment coding, as R's: the first level is the baseline unless it stands for the intercept."""

    terms: Terms
    levels: dict[str, pd.Index]
    by_name: bool
    target: str | None = None

    @classmethod
    def learn(cls, frame: pd.DataFrame, intercept: bool, target: str | None) -> Self:
        levels: dict[str, pd.Index] = {}
        columns: dict[str, Any] = {}
        for name, dtype in frame.dtypes.items():
            name = str(name)
            columns[name] = [name]
            if dtype.kind not in "fiub" and is_factor(name, frame[name]):
                whole = not (intercept or levels)
                found = levels[name] = levels_of(name, frame[name])
                if whole or len(found) == 1:
                    columns[name] = [f"{name}[{level}]" for level in found]
                else:
                    columns[name] = [f"{name}[T.{level}]" for level in found[1:]]
        return cls(Terms.of(columns), levels, True, target)

    def predictors(self, data: Any) -> np.ndarray:
        frame, p = as_frame(data), len(self.terms.columns)
        if frame is not None and self.by_name:
            return self._from_frame(frame)
        if self.levels:
            raise ValueError(
                f"The model has factors ({', '.join(self.levels)}). Give new rows as a data frame."
            )
        X = floats("X", data if frame is None else frame)
        X = X.reshape(-1, p) if X.ndim < 2 and p in (1, X.size) else X
        if X.ndim != 2 or X.shape[1] != p:
            raise ValueError(f"The new X has shape {X.shape}, but {p} columns were fitted. Give (rows, {p}).")
        return X

    def _from_frame(self, frame: pd.DataFrame) -> np.ndarray:
        require_columns(frame, self.terms.names)
        if not self.levels and all(dtype.kind in "fiub" for dtype in frame.dtypes):
            return floats("X", frame[list(self.terms.names)].to_numpy(float, na_value=np.nan))
        X = np.empty((len(frame), len(self.terms.columns)))
        for term, name in enumerate(self.terms.names):
            where = np.flatnonzero(self.terms.owner == term)
            if name in self.levels:
                codes = level_codes(name, frame[name], self.levels[name])[:, None]
                coded = np.arange(len(self.levels[name]))[-len(where) :]
                X[:, where] = np.where(codes < 0, np.nan, codes == coded)
            else:
                X[:, where[0]] = floats(f"Column {name!r}", frame[name])
        return X

    def response(self, frame: pd.DataFrame) -> np.ndarray:
        if self.target is None:
            raise ValueError("test is a table without a known response. Give test=(X_test, y_test).")
        require_columns(frame, [self.target])
        return floats(f"Column {self.target!r}", frame[self.target])
