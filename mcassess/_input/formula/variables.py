"""A formula's variables in the form that formulaic takes: numbers, or factors with the fitted levels."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from formulaic.utils.cast import as_columns

from ..arrays import floats, holds_numbers
from ..factors import level_codes, levels_of
from . import values as by_row
from .parsing import Formula
from .running import Evaluated


class Variables(NamedTuple):
    """A formula's variables in the rows in use, by key."""

    values: dict[str, Any]
    levels: dict[str, pd.Index]  # of the factors that no C() declares
    factors: set[str]  # all that span the constant
    n_rows: int

    @classmethod
    def of(cls, formula: Formula, evaluated: dict[str, Evaluated], rows: np.ndarray, index: pd.Index) -> Self:
        """`evaluated` and `index` are of all the rows."""
        values = {}
        levels = {}
        factors = set()
        for key, variable in formula.variables.items():
            in_use = as_columns(by_row.take(evaluated[key].values, rows))
            in_use = by_row.mapped(_without_unused_levels, in_use)
            own_levels = _undeclared_levels(in_use, variable.name, index[rows])
            values[key] = _ready(in_use, variable.name, own_levels)
            if own_levels is not None:
                levels[key] = own_levels
            if own_levels is not None or by_row.spans_intercept(in_use):
                factors.add(key)
        return cls(values, levels, factors, len(rows))


def new_values(values: Any, name: str, levels: pd.Index | None) -> Any:
    """One variable in new rows. A factor has the fitted `levels`."""
    if levels is not None and by_row.is_declared_factor(values):
        level_codes(name, pd.Series(by_row.unwrapped(values)), levels)  # which refuses an unseen level
    return _ready(as_columns(values), name, levels)


def _is_plain_column(values: Any) -> bool:
    """Neither a C() nor several columns, both of which formulaic codes by itself."""
    return not by_row.is_declared_factor(values) and not isinstance(by_row.unwrapped(values), dict)


def _ready(values: Any, name: str, levels: pd.Index | None) -> Any:
    if not _is_plain_column(values):
        return values
    if levels is None:
        return by_row.mapped(lambda column: floats(name, column), values)
    codes = level_codes(name, pd.Series(by_row.unwrapped(values)), levels)
    return pd.Series(pd.Categorical.from_codes(codes, levels))


def _without_unused_levels(column: Any) -> Any:
    is_categorical = isinstance(getattr(column, "dtype", None), pd.CategoricalDtype)
    return column.cat.remove_unused_categories() if is_categorical else column


def _undeclared_levels(values: Any, name: str, index: pd.Index) -> pd.Index | None:
    """Text and categories are factors without C(). A message names a row by its label in `index`."""
    if not _is_plain_column(values):
        return None
    column = pd.Series(by_row.unwrapped(values)).set_axis(index)
    return None if holds_numbers(column) else levels_of(name, column)
