"""Columns that can be read, but are unlikely to be meant as predictors."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._input.factors import FEWEST_ROWS_TO_JUDGE, too_many_levels
from . import numerals
from .numerals import Text
from .refusal import PerhapsFactor

_DATES = (
    r"\d{1,4}[-/.](?:\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}",
    r"\d{4}-\d\d$",
    r"\d{8}(?:T\d\d|[ _]\d\d:?\d\d)",
    r"\d{1,2}:\d\d",
    r"\d{1,2} [A-Za-z]{3,9} \d{4}",
    r"[A-Za-z]{3,9} \d{1,2}, \d{4}",
    r"-?\d+ days \+?\d\d:",
)
_IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?(id|no|nr|number)|case|row|rownames?|index|obs|subject|patient|#)|.*[a-z]I[Dd]"
)
_MOST_LEVELS = 100  # however many rows there are, since more would make a command slow


def dates(text: Text) -> np.ndarray:
    """Which cells start as a date or a time does."""
    return numerals.matches(text, f"^(?:{'|'.join(_DATES)})")


def _nearly_all_differ(distinct: int, known: int) -> bool:
    return known >= FEWEST_ROWS_TO_JUDGE and distinct > 0.9 * known


def check_numbers(name: str, column: pd.Series, where: str) -> None:
    if not _IDENTIFIER.fullmatch(name):
        return
    known = column.dropna()
    if (known % 1 == 0).all() and _nearly_all_differ(known.nunique(), len(known)):
        raise PerhapsFactor(f"{where} looks like an identifier. Rename it if it is a measurement.")


def check_factor(column: pd.Series, where: str) -> None:
    known = column.dropna()
    levels = pa.array(list(column.cat.categories), pa.string())
    size = "1 level" if len(levels) == 1 else f"{len(levels)} levels in {len(known)} rows"
    if dates(levels)[known.cat.codes].mean() > 0.5:
        raise PerhapsFactor(
            f"{where} holds dates or times, such as {known.iloc[0]}, and would be a factor of {size}. "
            "Convert them to numbers."
        )
    if _nearly_all_differ(len(levels), len(known)):
        raise PerhapsFactor(f"{where} looks like an identifier, with {size}. Group its values.")
    if len(levels) > _MOST_LEVELS or too_many_levels(len(levels), len(known)):
        raise PerhapsFactor(
            f"{where} would be a factor of {size}, such as {known.iloc[0]!r}. Group its values."
        )
