"""Which rows are incomplete, in which columns, and how that is reported."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from .._basics import checks

_MOST_COLUMNS_NAMED = 10


def by_column_in_words(counts: Mapping[str, int]) -> str:
    """Such as "age (12), income (3)", the most incomplete first."""
    ranked = sorted(counts, key=lambda name: -counts[name])
    words = [f"{name} ({counts[name]:,})" for name in ranked[:_MOST_COLUMNS_NAMED]]
    if len(ranked) > _MOST_COLUMNS_NAMED:
        words.append(f"and {len(ranked) - _MOST_COLUMNS_NAMED:,} more columns")
    return ", ".join(words)


class Missing:
    """Gathers the missing values of a table. `rows` flags the rows that have any."""

    def __init__(self, count: int, noun: str = "rows") -> None:
        self.rows = np.zeros(count, bool)
        self.by_column: dict[str, int] = {}
        self._noun = noun

    @property
    def n_dropped(self) -> int:
        return int(np.count_nonzero(self.rows))

    def note(self, name: str, flags: np.ndarray) -> None:
        """From (rows,) flags."""
        if flags.any():
            self.rows |= flags
            self.by_column[name] = int(np.count_nonzero(flags))

    def note_columns(self, names: Sequence[str], flags: np.ndarray) -> None:
        """From (rows, columns) flags."""
        if flags.any():  # which is far quicker than column by column
            for column in np.flatnonzero(flags.any(0)).tolist():
                self.note(names[column], flags[:, column])

    def note_frame(self, frame: pd.DataFrame) -> None:
        """A column without any value is refused, since it would take every row with it."""
        flags = frame.isna().to_numpy(bool)
        if flags.any() and flags.all(0).any():
            raise ValueError(f"Column {frame.columns[flags.all(0).argmax()]!r} has no values. Drop it.")
        self.note_columns(list(frame.columns), flags)

    def complete_among(self, wanted: np.ndarray) -> np.ndarray:
        """Flags for the complete rows, of which there must be some."""
        complete = wanted & ~self.rows
        if not complete.any():
            cause = f": values are missing in {by_column_in_words(self.by_column)}" if self.by_column else ""
            raise ValueError(
                f"There are no complete {self._noun} among the {len(self.rows):,} given{cause}. "
                "Fill them in, or leave those columns out."
            )
        return complete

    def warn(self) -> None:
        if self.by_column:
            checks.warn(
                f"Dropped {self.n_dropped} of {len(self.rows)} {self._noun} for missing values in "
                f"{by_column_in_words(self.by_column)}."
            )
