"""An expression together with what it has learnt from the rows in use: means, knots and the like.

It learns from those rows alone, but is evaluated on all the rows as given, so that a lag finds the
row before even where that row is dropped.
"""

import ast
import functools
import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api import types

from ..arrays import floats
from ..columns import holds_numbers, require_columns
from . import values as by_row
from .expressions import Expression, Reading, called_name
from .functions import FUNCTIONS

_PROBE_ROWS = 1000


class Evaluated(NamedTuple):
    """An expression's values, and flags for the rows in which it has none."""

    values: Any
    missing: np.ndarray


def _is_flags(operand: Any) -> bool:
    return getattr(operand, "dtype", None) == np.dtype(bool)


def _numbers(operand: Any) -> Any:
    """NumPy would make True + True True."""
    return operand.astype(np.int64) if _is_flags(operand) else operand


def _reals(operand: Any) -> Any:
    """Integers, such as date.dt.year, would overflow; and NumPy takes a flag's logarithm in float16."""
    is_whole = types.is_integer_dtype(getattr(operand, "dtype", None)) or _is_flags(operand)
    return operand.astype(float) if is_whole and np.ndim(operand) else _numbers(operand)


def _flags(operand: Any) -> Any:
    """Columns of flags arrive as numbers."""
    if types.is_float_dtype(operand) and ((operand == 0) | (operand == 1) | np.isnan(operand)).all():
        return operand == 1
    return operand


def _either(left: Any, right: Any) -> Any:
    if not (_is_flags(_flags(left)) and _is_flags(_flags(right))):
        raise ValueError("^ is not a power in Python. Write **, as in I(x**2)")
    return _flags(left) ^ _flags(right)


def _missing_in(operands: tuple, count: int) -> np.ndarray:
    missing = np.zeros(count, bool)
    for operand in operands:
        if by_row.has_rows(operand, count):
            missing |= by_row.missing_rows(operand)
    return missing


def _run(node: ast.expr | str, names: dict[str, Any], count: int) -> Evaluated:
    """`missing` flags only the rows in which a missing value was tested."""
    tested = np.zeros(count, bool)

    def note_missing(result: Any, *operands: Any) -> Any:
        tested[_missing_in(operands, count)] = True
        return result

    def blank_missing(result: Any, *operands: Any) -> Any:
        return by_row.blanked(result, _missing_in(operands, count))

    helpers = {
        "_numbers": _numbers,
        "_reals": _reals,
        "_flags": _flags,
        "_either": _either,
        "_note_missing": note_missing,
        "_blank_missing": blank_missing,
    }
    code = node if isinstance(node, str) else ast.unparse(node)
    with np.errstate(all="ignore"):
        return Evaluated(eval(code, FUNCTIONS | helpers | names), tested)


@dataclass(frozen=True)
class _Taught:
    """One of formulaic's stateful functions, such as bs or scale, with its state."""

    function: str
    state: dict
    stand_in: Any  # one row's argument, for rows that have none

    @classmethod
    def on(cls, kept: np.ndarray, function: str, data: Any, *arguments: Any, **keywords: Any) -> Self:
        table = by_row.as_table(data)
        known = np.isfinite(table).all(1) if table.dtype.kind == "f" else ~by_row.missing_rows(data)
        rows = np.flatnonzero(kept & known)
        if not len(rows):
            raise ValueError(f"the argument of {function} is missing in every row")
        taught = cls(function, {}, table[rows[0], 0])
        with np.errstate(over="raise"):  # an infinite scale would turn every value into 0
            taught(by_row.take(data, rows), *arguments, **keywords)
        return taught

    def __call__(self, data: Any, *arguments: Any, **keywords: Any) -> Any:
        if self.function == "bs":
            keywords.setdefault("extrapolation", "extend")  # as R does
        function = functools.partial(FUNCTIONS[self.function], _state=self.state)
        missing = by_row.missing_rows(data)
        if not missing.any() or by_row.as_table(data).shape[1] > 1:
            return function(data, *arguments, **keywords)
        filled = pd.Series(np.where(missing, self.stand_in, by_row.as_table(data)[:, 0]))
        return by_row.blanked(function(filled, *arguments, **keywords), missing)


