"""Read a sheet of a workbook as text, since a column may mix numeric cells with words."""

import io

import pandas as pd
import pyarrow.compute as pc

from . import headers
from .archives import Unpacked
from .cells import Cells
from .contents import Contents
from .headers import Header
from .marks import Marks
from .refusal import Refusal

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read(file: Unpacked, sheet_name: str | None, has_header: bool, marks: Marks) -> Contents:
    sheet = _sheet(file, sheet_name)
    grid = Cells.of_frame(sheet.map(str))
    header = headers.find(grid, file.path) if has_header else Header()
    body = grid.below(header.row)
    names = headers.column_names(header, body, file.path)

    # A numeric cell says nothing of the decimal mark, and is respelled with that of the text cells.
    is_float = sheet.map(lambda cell: isinstance(cell, float)).to_numpy(bool)[body.rows - 1]
    marks = marks.after([pc.if_else(is_float[:, place], "", body.columns[place]) for place in names])
    columns = []
    for place in names:
        text = body.columns[place]
        respelled = pc.replace_substring(text, ".", marks.likely)
        columns.append(pc.if_else(is_float[:, place], respelled, text))
    return Contents.of_text(names, columns, body, marks)


def _sheet(file: Unpacked, wanted: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(
        io.BytesIO(file.content),
        sheet_name=None,
        header=None,
        dtype=object,
        na_filter=False,
        engine="calamine",
    )
    tables = [name for name, sheet in sheets.items() if min(sheet.shape) > 1] or list(sheets)
    if wanted is None and len(tables) == 1:
        return sheets[tables[0]]
    if wanted not in tables:
        raise Refusal(f"{file.path} has tables in the sheets {tables}.", "Choose one with --sheet.")
    return sheets[wanted]
