"""A data file as a frame of numbers and factors, or a message that says why it is not one."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from .._engine import checks
from . import cells
from .cells import NUMBER, SAMPLE_ROWS
from .delimited import Delimited

_MISSING = ["", "na", "n/a", "n.a.", "#n/a", "nan", "null", "<na>", ".", "?"]
_MISSING_NUMBER = ["none", "missing", "-", "--", "\N{EN DASH}", "\N{EM DASH}"]  # as text they may be levels
_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_DECORATED = r"[(+-]?[$€£¥]?\s?[+-]?[\d.,'\s\xa0\u202f\u2019]*\d\s?[%$€£¥]?\)?"
_DATE = (
    r"(?:\d{1,4}[-/.](?:\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}|\d{4}-\d\d$|\d{1,2}:\d\d|"
    r"\d{1,2} [A-Za-z]{3,9} \d{4}|[A-Za-z]{3,9} \d{1,2}, \d{4})"
)
_IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?(id|no|nr|number)|case|row|rownames?|index|obs|subject|patient|#)|.*[a-z]I[Dd]"
)
_FEWEST_ROWS_TO_JUDGE = 5


@dataclass
class Table:
    """Columns that cannot be used are only a mistake once they are asked for."""

    path: Path
    frame: pd.DataFrame
    unreadable: dict[str, str] = field(default_factory=dict)

    def name(self, option: str, name: str) -> str:
        return checks.one_of(option, unicodedata.normalize("NFC", name), list(self.frame.columns))

    def checked(self, names: Collection[str], labels: Collection[str] = ()) -> pd.DataFrame:
        """Those columns. The `labels` among them may be anything, and identifiers too."""
        for name in names:
            problem = None if name in labels else self.unreadable.get(name) or _unfit(name, self.frame[name])
            if problem:
                raise ValueError(
                    f"{self.path}, column {name!r}{problem}, or leave the column out with --drop."
                )
        return self.frame[[name for name in self.frame if name in names]]


def _unfit(name: str, column: pd.Series) -> str | None:
    known = column.dropna()
    if not len(known):
        return " is empty. Fill it in"
    if column.dtype.kind == "f" and np.isinf(known).any():
        return f", row {np.isinf(known).idxmax()}: the value is infinite. Correct it"
    numeric = column.dtype.kind in "fiub"
    if not numeric and (
        column.dtype.kind in "Mm" or known.head(SAMPLE_ROWS).astype(str).str.match(_DATE).mean() > 0.5
    ):
        return f" holds dates or times, such as {known.iloc[0]!s}. Convert them to numbers"
    named_so = numeric and _IDENTIFIER.fullmatch(name) and (known % 1 == 0).all()
    if (
        (named_so or not numeric)
        and len(known) >= _FEWEST_ROWS_TO_JUDGE
        and known.nunique() > 0.9 * len(known)
    ):
        return (
            " looks like an identifier. Rename it if it is a measurement"
            if numeric
            else " looks like an identifier. Group its values"
        )
    return None


def read(path: Path, sheet: str | None = None, decimal: str | None = None) -> Table:
    """CSV and its kin, Parquet or a workbook. Rows keep their numbers in the file."""
    if not path.is_file():
        raise ValueError(f"There is no file {path}. Check the path.")
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            frame, decimal = _from_parquet(path, decimal)
        elif suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            frame, decimal = _from_workbook(path, sheet, decimal)
        else:
            frame, decimal = _from_text(path, decimal)
    except Exception as error:  # each reader has errors of its own for a file that is not what it seems
        if str(path) in str(error):
            raise
        raise ValueError(f"{path} cannot be read as a {suffix or 'text'} file: {error}") from error
    frame = frame.rename(columns=lambda name: unicodedata.normalize("NFC", name))
    if frame.columns.has_duplicates:
        raise ValueError(
            f"{path} has more than one column named {frame.columns[frame.columns.duplicated()][0]!r}. "
            f"Rename one."
        )
    table = Table(path, frame)
    texts = {name: _typed(table, name, frame[name].fillna(""), decimal) for name in _text_columns(frame)}
    table.frame = pd.DataFrame(dict(frame.items()) | texts)
    return table


def _text_columns(frame: pd.DataFrame) -> list[str]:
    return [
        name
        for name, column in frame.items()
        if column.dtype != "category" and pd.api.types.infer_dtype(column) == "string"
    ]


def _from_parquet(path: Path, decimal: str | None) -> tuple[pd.DataFrame, str]:
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=frame.index.names == [None]).rename(index=lambda row: row + 1, columns=str)
    return frame, decimal or _decimal_mark(frame.head(SAMPLE_ROWS)[_text_columns(frame)], "")


def _from_workbook(path: Path, sheet: str | None, decimal: str | None) -> tuple[pd.DataFrame, str]:
    rows = cells.from_workbook(path, sheet)
    header = cells.header_of(rows, path)
    body = rows[rows.index > header.name].astype(str)
    return cells.named(header, body, body, path), decimal or _decimal_mark(body.head(SAMPLE_ROWS), "")


def _from_text(path: Path, decimal: str | None) -> tuple[pd.DataFrame, str]:
    file = Delimited.of(path)
    header = cells.header_of(top := file.top(), path)
    sample = top[top.index > header.name]
    decimal = decimal or _decimal_mark(sample, file.separator)
    numbers, numeric = cells.flat(sample).str.fullmatch(NUMBER).to_numpy(bool).reshape(sample.shape), {}
    for column, (name, number, text) in enumerate(zip(header, numbers.T, sample.to_numpy().T, strict=True)):
        words = sorted(set(text[~number]) - {""})
        if name and number.any() and all(word.lower() in _MISSING for word in words):
            numeric[column] = words
    body = file.below(header.name, numeric, decimal)
    whole = {column: float for column, dtype in body.dtypes.items() if dtype.kind in "iu"}
    return cells.named(header, body.astype(whole) if whole else body, sample, path), decimal


def _decimal_mark(sample: pd.DataFrame, separator: str) -> str:
    """The mark of the numbers that cannot be thousands. Without any, semicolons go with commas."""
    numbers = cells.flat(sample).loc[lambda cell: cell.str.fullmatch(NUMBER)]
    telling = numbers[~numbers.str.fullmatch(_THOUSANDS)]
    commas, points = (telling.str.contains(mark, regex=False).sum() for mark in ",.")
    if commas or points:
        return "," if commas > points else "."
    return "," if separator == ";" and numbers.str.contains(",").any() else "."


def _typed(table: Table, name: str, text: pd.Series, decimal: str) -> pd.Series:
    number, other = text.str.fullmatch(NUMBER.replace("[.,]", f"[{decimal}]")), text.iloc[:0]
    if not number.all():
        text = text.str.replace("\N{MINUS SIGN}", "-")
        number = text.str.fullmatch(NUMBER.replace("[.,]", f"[{decimal}]") + "|(?i:[+-]?inf(?:inity)?)")
        other = text[~number].loc[lambda cell: ~cell.str.lower().isin(_MISSING)]
    stray = other[~other.str.lower().isin(_MISSING_NUMBER)]
    if not len(stray) and (number.any() or not len(other)):
        digits = text.where(number).astype("string[pyarrow]")
        return (
            (digits if decimal == "." else digits.str.replace(",", "."))
            .astype("float64[pyarrow]")
            .astype(float)
        )
    decorated = stray.str.fullmatch(_DECORATED) & ~stray.str.match(_DATE)
    if len(stray) and (number.sum() + decorated.sum() >= (~decorated).sum() or text[number].nunique() > 10):
        remedy = "Correct it"
        if decorated.iloc[0]:
            remedy = f"Write plain numbers with {decimal!r} as the decimal mark (--decimal sets it)"
        table.unreadable[name] = f", row {stray.index[0]}: {stray.iloc[0]!r} is not a number. {remedy}"
    return text.where(number | text.index.isin(other.index)).str.normalize("NFC")
