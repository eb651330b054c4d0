"""What the reader of any format gives: named columns, which are not yet numbers or factors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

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

    @classmethod
    def of_text(cls, names: list[str], columns: list[Text], rows: np.ndarray, marks: Marks) -> Self:
        index = pd.Index(rows)
        return cls(names, [text_series(column, index) for column in columns], marks)
