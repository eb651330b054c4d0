"""What a file shows of its decimal mark, which decides whether 1,200 is 1200 or 1.2."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from . import numerals
from .numerals import MARKS, OTHER_MARK, Text

_SAMPLE_CELLS = 20_000
_FEWEST_SAMPLE_ROWS = 50


@dataclass(frozen=True)
class Marks:
    """The evidence on one file's decimal mark."""

    shown: frozenset[str] = frozenset()  # by columns that can be read in one way only
    customary: str = "."  # in files of this kind
    given: str | None = None  # by --decimal

    def after(self, columns: Sequence[Text]) -> Self:
        """With what the first rows of a file's text columns show, if they show anything."""
        if not columns:
            return self
        count = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS // len(columns))
        heads = [pa.table([column[:count]], ["text"]) for column in columns]
        sample = pa.concat_tables(heads)["text"].combine_chunks()  # a pattern is compiled for each chunk
        wordy = ~numerals.matches(sample, r"\d")
        fits = {}  # for each mark, which columns it suits
        for mark in MARKS:
            cell_fits = wordy | numerals.valid(sample, mark)
            fits[mark] = cell_fits.reshape(len(columns), -1).all(axis=1)
        shown = frozenset(mark for mark in MARKS if (fits[mark] & ~fits[OTHER_MARK[mark]]).any())
        return replace(self, shown=shown or self.shown)

    @property
    def certain(self) -> str | None:
        """The mark, if it is given, or the only one shown."""
        if self.given is None and len(self.shown) == 1:
            return next(iter(self.shown))
        return self.given

    @property
    def likely(self) -> str:
        return self.certain or self.customary

    @property
    def mixed(self) -> bool:
        """Whether columns contradict each other, so that each must speak for itself."""
        return self.given is None and len(self.shown) > 1

    @property
    def possible(self) -> tuple[str, ...]:
        """The marks that a column may have, the likely one first."""
        return (self.given,) if self.given else (self.likely, OTHER_MARK[self.likely])
