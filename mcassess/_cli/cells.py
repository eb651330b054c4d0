"""Read a file into rows of text, numbered as in the file, and find its header."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"
_SEPARATORS = "\t;|, "
_SAMPLE_LINES = 200


def from_text(path: Path) -> tuple[pd.DataFrame, str]:
    """The cells, and their separator."""
    decoded = charset_normalizer.from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10
    ).best()
    if decoded is None:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    text = io.StringIO(str(decoded), newline=None)
    sample = [line for _ in range(_SAMPLE_LINES) if (line := text.readline()).strip()]
    if not sample:
        raise ValueError(f"{path} is empty. Give a table with a header row.")
    shapes = {separator: _shape(sample, separator) for separator in _SEPARATORS}
    separator = max(shapes, key=lambda separator: shapes[separator][0] - 0.3 * (separator == " "))
    text.seek(0)
    try:
        cells = pd.read_csv(
            text,
            sep=separator,
            header=None,
            names=range(shapes[separator][1] + 1),
            index_col=False,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise ValueError(
            f"{path} cannot be read: {str(error).strip()}. Check that line's separators and quotes."
        ) from None
    return cells.set_axis(cells.index + 1), separator


def _shape(lines: list[str], separator: str) -> tuple[float, int]:
    """The share of lines that it splits into the usual number of fields, and the most fields."""
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    usual, count = Counter(map(len, rows)).most_common(1)[0]
    # Decimal commas split rows evenly too, but leave the true separator inside the fields.
    clean = np.mean([not re.search("[\t;]", "".join(row)) for row in rows])
    return (count / len(rows) + clean) / 2 * (usual > 1), max(map(len, rows))


def from_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine")
    filled = [name for name, cells in sheets.items() if min(cells.shape) > 1] or list(sheets)
    if sheet not in filled and (sheet is not None or len(filled) != 1):
        raise ValueError(f"{path} has tables in the sheets {filled}. Choose one with --sheet.")
    cells = sheets[sheet or filled[0]]
    return cells.set_axis(cells.index + 1)


def _is_number(row: pd.Series) -> pd.Series:
    return row[row != ""].str.fullmatch(NUMBER)


def under_header(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The body, without blank rows and columns, named by the header. Row names are left out."""
    cells = cells.apply(lambda column: column.str.strip())
    filled = cells != ""
    cells, counts = (
        cells[filled.any(axis=1)],
        filled.sum(axis=1).loc[lambda count: count > 0].head(_SAMPLE_LINES),
    )
    if len(cells) < 2:
        raise ValueError(f"{path} has no rows of data. Give a table with a header row.")
    width = counts.quantile(0.75, "higher")
    for place, count in enumerate(counts.iloc[:-1]):
        following = cells.iloc[place + 1]
        title = count < counts.iloc[place + 1] and not _is_number(following).any()
        if count >= min(width, max(2, width - 1)) and not title:
            break
    header, body = cells.iloc[place], cells.iloc[place + 1 :]
    if _is_number(header).mean() > 0.5:
        raise ValueError(
            f"{path}, row {header.name}: expected column names but found numbers. Add a header row."
        )
    used = (header != "") | (body != "").any()
    names, body = (
        [" ".join(name.split()) if "\n" in name else name for name in header[used]],
        body.loc[:, used],
    )
    first = body.iloc[:, 0]
    if (
        names[0]
        and not names[-1]
        and (body.iloc[:, -1] != "").mean() > 0.5
        and first.is_unique
        and not first.str.contains(r"\d[.,]\d").any()
    ):
        names = ["", *names[:-1]]  # R's write.table gives the row names no field in the header
    body = body.set_axis(names, axis=1)
    while body.shape[1] > 1 and re.fullmatch(r"|Unnamed: 0(\.\d+)?|\.\.\.1", body.columns[0]):
        body = body.iloc[:, 1:]
    if "" in body:
        extra = body.iloc[:, list(body.columns).index("")].loc[lambda column: column != ""]
        raise ValueError(
            f"{path}, row {extra.index[0]}: {extra.iloc[0]!r} is in a column that has no name. "
            "Name the column, or check the row for an extra separator."
        )
    return body
