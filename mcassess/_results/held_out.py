"""`kfold`'s held-out predictions, as a frame."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .._input.design import Design
from .._methods.cross_validation import ALWAYS_KEPT, MOST_KEPT
from .._methods.outcome import Findings


@dataclass(frozen=True)
class HeldOutPredictions:
    """With what places them among the rows as given."""

    values: np.ndarray | None  # (R, S, n, repeats); None if they were too many to keep
    count: int
    used: np.ndarray
    index: pd.Index | None
    steps: np.ndarray | None

    @classmethod
    def of(cls, findings: Findings, design: Design, steps: np.ndarray | None) -> Self | None:
        if "kfold" not in findings.outcomes:
            return None
        values = findings.outcomes["kfold"].predictions
        if values is not None:
            values = np.moveaxis(design.on_the_responses_scale(np.moveaxis(values, 2, 0)), 0, 2)
        given = design.given
        return cls(values, given.count, given.used, given.index, steps)

    @property
    def by_row(self) -> np.ndarray:
        """(n, S, columns)."""
        if self.values is None:
            raise ValueError(
                f"The held-out predictions were not kept: the limit is {ALWAYS_KEPT} a row, or {MOST_KEPT:,} "
                "in "
                "all. Give fewer repeats, or a procedure that selects one model."
            )
        _, S, n, _ = self.values.shape
        return self.values.transpose(2, 1, 3, 0).reshape(n, S, -1)

    def to_frame(self) -> pd.DataFrame:
        by_row = self.by_row
        values = np.full((self.count, by_row[0].size), np.nan)
        values[self.used] = by_row.reshape(len(by_row), -1)
        columns: pd.Index = pd.RangeIndex(by_row.shape[2], name="repeat")
        if self.steps is not None:
            columns = pd.MultiIndex.from_product([pd.Index(self.steps, name="step"), columns])
        return pd.DataFrame(values, self.index, columns)
