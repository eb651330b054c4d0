"""A grid of text, from a text file or a sheet."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .numerals import Text


def filled(column: Text) -> np.ndarray:
    """Which cells are not empty."""
    return pc.binary_length(column).to_numpy(zero_copy_only=False) > 0


@dataclass(frozen=True)
class Cells:
    """Columns of text without padding or blank rows."""

    columns: list[Text]
    rows: np.ndarray  # their numbers in the file, from 1

    @classmethod
    def of(cls, columns: list[Text], first_row: int = 1, padded: bool = True) -> Self:
        if padded:
            columns = [pc.utf8_trim_whitespace(column) for column in columns]
        n_rows = len(columns[0]) if columns else 0
        has_text = np.zeros(n_rows, bool)
        for column in columns:
            has_text |= filled(column)
            if has_text.all():
                break
        return cls(columns, first_row + np.arange(n_rows)).only(has_text)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> Self:
        return cls.of([pa.array(column, pa.string()) for column in frame.to_numpy(object).T])

    def only(self, wanted: np.ndarray) -> Self:
        if wanted.all():
            return self
        mask = pa.array(wanted)
        return type(self)([column.filter(mask) for column in self.columns], self.rows[wanted])

    def below(self, row: int) -> Self:
        return self.only(self.rows > row)
