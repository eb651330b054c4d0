"""Code arrays and data frames as model columns. Names are never evaluated."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._blocks.terms import Terms
from .arrays import as_frame, floats, holds_numbers, require_columns
from .factors import level_codes, levels_of
from .spans import BASE, CONSTANT_PART, Companions, lacking_parts


@dataclass(frozen=True)
class ColumnCoder:
    """Treatment coding, as R's: the first level is the baseline unless it stands for the intercept."""

    terms: Terms
    levels: dict[str, pd.Index]  # of the factors
    by_name: bool  # whether a new frame's columns are found by name, rather than by position
    with_base: frozenset[str] = frozenset()  # factors that end in a column of ones; see `spans`
    target: str | None = None  # the response's column, if it was given by name

    @classmethod
    def learn(cls, frame: pd.DataFrame, intercept: bool, companions: Companions | None = None) -> Self:
        levels: dict[str, pd.Index] = {}
        columns: dict[str, list[str]] = {}
        for label, dtype in frame.dtypes.items():
            name = str(label)
            if dtype.kind in "fiub" or holds_numbers(frame[name]):  # the dtype alone is far quicker to get
                columns[name] = [name]
                continue
            stands_for_intercept = not intercept and not levels
            levels[name] = levels_of(name, frame[name])
            if stands_for_intercept or len(levels[name]) == 1:
                columns[name] = [f"{name}[{level}]" for level in levels[name]]
            else:
                columns[name] = [f"{name}[T.{level}]" for level in levels[name][1:]]

        # Without interactions, the only part that terms can share is the constant, which every factor spans.
        spans = [[CONSTANT_PART] if name in levels else [] for name in columns]
        lacking = lacking_parts(Terms.of(columns), spans, intercept, companions)
        with_base = frozenset(
            name for name, parts in zip(columns, lacking, strict=True) if parts and len(levels[name]) > 1
        )
        for name in with_base:
            columns[name].append(name + BASE)
        return cls(Terms.of(columns), levels, by_name=True, with_base=with_base)

    def predictors(self, data: Any, needed: np.ndarray) -> np.ndarray:
        """(rows, p): the columns of the `needed` terms, NaN where they are missing, and 0 in the others."""
        frame = as_frame(self._as_row(data))
        if frame is not None and self.by_name:
            return self._by_name(frame, needed)
        return self._by_position(data if frame is None else frame, needed)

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

    def _by_position(self, data: Any, needed: np.ndarray) -> np.ndarray:
        if self.levels:
            raise ValueError(
                f"The model has factors ({', '.join(self.levels)}). Give new rows as a data frame."
            )
        p = len(self.terms.columns)
        X = floats("X", data)
        if X.ndim < 2 and p in (1, X.size):  # one column, or one row
            X = X.reshape(-1, p)
        if X.ndim != 2 or X.shape[1] != p:
            raise ValueError(f"The new X has shape {X.shape}, but {p} columns were fitted. Give (rows, {p}).")
        return X if needed.all() else np.where(needed, X, 0)

    def _by_name(self, frame: pd.DataFrame, needed: np.ndarray) -> np.ndarray:
        names = list(self.terms.named(needed))
        require_columns(frame, names)
        if needed.all() and not self.levels and all(dtype.kind in "fiub" for dtype in frame.dtypes):
            return floats("X", frame[names].to_numpy(float, na_value=np.nan))
        X = np.zeros((len(frame), len(self.terms.columns)))
        for term, name in zip(np.flatnonzero(needed), names, strict=True):
            places = np.flatnonzero(self.terms.owner == term)
            if name in self.levels:
                X[:, places] = self._factor_columns(name, frame[name], len(places))
            else:
                X[:, places[0]] = floats(f"Column {name!r}", frame[name])
        return X

    def _factor_columns(self, name: str, column: pd.Series, width: int) -> np.ndarray:
        """(rows, width): indicators of its last levels, and then any column of ones."""
        n_levels = len(self.levels[name])
        n_indicators = width - 1 if name in self.with_base else width
        codes = level_codes(name, column, self.levels[name])
        coded = np.ones((len(column), width))
        coded[:, :n_indicators] = codes[:, None] == np.arange(n_levels - n_indicators, n_levels)
        coded[codes < 0] = np.nan
        return coded

    def response(self, frame: pd.DataFrame) -> Any:
        if self.target is None:
            raise ValueError("test is a table without a known response. Give test=(X_test, y_test).")
        require_columns(frame, [self.target])
        return frame[self.target]
