"""Where the header of a grid of text is, and what its columns are called."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import numerals
from .cells import Cells, filled
from .numerals import Text
from .refusal import Refusal

TOP_ROWS = 200  # in which the header must be
_SAMPLE_ROWS = 1000
_ROW_NAMES = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1")  # as R, pandas and readr head them


@dataclass(frozen=True)
class Header:
    """The row that names the columns. A file without one has no names, in row 0."""

    row: int = 0
    names: tuple[str, ...] = ()  # up to the last that is not blank


def find(cells: Cells, path: Path) -> Header:
    if len(cells.rows) < 2:
        raise _no_rows(path)
    top = np.column_stack([column[:TOP_ROWS].to_numpy(zero_copy_only=False) for column in cells.columns])
    place = _header_place(top)
    row = int(cells.rows[place])
    names = top[place]
    if _mostly_numbers(names):
        raise Refusal(
            f"{path}, row {row}: expected column names but found numbers. Add a header row.",
            "Or give --no-header, which names the columns V1, V2, ...",
        )
    last = np.flatnonzero(names != "")[-1]
    return Header(row, tuple(_on_one_line(name) for name in names[: last + 1]))


def _no_rows(path: Path) -> Refusal:
    return Refusal(f"{path} has no rows of data. Give a table with a header row.")


def _header_place(top: np.ndarray) -> int:
    """The first row that is about as wide as the table, and is not a title above a wider row of words."""
    widths = (top != "").sum(axis=1)
    usual = np.quantile(widths, 0.75, method="higher")
    least = usual - 1 if usual > 2 else usual  # a column of row names has no name
    for place in range(len(top) - 1):
        if widths[place] < least:
            continue
        is_title = widths[place] < widths[place + 1] and not _any_number(top[place + 1])
        if not is_title:
            return place
    return len(top) - 2


def _any_number(row: np.ndarray) -> bool:
    return bool(numerals.valid_somehow(pa.array(row)).any())


def _mostly_numbers(row: np.ndarray) -> bool:
    """One with a unit, such as 5%, may well be a name."""
    text = pa.array(row)
    numbers = numerals.valid_somehow(text) & (numerals.units(text) == "")
    return bool(numbers.sum() > filled(text).sum() / 2)


def _on_one_line(name: str) -> str:
    return " ".join(name.split()) if "\n" in name else name


def column_names(header: Header, body: Cells, path: Path) -> dict[int, str]:
    """The name of each column that holds data, by its place. Blank columns and row names have none."""
    if not len(body.rows):
        raise _no_rows(path)
    given = dict(enumerate(header.names))
    places = [place for place, cells in enumerate(body.columns) if given.get(place) or filled(cells).any()]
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
            raise _unnamed(body.columns[place], body.rows, path)
    return named


def _unnamed(column: Text, rows: np.ndarray, path: Path) -> Refusal:
    first = int(filled(column).argmax())
    return Refusal(
        f"{path}, row {rows[first]}: {column[first].as_py()!r} is in a column "
        "that has no name. Name the column, or check the row for an extra separator."
    )


def _has_row_names(first: Text, last: Text) -> bool:
    """Whether rows that are wider than the header start with a name, as R's write.table writes them."""
    return (
        filled(last).mean() > 0.5
        and pc.count_distinct(first).as_py() == len(first)
        and not numerals.matches(first[:_SAMPLE_ROWS], r"\d[.,]\d").any()
    )
