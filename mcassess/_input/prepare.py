"""One checked `Design` from whatever form the data came in."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._basics import checks
from .._basics.caching import cached_property
from .._blocks.block import Sample
from .._blocks.terms import Terms
from .._families.base import Family
from .._families.catalogue import checked_family
from .._families.gaussian import GAUSSIAN
from . import sizes
from .arrays import as_frame, checked_weights, floats, matrix, per_row, predictor_frame, refuse_infinity
from .columns import ColumnCoder
from .design import Coder, Design
from .given import GivenRows, index_of, require_aligned
from .missing import Missing
from .spans import Companions

_FEWEST_ROWS_TO_JUDGE = 5  # below this, a column may equal the response by chance
_FEWEST_VALUES_TO_JUDGE = 10  # and below this, be in the same order


class _Request(NamedTuple):
    """What coding needs besides the data."""

    wanted: np.ndarray  # flags the rows of positive weight
    missing: Missing
    intercept: bool
    companions: Companions | None


@dataclass(frozen=True)
class _RowsInUse:
    """The rows in use, and how they were coded."""

    coder: Coder
    X: np.ndarray
    y_as_given: np.ndarray
    rows: np.ndarray
    response: str
    intercept: bool
    only_variable: tuple[str, np.ndarray] | None = None

    @cached_property
    def y(self) -> np.ndarray:
        return self.y_as_given if len(self.rows) == len(self.y_as_given) else self.y_as_given[self.rows]


def prepare(
    X: Any,
    y: Any,
    *,
    data: Any = None,
    intercept: bool,
    weights: Any = None,
    groups: Any = None,
    sigma2: float | None = None,
    family: Any = GAUSSIAN,
    companions: Companions | None = None,
    may_hold_response: bool = False,
) -> Design:
    """Take (X, y), (frame, "name") or ("formula", frame), whose frame may be given as `data`.

    `companions` says which terms are fitted together. With `may_hold_response`, a column of an array
    that equals the response is warned of rather than refused.
    """
    intercept = checks.flag("intercept", intercept)
    sigma2 = None if sigma2 is None else checks.number("sigma2", sigma2)
    family = checked_family(family)
    formula = X if isinstance(X, str) else None
    given_X = _predictors(X, y, data)
    frame = predictor_frame(given_X) if formula is None else _formula_frame(formula, given_X)
    table = matrix("X", X) if frame is None else frame
    if not len(table):
        raise ValueError("X has no rows. Give at least one.")

    index = index_of(given_X, y, weights, groups)
    require_aligned("y", index_of(y), index)
    require_aligned("weights", index_of(weights), index)
    reserved = [name for name in (weights, groups) if isinstance(name, str)]
    weights_column = _name_in(frame, weights)
    weights = checked_weights(_column(frame, "weights", weights), len(table))
    groups = _column(frame, "groups", groups)
    missing = Missing(len(table))
    missing.note(weights_column or "weights", np.isnan(weights))

    request = _Request(weights > 0, missing, intercept, companions)
    if formula is not None:
        coded = _by_formula(formula, frame, reserved, request)
    elif frame is not None:
        coded = _by_columns(frame, y, reserved, request)
    else:
        coded = _by_position(table, _column(None, "y", y), request)
    _check_values(coded, family)
    _check_for_response(coded, refuse=frame is not None or not may_hold_response)
    missing.warn()

    given = GivenRows(len(table), coded.rows, index, table, coded.y_as_given, groups)
    column_units = sizes.column_units(coded.X)
    return Design(
        X=coded.X if column_units is None else coded.X / column_units,
        y=coded.y,
        sample=Sample(
            coded.coder.terms,
            coded.intercept,
            weights[coded.rows],
            _units(given),
            sigma2,
            column_units,
            family,
        ),
        coder=coded.coder,
        given=given,
        n_dropped=missing.n_dropped,
        missing=missing.by_column,
        response=coded.response,
        weights_column=weights_column,
        only_variable=coded.only_variable,
    )


def _predictors(X: Any, y: Any, data: Any) -> Any:
    """The argument that holds them."""
    if not isinstance(X, str):
        if data is not None:
            raise ValueError(f"data is for a formula, but X={checks.brief(X)}. Give a formula, or X and y.")
        return X
    if y is not None and data is not None:
        raise ValueError(
            f"The formula {X!r} has both data= and the second argument {checks.brief(y)}. "
            "Give the frame once, and a procedure as procedure=."
        )
    return y if data is None else data


def _formula_frame(formula: str, given: Any) -> pd.DataFrame:
    frame = as_frame(given)
    if frame is None:
        raise ValueError(
            f"The formula {formula!r} needs a data frame as the second argument or as data=, "
            f"not {type(given).__name__}."
        )
    return frame


def _check_values(coded: _RowsInUse, family: Family) -> None:
    refuse_infinity("X", coded.X, coded.coder.terms.columns, coded.rows)
    refuse_infinity("y", coded.y[:, None], [coded.response], coded.rows)
    sizes.require_ordinary("y", coded.y)
    family.check(coded.y)


def _column(frame: pd.DataFrame | None, name: str, value: Any) -> Any:
    """The values of an argument that may name a column."""
    if not isinstance(value, str):
        return value
    if frame is None:
        raise ValueError(
            f"{name}={value!r} names a column, but X is not a data frame. Give the values themselves."
        )
    return frame[checks.one_of(name, value, list(frame.columns))]


def _name_in(frame: pd.DataFrame | None, value: Any) -> str | None:
    """The name of the column that an argument names, or is."""
    if isinstance(value, str):
        return value
    if frame is not None and isinstance(value, pd.Series) and value.name in frame:
        return str(value.name) if value.equals(frame[value.name]) else None
    return None


def _units(given: GivenRows) -> np.ndarray | None:
    if given.groups is None:
        return None
    units = given.codes("groups", given.groups)
    if not units.any():
        raise ValueError("groups has one label only, so nothing can be left out. Give at least two groups.")
    return units


def _response(y: Any, request: _Request) -> tuple[str, np.ndarray]:
    """Its name, and its values in the rows as given."""
    name = str(getattr(y, "name", None) or "y")
    values = per_row("y", floats("y", y), len(request.wanted))
    request.missing.note(name, np.isnan(values))
    return name, values


def _rows_in_use(request: _Request) -> tuple[np.ndarray, np.ndarray | slice]:
    """Their places; and an index for them that copies nothing where they are all the rows."""
    rows = np.flatnonzero(request.missing.complete_among(request.wanted))
    return rows, slice(None) if len(rows) == len(request.wanted) else rows


def _by_position(X: np.ndarray, y: Any, request: _Request) -> _RowsInUse:
    terms = Terms.numbered(X.shape[1])
    response, y = _response(y, request)
    request.missing.note_columns(terms.columns, np.isnan(X))
    rows, used = _rows_in_use(request)
    return _RowsInUse(ColumnCoder(terms, {}, by_name=False), X[used], y, rows, response, request.intercept)


def _by_columns(frame: pd.DataFrame, y: Any, reserved: list[str], request: _Request) -> _RowsInUse:
    target = y if isinstance(y, str) else None
    response, y = _response(_column(frame, "y", y), request)
    frame = frame.drop(columns=reserved if target is None else [target, *reserved])
    request.missing.note_frame(frame)
    rows, used = _rows_in_use(request)
    frame = frame.iloc[used]
    coder = ColumnCoder.learn(frame, request.intercept, request.companions)
    X = coder.predictors(frame, np.ones(len(coder.terms), bool))
    return _RowsInUse(replace(coder, target=target), X, y, rows, response, request.intercept)


def _by_formula(text: str, frame: pd.DataFrame, reserved: list[str], request: _Request) -> _RowsInUse:
    from .formula.coder import FormulaCoder
    from .formula.parsing import parse

    formula = parse(text, frame.columns, reserved)
    coder, coded = FormulaCoder.learn(
        formula,
        frame,
        request.wanted,
        request.missing,
        intercept=request.intercept,
        companions=request.companions,
    )
    only_variable = None
    readings = {reading for variable in formula.variables.values() for reading in variable.readings}
    names = {reading.column for reading in readings}
    if len(names) == 1 and not any(reading.lagged for reading in readings):
        (name,) = names
        if frame[name].dtype.kind in "fiu":
            only_variable = name, floats(name, frame[name])[coded.rows]
    return _RowsInUse(
        coder, coded.X, coded.y_as_given, coded.rows, formula.response.name, coder.intercept, only_variable
    )


def _check_for_response(coded: _RowsInUse, refuse: bool) -> None:
    name = _column_that_is_the_response(coded)
    if name is None:
        return
    problem = f"The predictor {name!r} is the response, which would then predict itself. Take it out of X."
    if not np.array_equal(coded.X[:, coded.coder.terms.columns.index(name)], coded.y):
        problem += " If it is another quantity, such as an earlier value, rename the response."
    if refuse:
        raise ValueError(problem)
    checks.warn(problem)


def _column_that_is_the_response(coded: _RowsInUse) -> str | None:
    """One that equals it; or one of its name that it is a function of, as with np.log(frame.y)."""
    X = coded.X
    y = coded.y
    names = coded.coder.terms.columns
    if len(y) < _FEWEST_ROWS_TO_JUDGE:
        return None
    for column in np.flatnonzero(X[0] == y[0]):
        if np.array_equal(X[:, column], y) and np.ptp(y):
            return names[column]
    if coded.response in names:
        ordered = y[X[:, names.index(coded.response)].argsort()]
        steps = np.diff(ordered)
        if np.count_nonzero(steps) >= _FEWEST_VALUES_TO_JUDGE and ((steps >= 0).all() or (steps <= 0).all()):
            return coded.response
    return None
