"""Code a data frame by a formula."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..._blocks.terms import Terms
from ..arrays import as_frame, floats, holds_numbers
from ..missing import Missing
from ..spans import Companions
from . import values as by_row
from .expressions import Expression
from .layout import TermLayout
from .matrix import CONSTANT
from .parsing import Formula
from .running import Evaluated
from .transform import Transform
from .variables import Variables, new_values

_RESPONSE = "response"  # its key among the variables


class Coded(NamedTuple):
    """X in the rows in use, and the response in all the rows."""

    X: np.ndarray
    y_as_given: Any
    rows: np.ndarray


class _Learnt(NamedTuple):
    """By key, each variable's transform and its values in all the rows; and the rows that are complete."""

    transforms: dict[str, Transform]
    evaluated: dict[str, Evaluated]
    kept: np.ndarray


def _learn(variables: dict[str, Expression], frame: pd.DataFrame, kept: np.ndarray) -> _Learnt:
    transforms = {}
    evaluated = {}
    complete = kept.copy()
    for key, variable in variables.items():
        transforms[key], evaluated[key] = Transform.learn(variable, frame, kept)
        complete &= ~evaluated[key].missing
    return _Learnt(transforms, evaluated, complete)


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


def _response(evaluated: Evaluated, formula: Formula, has_classes: bool) -> Any:
    """Numbers; or, with classes, labels."""
    values = evaluated.values
    table = by_row.as_table(values)
    if has_classes and table.shape[1] == 1:
        labels = values if isinstance(values, pd.Series) else pd.Series(table[:, 0])
        return labels.mask(evaluated.missing)
    if by_row.is_declared_factor(values) or table.shape[1] != 1 or not holds_numbers(pd.Series(table[:, 0])):
        raise ValueError(
            f"The response of {formula.text!r} is not one numeric column. Choose one that is; "
            'or, for two labels, give family="binomial".'
        )
    return np.where(evaluated.missing, np.nan, floats("y", table[:, 0]))


@dataclass(frozen=True)
class FormulaCoder:
    """Codes new rows with the levels, knots and means of the fitted ones."""

    formula: Formula
    intercept: bool
    transforms: dict[str, Transform]  # by key
    levels: dict[str, pd.Index]  # by key, of the factors
    layout: TermLayout
    has_classes: bool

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
        has_classes: bool,
    ) -> tuple[Self, Coded]:
        """From the complete rows among those `wanted`. Notes in `missing` why others are dropped."""
        expressions = formula.variables | {_RESPONSE: formula.response}
        learnt = _learn_from_complete_rows(expressions, frame, wanted, missing)
        rows = np.flatnonzero(learnt.kept)
        y = _response(learnt.evaluated[_RESPONSE], formula, has_classes)
        variables = Variables.of(formula, learnt.evaluated, rows, frame.index)

        intercept = intercept and CONSTANT in formula.terms
        layout, X = TermLayout.learn(formula, variables, intercept, companions)
        levels = layout.matrix.levels() | variables.levels
        return cls(formula, intercept, learnt.transforms, levels, layout, has_classes), Coded(X, y, rows)

    @property
    def terms(self) -> Terms:
        return self.layout.terms

    def predictors(self, data: Any, needed: np.ndarray) -> np.ndarray:
        """(rows, p): the columns of the `needed` terms, and 0 in the others. NaN in an incomplete row."""
        frame = as_frame(data)
        if frame is None:
            raise ValueError(
                f"The model has the formula {self.formula.text!r}. Give new rows as a data frame."
            )
        X = np.zeros((len(frame), len(self.terms.columns)))
        evaluated: dict[str, Evaluated] = {}
        for term in np.flatnonzero(needed).tolist():
            for key in self.layout.keys(term):
                if key not in evaluated:
                    evaluated[key] = self.transforms[key].on_new_rows(frame)
                X[np.ix_(evaluated[key].missing, self.terms.owner == term)] = np.nan
        complete = np.flatnonzero(~np.isnan(X).any(1))
        if not needed.any() or not len(complete):
            return X

        values = {}
        for key, found in evaluated.items():
            name = self.formula.variables[key].name
            values[key] = new_values(by_row.take(found.values, complete), name, self.levels.get(key))
        X[np.ix_(complete, needed[self.terms.owner])] = self.layout.columns(needed, values, len(complete))
        return X

    def response(self, frame: pd.DataFrame) -> Any:
        return _response(self.transforms[_RESPONSE].on_new_rows(frame), self.formula, self.has_classes)
