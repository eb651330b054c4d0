"""Code a data frame by a formula."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from formulaic.parser.types import Term
from formulaic.utils.cast import as_columns

from ..._blocks.terms import Terms
from ..arrays import as_frame, floats
from ..columns import holds_numbers, level_codes, levels_of
from ..missing import Missing
from ..spans import BASE, Companions, Part, lacking_parts
from . import values as by_row
from .expressions import Expression
from .matrix import CONSTANT, Matrix, keys_of, span_of, term_of
from .parsing import Formula, spelled_out, term_name
from .transform import Evaluated, Transform

_RESPONSE = "response"  # its key among the variables


class Coded(NamedTuple):
    """X in the rows in use, and the response in all the rows."""

    X: np.ndarray
    y_as_given: np.ndarray
    rows: np.ndarray


class _Layout(NamedTuple):
    """A term's columns are those that it has in the formula, and then those of any parts that it lacks."""

    term: Term
    parts: list[Term]


class _Learnt(NamedTuple):
    """By key, each variable's transform and its values in all the rows; and the rows that are complete."""

    transforms: dict[str, Transform]
    evaluated: dict[str, Evaluated]
    kept: np.ndarray


def _learn(variables: dict[str, Expression], frame: pd.DataFrame, kept: np.ndarray) -> _Learnt:
    found = _Learnt({}, {}, kept.copy())
    for key, variable in variables.items():
        found.transforms[key], found.evaluated[key] = Transform.learn(variable, frame, kept)
        found.kept[found.evaluated[key].missing] = False
    return found


def _learn_from_complete_rows(
    variables: dict[str, Expression], frame: pd.DataFrame, wanted: np.ndarray, missing: Missing
) -> _Learnt:
    """Notes in `missing` why rows are dropped."""
    read = {name for variable in variables.values() for name in variable.required_columns}
    missing.note_frame(frame[[name for name in frame if name in read]])
    complete = missing.complete_among(wanted)
    found = _learn(variables, frame, complete)
    already_missing = missing.rows.copy()
    for key, variable in variables.items():
        missing.note(variable.name, found.evaluated[key].missing & ~already_missing)
    if not np.array_equal(missing.complete_among(wanted), complete):
        # Knots and means are those of the rows that remain, unless that would lose yet more of them.
        again = _learn(variables, frame, found.kept)
        if np.array_equal(again.kept, found.kept):
            return again
    return found


def _is_one_column(values: Any) -> bool:
    return not isinstance(by_row.unwrapped(values), dict)


def _ready(values: Any, name: str, levels: pd.Index | None) -> Any:
    """As formulaic takes them: numbers, or a factor with exactly the fitted levels."""
    if by_row.is_declared_factor(values) or not _is_one_column(values):
        return values
    if levels is None:
        return by_row.mapped(lambda column: floats(name, column), values)
    codes = level_codes(name, pd.Series(by_row.unwrapped(values)), levels)
    return pd.Series(pd.Categorical.from_codes(codes, levels))


def _without_unused_levels(column: Any) -> Any:
    is_categorical = isinstance(getattr(column, "dtype", None), pd.CategoricalDtype)
    return column.cat.remove_unused_categories() if is_categorical else column


def _undeclared_levels(values: Any, name: str, labels: pd.Index) -> pd.Index | None:
    """Text and categories are factors without C()."""
    if by_row.is_declared_factor(values) or not _is_one_column(values):
        return None
    column = pd.Series(by_row.unwrapped(values)).set_axis(labels)
    return None if holds_numbers(column) else levels_of(name, column)


def _spans_intercept(values: Any, levels: pd.Index | None) -> bool:
    metadata = getattr(values, "__formulaic_metadata__", None)
    return levels is not None or (metadata is not None and metadata.spans_intercept)


class _Variables(NamedTuple):
    """By key: values as formulaic takes them, the levels that no C() holds, and which are factors."""

    values: dict[str, Any]
    levels: dict[str, pd.Index]
    factors: set[str]


def _variables_in(rows: np.ndarray, formula: Formula, learnt: _Learnt, labels: pd.Index) -> _Variables:
    found = _Variables({}, {}, set())
    for key, variable in formula.variables.items():
        values = as_columns(by_row.take(learnt.evaluated[key].values, rows))
        values = by_row.mapped(_without_unused_levels, values)
        levels = _undeclared_levels(values, variable.name, labels[rows])
        found.values[key] = _ready(values, variable.name, levels)
        if levels is not None:
            found.levels[key] = levels
        if _spans_intercept(values, levels):
            found.factors.add(key)
    return found


def _response(evaluated: Evaluated, formula: Formula) -> np.ndarray:
    values = evaluated.values
    table = by_row.as_table(values)
    if by_row.is_declared_factor(values) or table.shape[1] != 1 or not holds_numbers(pd.Series(table[:, 0])):
        raise ValueError(f"The response of {formula.text!r} is not one numeric column. Choose one that is.")
    return np.where(evaluated.missing, np.nan, floats("y", table[:, 0]))


def _named_terms(formula: Formula, terms: list[Term], names: list[list[str]]) -> Terms:
    """An interaction needs whichever of its lower-order terms the formula has."""
    keys = [set(keys_of(term)) for term in terms]
    needs = np.zeros((len(terms), len(terms)), bool)
    for place, higher in enumerate(keys):
        if len(higher) > 1:
            needs[place] = [lower < higher for lower in keys]
    columns = {}
    for term, keyed_names in zip(terms, names, strict=True):
        name = term_name(term, formula.variables)
        if name in columns:
            raise ValueError(f"The formula {formula.text!r} has two terms named {name}. Rename the column.")
        columns[name] = [spelled_out(keyed, formula.variables) for keyed in keyed_names]
    return Terms.of(columns, needs)


