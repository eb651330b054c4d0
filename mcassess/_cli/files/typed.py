"""Read the formats whose columns have types: Parquet, Stata, SAS and SPSS.

Their own missing values come as NaN.
"""

import io
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..._engine.workarounds import in_arrows_memory
from . import numerals, workarounds
from .archives import Unpacked
from .contents import TEXT, Contents, text_series
from .marks import Marks
from .refusal import Refusal


@dataclass(frozen=True)
class _Labelled:
    """Values as they are stored, and for some columns the labels of some of them."""

    frame: pd.DataFrame
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)


def _parquet(file: Unpacked) -> _Labelled:
    frame = pd.read_parquet(in_arrows_memory(file.content))
    has_unnamed_index = frame.index.names == [None]
    return _Labelled(frame.reset_index(drop=has_unnamed_index))


def _stata(file: Unpacked) -> _Labelled:
    with pd.read_stata(io.BytesIO(file.content), convert_categoricals=False, iterator=True) as reader:
        frame = reader.read()
        labels = workarounds.stata_labels(reader)
    return _Labelled(frame, dict(zip(frame, labels, strict=True)))


def _sas(file: Unpacked) -> _Labelled:
    frame = pd.read_sas(io.BytesIO(file.content), format="sas7bdat", encoding="infer")
    if "" in frame:  # as in some files that SAS itself did not write
        raise Refusal(f"The names of the columns in {file.path} cannot be read. Save the table as CSV.")
    return _Labelled(frame)


def _sas_transport(file: Unpacked) -> _Labelled:
    if file.content.startswith(b"HEADER RECORD*******LIBV8"):
        raise Refusal(
            f"{file.path} is a SAS transport file of version 8. Save it as version 5, or as .sas7bdat."
        )
    return _Labelled(workarounds.sas_transport_frame(file.content))


def _spss(file: Unpacked) -> _Labelled:
    try:
        import pyreadstat
    except ModuleNotFoundError:
        raise Refusal(
            f"{file.path} is an SPSS file, which needs pyreadstat. Install it with: pip install pyreadstat"
        ) from None
    with tempfile.TemporaryDirectory() as folder:  # pyreadstat 1.2 takes only a path
        copy = Path(folder, "data.sav")
        copy.write_bytes(file.content)
        frame, metadata = pyreadstat.read_sav(str(copy))
    return _Labelled(frame, metadata.variable_value_labels)


_READERS = {
    ".parquet": _parquet,
    ".pq": _parquet,
    ".dta": _stata,
    ".sas7bdat": _sas,
    ".xpt": _sas_transport,
    ".sav": _spss,
    ".zsav": _spss,
}
SUFFIXES = tuple(_READERS)


def read(file: Unpacked, marks: Marks) -> Contents:
    found = _READERS[file.suffix](file)
    if not len(found.frame):
        raise Refusal(f"{file.path} has no rows of data. Give a table with at least one.")
    frame = found.frame.set_axis(pd.RangeIndex(1, len(found.frame) + 1))
    columns = [_in_standard_type(column) for _, column in frame.items()]
    marks = marks.after([pa.array(column) for column in columns if column.dtype == TEXT])
    labels = {
        name: {numerals.spelled(code): label for code, label in by_code.items() if label}
        for name, by_code in found.labels.items()
    }
    return Contents([str(name) for name in frame], columns, marks, labels)


def _in_standard_type(column: pd.Series) -> pd.Series:
    """Text as TEXT, numbers that are held as objects as floats, and lists and records as their text."""
    kind = pd.api.types.infer_dtype(column)
    if kind == "string" or (pd.api.types.is_string_dtype(column.dtype) and column.isna().all()):
        text = pa.array(column.to_numpy(object, na_value=""), pa.string())
        return text_series(pc.utf8_trim_whitespace(text), column.index)
    if column.dtype.kind == "O" and kind in ("decimal", "boolean"):
        return column.astype(float)
    if kind == "mixed":
        return column.map(str, na_action="ignore")
    return column
