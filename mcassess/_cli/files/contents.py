"""What the reader of any format gives: named columns, which are not yet numbers or factors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import pandas as pd
import pyarrow as pa

from .cells import Cells, filled
from .marks import Marks
from .numerals import Text

TEXT = pd.ArrowDtype(pa.string())


def text_series(text: Text, rows: pd.Index) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(text), rows, copy=False)


@dataclass(frozen=True)
class Contents:
    """A file's columns, indexed by the rows' numbers in it. Text has the type TEXT, and no padding."""

    names: list[str]
    columns: list[pd.Series]
    marks: Marks
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by column, then by code
    row_names: pd.Series | None = None  # a first column without a name, which is no predictor

    @classmethod
    def of_text(cls, names: dict[int, str], columns: list[Text], body: Cells, marks: Marks) -> Self:
        """`names` and `columns` are those of the body's columns that hold data, by their places."""
        index = pd.Index(body.rows)
        has_row_names = 0 not in names and filled(body.columns[0]).any()
        row_names = text_series(body.columns[0], index) if has_row_names else None
        return cls(
            list(names.values()),
            [text_series(column, index) for column in columns],
            marks,
            row_names=row_names,
        )
