"""Code arrays and data frames as model columns. Names are never evaluated."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from .._basics import checks
from .._blocks.terms import Terms
from .arrays import as_frame, floats
from .spans import BASE, Companions, lacking_parts

_NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_FEWEST_ROWS_TO_JUDGE = 5
_MOST_CODES = 12  # more distinct numbers than this, held as text, may well be measurements
_MANY_LEVELS = 20
_NUMBER_WITH_UNIT = re.compile(r"\W*\d[\d.,' ]*(?:[eE][+-]?\d+)?\s*(\D*)")
_AS_FACTOR = "If it is a factor, make it categorical with .astype('category')"


def holds_numbers(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return types.is_numeric_dtype(column) or types.infer_dtype(column, skipna=True) in _NUMERIC_KINDS


def _refuse_unlikely_factor(name: str, column: pd.Series) -> None:
    """For a column that is neither numbers nor categories."""
    if types.infer_dtype(column, skipna=True).startswith(("date", "time", "period")):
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
    if _look_like_measurements(levels):
        raise ValueError(
            f"Column {name!r} holds {len(levels):,} different numbers as text, such as {known.iloc[0]!r}. "
            f"If they are measurements, convert them with pd.to_numeric, without any unit. {_AS_FACTOR}."
        )
    if len(levels) == len(known) >= _FEWEST_ROWS_TO_JUDGE:
        raise ValueError(
            f"Column {name!r} has different text in every row, such as {known.iloc[0]!r}. "
            "Convert it to numbers, or drop it if it is an identifier."
        )
    if len(levels) > max(_MANY_LEVELS, len(known) / 2):
        raise ValueError(
            f"Column {name!r} has {len(levels):,} levels in {len(known):,} rows, such as {known.iloc[0]!r}. "
            f"Drop it if it is an identifier. {_AS_FACTOR}."
        )


def _look_like_measurements(levels: pd.Series) -> bool:
    """Whether many of them, and most, are numbers in one unit."""
    matches = (_NUMBER_WITH_UNIT.fullmatch(level) for level in levels.astype(str))
    units = Counter(match[1] for match in matches if match)
    return max(units.values(), default=0) > max(_MOST_CODES, len(levels) / 2)


def levels_of(name: str, column: pd.Series) -> pd.Index:
    """Of a column that does not hold numbers."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        _refuse_unlikely_factor(name, column)
    levels = pd.Categorical(column).remove_unused_categories().categories
    folded = pd.Index([str(level).casefold() for level in levels])
    if folded.has_duplicates:
        alike = ", ".join(repr(level) for level in levels[folded.duplicated(keep=False)])
        checks.warn(f"Levels of {name!r} differ only by case, and are kept apart: {alike}.")
    return levels


def require_columns(frame: pd.DataFrame, names: Any) -> None:
    for name in names:
        if name not in frame:
            raise ValueError(f"The new data have no column {name!r}. Give every column that the model uses.")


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
    with_base: frozenset[str] = frozenset()  # factors that end in a column of ones; see `spans`
    target: str | None = None

    @classmethod
    def learn(cls, frame: pd.DataFrame, intercept: bool, companions: Companions | None = None) -> Self:
        levels: dict[str, pd.Index] = {}
        columns: dict[str, list[str]] = {}
        for name, dtype in frame.dtypes.items():
            name = str(name)
            if dtype.kind in "fiub" or holds_numbers(frame[name]):
                columns[name] = [name]
                continue
            stands_for_intercept = not (intercept or levels)
            levels[name] = levels_of(name, frame[name])
            if stands_for_intercept or len(levels[name]) == 1:
                columns[name] = [f"{name}[{level}]" for level in levels[name]]
            else:
                columns[name] = [f"{name}[T.{level}]" for level in levels[name][1:]]

        spans = [
            [frozenset[str]()] if name in levels else [] for name in columns
        ]  # only the constant is shared
        lacking = lacking_parts(Terms.of(columns), spans, intercept, companions)
        with_base = frozenset(
            name for name, parts in zip(columns, lacking, strict=True) if parts and len(levels[name]) > 1
        )
        for name in with_base:
            columns[name].append(name + BASE)
        return cls(Terms.of(columns), levels, True, with_base)

    def predictors(self, data: Any, needed: np.ndarray) -> np.ndarray:
        """(rows, p): the columns of the `needed` terms, NaN where they are missing, and 0 in the others."""
        frame = as_frame(self._as_row(data))
        if frame is not None and self.by_name:
            return self._from_frame(frame, needed)
        if self.levels:
            raise ValueError(
                f"The model has factors ({', '.join(self.levels)}). Give new rows as a data frame."
            )
        p = len(self.terms.columns)
        X = floats("X", data if frame is None else frame)
        if X.ndim < 2 and p in (1, X.size):
            X = X.reshape(-1, p)
        if X.ndim != 2 or X.shape[1] != p:
            raise ValueError(f"The new X has shape {X.shape}, but {p} columns were fitted. Give (rows, {p}).")
        return X if needed.all() else np.where(needed, X, 0)

    def _as_row(self, data: Any) -> Any:
        """A Series is one row, labelled by column, unless it is the values of the only column."""
        if not (isinstance(data, pd.Series) and self.by_name):
            return data
        labels = set(map(str, data.index))
        if len(self.terms) > 1:
            is_row = not isinstance(data.index, pd.RangeIndex)
        else:
            is_row = data.index.dtype.kind == "O" and labels.issuperset(self.terms.names)
        return data.to_frame().T if is_row else data

    def _from_frame(self, frame: pd.DataFrame, needed: np.ndarray) -> np.ndarray:
        names = list(self.terms.named(needed))
        require_columns(frame, names)
        if needed.all() and not self.levels and all(dtype.kind in "fiub" for dtype in frame.dtypes):
            return floats("X", frame[names].to_numpy(float, na_value=np.nan))
        X = np.zeros((len(frame), len(self.terms.columns)))
        for term, name in zip(np.flatnonzero(needed), names, strict=True):
            where = np.flatnonzero(self.terms.owner == term)
            if name not in self.levels:
                X[:, where[0]] = floats(f"Column {name!r}", frame[name])
                continue
            codes = level_codes(name, frame[name], self.levels[name])
            indicators = where
            if name in self.with_base:
                indicators = where[:-1]
                X[:, where[-1]] = 1
            X[:, indicators] = codes[:, None] == np.arange(len(self.levels[name]))[-len(indicators) :]
            X[np.ix_(np.flatnonzero(codes < 0), where)] = np.nan
        return X

    def response(self, frame: pd.DataFrame) -> np.ndarray:
        if self.target is None:
            raise ValueError("test is a table without a known response. Give test=(X_test, y_test).")
        require_columns(frame, [self.target])
        return floats(f"Column {self.target!r}", frame[self.target])
