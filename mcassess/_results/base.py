"""How every result prints, in a terminal and in a notebook."""

import html
import textwrap
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from .._input.missing import by_column_in_words

_LONGEST_ERROR = 300


def printable(text: str) -> str:
    """Users' names with control characters spelled out, so that they cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def failures_in_words(count: int, error: str | None) -> str:
    words = f"{count:,} fits failed and are left out."
    if error is None:
        return words
    return f"{words} The first error was {textwrap.shorten(error, _LONGEST_ERROR).rstrip('.')}."


def separation_in_words(count: int) -> str:
    fits = "1 fit" if count == 1 else f"{count:,} fits"
    return f"Separation: {fits} had no finite maximum of the likelihood, so Firth's estimates stand in."


def _cell(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(value) or "(none)"
    if isinstance(value, float | np.floating):
        value = float(value)
        if np.isnan(value):
            return "-"
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e12 else f"{value:.6g}"
    return "-" if value is pd.NA else str(value)


def _column(name: Any, values: pd.Series) -> list[str]:
    """Its heading and cells, padded to one width."""
    cells = [str(name), *map(_cell, values)]
    cells = [printable(cell).replace("\n", " ") for cell in cells]
    width = max(map(len, cells))
    align = str.rjust if values.dtype.kind in "fiu" else str.ljust
    return [align(cell, width) for cell in cells]


class Result:
    """Subclasses give a title, a table and notes."""

    n_dropped = 0
    missing: Mapping[str, int] = MappingProxyType({})  # how many values each column lacks
    response_note: str | None = None
    n_separated = 0
    _most_rows = 70

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def _title(self) -> str:
        raise NotImplementedError

    def _table(self) -> pd.DataFrame:
        return self.to_frame()

    def _notes(self) -> list[str]:
        return []

    def _shown(self) -> tuple[pd.DataFrame, list[str]]:
        """The rows that are shown, with any index as columns; and the notes."""
        table = self._table()
        if not isinstance(table.index, pd.RangeIndex):
            table = table.reset_index()
        notes = []
        if len(table) > self._most_rows:
            notes.append(f"The first {self._most_rows} of {len(table):,} rows; to_frame() has them all.")
        notes.extend(self._notes())
        if self.n_separated:
            notes.append(separation_in_words(self.n_separated))
        if self.response_note:
            notes.append(self.response_note)
        if self.n_dropped:
            where = by_column_in_words(self.missing)
            notes.append(f"Rows dropped for missing values: {self.n_dropped}, in {where}.")
        return table.head(self._most_rows), notes

    def __repr__(self) -> str:
        table, notes = self._shown()
        columns = [_column(name, values) for name, values in table.items()]
        lines = [self._title(), ""]
        lines.extend("  ".join(row).rstrip() for row in zip(*columns, strict=True))
        if notes:
            lines.append("")
            lines.extend(textwrap.fill(note, 96) for note in notes)
        return printable("\n".join(lines))

    def _repr_html_(self) -> str:
        table, notes = self._shown()
        body = table.map(_cell).to_html(index=False, border=0)
        paragraphs = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in notes)
        # The classes keep MathJax from reading a pair of dollar signs in names as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(self._title())}</b></p>'
            f"{body}{paragraphs}</div>"
        )
