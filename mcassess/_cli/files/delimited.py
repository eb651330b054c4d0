"""Read CSV and its kin as text. No cell becomes a number here."""

import io
import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from . import dialects, headers, workarounds
from .archives import Unpacked
from .cells import Cells
from .contents import Contents
from .dialects import WHITESPACE, Dialect
from .headers import TOP_ROWS, Header
from .marks import Marks
from .refusal import Refusal

SUFFIXES = (".csv", ".tsv", ".tab", ".dat", ".data")  # the usual ones; any unknown suffix means text too
_BLOCK_BYTES = 1 << 24


def read(file: Unpacked, has_header: bool, marks: Marks) -> Contents:
    content = _in_utf8(file)
    lines = [line.decode() for line in _first_lines(content, TOP_ROWS) if line.strip()]
    if not lines:
        raise Refusal(f"{file.path} is empty. Give a table with a header row.")
    dialect = dialects.of(lines)

    splitter = _Splitter(file.path, content, dialect)
    header = headers.find(splitter.any_rows(TOP_ROWS), file.path) if has_header else Header()
    body = splitter.below(header)
    names = headers.column_names(header, body, file.path)
    columns = [body.columns[place] for place in names]
    if dialect.separator == ";":
        marks = replace(marks, customary=",")
    return Contents.of_text(names, columns, body, marks.after(columns))


def _in_utf8(file: Unpacked) -> bytes:
    """Without a BOM, and with line feeds."""
    decoded = workarounds.first_fitting_encoding(file.content)
    if decoded is None or "\0" in str(decoded):
        raise Refusal(f"{file.path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    if decoded.encoding == "utf_8" and not decoded.bom and b"\r" not in file.content:
        return file.content  # which saves two copies of a large file
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    return line_ends.decode(str(decoded), final=True).encode()


def _first_lines(content: bytes, count: int) -> list[bytes]:
    return list(itertools.islice(io.BytesIO(content), count))


@dataclass(frozen=True)
class _Splitter:
    """Splits a file's text into cells: by pyarrow where its rows are even, and otherwise by pandas."""

    path: Path
    content: bytes  # in UTF-8, with line feeds
    dialect: Dialect

    def below(self, header: Header) -> Cells:
        width = max(self.dialect.usual_width, len(header.names))
        body = self._even_rows(header.row, width)
        if body is not None:
            return body
        body = self.any_rows().below(header.row)
        if self.dialect.separator == WHITESPACE:
            self._require_width(body, width)
        return body

    def any_rows(self, count: int | None = None) -> Cells:
        """The first so many, or all."""
        try:
            frame = workarounds.split_uneven_rows(self.content, self.dialect, count)
        except pd.errors.ParserError as error:
            raise Refusal(
                f"{self.path} cannot be read: {str(error).strip()}. Check that line's separators and quotes."
            ) from None
        return Cells.of_frame(frame)

    def _even_rows(self, skipped: int, width: int) -> Cells | None:
        """The rows after those skipped, if each is one line of that many fields."""
        if self.dialect.separator == WHITESPACE and b"\t" in self.content:
            return None
        head = _first_lines(self.content, skipped)
        if any(line.count(self.dialect.quote.encode()) % 2 for line in head):  # a cell spans two lines
            return None
        start = sum(map(len, head))
        try:
            table = self._text_table(start, width)
        except pa.ArrowInvalid:
            return None
        body = Cells.of(table.columns, first_row=skipped + 1, padded=self._may_be_padded(start))
        return None if self._quotes_mislead(start, body, len(table)) else body

    def _text_table(self, start: int, width: int) -> pa.Table:
        """From the byte `start` on. Blank lines are kept, so that rows keep their numbers."""
        names = [str(place) for place in range(width)]
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(self.content)[start:]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.separator,
                quote_char=self.dialect.quote,
                escape_char=self.dialect.escape or False,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    def _quotes_mislead(self, start: int, body: Cells, n_rows: int) -> bool:
        """Whether a quote joined lines into one row, or came after padding and so was left in its cell."""
        if self.content.find(self.dialect.quote.encode(), start) < 0:
            return False
        n_lines = self.content.count(b"\n", start, -1) + 1
        if n_rows != n_lines:
            return True
        return any(pc.any(pc.starts_with(column, self.dialect.quote)).as_py() for column in body.columns)

    def _may_be_padded(self, start: int) -> bool:
        """Trimming copies every cell, so it pays to look for white space first."""
        if not self.content.isascii():
            return True
        blanks = {" ", "\t"} - {self.dialect.separator}
        return any(self.content.find(blank.encode(), start) >= 0 for blank in blanks)

    def _require_width(self, body: Cells, width: int) -> None:
        """Between runs of white space an empty cell vanishes, and the cells after it move left."""
        short = pc.index(body.columns[width - 1], "").as_py()
        if short >= 0:
            raise Refusal(
                f"{self.path}, row {body.rows[short]} has fewer than {width} fields between its spaces. "
                "Write NA for a missing value, and put quotes around text that holds spaces."
            )
