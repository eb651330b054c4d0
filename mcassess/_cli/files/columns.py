"""One column of a file as numbers or as a factor, according to its use."""

import enum
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from . import levels, numerals, numeric, suspects
from .contents import TEXT
from .marks import Marks
from .missing import Codes, described
from .refusal import PerhapsFactor, Refusal

_MOST_LABELS_SHOWN = 3


class Use(enum.Enum):
    """What a column is wanted as."""

    PREDICTOR = enum.auto()  # numbers or a factor, as its cells suggest, if that is plausible
    ANYTHING = enum.auto()  # numbers if it can be, and otherwise a factor
    NUMBERS = enum.auto()
    FACTOR = enum.auto()


@dataclass(frozen=True)
class Column:
    """Numbers or a categorical, and an account of the reading."""

    values: pd.Series
    missing: Mapping[str, int]  # the count of each code as written; "" for a cell without a value
    notes: Sequence[str] = ()

    @property
    def is_factor(self) -> bool:
        return isinstance(self.values.dtype, pd.CategoricalDtype)


class _Distinct(NamedTuple):
    """A column's distinct values as text, in their own order, and each cell's place among them.

    The last is always "", so that the place -1, which marks a cell without a value, picks it.
    """

    spellings: list[str]
    places: np.ndarray

    @classmethod
    def of(cls, cells: pd.Series) -> Self:
        places, values = pd.factorize(cells, sort=True)
        if values.dtype.kind == "f":
            values = values.to_numpy()  # an Index would give its singles as doubles
        spellings = [unicodedata.normalize("NFC", numerals.spelled(value)) for value in values]
        return cls([*spellings, ""], places)

    def counts(self, among: np.ndarray | None = None) -> Counter[str]:
        """The number of cells of each spelling, or of each that is flagged."""
        places = self.places if among is None else self.places[among[self.places]]
        counts: Counter[str] = Counter()
        for place, count in zip(*np.unique(places, return_counts=True), strict=True):
            counts[self.spellings[place]] += int(count)
        return counts


@dataclass(frozen=True)
class Stored:
    """A column as the file holds it: Arrow text, numbers, a categorical or dates."""

    name: str
    cells: pd.Series  # indexed by the rows' numbers in the file
    labels: Mapping[str, str]  # value labels, by the spelling of their codes
    where: str  # how messages name it
    marks: Marks
    codes: Codes

    def read(self, use: Use, known_levels: Sequence[str] | None = None) -> Column:
        """`known_levels` are the training file's, where this is a test file."""
        column = self._typed(use, known_levels)
        if sum(column.missing.values()) == len(self.cells):
            raise Refusal(
                f"{self.where} is empty: {described(column.missing)} Fill it in.", " ".join(column.notes)
            )
        if column.is_factor:
            self._check_factor(column.values, use)
        else:
            self._check_numbers(column.values, use)
        return column

    def _check_factor(self, values: pd.Series, use: Use) -> None:
        if use is Use.NUMBERS:
            row = values.first_valid_index()
            raise Refusal(
                f"{self.where} holds text, such as {values[row]!r} in row {row}, where a numeric column "
                "is needed. A target of two labels needs --family binomial."
            )
        if use is Use.PREDICTOR:
            suspects.check_factor(values, self.where)

    def _check_numbers(self, values: pd.Series, use: Use) -> None:
        infinite = np.isinf(values.to_numpy())
        if infinite.any() and use is not Use.ANYTHING:
            row = values.index[infinite.argmax()]
            raise Refusal(f"{self.where}, row {row}: the value is infinite. Correct it.")
        if use is Use.PREDICTOR:
            suspects.check_numbers(self.name, values, self.where)

    @property
    def _is_text(self) -> bool:
        return self.cells.dtype == TEXT

    def _typed(self, use: Use, known_levels: Sequence[str] | None) -> Column:
        if use is Use.FACTOR:
            return self._factor(known_levels)
        numbers = None
        if self._is_text:
            numbers = self._parsed(use)
        elif self.cells.dtype.kind in "fiub":
            numbers = self._stored_numbers(use)
        return numbers or self._factor(known_levels)

    def _parsed(self, use: Use) -> Column | None:
        """None if the text is to be a factor."""
        try:
            found = numeric.read(pa.array(self.cells), self.cells.index, self.where, self.marks, self.codes)
        except PerhapsFactor:
            if use is Use.ANYTHING:
                return None
            raise
        return None if found is None else self._numbers(found.values, found.notes)

    def _stored_numbers(self, use: Use) -> Column | None:
        """None if every value has a label, and so is a level."""
        if self.cells.dtype == bool:
            return Column(self.cells, {})
        precision = np.float32 if self.cells.dtype in ("float32", "Float32") else np.float64
        values = self.cells.to_numpy(precision, na_value=np.nan)
        if not self.labels:
            return self._numbers(values)

        distinct = _Distinct.of(self.cells)
        absent = self._declared(distinct.spellings)
        present = list(compress(distinct.spellings, ~absent))
        labelled = [code for code in present if code in self.labels]
        if labelled == present and use is not Use.NUMBERS:
            return None
        notes = []
        if labelled and labelled != present:
            shown = ", ".join(f"{code} is {self.labels[code]!r}" for code in labelled[:_MOST_LABELS_SHOWN])
            notes.append(
                f"It is read as numbers, though some have labels: {shown}. "
                "Declare with --missing any that stand for a missing value."
            )
        return self._numbers(np.where(absent[distinct.places], np.nan, values), notes)

    def _numbers(self, values: np.ndarray, notes: Sequence[str] = ()) -> Column:
        absent = np.isnan(values) | self.codes.among_values(values)
        missing: Counter[str] = Counter()
        if absent.any():
            values = np.where(absent, np.nan, values)
            missing = _Distinct.of(self.cells[absent]).counts()
        return Column(pd.Series(values, self.cells.index, float, copy=False), missing, notes)

    def _declared(self, spellings: Sequence[str]) -> np.ndarray:
        """Which stored values are missing. --missing may give a code or its label."""
        labels = [self.labels.get(code, code) for code in spellings]
        return self.codes.declared(pa.array(spellings)) | self.codes.declared(pa.array(labels))

    def _factor(self, known_levels: Sequence[str] | None) -> Column:
        distinct = _Distinct.of(self.cells)
        if self._is_text:
            absent = self.codes.among_levels(pa.array(distinct.spellings))
        else:
            absent = self._declared(distinct.spellings)
        labels = levels.distinct_labels(self.labels)
        names = [labels.get(code, code) for code in compress(distinct.spellings, ~absent)]
        names = levels.tidied(names) if known_levels is None else levels.matched(names, known_levels)
        order = levels.ordered(names, self.marks.likely) if self._is_text else list(dict.fromkeys(names))

        level_of = np.full(len(distinct.spellings), -1)
        level_of[~absent] = pd.Index(order).get_indexer(names)
        values = pd.Series(pd.Categorical.from_codes(level_of[distinct.places], order), self.cells.index)
        missing = distinct.counts(among=absent)
        text_levels = pa.array(order if self._is_text else [], pa.string())
        return Column(values, missing, self.codes.advice(missing, text_levels))
