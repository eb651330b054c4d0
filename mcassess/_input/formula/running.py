"""Run an expression's code, with the helpers that `rewriting` has put into it."""

import ast
from typing import Any, NamedTuple

import numpy as np
from pandas.api import types

from . import values as by_row
from .functions import FUNCTIONS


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


def evaluated(node: ast.expr | str, names: dict[str, Any], count: int) -> Evaluated:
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
