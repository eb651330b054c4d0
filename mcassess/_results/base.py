"""How every result prints, in a terminal and in a notebook."""

import html
import textwrap
from collections.abc import Callable, Collection, Mapping
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .._input.missing import by_column_in_words
from . import words

_LONGEST_ERROR = 300
_LINE_LENGTH = 96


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


def _cells(table: pd.DataFrame, with_mcse: Collection[str]) -> pd.DataFrame:
    """As text. A figure that has a Monte Carlo error gets only the digits that it leaves."""
    columns = []
    for name, values in table.items():
        if name == "mcse" and with_mcse:
            cells = [words.figure(error, most=2) for error in values]
        elif name in with_mcse:
            cells = list(map(words.figure, values, table["mcse"], strict=True))
        else:
            cells = list(map(_cell, values))
        columns.append(pd.Series(cells, name=name, dtype=object))
    return pd.concat(columns, axis=1) if columns else table


def _padded(name: Any, cells: pd.Series, is_numeric: bool) -> list[str]:
    """A column's heading and cells, of one width."""
    texts = [printable(text).replace("\n", " ") for text in [str(name), *cells]]
    width = max(map(len, texts))
    return [text.rjust(width) if is_numeric else text.ljust(width) for text in texts]


class Result:
    """Subclasses give a conclusion, a title, a table and notes."""

    n_dropped = 0
    missing: Mapping[str, int] = MappingProxyType({})  # how many values each column lacks
    response_note: str | None = None
    n_separated = 0
    _most_rows = 70
    _with_mcse: ClassVar[tuple[str, ...]] = ()  # the table's columns to which its `mcse` applies

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def _conclusion(self) -> str:
        """What to take from it, in words."""
        return ""

    def _title(self) -> str:
        raise NotImplementedError

    def _table(self) -> pd.DataFrame:
        return self.to_frame()

    def _notes(self) -> list[str]:
        return []

    def _shown(self) -> tuple[pd.DataFrame, list[str]]:
        """The rows that are shown, with any index as columns; and the notes."""
        table = self._table()
        if any(table.index.names):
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

    def _as_text(self, reworded: Callable[[str], str] = str) -> str:
        """The commands reword the notes, which name calls and arguments."""
        table, notes = self._shown()
        cells = _cells(table, self._with_mcse)
        columns = [
            _padded(name, texts, dtype.kind in "fiu")
            for (name, texts), dtype in zip(cells.items(), table.dtypes, strict=True)
        ]
        paragraphs = [
            _filled(self._conclusion()),
            self._title(),
            "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)),
            "\n".join(_filled(reworded(note)) for note in notes),
        ]
        return printable("\n\n".join(filter(None, paragraphs)))

    def __repr__(self) -> str:
        return self._as_text()

    def _repr_html_(self) -> str:
        table, notes = self._shown()
        conclusion = self._conclusion()
        lead = f"<p><b>{html.escape(conclusion)}</b></p>" if conclusion else ""
        body = _cells(table, self._with_mcse).to_html(index=False, border=0)
        paragraphs = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in notes)
        # The classes keep MathJax from reading a pair of dollar signs in names as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{lead}<p>{html.escape(self._title())}</p>'
            f"{body}{paragraphs}</div>"
        )


def _filled(text: str) -> str:
    return textwrap.fill(printable(text), _LINE_LENGTH, break_on_hyphens=False)
