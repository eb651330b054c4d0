"""A fitted model's predictions of new rows, and their variances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._blocks.block import Rows
from .._blocks.fits import Fits
from .._engine.constant import Constant
from .._engine.fork import survives_fork
from .._engine.target import RunsOn, job
from .._families.base import Family
from .._input.arrays import as_frame
from .._input.design import Coder, new_rows
from .._input.offsets import OffsetSource
from .._input.own_columns import OwnColumns, OwnTable
from .._linear.fits import LinearFits


@dataclass(frozen=True)
class Predictor:
    """Predicts new rows from the columns of the model's terms."""

    coder: Coder
    own_columns: OwnColumns | None
    column_units: np.ndarray | None
    origin: np.ndarray  # (1, p)
    fits: Fits
    chosen: np.ndarray  # (T,)
    runs_on: RunsOn
    weights_column: str | None
    family: Family
    offset_source: OffsetSource
    transform: np.ndarray | None  # (q, k): a fixed model's coefficients, from independent unit effects

    def linear(self, X: Any, offset: Any = None) -> np.ndarray:
        """On the scale of the link."""
        linear = self._without_offset(X)
        offset = self.offset_source.of_new_rows(X, offset, len(linear), "predict its offset=")
        return linear if offset is None else linear + offset

    def mean(self, linear: Any) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.family.mean(np, linear)

    def _without_offset(self, X: Any) -> np.ndarray:
        if self.own_columns is not None:
            table = self.own_columns.of_new_rows(X)
            return self._by_its_own_method(np.empty((len(table), 0)), table)
        X = new_rows(self.coder, X, self.chosen, self.column_units)
        if isinstance(self.fits, LinearFits):
            coef = self.fits.coef[0, :, 0]
            used = np.flatnonzero(coef[1:])  # so that a value missing from another column does no harm
            return (X[:, used] - self.origin[0, used]) @ coef[1 + used] + coef[0]
        complete = ~np.isnan(X).any(1)
        predicted = np.full(len(X), np.nan)
        predicted[complete] = self._by_its_own_method(X[complete])
        return predicted

    @survives_fork
    def _by_its_own_method(self, X: np.ndarray, table: OwnTable | None = None) -> np.ndarray:
        rows = Rows(self.origin, Constant(X[None]), table=table)
        with job(runs_on=self.runs_on):
            return np.asarray(self.fits.linear_predictor(rows, self.family))[0, 0, :, 0]

    def unit_variances(self, X: Any) -> np.ndarray:
        """Of a fixed model's predictions, for s = 1."""
        assert self.transform is not None
        X = new_rows(self.coder, X, self.chosen, self.column_units)
        used = np.flatnonzero(self.transform[1:].any(1))
        effects = (X[:, used] - self.origin[0, used]) @ self.transform[1 + used] + self.transform[0]
        return (effects**2).sum(1)

    def weights_in(self, X: Any) -> pd.Series | None:
        """The new rows' column of the name that the weights had."""
        frame = as_frame(X)
        return frame[self.weights_column] if frame is not None and self.weights_column in frame else None
