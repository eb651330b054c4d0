"""Read a column of text as numbers, where all of its cells agree on how they are written."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import numerals, suspects
from .marks import Marks
from .missing import Codes
from .numerals import MARKS, OTHER_MARK, Text
from .refusal import PerhapsFactor

_MOST_NUMBERS_AMONG_LEVELS = 10


@dataclass(frozen=True)
class Numbers:
    """A column's values, with NaN where they are missing, and what the user should know of the reading."""

    values: np.ndarray
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Spellings:
    """The distinct cells of a column that are not missing, in order of appearance."""

    text: pa.Array
    places: np.ndarray  # of each row's cell in `text`; -1 if it is missing
    rows: pd.Index
    where: str

    @classmethod
    def of(cls, cells: Text, rows: pd.Index, where: str) -> Self:
        distinct = pc.unique(cells).drop_null()
        places = pc.index_in(cells, distinct).fill_null(-1).to_numpy(zero_copy_only=False)
        return cls(distinct, places, rows, where)

    def located(self, among: np.ndarray) -> str:
        """The first of those cells, and its place in the file."""
        first = int(among.argmax())
        row = self.rows[(self.places == first).argmax()]
        return f"{self.where}, row {row}: {self.text[first].as_py()!r}"

    def counts(self) -> np.ndarray:
        return np.bincount(self.places[self.places >= 0], minlength=len(self.text))


def read(text: Text, rows: pd.Index, where: str, marks: Marks, codes: Codes) -> Numbers | None:
    """None if the column holds words rather than numbers."""
    bare = _bare(text, marks)
    if bare is None:  # only then is it worth looking for missing values
        text = pc.if_else(codes.words_among_numbers(text), None, text)
        bare = _bare(text, marks)
    if bare is not None:
        return None if np.isnan(bare).all() else Numbers(bare)

    if len(codes.numbers):  # -200 among percentages has no unit, and need not agree with them
        text = pc.if_else(codes.declared(text), None, text)
    spellings = _Spellings.of(text, rows, where)
    if not len(spellings.text) or not _meant_as_numbers(spellings):
        return None
    found = _agreed(spellings, marks)
    by_row = np.where(spellings.places < 0, np.nan, found.values[spellings.places])
    return Numbers(by_row, found.notes)


def _bare(text: Text, marks: Marks) -> np.ndarray | None:
    """The values, in the usual case that they need no closer look."""
    return None if marks.mixed else numerals.plain(text, marks.likely)


def _meant_as_numbers(spellings: _Spellings) -> bool:
    """Numbers with a few slips in them are not a factor."""
    numbers = numerals.valid_somehow(spellings.text)
    alike = numbers | (numerals.resembling(spellings.text) & ~suspects.dates(spellings.text))
    counts = spellings.counts()
    return counts[alike].sum() >= counts[~alike].sum() or numbers.sum() > _MOST_NUMBERS_AMONG_LEVELS


def _agreed(spellings: _Spellings, marks: Marks) -> Numbers:
    """The value of each spelling, under the one decimal mark that suits them all."""
    readings = {mark: numerals.values(spellings.text, mark) for mark in MARKS}
    counts = spellings.counts()
    mark = min(marks.possible, key=lambda mark: counts[np.isnan(readings[mark])].sum())
    values = readings[mark]
    others = readings[OTHER_MARK[mark]]
    if np.isnan(values).any():
        raise _stray(spellings, np.isnan(values), others, mark)
    _require_one_unit(spellings)

    if marks.given:
        return Numbers(values)
    if marks.certain is None:
        _require_one_reading(spellings, with_point=readings["."], with_comma=readings[","])
    surprising = np.abs(values) > np.abs(others)  # a mark was taken to separate thousands
    if marks.mixed and mark != marks.customary:
        surprising |= np.isnan(others)
    if not surprising.any():
        return Numbers(values)
    first = surprising.argmax()
    note = f"{spellings.text[first].as_py()!r} is read as {numerals.spelled(values[first])}."
    return Numbers(values, (note,))


def _require_one_reading(spellings: _Spellings, with_point: np.ndarray, with_comma: np.ndarray) -> None:
    """Refuse a column that suits both marks, unless they give the same values."""
    if np.isnan(with_point).any() or np.isnan(with_comma).any():
        return
    differ = with_point != with_comma
    if differ.any():
        first = differ.argmax()
        raise PerhapsFactor(
            f"{spellings.located(differ)} is {numerals.spelled(with_point[first])} if the decimal mark is a "
            f"point and {numerals.spelled(with_comma[first])} if it is a comma, and the file does not "
            "settle which.",
            "Say which with --decimal . or --decimal , (a point or a comma).",
        )


def _stray(spellings: _Spellings, unread: np.ndarray, others: np.ndarray, mark: str) -> PerhapsFactor:
    """The refusal of the first `unread` spelling. `others` are the values under the other mark."""
    if np.isnan(others[unread.argmax()]):
        return PerhapsFactor(
            f"{spellings.located(unread)} is not a number. Correct it.",
            "If it stands for a missing value, declare it with --missing.",
        )
    problem = f"{spellings.located(unread)} is not a number with {mark!r} as the decimal mark."
    if np.isnan(others).any():
        return PerhapsFactor(f"{problem} Write the whole column with one mark.")
    return PerhapsFactor(problem, f"Give --decimal {OTHER_MARK[mark]} if that is the file's mark.")


def _require_one_unit(spellings: _Spellings) -> None:
    units = numerals.units(spellings.text)
    kinds, names = pd.factorize(units)
    if len(names) > 1:
        usual = np.bincount(kinds, spellings.counts()).argmax()
        example = spellings.text[int((kinds == usual).argmax())].as_py()
        raise PerhapsFactor(
            f"{spellings.located(kinds != usual)} is not in the same unit as {example!r}. "
            "Write the whole column in one unit."
        )
    bracketed = numerals.matches(spellings.text, r"^\(")
    if bracketed.all() and not names[0]:
        raise PerhapsFactor(
            f"{spellings.located(bracketed)} may be a label or a negative number, since every cell is in "
            "brackets. Write numbers without them."
        )
