"""One checked `Design` from whatever form the data came in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._engine import checks
from .arrays import as_frame, floats, label_codes, per_row
from .block import Block, Rows, Setting
from .columns import ColumnCoder
from .terms import Terms


@dataclass(frozen=True, eq=False)
class Design:
    """The rows in use, coded as float64 columns."""

    X: np.ndarray
    y: np.ndarray
    setting: Setting
    coder: Any  # a ColumnCoder or FormulaCoder, for new rows
    rows: np.ndarray  # where these stand among the rows as given
    n_given: int
    n_dropped: int  # for missing values; rows of weight 0 are left out too, but not counted
    response: str
    only_variable: tuple[str, np.ndarray] | None  # where a formula reads one numeric predictor

    def block(self, keys: np.ndarray | None = None) -> Block:
        return Block.of_data(
            self.setting, Rows.about_means(self.X[None], self.y[None], self.setting), self.y[None], keys
        )

    def only_predictor(self) -> tuple[str, np.ndarray] | None:
        """Its name and values, if the columns all stem from one."""
        if self.setting.p == 1:
            return self.setting.terms.columns[0], self.X[:, 0].copy()
        return self.only_variable

    def test_set(self, test: Any) -> tuple[np.ndarray, np.ndarray]:
        frame = as_frame(test)
        if frame is not None:
            X, y = new_rows(self.coder, frame), self.coder.response(frame)
        else:
            X = new_rows(self.coder, test[0])
            y = per_row("The test set's y", floats("The test set's y", test[1]), len(X))
        _refuse_infinity("The test set's y", y[:, None], [self.response])
        complete = ~(np.isnan(X).any(1) | np.isnan(y))
        report_dropped(len(y) - complete.sum(), len(y), "test rows")
        return X[complete], y[complete]

    def new_responses(self, name: str, value: Any) -> np.ndarray:
        """(B, n) from (n,) or (B, n) values for the rows as given."""
        Y = np.atleast_2d(floats(name, value))
        Y = Y.T if Y.shape == (self.n_given, 1) else Y
        if Y.ndim != 2 or Y.shape[1] != self.n_given or not len(Y):
            raise ValueError(
                f"{name} has shape {np.shape(value)}. Give new responses as (B, {self.n_given})."
            )
        Y = Y if len(self.rows) == self.n_given else Y[:, self.rows]
        if not np.isfinite(Y).all():
            raise ValueError(f"{name} holds missing or infinite values. Give finite responses.")
        return Y


def new_rows(coder: Any, X: Any) -> np.ndarray:
    coded = coder.predictors(X)
    _refuse_infinity("The new X", coded, coder.terms.columns)
    return coded


def report_dropped(dropped: int, given: int, what: str = "rows") -> None:
    if dropped == given:
        raise ValueError(
            f"There are no complete {what} among the {given} given. Supply rows without missing values."
        )
    if dropped:
        checks.warn(f"Dropped {dropped} of {given} {what} for missing values.")


def _refuse_infinity(name: str, X: np.ndarray, columns: Any) -> None:
    if np.isinf(X).any():
        row, column = np.argwhere(np.isinf(X))[0]
        raise ValueError(
            f"{name} is infinite in column {columns[column]!r}, row {row} (from 0). "
            "Correct the value, or set it to NaN to drop the row."
        )


def _require_aligned(X: Any, **others: Any) -> None:
    for name, other in others.items():
        if isinstance(X, pd.DataFrame | pd.Series) and isinstance(other, pd.DataFrame | pd.Series):
            shuffled = (
                len(X) == len(other) and not X.index.equals(other.index) and other.index.isin(X.index).all()
            )
            if shuffled:
                raise ValueError(
                    f"{name} has the same index labels as the data, but in another order. "
                    "Reorder it with .loc, or pass .to_numpy() to pair the rows by position."
                )


def _column(frame: pd.DataFrame | None, name: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if frame is None:
        raise ValueError(
            f"{name}={value!r} names a column, but X is not a data frame. Give the values themselves."
        )
    return frame[checks.one_of(name, value, list(frame.columns))]


def checked_weights(weights: Any, n: int) -> np.ndarray:
    if weights is None:
        return np.ones(n)
    weights = per_row("weights", floats("weights", weights), n)
    bad = np.flatnonzero((weights < 0) | np.isinf(weights))
    if len(bad):
        raise ValueError(
            f"weights is {weights[bad[0]]} in row {bad[0]} (from 0). Give finite weights of 0 or more."
        )
    if n and not (weights > 0).any():
        raise ValueError("weights has no positive value. Give at least one row a positive weight.")
    return weights


def matrix(name: str, X: Any) -> np.ndarray:
    array = floats(name, X)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {array.shape}. Give a table of shape (rows, columns).")
    return array[:, None] if array.ndim == 1 else array


def predictor_frame(X: Any) -> pd.DataFrame | None:
    return as_frame(X.to_frame(X.name or "x1") if isinstance(X, pd.Series) else X)


def prepare(
    X: Any, y: Any, intercept: bool, weights: Any = None, groups: Any = None, sigma2: float | None = None
) -> Design:
    """Take (X, y), (frame, "name") or ("formula", frame)."""
    intercept = checks.flag("intercept", intercept)
    sigma2 = None if sigma2 is None else checks.number("sigma2", sigma2)
    text = X if isinstance(X, str) else None
    frame = predictor_frame(X) if text is None else as_frame(y)
    if text is not None and frame is None:
        raise ValueError(
            f"The formula {text!r} needs a data frame as the second argument, not {type(y).__name__}."
        )
    _require_aligned(X if text is None else y, y=y, weights=weights, groups=groups)
    reserved = [value for value in (y, weights, groups) if isinstance(value, str)]
    target = y if isinstance(y, str) else None
    y, weights, groups = (
        _column(frame, "y", y),
        _column(frame, "weights", weights),
        _column(frame, "groups", groups),
    )
    X = matrix("X", X) if frame is None else frame
    n = len(X)
    if not n:
        raise ValueError("X has no rows. Give at least one.")
    weights = checked_weights(weights, n)
    missing = np.isnan(weights)
    if text is None:
        response = str(getattr(y, "name", None) or "y")
        y = per_row("y", floats("y", y), n)
        missing |= np.isnan(y)
    if frame is None:
        if (unknown := np.isnan(X)).any():  # which is far quicker than row by row
            missing |= unknown.any(1)
    else:
        if text is None:
            frame = frame.drop(columns=reserved)
        else:
            from . import formula

            parsed, used = formula.parse(text, frame, reserved)
            frame = frame[used]
        absent = frame.isna()
        if absent.all().any():
            raise ValueError(f"Column {absent.all().idxmax()!r} has no values. Drop it.")
        missing |= absent.to_numpy().any(1)

    coder: Any
    while True:  # again if a formula's functions gave NaN, so that the coding sees final rows only
        rows = np.flatnonzero(~missing & (weights > 0))
        if not len(rows):
            report_dropped(n, n)
        used_rows = slice(None) if len(rows) == n else rows
        if frame is None:
            coder, X, y = ColumnCoder(Terms.numbered(X.shape[1]), {}, False), X[used_rows], y[used_rows]
        elif text is None:
            coder = ColumnCoder.learn(part := frame.iloc[used_rows], intercept, target)
            X, y = coder.predictors(part), y[used_rows]
        else:
            coder, X, y = formula.FormulaCoder.learn(text, parsed, frame.iloc[used_rows], intercept)
            intercept, response = coder.intercept, coder.target
            undefined = np.isnan(X).any(1) | np.isnan(y)
            missing[rows[undefined]] = True
            if undefined.any():
                continue
        break
    for name, values, names in (("X", X, coder.terms.columns), ("y", y[:, None], [response])):
        if np.isinf(values).any():
            as_given = np.zeros((n, len(names)))
            as_given[rows] = values
            _refuse_infinity(name, as_given, names)
    report_dropped(int(missing.sum()), n)
    units = None if groups is None else label_codes("groups", groups, n, rows)
    if units is not None and not units.any():
        raise ValueError("groups has one label only, so nothing can be left out. Give at least two groups.")
    setting = Setting(coder.terms, intercept, weights[rows], units, sigma2)
    only = None
    if text is not None and frame is not None and len(coder.reads[1]) == 1:
        (name,) = coder.reads[1]
        only = (name, frame[name].to_numpy()[rows]) if frame[name].dtype.kind in "fiu" else None
    return Design(X, y, setting, coder, rows, n, int(missing.sum()), response, only)
