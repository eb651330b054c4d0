"""The best few models in each of many cells, such as a size of a data set."""

import threading
from typing import NamedTuple, Self

import numpy as np

from .._linear.criteria import with_ties
from . import bitsets, records

_SPARE_ENTRIES = 1 << 16


class Entries(NamedTuple):
    """L models, each in its cell."""

    cell: np.ndarray
    value: np.ndarray  # by which they are ranked: lower is better
    codes: np.ndarray
    score: np.ndarray  # from which the value follows
    rank: np.ndarray

    @classmethod
    def none(cls, n_words: int) -> Self:
        integers = np.empty(0, np.intp)
        floats = np.empty(0)
        return cls(integers, floats, np.empty((0, n_words), np.uint64), floats, integers)


def places(cell: np.ndarray) -> np.ndarray:
    """Each entry's place within its cell, given sorted cells."""
    index = np.arange(len(cell))
    starts_cell = np.diff(cell, prepend=-1) > 0
    return index - np.maximum.accumulate(np.where(starts_cell, index, 0))


def ranked(cell: np.ndarray, value: np.ndarray) -> np.ndarray:
    """The order by cell and value, in which values that tie keep their present order."""
    order = np.lexsort((value, cell))
    cell = cell[order]
    value = value[order]
    differs = (cell[1:] > cell[:-1]) | (value[1:] > with_ties(value[:-1]))
    if differs.all():
        return order
    tie_group = np.concatenate([[0], differs.cumsum()])
    return order[np.lexsort((order, tie_group))]


class TopK:
    """The `n_best` entries of each cell. `limits` has the value that an entry must not exceed to join them.

    Several threads may add to it. A copy sent to another process starts with the limits alone.
    """

    def __init__(self, limits: np.ndarray, n_best: int, n_words: int) -> None:
        self.limits = limits
        self.n_best = n_best
        self._n_words = n_words
        self._sorted = Entries.none(n_words)
        self._unsorted: list[Entries] = []
        self._n_unsorted = 0
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple:
        return TopK, (self.limits.copy(), self.n_best, self._n_words)

    def tighten(self, cell: np.ndarray, value: np.ndarray) -> None:
        """Use the knowledge that distinct models have these values, without entering them."""
        if self.n_best > 1:
            order = np.lexsort((value, cell))
            last_kept = order[places(cell[order]) == self.n_best - 1]
            cell = cell[last_kept]
            value = value[last_kept]
        with self._lock:
            np.fmin.at(self.limits, cell, with_ties(value))

    def add(self, entries: Entries) -> None:
        """A model may be added more than once."""
        with self._lock:
            if self.n_best == 1:
                self.tighten(entries.cell, entries.value)
            entries = self._within_limits(entries)
            self._unsorted.append(entries)
            self._n_unsorted += records.length(entries)
            if self._is_due_for_sorting():
                self._sort()

    def entries(self) -> Entries:
        """By cell, and best first."""
        with self._lock:
            self._sort()
            return self._sorted

    def _within_limits(self, entries: Entries) -> Entries:
        return records.take(entries, entries.value <= self.limits[entries.cell])

    def _is_due_for_sorting(self) -> bool:
        """With one entry a cell, sorting only frees memory. With more, it is what tightens the limits."""
        held = records.length(self._sorted)
        if self.n_best == 1:
            return self._n_unsorted > held + _SPARE_ENTRIES
        return self._n_unsorted > held // 4

    def _sort(self) -> None:
        entries = self._within_limits(records.join([self._sorted, *self._unsorted]))
        entries = records.take(entries, np.lexsort((*bitsets.tie_keys(entries.codes), entries.cell)))
        if self.n_best > 1 and records.length(entries):  # otherwise all that are left in a cell tie
            entries = _without_repeats(entries)
            entries = records.take(entries, ranked(entries.cell, entries.value))
        self._sorted = records.take(entries, places(entries.cell) < self.n_best)
        if self.n_best > 1:
            self.tighten(self._sorted.cell, self._sorted.value)
        self._unsorted = []
        self._n_unsorted = 0


def _without_repeats(entries: Entries) -> Entries:
    """Of entries sorted by cell and code."""
    same_cell = entries.cell[1:] == entries.cell[:-1]
    same_terms = (entries.codes[1:] == entries.codes[:-1]).all(1)
    return records.take(entries, np.concatenate([[True], ~(same_cell & same_terms)]))
