"""CSV and its kin. The top is read as text, to see the layout; below it pandas converts plain numbers."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import charset_normalizer
import numpy as np
import pandas as pd

from .cells import SAMPLE_LINES, SAMPLE_ROWS, stripped

_SEPARATORS = "\t;|, "
# Later versions round correctly without being asked, and deprecate the option.
_EXACT = {"float_precision": "round_trip"} if [*map(int, pd.__version__.split(".")[:2])] < [3, 1] else {}


@dataclass(frozen=True)
class Delimited:
    path: Path
    content: bytes
    separator: str
    width: int

    @classmethod
    def of(cls, path: Path) -> Self:
        decoded = charset_normalizer.from_path(
            path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10
        ).best()
        if decoded is None:
            raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
        content = io.IncrementalNewlineDecoder(None, translate=True).decode(str(decoded), final=True).encode()
        lines = io.BytesIO(content)
        sample = [line for _ in range(SAMPLE_LINES) if (line := lines.readline().decode()).strip()]
        if not sample:
            raise ValueError(f"{path} is empty. Give a table with a header row.")
        shapes = {separator: _shape(sample, separator) for separator in _SEPARATORS}
        separator = max(shapes, key=lambda separator: shapes[separator][0] - 0.3 * (separator == " "))
        return cls(path, content, separator, shapes[separator][1] + 1)

    def _rows(self, skipped: int, count: int | None, **options: Any) -> pd.DataFrame:
        try:
            with pd.read_csv(
                io.BytesIO(self.content),
                sep=self.separator,
                header=None,
                names=range(self.width),
                index_col=False,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                iterator=True,
                **options,
            ) as reader:
                if skipped:
                    reader.read(skipped)
                cells = reader.read(count)
        except pd.errors.ParserError as error:
            raise ValueError(
                f"{self.path} cannot be read: {str(error).strip()}. Check that line's separators and quotes."
            ) from None
        return cells.set_axis(cells.index + 1)

    def top(self) -> pd.DataFrame:
        return stripped(self._rows(0, SAMPLE_LINES + SAMPLE_ROWS, dtype=object))

    def below(self, row: int, numeric: dict[int, list[str]], decimal: str) -> pd.DataFrame:
        """The rows after that one that are not blank.

        `numeric` gives the words for a missing value in each column that looks so. Such a column comes
        as text after all if it holds anything else.
        """
        texts = {column: str for column in range(self.width) if column not in numeric}
        missing = {column: words or [""] for column, words in numeric.items()}
        cells = self._rows(row, None, dtype=texts, na_values=missing, decimal=decimal, **_EXACT)
        filled = np.zeros(len(cells), bool)
        for column, values in cells.items():
            if values.dtype.kind in "fiu":
                filled |= bool(numeric[column]) or values.notna().to_numpy()
            else:
                cells[column] = (
                    values.astype(str).where(values.notna(), (numeric.get(column) or [""])[0]).str.strip()
                )
                filled |= (cells[column] != "").to_numpy()
        return cells if filled.all() else cells[filled]


def _shape(lines: list[str], separator: str) -> tuple[float, int]:
    """The share of lines that it splits into the usual number of fields, and the most fields."""
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    usual, count = Counter(map(len, rows)).most_common(1)[0]
    # Decimal commas split rows evenly too, but leave the true separator inside the fields.
    clean = np.mean([not re.search("[\t;]", "".join(row)) for row in rows])
    return (count / len(rows) + clean) / 2 * (usual > 1), max(map(len, rows))
