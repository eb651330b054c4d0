"""Resamples that the user lists."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._basics.shapes import Counts, Keys
from .._blocks.block import Sample
from .._engine.batches import Batch
from .._input.given import GivenRows
from .base import Resampling


@dataclass(frozen=True, eq=False)
class GivenResamples(Resampling):
    """The same ones for every problem."""

    places: np.ndarray  # (resamples, any) among the rows in use; n stands for a dropped row

    @classmethod
    def of(cls, resamples: Any, given: GivenRows) -> Self:
        """From numbers of the rows as given."""
        numbers = _row_numbers(resamples, given)
        n = len(given.used)
        place = np.full(given.count, n, np.int32)
        place[given.used] = np.arange(n)
        places = place[numbers.astype(np.intp)]
        dropped = places == n
        if dropped.all(1).any() or (dropped.any() and numbers.shape[1] != given.count):
            raise ValueError(
                f"resamples names row {numbers[dropped][0]:g}, which was dropped. Number the rows as given, "
                "or drop incomplete rows before drawing the resamples."
            )
        return cls(places)

    def counts(self, sample: Sample, keys: Keys, batch: Batch) -> Counts:
        width = sample.n + 1
        cells = self.places[batch.ids] + width * np.arange(batch.padded)[:, None]
        counts = np.bincount(cells.ravel(), minlength=width * batch.padded).astype(np.int32)
        by_row = counts.reshape(-1, width).T[:-1]
        return np.tile(by_row, (len(keys), 1, keys.shape[1] // batch.padded))

    def rows(self, sample: Sample, key: np.ndarray, index: int) -> np.ndarray:
        """In the order given."""
        places = self.places[index]
        return places[places < sample.n]


def _row_numbers(resamples: Any, given: GivenRows) -> np.ndarray:
    try:
        array = np.asarray(resamples)
    except ValueError:  # they are of unequal lengths
        array = np.empty(0)
    if array.ndim != 2 or not len(array) or array.shape[1] not in (given.count, len(given.used)):
        raise ValueError(
            f"resamples has shape {array.shape}. Give (B, {given.count}) row numbers, a resample a row."
        )
    if array.dtype.kind not in "iuf" or (array != array // 1).any():
        raise ValueError(
            f"resamples holds {array.dtype} values that are not row numbers. Give whole numbers."
        )
    if array.min() < 0 or array.max() >= given.count:
        raise ValueError(
            f"resamples runs from {array.min():g} to {array.max():g}. Give row numbers from 0 to "
            f"{given.count - 1}; subtract 1 from R's."
        )
    return array
