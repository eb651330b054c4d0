"""A factor's levels, and the refusal of text that is unlikely to be meant as a factor."""

import re
from collections import Counter

import numpy as np
import pandas as pd
from pandas.api import types

from .._basics import checks

FEWEST_ROWS_TO_JUDGE = 5  # in fewer, any column may differ in every row
_MOST_CODES = 12  # more distinct numbers than this, held as text, may well be measurements
_MOST_SPARSE_LEVELS = 20
_NUMBER_WITH_UNIT = re.compile(r"\W*\d[\d.,' ]*(?:[eE][+-]?\d+)?\s*(\D*)")
_AS_FACTOR = "If it is a factor, make it categorical with .astype('category')"


def levels_of(name: str, column: pd.Series) -> pd.Index:
    """Of a column that does not hold numbers."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        _refuse_unlikely_factor(name, column)
    levels = pd.Categorical(column).remove_unused_categories().categories
    folded = pd.Index([str(level).casefold() for level in levels])
    if folded.has_duplicates:
        alike = ", ".join(repr(level) for level in levels[folded.duplicated(keep=False)])
        checks.warn(f"Levels of {name!r} differ only by case, and are kept apart: {alike}.")
    return levels


def level_codes(name: str, column: pd.Series, levels: pd.Index) -> np.ndarray:
    """Each row's place among the levels, or -1 where it is missing. An unseen level is refused."""
    codes = levels.get_indexer(column)
    unseen = (codes < 0) & column.notna().to_numpy()
    if unseen.any():
        raise ValueError(
            f"Column {name!r} has the level {column[unseen].iloc[0]!r}, which the fitted data do not. "
            f"Use one of {checks.brief(list(levels))}."
        )
    return codes


def too_many_levels(n_levels: int, n_rows: int) -> bool:
    """Whether there are more than a few, and a level has under two rows on average."""
    return n_levels > max(_MOST_SPARSE_LEVELS, n_rows / 2)


def _refuse_unlikely_factor(name: str, column: pd.Series) -> None:
    """For a column that is neither numbers nor categories."""
    if types.infer_dtype(column, skipna=True).startswith(("date", "time", "period")):
        raise ValueError(f"Column {name!r} holds dates or times. Convert it to numbers, or drop it.")
    known = column.dropna()
    levels = pd.Series(known.unique())
    words = levels[pd.to_numeric(levels, errors="coerce").isna()]
    stray = known[known.isin(words)]
    if 0 < len(stray) < len(known) / 2:
        raise ValueError(
            f"Column {name!r} holds numbers, but row {stray.index[0]} has {stray.iloc[0]!r}. "
            "Correct that cell, or make the column categorical if it is a factor."
        )
    if _look_like_measurements(levels):
        raise ValueError(
            f"Column {name!r} holds {len(levels):,} different numbers as text, such as {known.iloc[0]!r}. "
            f"If they are measurements, convert them with pd.to_numeric, without any unit. {_AS_FACTOR}."
        )
    if len(levels) == len(known) >= FEWEST_ROWS_TO_JUDGE:
        raise ValueError(
            f"Column {name!r} has different text in every row, such as {known.iloc[0]!r}. "
            "Convert it to numbers, or drop it if it is an identifier."
        )
    if too_many_levels(len(levels), len(known)):
        raise ValueError(
            f"Column {name!r} has {len(levels):,} levels in {len(known):,} rows, such as {known.iloc[0]!r}. "
            f"Drop it if it is an identifier. {_AS_FACTOR}."
        )


def _look_like_measurements(levels: pd.Series) -> bool:
    """Whether many of them, and most, are numbers in one unit."""
    matches = (_NUMBER_WITH_UNIT.fullmatch(level) for level in levels.astype(str))
    units = Counter(match[1] for match in matches if match)
    return max(units.values(), default=0) > max(_MOST_CODES, len(levels) / 2)
