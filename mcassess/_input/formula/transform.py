"""An expression together with what it has learnt from the rows in use: means, knots and the like.

It learns from those rows alone, but is evaluated on all the rows as given, so that a lag finds the
row before even where that row is dropped.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from pandas.api import types

from ..._basics import tolerances
from ..arrays import floats, holds_numbers, require_columns
from . import values as by_row
from .expressions import Expression, Reading
from .running import Evaluated, evaluated
from .teaching import TaughtCode, teach

_PROBE_ROWS = 1000


@dataclass(frozen=True)
class Transform:
    """Gives an expression's values in any frame."""

    expression: Expression
    numeric: frozenset[str]  # the columns that held numbers
    code: TaughtCode | None = None  # None for a plain column
    needs_other_rows: bool = False

    @classmethod
    def learn(cls, expression: Expression, frame: pd.DataFrame, kept: np.ndarray) -> tuple[Self, Evaluated]:
        """From the rows that `kept` flags. Also gives its values in all the rows."""
        numeric = frozenset(name for name in expression.columns if holds_numbers(frame[name]))
        transform = cls(expression, numeric)
        if expression.code is None:
            return transform, transform._evaluate(frame)
        columns = transform._columns(frame)
        try:
            code = teach(expression.code, columns, kept)
        except Exception as error:  # the user's code may raise anything
            raise transform._failure(error) from error
        transform = replace(transform, code=code)
        whole = transform._evaluate(frame)
        needs_other_rows = transform._depends_on_other_rows(frame, whole)
        return replace(transform, needs_other_rows=needs_other_rows), whole

    def on_new_rows(self, frame: pd.DataFrame) -> Evaluated:
        if self.needs_other_rows:
            raise ValueError(
                f"{self.expression.name} depends on the other rows, so new rows cannot be coded as the "
                "fitted ones were. Use center(x) or scale(x), or compute it as a column beforehand."
            )
        require_columns(frame, self.expression.columns)
        return self._evaluate(frame)

    def _column(self, frame: pd.DataFrame, reading: Reading) -> pd.Series:
        column = frame[reading.column]
        if reading.column not in self.numeric:
            return column.reset_index(drop=True)
        if reading.exact:
            # A missing row is dropped whatever stands in for its value.
            kind = types.infer_dtype(column, skipna=True)
            if kind == "integer":
                return pd.Series(column.to_numpy(int, na_value=0))
            if kind == "boolean":
                return pd.Series(column.to_numpy(bool, na_value=False))
            if column.dtype == np.float32:
                return column.reset_index(drop=True)
        return pd.Series(floats(f"Column {reading.column!r}", column))

    def _columns(self, frame: pd.DataFrame) -> dict[str, pd.Series]:
        readings = enumerate(self.expression.readings)
        return {f"_column_{place}": self._column(frame, reading) for place, reading in readings}

    def _failure(self, error: Exception) -> ValueError:
        reason = str(error).partition("\n")[0].rstrip(".")
        return ValueError(f"The formula's {self.expression.name} cannot be computed: {reason}.")

    def _evaluate(self, frame: pd.DataFrame) -> Evaluated:
        columns = self._columns(frame)
        if self.code is None:
            (column,) = columns.values()
            return Evaluated(column, column.isna().to_numpy())
        try:
            values, missing = evaluated(self.code.text, columns | self.code.constants, len(frame))
        except Exception as error:
            raise self._failure(error) from error
        if not by_row.has_rows(values, len(frame)):
            raise ValueError(f"The formula's {self.expression.name} does not give a value for each row.")
        missing = missing | by_row.missing_rows(values)
        for name in self.expression.required_columns:
            missing |= frame[name].isna().to_numpy()
        return Evaluated(values, missing)

    def _depends_on_other_rows(self, frame: pd.DataFrame, whole: Evaluated) -> bool:
        """Whether a row gets another value among fewer rows. A lag does not: it is missing, or the same."""
        middle = len(frame) // 2
        probes = [
            range(min(middle, _PROBE_ROWS)),
            range(middle, min(len(frame), middle + _PROBE_ROWS)),
            range(middle, middle + 1),
            range(len(frame) - 1, len(frame)),
        ]
        for probe in filter(len, probes):
            try:
                with warnings.catch_warnings(action="ignore"):
                    part = self._evaluate(frame.iloc[probe.start : probe.stop])
            except ValueError:
                return True
            rows = np.flatnonzero(~part.missing & ~whole.missing[probe])
            here = by_row.as_table(by_row.take(part.values, rows))
            there = by_row.as_table(by_row.take(whole.values, probe.start + rows))
            if not _alike(here, there):
                return True
        return False


def _alike(one: np.ndarray, other: np.ndarray) -> bool:
    if one.shape != other.shape or one.dtype.kind != "f" or other.dtype.kind != "f":
        return np.array_equal(one, other)
    size = abs(other[np.isfinite(other)]).max(initial=0)
    return np.allclose(one, other, rtol=0, atol=tolerances.SAME_TERM * size)
