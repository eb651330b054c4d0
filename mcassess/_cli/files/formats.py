"""From a file of any format to named columns, which are not yet numbers or factors."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import archives, cells, numerals, statistical
from .cells import Cells, Header
from .delimited import Delimited
from .marks import Marks
from .numerals import Text
from .refusal import Refusal
from .statistical import Labelled

TEXT = pd.ArrowDtype(pa.string())


def _parquet(content: bytes, path: Path) -> Labelled:
    frame = pd.read_parquet(io.BytesIO(content))
    return Labelled(frame.reset_index(drop=frame.index.names == [None]))


_TYPED_READERS = {
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": statistical.stata,
    ".sas7bdat": statistical.sas,
    ".xpt": statistical.sas_transport,
    ".sav": statistical.spss,
    ".zsav": statistical.spss,
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_TABLES = (*_TYPED_READERS, *_WORKBOOKS, ".csv", ".tsv", ".tab", ".dat", ".data")


@dataclass(frozen=True)
class Contents:
    """A file's columns, indexed by the rows' numbers in it. Text has the type TEXT, and no padding."""

    names: list[str]
    columns: list[pd.Series]
    marks: Marks
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, then by code


def read(path: Path, sheet: str | None, has_header: bool, marks: Marks) -> Contents:
    """`marks` has what is known of the decimal mark beforehand."""
    if not path.is_file():
        raise Refusal(f"There is no file {path}. Check the path.")
    try:
        file = archives.unpack(path, _TABLES)
        if file.suffix in _TYPED_READERS:
            return _from_typed(_TYPED_READERS[file.suffix](file.content, path), path, marks)
        if file.suffix in _WORKBOOKS:
            return _from_sheet(_sheet(file.content, path, sheet), path, has_header, marks)
        return _from_text(Delimited.of(file.content, path), has_header, marks)
    except Refusal:
        raise
    except Exception as error:  # each reader has errors of its own for a file that is not what it seems
        raise Refusal(
            f"{path} cannot be read as a {path.suffix or 'text'} file: {str(error).rstrip('.')}. "
            "Check that it is whole, and that its name tells its format."
        ) from error


def _series(columns: Sequence[Text], rows: pd.Index) -> list[pd.Series]:
    return [pd.Series(pd.arrays.ArrowExtensionArray(column), rows, copy=False) for column in columns]


def _from_text(file: Delimited, has_header: bool, marks: Marks) -> Contents:
    header = cells.header_of(file.top(), file.path) if has_header else Header()
    body = file.below(header)
    names = cells.names_of(header, body, file.path)
    columns = [body.columns[place] for place in names]
    if file.dialect.separator == ";":
        marks = replace(marks, customary=",")
    return Contents(list(names.values()), _series(columns, pd.Index(body.rows)), marks.after(columns))


def _sheet(content: bytes, path: Path, wanted: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(
        io.BytesIO(content), sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
    )
    filled = [name for name, sheet in sheets.items() if min(sheet.shape) > 1] or list(sheets)
    if wanted not in filled and (wanted is not None or len(filled) != 1):
        raise Refusal(f"{path} has tables in the sheets {filled}.", "Choose one with --sheet.")
    return sheets[wanted or filled[0]]


def _from_sheet(sheet: pd.DataFrame, path: Path, has_header: bool, marks: Marks) -> Contents:
    """A column may mix numeric cells with text. Only the text says anything of the decimal mark."""
    grid = Cells.of_frame(sheet.map(str))
    header = cells.header_of(grid, path) if has_header else Header()
    body = grid.below(header.row)
    names = cells.names_of(header, body, path)
    is_float = sheet.map(lambda cell: isinstance(cell, float)).to_numpy(bool)[body.rows - 1]
    marks = marks.after([pc.if_else(is_float[:, place], "", body.columns[place]) for place in names])
    columns = []
    for place in names:
        text = body.columns[place]
        respelled = pc.replace_substring(text, ".", marks.likely)
        columns.append(pc.if_else(is_float[:, place], respelled, text))
    return Contents(list(names.values()), _series(columns, pd.Index(body.rows)), marks)


def _from_typed(found: Labelled, path: Path, marks: Marks) -> Contents:
    if not len(found.frame):
        raise Refusal(f"{path} has no rows of data. Give a table with at least one.")
    frame = found.frame.set_axis(pd.RangeIndex(1, len(found.frame) + 1))
    columns = [_standard(column) for _, column in frame.items()]
    marks = marks.after([pa.array(column) for column in columns if column.dtype == TEXT])
    labels = {
        name: {numerals.spelled(code): label for code, label in by_code.items() if label}
        for name, by_code in found.labels.items()
    }
    return Contents([str(name) for name in frame], columns, marks, labels)


def _standard(column: pd.Series) -> pd.Series:
    """Text as TEXT, numbers that are held as objects as floats, and lists and records as their text."""
    kind = pd.api.types.infer_dtype(column)
    if kind == "string" or (pd.api.types.is_string_dtype(column.dtype) and column.isna().all()):
        text = pa.array(column.to_numpy(object, na_value=""), pa.string())
        return _series([pc.utf8_trim_whitespace(text)], column.index)[0]
    if column.dtype.kind == "O" and kind in ("decimal", "boolean"):
        return column.astype(float)
    if kind == "mixed":
        return column.map(str, na_action="ignore")
    return column
