"""A user's data, checked and coded; and new rows or responses to go with them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.block import Block, Sample
from .._blocks.terms import Terms
from .._engine.batches import chunks
from . import sizes
from .arrays import as_frame, checked_weights, floats, per_row, refuse_infinity
from .given import GivenRows, index_of, require_aligned
from .missing import Missing
from .offsets import OffsetSource
from .own_columns import OwnColumns, OwnTable, rows_of
from .response import ResponseCoder


class Coder(Protocol):
    """Codes new rows as the fitted ones were."""

    @property
    def terms(self) -> Terms: ...

    def predictors(self, data: Any, needed: np.ndarray) -> np.ndarray:
        """(rows, p): the columns of the `needed` terms, NaN where they are missing, and 0 in the others."""

    def response(self, frame: pd.DataFrame) -> Any: ...


class TestSet(NamedTuple):
    """Its complete rows, coded as the design's."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    table: OwnTable | None
    offset: np.ndarray | None  # unless it has been taken off y


@dataclass(frozen=True, eq=False)
class Design:
    """The rows in use, coded as float64 columns in the sample's units."""

    X: np.ndarray
    y: np.ndarray
    sample: Sample
    coder: Coder
    given: GivenRows
    n_dropped: int  # for missing values; rows of weight 0 are left out too, but not counted
    missing: dict[str, int]  # by column
    response: str
    weights_column: str | None
    only_variable: tuple[str, np.ndarray] | None  # where a formula reads one numeric predictor
    table: OwnTable | None = None  # a copy of the user's own columns, for a procedure that takes those
    response_coder: ResponseCoder = field(default_factory=ResponseCoder)
    response_note: str | None = None
    offset: np.ndarray | None = None  # for a Gaussian response, it has been taken off y
    offset_source: OffsetSource = field(default_factory=OffsetSource)

    @property
    def own_columns(self) -> OwnColumns | None:
        return None if self.table is None else OwnColumns.of(self.table)

    def block(self, keys: np.ndarray | None = None) -> Block:
        return Block.of_data(
            self.sample,
            self.X[None],
            self.y[None],
            keys,
            self.table,
            self.offset if self.sample.has_offset else None,
        )

    def on_the_responses_scale(self, linear: np.ndarray) -> np.ndarray:
        """From the (n, ...) linear predictors of its block."""
        if self.offset is not None and not self.sample.has_offset:
            return (linear.T + self.offset).T
        with np.errstate(all="ignore"):
            return self.sample.family.mean(np, linear)

    def copied(self) -> Self:
        """Sharing nothing with the user's data, which they may go on to change."""
        given = GivenRows(self.given.count, self.given.used)
        return replace(self, X=self.X.copy(), y=self.y.copy(), given=given)

    def standard_deviations(self) -> np.ndarray:
        """Of the columns as given, by the rows' weights."""
        share = self.sample.weights / self.sample.total_weight
        means = share @ self.X
        squares = sum(share[rows] @ (self.X[rows] - means) ** 2 for rows in chunks(len(share), len(means)))
        return self.sample.as_given(np.sqrt(squares))

    def only_predictor(self) -> tuple[str, np.ndarray] | None:
        """Its name and values, if the columns all stem from one."""
        if self.sample.p == 1:
            return self.sample.terms.columns[0], self.sample.as_given(self.X)[:, 0].copy()
        return self.only_variable

    def test_set(self, test: Any, needed: np.ndarray) -> TestSet:
        """From a frame; or (X, y), and then any weights and offset. Only the `needed` terms must be there."""
        frame = as_frame(test)
        if frame is None and not (isinstance(test, tuple | list) and len(test) in (2, 3, 4)):
            raise ValueError(f"test={checks.brief(test)} is not allowed: give a frame, or (X_test, y_test).")
        given_X = test[0] if frame is None else frame
        table = None if self.own_columns is None else self.own_columns.of_new_rows(given_X)
        if table is None:
            X = new_rows(self.coder, given_X, needed, self.sample.column_units)
        else:
            X = np.zeros((len(table), self.sample.p))
        if frame is None:
            require_aligned("The test set's y", index_of(test[1]), index_of(given_X))
        given_y = test[1] if frame is None else self.coder.response(frame)
        y = per_row("The test set's y", self.response_coder("The test set's y", given_y), len(X))
        given_offset = test[3] if frame is None and len(test) == 4 else None
        offset = self.offset_source.of_new_rows(
            given_X, given_offset, len(X), "test=(X, y, weights or None, offset)"
        )
        refuse_infinity("The test set's y", y[:, None], [self.response])
        sizes.require_ordinary("The test set's y", y)
        weights = self._test_weights(test if frame is None else [frame], len(y))

        terms = self.sample.terms
        missing = Missing(len(y), "test rows")
        missing.note_columns(terms.names, terms.touched(np.isnan(X)))
        missing.note(self.response, np.isnan(y))
        missing.note(self.weights_column or "weights", np.isnan(weights))
        if offset is not None:
            missing.note(self.offset_source.column or "offset", np.isnan(offset))
        used = missing.complete_among(weights > 0)
        missing.warn()
        self.sample.family.check_values(y[used])
        if offset is not None and not self.sample.has_offset:
            y = y - offset
            offset = None
        return TestSet(
            X[used],
            y[used],
            weights[used],
            None if table is None else rows_of(table, np.flatnonzero(used)),
            None if offset is None else offset[used],
        )

    def _test_weights(self, test: Any, count: int) -> np.ndarray:
        if len(test) > 2 and test[2] is not None:
            require_aligned("The test set's weights", index_of(test[2]), index_of(*test[:2]))
            return checked_weights(test[2], count)
        frame = as_frame(test[0])
        if frame is not None and self.weights_column in frame:
            return checked_weights(frame[self.weights_column], count)
        if np.ptp(self.sample.weights):
            remedy = (
                "test=(X, y, weights)"
                if self.weights_column is None
                else f"them a column {self.weights_column!r}"
            )
            checks.warn(
                f"The test rows have no weights, so they count equally in their score. Give {remedy}."
            )
        return np.ones(count)

    def new_responses(self, name: str, value: Any) -> np.ndarray:
        """(B, n) from (n,) or (B, n) values for the rows as given."""
        given = self.given
        Y = np.atleast_2d(floats(name, value))
        if isinstance(value, pd.DataFrame) and Y.shape != (given.count, 1):
            require_aligned(name, value.columns, given.index)
        else:
            require_aligned(name, index_of(value), given.index)
        if Y.shape == (given.count, 1):
            Y = Y.T
        if Y.ndim != 2 or Y.shape[1] != given.count or not len(Y):
            raise ValueError(f"{name} has shape {np.shape(value)}. Give new responses as (B, {given.count}).")
        if len(given.used) < given.count:
            Y = Y[:, given.used]
        if not np.isfinite(Y).all():
            raise ValueError(f"{name} holds missing or infinite values. Give finite responses.")
        self.sample.family.check_values(Y.ravel())
        if self.offset is not None and not self.sample.has_offset:
            return Y - self.offset
        return Y


def new_rows(coder: Coder, X: Any, needed: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    """Coded, and in the columns' units."""
    coded = coder.predictors(X, needed)
    refuse_infinity("The new X", coded, coder.terms.columns)
    return coded if units is None else coded / units
