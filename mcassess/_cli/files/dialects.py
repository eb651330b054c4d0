"""Which separator and quotes a text file has, to judge by its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from . import numerals

WHITESPACE = " "  # as a separator, any run of spaces and tabs
_SEPARATORS = "\t;|,"
_NUMBER = r"[+-]?[\d.,]*\d\.?(?:[eE][+-]?\d+)?"
_TWO_FIELDS = re.compile(rf"""(?:^| ){_NUMBER} +(?:{_NUMBER}(?: |$)|["'])|["'] +{_NUMBER}(?: |$)""")
_IN_SINGLE_QUOTES = re.compile(r"(?<!\S)'[^'\n]*'(?!\S)")

Rows = list[list[str]]


@dataclass(frozen=True)
class Dialect:
    """How a file's lines split into fields."""

    separator: str
    usual_width: int
    greatest_width: int
    quote: str = '"'
    escape: str | None = None


def of(lines: list[str]) -> Dialect:
    """From lines that are not blank."""
    splits = {
        separator: list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        for separator in _SEPARATORS
    }
    separator = max(splits, key=lambda separator: _evenness(splits[separator]))
    rows = splits[separator]

    text = "".join(lines)
    quote = "'" if '"' not in text and _IN_SINGLE_QUOTES.search(text) else '"'
    escape = "\\" if f"\\{quote}" in text else None
    word = _word_pattern(quote)
    if separator == "\t" or _usual_width(rows) < 2 or _only_within_words(separator, word, lines):
        words = [word.findall(line) for line in lines]
        if _words_are_fields(words, rows):
            return Dialect(WHITESPACE, _usual_width(words), max(map(len, words)), quote, escape)
    return Dialect(separator, _usual_width(rows), max(map(len, rows)))


def _word_pattern(quote: str) -> re.Pattern[str]:
    """Quoted text, in which a quote is escaped or doubled; or else anything up to white space."""
    quoted = rf"{quote}(?:\\.|{quote}{quote}|[^{quote}\\])*{quote}"
    return re.compile(rf"{quoted}|[^ \t\n]+")


def _usual_width(rows: Rows) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _misfits(rows: Rows) -> int:
    """The number of rows that are not of the usual width."""
    usual = _usual_width(rows)
    return sum(len(row) != usual for row in rows)


def _evenness(rows: Rows) -> float:
    """From 0 to 1. Decimal commas split rows evenly too, but leave the true separator inside the fields."""
    if _usual_width(rows) < 2:
        return 0
    joined = ["".join(row) for row in rows]
    clean = np.mean(["\t" not in text and ";" not in text for text in joined])
    even = 1 - _misfits(rows) / len(rows)
    return float(even + clean) / 2


def _only_within_words(separator: str, word: re.Pattern[str], lines: list[str]) -> bool:
    """Whether that character could be just part of numbers and quoted text, as in: 1,5 "a, b"."""
    for line in lines:
        holding = [found for found in word.findall(line) if separator in found]
        bare = [found for found in holding if not re.fullmatch(r"""("[^"]*"|'[^']*')""", found)]
        if any(found.endswith(separator) for found in bare):
            return False
        if bare and not numerals.valid_somehow(pa.array(bare)).all():
            return False
    return True


def _words_are_fields(words: Rows, rows: Rows) -> bool:
    """Whether white space splits the lines better than the best separator, which gave `rows`.

    A separator has the benefit of the doubt, since its fields may hold spaces or be empty.
    """
    if _usual_width(words) < 2:
        return False
    if _usual_width(rows) < 2:
        return True
    start = _title_length(rows)
    if len(words) == len(rows):  # or a quoted cell has joined lines, and the places differ
        words = words[start:]
    rows = rows[start:]
    without_trailing = [row[:-1] if row and not row[-1].strip() else row for row in rows]
    misfits = min(_misfits(rows), _misfits(without_trailing))
    if _misfits(words) != misfits:
        return _misfits(words) < misfits
    return sum(map(_hides_fields, rows)) > len(rows) / 2


def _title_length(rows: Rows) -> int:
    """The number of rows above the first that could be a header. A title's words may fit by chance."""
    least = max(2, _usual_width(rows) - 1)
    for place, row in enumerate(rows):
        if len(row) >= least:
            has_numbers = any(re.search(r"(?:^| )[+-]?\.?\d", field) for field in row)
            return 0 if has_numbers else place
    return 0


def _hides_fields(row: list[str]) -> bool:
    """Whether a field has a number beside another or beside quoted text, and is not one number: 1 234."""
    crowded = [field.strip() for field in row if " " in field and _TWO_FIELDS.search(field)]
    return bool(crowded) and not numerals.valid_somehow(pa.array(crowded)).all()
