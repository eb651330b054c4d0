"""One checked `Design` from whatever form the data came in."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.block import Sample
from .._blocks.terms import Terms
from .._families.base import Family
from .._families.catalogue import checked_family
from .._families.gaussian import GAUSSIAN, Gaussian
from . import sizes
from .arrays import as_frame, checked_weights, floats, matrix, per_row, predictor_frame, refuse_infinity
from .columns import ColumnCoder
from .design import Coder, Design
from .given import GivenRows, index_of, named_column, require_aligned
from .missing import Missing
from .offsets import OffsetSource, checked_offset
from .own_columns import OwnTable, numeric_part, own_array, rows_of
from .response import ResponseCoder, response_note
from .response_leak import check_for_response
from .spans import Companions
lazy from .formula.coder import FormulaCoder
lazy from .formula.parsing import parse


class Coding(enum.Enum):
    """The form in which a procedure takes the predictors."""

    NUMBERS = enum.auto()  # float64 columns, without the incomplete rows
    AS_GIVEN = enum.auto()  # the user's own columns, unless a formula computes others
    BOTH = enum.auto()  # those, of the rows that the numbers have


class _Request(NamedTuple):
    """What coding needs besides the data."""

    wanted: np.ndarray  # flags the rows of positive weight
    missing: Missing
    intercept: bool
    companions: Companions | None
    coding: Coding
    family: Family


class _Response(NamedTuple):
    """In the rows as given."""

    name: str
    values: np.ndarray
    coder: ResponseCoder

    @classmethod
    def of(cls, name: str, given: Any, request: _Request) -> Self:
        coder = ResponseCoder.learn(name, given, request.family)
        return cls(name, per_row("y", coder("y", given), len(request.wanted)), coder)


@dataclass(frozen=True)
class _RowsInUse:
    """The rows in use, and how they were coded."""

    coder: Coder
    X: np.ndarray
    response: _Response
    rows: np.ndarray
    intercept: bool
    only_variable: tuple[str, np.ndarray] | None = None
    own: OwnTable | None = None  # all the rows, if the columns are wanted as they were given

    @cached_property
    def y(self) -> np.ndarray:
        values = self.response.values
        return values if len(self.rows) == len(values) else values[self.rows]


def prepare(
    X: Any,
    y: Any,
    *,
    data: Any = None,
    intercept: bool,
    weights: Any = None,
    groups: Any = None,
    folds: Iterable[Any] = (),
    sigma2: float | None = None,
    family: Any = GAUSSIAN,
    offset: Any = None,
    companions: Companions | None = None,
    coding: Coding = Coding.NUMBERS,
    rows: np.ndarray | None = None,
    may_hold_response: bool = False,
) -> Design:
    """Take (X, y), (frame, "name") or ("formula", frame), whose frame may be given as `data`.

    `folds` are those of the call and of its procedures: a column that they name is no predictor.
    `companions` says which terms are fitted together, and `rows` may limit those that are used. With
    `may_hold_response`, a column of an array that equals the response is warned of rather than refused.
    """
    intercept = checks.flag("intercept", intercept)
    sigma2 = None if sigma2 is None else checks.number("sigma2", sigma2)
    family = checked_family(family)
    if sigma2 is not None and not isinstance(family, Gaussian):
        raise ValueError(f"sigma2={sigma2:g} has no effect with family={family.name!r}. Omit it.")
    formula = X if isinstance(X, str) else None
    given_X = _predictors(X, y, data)
    frame = predictor_frame(given_X) if formula is None else _formula_frame(formula, given_X)
    table = _array(X, coding) if frame is None else frame
    if not len(table):
        raise ValueError("X has no rows. Give at least one.")

    index = index_of(given_X, y, weights, groups, offset)
    require_aligned("y", index_of(y), index)
    require_aligned("weights", index_of(weights), index)
    require_aligned("offset", index_of(offset), index)
    reserved = [name for name in (weights, groups, offset) if isinstance(name, str)]
    reserved.extend(named_column(frame, "folds", name).name for name in folds if isinstance(name, str))
    weights_column = _name_in(frame, weights)
    weights = checked_weights(named_column(frame, "weights", weights), len(table))
    groups = named_column(frame, "groups", groups)
    missing = Missing(len(table))
    missing.note(weights_column or "weights", np.isnan(weights))
    offset_source = OffsetSource(offset is not None, _name_in(frame, offset))
    if offset is not None:
        offset = checked_offset("offset", named_column(frame, "offset", offset), len(table))
        missing.note(offset_source.column or "offset", np.isnan(offset))

    wanted = weights > 0
    if rows is not None:
        wanted &= np.bincount(rows, minlength=len(table)) > 0
    request = _Request(wanted, missing, intercept, companions, coding, family)
    if formula is not None:
        coded = _by_formula(formula, frame, reserved, request)
    elif frame is not None:
        coded = _by_columns(frame, y, reserved, request)
    else:
        coded = _by_position(table, named_column(None, "y", y), request)
    _check_values(coded, family)
    own = None if coded.own is None else rows_of(coded.own, coded.rows)
    columns = (coded.X, coded.coder.terms.columns) if own is None else numeric_part(own)
    check_for_response(
        *columns, coded.y, coded.response.name, refuse=frame is not None or not may_hold_response
    )
    missing.warn()

    given = GivenRows(len(table), coded.rows, index, table, coded.response.values, groups)
    if coded.response.coder.labels is not None:
        given = replace(given, classes=tuple(coded.response.coder.labels.tolist()))
    column_units = sizes.column_units(coded.X)
    offset = None if offset is None else offset[coded.rows]
    is_shift = offset is not None and isinstance(family, Gaussian)
    return Design(
        X=coded.X if column_units is None else coded.X / column_units,
        y=coded.y - offset if is_shift else coded.y,
        sample=Sample(
            coded.coder.terms,
            coded.intercept,
            weights[coded.rows],
            _units(given),
            sigma2,
            column_units,
            family,
            has_offset=offset is not None and not is_shift,
        ),
        coder=coded.coder,
        given=given,
        n_dropped=missing.n_dropped,
        missing=missing.by_column,
        response=coded.response.name,
        response_coder=coded.response.coder,
        response_note=response_note(coded.response.name, coded.y, coded.response.coder, family),
        offset=offset,
        offset_source=offset_source,
        weights_column=weights_column,
        only_variable=coded.only_variable,
        table=own,
    )


def _array(X: Any, coding: Coding) -> np.ndarray:
    return matrix("X", X) if coding is Coding.NUMBERS else own_array(X)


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
    refuse_infinity("y", coded.y[:, None], [coded.response.name], coded.rows)
    sizes.require_ordinary("y", coded.y)
    family.check_values(coded.y)
    if not isinstance(family, Gaussian) and abs(family.edge(np, coded.y).mean()) == 1:
        problem = "has only one class" if family.has_classes else f"is {coded.y[0]:g}"
        raise ValueError(
            f"{coded.response.name} {problem} in all the rows in use, so there is nothing to predict. Give "
            "rows that differ in it."
        )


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


def _response(y: Any, request: _Request) -> _Response:
    response = _Response.of(str(getattr(y, "name", None) or "y"), y, request)
    request.missing.note(response.name, np.isnan(response.values))
    return response


def _rows_in_use(request: _Request) -> tuple[np.ndarray, np.ndarray | slice]:
    """Their places; and an index for them that copies nothing where they are all the rows."""
    rows = np.flatnonzero(request.missing.complete_among(request.wanted))
    return rows, slice(None) if len(rows) == len(request.wanted) else rows


def _by_position(X: np.ndarray, y: Any, request: _Request) -> _RowsInUse:
    own = None if request.coding is Coding.NUMBERS else X
    X = np.empty((len(X), 0)) if request.coding is Coding.AS_GIVEN else floats("X", X)
    terms = Terms.numbered(X.shape[1])
    response = _response(y, request)
    request.missing.note_columns(terms.columns, np.isnan(X))
    rows, used = _rows_in_use(request)
    coder = ColumnCoder(terms, {}, by_name=False)
    return _RowsInUse(coder, X[used], response, rows, request.intercept, own=own)


def _by_columns(frame: pd.DataFrame, y: Any, reserved: list[str], request: _Request) -> _RowsInUse:
    target = y if isinstance(y, str) else None
    response = _response(named_column(frame, "y", y), request)
    frame = frame.drop(columns=reserved if target is None else [target, *reserved])
    own = None if request.coding is Coding.NUMBERS else frame
    if request.coding is Coding.AS_GIVEN:
        frame = frame[[]]
    request.missing.note_frame(frame)
    rows, used = _rows_in_use(request)
    frame = frame.iloc[used]
    coder = ColumnCoder.learn(frame, request.intercept, request.companions)
    X = coder.predictors(frame, np.ones(len(coder.terms), bool))
    return _RowsInUse(replace(coder, target=target), X, response, rows, request.intercept, own=own)


def _by_formula(text: str, frame: pd.DataFrame, reserved: list[str], request: _Request) -> _RowsInUse:
    formula = parse(text, frame.columns, reserved)
    own = None
    if request.coding is not Coding.NUMBERS and formula.plain_columns is not None:
        own = frame[formula.plain_columns]
        if request.coding is Coding.AS_GIVEN:
            formula = formula.without_predictors()
    coder, coded = FormulaCoder.learn(
        formula,
        frame,
        request.wanted,
        request.missing,
        intercept=request.intercept,
        companions=request.companions,
        has_classes=request.family.has_classes,
    )
    only_variable = None
    readings = {reading for variable in formula.variables.values() for reading in variable.readings}
    names = {reading.column for reading in readings}
    if len(names) == 1 and not any(reading.lagged for reading in readings):
        (name,) = names
        if frame[name].dtype.kind in "fiu":
            only_variable = name, floats(name, frame[name])[coded.rows]
    response = _Response.of(formula.response.name, coded.y_as_given, request)
    return _RowsInUse(coder, coded.X, response, coded.rows, coder.intercept, only_variable, own)
