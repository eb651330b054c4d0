"""The files of Stata, SAS and SPSS. Their own missing values come as NaN."""

import importlib.util
import io
import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from .refusal import Refusal

_XPORT_ZERO = 2.0**-260


@dataclass(frozen=True)
class Labelled:
    """Values as they are stored, and for some columns the labels of some of them."""

    frame: pd.DataFrame
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)


def stata(content: bytes, path: Path) -> Labelled:
    # pandas' own conversion of labels refuses a whole file in which two codes share one.
    with pd.read_stata(io.BytesIO(content), convert_categoricals=False, iterator=True) as reader:
        frame = reader.read()
        label_sets = reader.value_labels()
        set_names = reader._lbllist  # nothing public says which column has which set
    return Labelled(
        frame, {name: label_sets.get(key, {}) for name, key in zip(frame, set_names, strict=True)}
    )


def sas(content: bytes, path: Path) -> Labelled:
    with pd.read_sas(io.BytesIO(content), format="sas7bdat", encoding="latin-1", iterator=True) as reader:
        recorded = reader.inferred_encoding
    # Before pandas 3.1, encoding="infer" fails on the many files that record none.
    encoding = "latin-1" if recorded.startswith("unknown") else recorded
    frame = pd.read_sas(io.BytesIO(content), format="sas7bdat", encoding=encoding)
    if "" in frame:  # as in some files that SAS itself did not write
        raise Refusal(f"The names of the columns in {path} cannot be read. Save the table as CSV.")
    return Labelled(frame)


def sas_transport(content: bytes, path: Path) -> Labelled:
    if content.startswith(b"HEADER RECORD*******LIBV8"):
        raise Refusal(f"{path} is a SAS transport file of version 8. Save it as version 5, or as .sas7bdat.")
    with pd.read_sas(io.BytesIO(content), format="xport", encoding="latin-1", iterator=True) as reader:
        # pandas takes blanks within the last rows for the file's padding, and would lose those rows.
        reader.nobs = math.ceil((len(content.rstrip(b" ")) - reader.record_start) / reader.record_length)
        frame = reader.read()
    return Labelled(frame.replace(_XPORT_ZERO, 0.0))  # pandas reads a zero as that


def spss(content: bytes, path: Path) -> Labelled:
    if importlib.util.find_spec("pyreadstat") is None:
        raise Refusal(
            f"{path} is an SPSS file, which needs pyreadstat. Install it with: pip install pyreadstat"
        )
    with tempfile.TemporaryDirectory() as folder:  # the reader takes only a path
        copy = Path(folder, "data.sav")
        copy.write_bytes(content)
        frame = pd.read_spss(copy, convert_categoricals=False)
    labels = frame.attrs["variable_value_labels"]
    frame.attrs = {}  # or pandas would copy them all with every column
    return Labelled(frame, labels)
