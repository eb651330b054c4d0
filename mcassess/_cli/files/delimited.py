"""Split CSV and its kin into cells of text."""

import io
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from . import dialects
from .cells import TOP_ROWS, Cells, Header
from .dialects import WHITESPACE, Dialect
from .refusal import Refusal

# The first that fits is taken. Judged by its looks, a short file in UTF-8 can pass for Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BLOCK_BYTES = 1 << 24


@dataclass(frozen=True)
class Delimited:
    """A text file in UTF-8, with line feeds."""

    path: Path
    content: bytes
    dialect: Dialect

    @classmethod
    def of(cls, content: bytes, path: Path) -> Self:
        fitting = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=10)
        decoded = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if decoded is None or "\0" in str(decoded):
            raise Refusal(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
        if decoded.encoding != "utf_8" or decoded.bom or b"\r" in content:  # or it is so already
            text = io.IncrementalNewlineDecoder(None, translate=True).decode(str(decoded), final=True)
            content = text.encode()
        lines = [line.decode() for line in itertools.islice(io.BytesIO(content), TOP_ROWS) if line.strip()]
        if not lines:
            raise Refusal(f"{path} is empty. Give a table with a header row.")
        return cls(path, content, dialects.of(lines))

    def top(self) -> Cells:
        return self._any_rows(TOP_ROWS)

    def below(self, header: Header) -> Cells:
        width = max(self.dialect.usual_width, len(header.names))
        body = self._even_rows(header.row, width)
        if body is not None:
            return body
        body = self._any_rows().below(header.row)
        if self.dialect.separator == WHITESPACE:
            self._require_width(body, width)
        return body

    def _even_rows(self, skipped: int, width: int) -> Cells | None:
        """The rows after those, if each is one line of that many fields.

        pyarrow splits such text several times as fast as pandas, but knows nothing of short rows, runs of
        white space, or padding before a quote.
        """
        if self.dialect.separator == WHITESPACE and b"\t" in self.content:
            return None
        quote = self.dialect.quote.encode()
        head = list(itertools.islice(io.BytesIO(self.content), skipped))
        if any(line.count(quote) % 2 for line in head):  # a cell goes on to the next line
            return None
        start = sum(map(len, head))
        names = [str(place) for place in range(width)]
        try:
            table = pyarrow.csv.read_csv(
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
        except pa.ArrowInvalid:
            return None
        body = Cells.of(table.columns, skipped + 1, padded=self._may_be_padded(start))
        if self.content.find(quote, start) >= 0:
            lines = self.content.count(b"\n", start, -1) + 1
            unopened = any(
                pc.any(pc.starts_with(cells, self.dialect.quote)).as_py() for cells in body.columns
            )
            if unopened or len(table) != lines:
                return None
        return body

    def _may_be_padded(self, start: int) -> bool:
        """Trimming copies every cell, so it pays to look for white space first."""
        if not self.content.isascii():
            return True
        blanks = {" ", "\t"} - {self.dialect.separator}
        return any(self.content.find(blank.encode(), start) >= 0 for blank in blanks)

    def _any_rows(self, count: int | None = None) -> Cells:
        try:
            frame = pd.read_csv(
                io.BytesIO(self.content),
                sep=r"\s+" if self.dialect.separator == WHITESPACE else self.dialect.separator,
                quotechar=self.dialect.quote,
                escapechar=self.dialect.escape,
                header=None,
                names=range(self.dialect.greatest_width + 1),
                index_col=False,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                nrows=count,
            )
        except pd.errors.ParserError as error:
            raise Refusal(
                f"{self.path} cannot be read: {str(error).strip()}. Check that line's separators and quotes."
            ) from None
        return Cells.of_frame(frame)

    def _require_width(self, body: Cells, width: int) -> None:
        """Between runs of white space an empty cell vanishes, and the cells after it move left."""
        short = pc.index(body.columns[width - 1], "").as_py()
        if short >= 0:
            raise Refusal(
                f"{self.path}, row {body.rows[short]} has fewer than {width} fields between its spaces. "
                "Write NA for a missing value, and put quotes around text that holds spaces."
            )