def _part_names(term: Term, part: Part, parts: Matrix) -> list[str]:
    at_base = [f"{key}{BASE}" for key in keys_of(term) if key not in part]
    if not part:
        return [":".join(at_base)]
    return [":".join([*at_base, name]) for name in parts.names(term_of(part))]


@dataclass(frozen=True)
class FormulaCoder:
    """Codes new rows with the levels, knots and means of the fitted ones."""

    formula: Formula
    terms: Terms
    intercept: bool
    transforms: dict[str, Transform]  # by key
    levels: dict[str, pd.Index]  # by key, of the factors
    layouts: list[_Layout]  # by term
    matrix: Matrix | None  # None where there are no terms
    parts: Matrix | None  # None where no term lacks any

    @classmethod
    def learn(
        cls,
        formula: Formula,
        frame: pd.DataFrame,
        wanted: np.ndarray,
        missing: Missing,
        *,
        intercept: bool,
        companions: Companions | None,
    ) -> tuple[Self, Coded]:
        """From the complete rows among those `wanted`. Notes in `missing` why others are dropped."""
        learnt = _learn_from_complete_rows(
            formula.variables | {_RESPONSE: formula.response}, frame, wanted, missing
        )
        rows = np.flatnonzero(learnt.kept)
        y = _response(learnt.evaluated[_RESPONSE], formula)
        values, levels, factors = _variables_in(rows, formula, learnt, frame.index)

        intercept = intercept and CONSTANT in formula.terms
        terms = [term for term in formula.terms if term.degree]
        if not terms:
            coder = cls(formula, Terms.of({}), intercept, learnt.transforms, levels, [], None, None)
            return coder, Coded(np.empty((len(rows), 0)), y, rows)
        matrix, columns = Matrix.learn([CONSTANT, *terms] if intercept else terms, values, len(rows))
        for key in values:
            if (found_levels := matrix.levels(key)) is not None:
                levels.setdefault(key, pd.Index(found_levels))

        names = [matrix.names(term) for term in terms]
        spans = [span_of(term, factors) for term in terms]
        lacking = lacking_parts(_named_terms(formula, terms, names), spans, intercept, companions)
        for own_names, span, own_lacking in zip(names, spans, lacking, strict=True):
            if not (own_names or own_lacking):  # a factor of one level is still a term
                own_lacking.append(span[0])
        parts = None
        part_columns: dict[Term, np.ndarray] = {}
        if any(lacking):
            parts, part_columns = Matrix.of_parts(
                [part for own in lacking for part in own], values, len(rows)
            )
            for term, own_names, own_lacking in zip(terms, names, lacking, strict=True):
                own_names.extend(name for part in own_lacking for name in _part_names(term, part, parts))

        layouts = [
            _Layout(term, [term_of(part) for part in own]) for term, own in zip(terms, lacking, strict=True)
        ]
        named = _named_terms(formula, terms, names)
        coder = cls(formula, named, intercept, learnt.transforms, levels, layouts, matrix, parts)
        return coder, Coded(_side_by_side(layouts, columns, part_columns), y, rows)

    def _frame(self, data: Any) -> pd.DataFrame:
        frame = as_frame(data)
        if frame is None:
            raise ValueError(
                f"The model has the formula {self.formula.text!r}. Give new rows as a data frame."
            )
        return frame

    def predictors(self, data: Any, needed: np.ndarray) -> np.ndarray:
        """(rows, p): the columns of the `needed` terms, and 0 in the others. NaN in an incomplete row."""
        frame = self._frame(data)
        X = np.zeros((len(frame), len(self.terms.columns)))
        layouts = [self.layouts[term] for term in np.flatnonzero(needed)]
        keys = dict.fromkeys(key for layout in layouts for key in keys_of(layout.term))
        evaluated = {key: self.transforms[key].on_new_rows(frame) for key in keys}
        for term, layout in zip(np.flatnonzero(needed), layouts, strict=True):
            for key in keys_of(layout.term):
                X[np.ix_(evaluated[key].missing, self.terms.owner == term)] = np.nan
        rows = np.flatnonzero(~np.isnan(X).any(1))
        if self.matrix is None or not layouts or not len(rows):
            return X

        values = {
            key: self._new_values(key, by_row.take(found.values, rows)) for key, found in evaluated.items()
        }
        columns = self.matrix.columns([layout.term for layout in layouts], values, len(rows))
        parts = dict.fromkeys(part for layout in layouts for part in layout.parts)
        part_columns = {} if self.parts is None else self.parts.columns(parts, values, len(rows))
        X[np.ix_(rows, needed[self.terms.owner])] = _side_by_side(layouts, columns, part_columns)
        return X

    def _new_values(self, key: str, values: Any) -> Any:
        name = self.formula.variables[key].name
        levels = self.levels.get(key)
        if levels is not None and by_row.is_declared_factor(values):
            level_codes(name, pd.Series(by_row.unwrapped(values)), levels)  # which refuses an unseen level
        return _ready(as_columns(values), name, levels)

    def response(self, frame: pd.DataFrame) -> np.ndarray:
        return _response(self.transforms[_RESPONSE].on_new_rows(frame), self.formula)


def _side_by_side(
    layouts: list[_Layout], columns: dict[Term, np.ndarray], part_columns: dict[Term, np.ndarray]
) -> np.ndarray:
    pieces = []
    for layout in layouts:
        pieces.append(columns[layout.term])
        pieces.extend(part_columns[part] for part in layout.parts)
    return np.hstack(pieces)
