"""A new file's rows, with a column of predictions."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from typer import Option

from .._studies import files
from . import output, session
from .files import numerals
from .files.columns import Stored
from .files.contents import TEXT
from .files.table import Table, fitting
from .inputs import Data

Predict = Annotated[Path | None, Option(metavar="FILE", help="New rows to predict, into --out.")]
Out = Annotated[
    Path | None, Option(metavar="FILE", help="A CSV file for those rows, with a column `prediction`.")
]

_NUMBER = r"(?:[+-]?[$€£]?[\d., ']+(?:[eE][+-]?\d+)? ?[%$€£]?|[+-])"  # which no spreadsheet runs


def new_rows(data: Data, predict: Path | None, out: Path | None) -> Table | None:
    """Read before the work, which a bad file would waste."""
    if (predict is None) != (out is None):
        raise ValueError("--predict FILE and --out FILE go together. Give both, or neither.")
    if predict is None:
        return None
    found = data.other_file(predict)
    if fitting("prediction", found.names):
        raise ValueError(f"--predict: {predict} has a column named prediction already. Rename it.")
    return found


def write(model: Any, terms: tuple[str, ...], data: Data, new: Table, out: Path) -> None:
    """The new file needs only the columns of the model's `terms`. Its cells are written as it has them."""
    columns = {name: _as_written(stored) for name, stored in new.columns.items()}
    rows = pd.DataFrame(columns if new.row_names is None else {"": new.row_names} | columns)
    frame = data.columns_of(new, _needed(terms, data, new), "--predict").reindex(rows.index)
    predicted = model.predict(frame)

    rows = rows.apply(_kept_as_text).rename(columns=files.as_text).assign(prediction=predicted)
    has_commas = new.marks.likely == ","  # so that the spreadsheet that saved it can open it
    text = rows.to_csv(index=False, sep=";" if has_commas else ",", decimal="," if has_commas else ".")
    output.write(out, text.encode())
    note = f"Wrote {len(rows):,} predictions to {out}."
    if n_blank := int(np.isnan(predicted).sum()):
        note += f" Of those, {n_blank:,} are blank, since the row lacks a value that the model needs."
    session.tell(note)


def _needed(terms: tuple[str, ...], data: Data, new: Table) -> list[str]:
    if data.formula is None:
        return list(terms)
    # A term is code, so take each column that it may mention. The model says if one is lacking.
    return [
        name for name in data.modelled if fitting(name, new.names) and any(name in term for term in terms)
    ]


def _as_written(stored: Stored) -> pd.Series:
    if stored.cells.dtype == TEXT or not stored.labels:
        return stored.cells
    return stored.cells.map(lambda code: stored.labels.get(numerals.spelled(code), code), na_action="ignore")


def _kept_as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype != TEXT:
        return cells.astype(object).map(files.as_text)
    # Most cells of a text file are numbers, which need no look one by one.
    is_number = cells.str.fullmatch(_NUMBER).fillna(True).to_numpy(bool)
    return cells if is_number.all() else cells.mask(~is_number, cells[~is_number].map(files.as_text))
