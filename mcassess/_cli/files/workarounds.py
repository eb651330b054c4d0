"""What makes up for the faults and gaps of the libraries that read files, each with its reason."""

import io
import math
from typing import Any

import charset_normalizer
import pandas as pd
from pandas.io.stata import StataReader

from .dialects import WHITESPACE, Dialect

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_XPORT_ZERO = 2.0**-260


def first_fitting_encoding(content: bytes) -> charset_normalizer.CharsetMatch | None:
    """UTF-8, UTF-16 or Windows-1252, in that order.

    charset_normalizer's `best` judges by looks, and so can take a short file in UTF-8 for Windows-1252.
    """
    fitting = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=10)
    return min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)


def split_uneven_rows(content: bytes, dialect: Dialect, n_rows: int | None) -> pd.DataFrame:
    """Cells of text, split by pandas, which is several times slower than pyarrow.

    pyarrow refuses a short row (https://github.com/apache/arrow/issues/45901), and has no option for
    runs of white space or for padding before a quote.
    """
    return pd.read_csv(
        io.BytesIO(content),
        sep=r"\s+" if dialect.separator == WHITESPACE else dialect.separator,
        quotechar=dialect.quote,
        escapechar=dialect.escape,
        header=None,
        names=range(dialect.greatest_width + 1),
        index_col=False,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        nrows=n_rows,
    )


def stata_labels(reader: StataReader) -> list[dict[Any, str]]:
    """Each column's value labels, from a reader that has read its file.

    pandas' own conversion refuses a whole file in which two codes share a label
    (https://github.com/pandas-dev/pandas/issues/13923), and nothing public says which column has which set.
    """
    label_sets = reader.value_labels()
    return [label_sets.get(name, {}) for name in reader._lbllist]


def sas_transport_frame(content: bytes) -> pd.DataFrame:
    """With all its rows, and with its zeros.

    pandas takes blanks within the last rows for the file's padding, and would lose those rows. It also
    reads 0 as the least IBM float (https://github.com/pandas-dev/pandas/issues/50670).
    """
    with pd.read_sas(io.BytesIO(content), format="xport", encoding="latin-1", iterator=True) as reader:
        data_bytes = len(content.rstrip(b" ")) - reader.record_start
        reader.nobs = math.ceil(data_bytes / reader.record_length)
        frame = reader.read()
    return frame.replace(_XPORT_ZERO, 0.0)
