"""Find the header among rows of text, which are numbered as in the file, and name the columns by it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"
SAMPLE_LINES = 200  # in which the header must be
SAMPLE_ROWS = 1000  # from which a column's kind is judged


def flat(cells: pd.DataFrame) -> pd.Series:
    """Row after row. One pass over these is far quicker than one for each of many columns."""
    return pd.Series(cells.to_numpy(object).ravel(), dtype=object).fillna("").astype("string[pyarrow]")


def stripped(cells: pd.DataFrame) -> pd.DataFrame:
    """Without padding or blank rows."""
    text = flat(cells).str.strip().to_numpy(object).reshape(cells.shape)
    return pd.DataFrame(text, cells.index, cells.columns, object)[(text != "").any(1)]


def from_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine")
    filled = [name for name, cells in sheets.items() if min(cells.shape) > 1] or list(sheets)
    if sheet not in filled and (sheet is not None or len(filled) != 1):
        raise ValueError(f"{path} has tables in the sheets {filled}. Choose one with --sheet.")
    cells = sheets[sheet or filled[0]]
    return stripped(cells.set_axis(cells.index + 1))


def _numbers(row: np.ndarray) -> list[bool]:
    return [bool(re.fullmatch(NUMBER, cell)) for cell in row if cell]


def header_of(cells: pd.DataFrame, path: Path) -> pd.Series:
    if len(cells) < 2:
        raise ValueError(f"{path} has no rows of data. Give a table with a header row.")
    rows = cells.head(SAMPLE_LINES).to_numpy()
    counts = (rows != "").sum(1)
    width = np.quantile(counts, 0.75, method="higher")
    for place, count in enumerate(counts[:-1]):
        title = count < counts[place + 1] and not any(_numbers(rows[place + 1]))
        if count >= min(width, max(2, width - 1)) and not title:
            break
    if np.mean(_numbers(rows[place])) > 0.5:
        raise ValueError(
            f"{path}, row {cells.index[place]}: expected column names but found numbers. Add a header row."
        )
    return cells.iloc[place]


def named(header: pd.Series, body: pd.DataFrame, sample: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The body without blank columns or row names. `sample` has its first rows as text."""
    used = [column for column, name in header.items() if name or (body[column] != "").any()]
    names, body = [" ".join(name.split()) if "\n" in name else name for name in header[used]], body[used]
    if (
        names[0]
        and not names[-1]
        and (body[used[-1]] != "").mean() > 0.5
        and body[used[0]].is_unique
        and not sample[used[0]].str.contains(r"\d[.,]\d").any()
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