class _Teacher(ast.NodeTransformer):
    """Replaces whatever sums up many rows, such as x.mean() or a spline's knots, by what it gives now."""

    def __init__(self, columns: dict[str, pd.Series], kept: np.ndarray) -> None:
        self._columns = columns
        self._kept = kept
        self._kept_columns = by_row.take(columns, np.flatnonzero(kept))
        self.constants: dict[str, Any] = {}

    def _constant(self, value: Any) -> ast.Name:
        name = f"_constant_{len(self.constants)}"
        self.constants[name] = value
        return ast.Name(name)

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Lambda) or hasattr(node, "generators"):  # whose values vary within the code
            return node
        self.generic_visit(node)
        if not isinstance(node, ast.Call | ast.Subscript):
            return node
        name = called_name(node) or ""
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            if getattr(FUNCTIONS.get(name), "__is_stateful_transform__", False):
                node.func = self._constant(self._taught(name, node))
                return node
            if name in FUNCTIONS or name.startswith("_"):
                return node
        count = int(self._kept.sum())
        value = _run(node, self._kept_columns | self.constants, count).values
        is_data = np.isscalar(value) or isinstance(value, np.ndarray | pd.Series | pd.Timestamp | list)
        return self._constant(value) if is_data and not by_row.has_rows(value, count) else node

    def _taught(self, function: str, call: ast.Call) -> _Taught:
        teach = functools.partial(_Taught.on, self._kept, function)
        names = self._columns | self.constants | {"_teach": teach}
        return _run(ast.Call(ast.Name("_teach"), call.args, call.keywords), names, len(self._kept)).values


@dataclass(frozen=True)
class Transform:
    """Gives an expression's values in any frame. `code` has names for the `constants` that were learnt."""

    expression: Expression
    numeric: frozenset[str]  # the columns that held numbers
    code: str | None = None
    constants: dict[str, Any] | None = None
    needs_other_rows: bool = False

    @classmethod
    def learn(cls, expression: Expression, frame: pd.DataFrame, kept: np.ndarray) -> tuple[Self, Evaluated]:
        """From the rows that `kept` flags. Also gives its values in all the rows."""
        numeric = frozenset(name for name in expression.columns if holds_numbers(frame[name]))
        transform = cls(expression, numeric)
        if expression.code is None:
            return transform, transform._evaluate(frame)
        teacher = _Teacher(transform._columns(frame), kept)
        try:
            code = ast.unparse(teacher.visit(ast.parse(expression.code, mode="eval")))
        except Exception as error:  # the user's code may raise anything
            raise transform._failure(error) from error
        transform = replace(transform, code=code, constants=teacher.constants)
        whole = transform._evaluate(frame)
        return replace(transform, needs_other_rows=transform._varies_with_company(frame, whole)), whole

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
        kind = types.infer_dtype(column, skipna=True) if reading.exact else None
        if kind in ("integer", "boolean"):  # its missing rows are dropped whatever stands in for them
            stand_in = 0 if kind == "integer" else False
            return pd.Series(column.to_numpy(type(stand_in), na_value=stand_in))
        if reading.exact and column.dtype == np.float32:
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
            values, missing = _run(self.code, columns | (self.constants or {}), len(frame))
        except Exception as error:
            raise self._failure(error) from error
        if not by_row.has_rows(values, len(frame)):
            raise ValueError(f"The formula's {self.expression.name} does not give a value for each row.")
        missing = missing | by_row.missing_rows(values)
        for name in self.expression.required_columns:
            missing |= frame[name].isna().to_numpy()
        return Evaluated(values, missing)

    def _varies_with_company(self, frame: pd.DataFrame, whole: Evaluated) -> bool:
        """Whether a row gets another value among fewer rows. A lag does not: it is missing, or the same."""
        middle = len(frame) // 2
        spans = [
            range(min(middle, _PROBE_ROWS)),
            range(middle, min(len(frame), middle + _PROBE_ROWS)),
            range(middle, middle + 1),
            range(len(frame) - 1, len(frame)),
        ]
        for span in filter(len, spans):
            try:
                with warnings.catch_warnings(action="ignore"):
                    part = self._evaluate(frame.iloc[span.start : span.stop])
            except ValueError:
                return True
            rows = np.flatnonzero(~part.missing & ~whole.missing[span])
            here = by_row.as_table(by_row.take(part.values, rows))
            there = by_row.as_table(by_row.take(whole.values, span.start + rows))
            if not _alike(here, there):
                return True
        return False


def _alike(one: np.ndarray, other: np.ndarray) -> bool:
    if one.shape != other.shape or one.dtype.kind != "f" or other.dtype.kind != "f":
        return np.array_equal(one, other)
    size = abs(other[np.isfinite(other)]).max(initial=0)
    return np.allclose(one, other, rtol=0, atol=1e-9 * size)
