"""A grid of text, from a text file or a sheet: where its header is, and what its columns are called."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import numerals
from .numerals import Text
from .refusal import Refusal

TOP_ROWS = 200  # in which the header must be
_SAMPLE_ROWS = 1000
_ROW_NAMES = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1")  # as R, pandas and readr head them


def _filled(column: Text) -> np.ndarray:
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
        filled = np.zeros(len(columns[0]) if columns else 0, bool)
        for column in columns:
            filled |= _filled(column)
            if filled.all():
                break
        return cls(columns, first_row + np.arange(len(filled))).only(filled)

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


@dataclass(frozen=True)
class Header:
    """The row that names the columns. A file without one has no names, in row 0."""

    row: int = 0
    names: tuple[str, ...] = ()  # up to the last that is not blank


def header_of(cells: Cells, path: Path) -> Header:
    """The first row that is about as wide as the table, and is not a title above a wider row of words."""
    if len(cells.rows) < 2:
        raise Refusal(f"{path} has no rows of data. Give a table with a header row.")
    top = np.column_stack([column[:TOP_ROWS].to_numpy(zero_copy_only=False) for column in cells.columns])
    counts = (top != "").sum(axis=1)
    width = np.quantile(counts, 0.75, method="higher")
    for place, count in enumerate(counts[:-1]):
        if count < min(width, max(2, width - 1)):
            continue
        if count >= counts[place + 1] or numerals.valid_somehow(pa.array(top[place + 1])).any():
            break
    names = pa.array(top[place])
    numbers = numerals.valid_somehow(names) & (numerals.units(names) == "")
    if numbers.sum() > counts[place] / 2:
        raise Refusal(
            f"{path}, row {cells.rows[place]}: expected column names but found numbers. Add a header row.",
            "Or give --no-header, which names the columns V1, V2, ...",
        )
    last = np.flatnonzero(top[place] != "")[-1]
    unwrapped = [" ".join(name.split()) if "\n" in name else name for name in top[place, : last + 1]]
    return Header(int(cells.rows[place]), tuple(unwrapped))


def names_of(header: Header, body: Cells, path: Path) -> dict[int, str]:
    """The name of each column that holds data, by its place. Blank columns and row names have none."""
    if not len(body.rows):
        raise Refusal(f"{path} has no rows of data. Give a table with a header row.")
    given = dict(enumerate(header.names))
    places = [place for place, cells in enumerate(body.columns) if given.get(place) or _filled(cells).any()]
    if not header.names:
        return {place: f"V{place + 1}" for place in places}
    names = [given.get(place, "") for place in places]
    if names[0] and not names[-1] and _has_row_names(body.columns[places[0]], body.columns[places[-1]]):
        names = ["", *names[:-1]]
    named = dict(zip(places, names, strict=True))
    for place in places[:-1]:
        if not _ROW_NAMES.fullmatch(named[place]):
            break
        del named[place]
    for place, name in named.items():
        if not name:
            first = int(_filled(body.columns[place]).argmax())
            raise Refusal(
                f"{path}, row {body.rows[first]}: {body.columns[place][first].as_py()!r} is in a column "
                "that has no name. Name the column, or check the row for an extra separator."
            )
    return named


def _has_row_names(first: Text, last: Text) -> bool:
    """Whether rows that are wider than the header start with a name, as R's write.table writes them."""
    return (
        _filled(last).mean() > 0.5
        and pc.count_distinct(first).as_py() == len(first)
        and not numerals.matches(first[:_SAMPLE_ROWS], r"\d[.,]\d").any()
    )
