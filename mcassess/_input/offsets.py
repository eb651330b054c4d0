"""An offset: a known part of each row's linear predictor."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import as_frame, floats, per_row
from .given import index_of, named_column, require_aligned


def checked_offset(name: str, offset: Any, count: int) -> np.ndarray:
    """(count,), with NaN where it is missing."""
    values = floats(name, offset)
    values = np.full(count, values) if values.ndim == 0 else per_row(name, values, count)
    infinite = np.flatnonzero(np.isinf(values))
    if len(infinite):
        raise ValueError(
            f"{name} is {values[infinite[0]]} in row {infinite[0]} (from 0). Leave out any row without "
            "exposure."
        )
    return values


@dataclass(frozen=True)
class OffsetSource:
    """Where new rows' offsets come from."""

    is_needed: bool = False
    column: str | None = None

    def of_new_rows(self, X: Any, given: Any, count: int, how: str) -> np.ndarray | None:
        """`how` says how to give them."""
        if not self.is_needed:
            if given is not None:
                raise ValueError("The new rows have an offset, but the model has none. Omit it.")
            return None
        frame = as_frame(X)
        if given is None and frame is not None and self.column in frame:
            given = self.column
        if given is None:
            also = "" if self.column is None else f", or give the new rows a column {self.column!r}"
            raise ValueError(f"The model has an offset, so the new rows need one. Give {how}{also}.")
        require_aligned("offset", index_of(given), index_of(X))
        return checked_offset("offset", named_column(frame, "offset", given), count)
