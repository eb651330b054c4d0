"""The best few models in each of many cells, such as a size of a data set."""

import threading
from typing import NamedTuple

import numpy as np

from .._linear.criteria import with_ties
from . import bitsets

_SPARE_ENTRIES = 1 << 16


class Entries(NamedTuple):
    cell: np.ndarray
    value: np.ndarray  # lower is better
    codes: np.ndarray
    rss: np.ndarray
    rank: np.ndarray

    def take(self, index: np.ndarray) -> "Entries":
        """By flags or by places."""
        index = np.flatnonzero(index) if index.dtype == bool else index
        return Entries(*(field.take(index, 0) for field in self))

    @staticmethod
    def joined(parts: "list[Entries]") -> "Entries":
        return Entries(*map(np.concatenate, zip(*parts, strict=True)))


def places(cell: np.ndarray) -> np.ndarray:
    """Each entry's place within its cell, given sorted cells."""
    index = np.arange(len(cell))
    return index - np.maximum.accumulate(np.where(np.diff(cell, prepend=-1) > 0, index, 0))


def ranked(cell: np.ndarray, value: np.ndarray) -> np.ndarray:
    """The order by cell and value, in which values that tie keep their present order."""
    order = np.lexsort((value, cell))
    cell, value = cell[order], value[order]
    distinct = np.concatenate([[True], (cell[1:] > cell[:-1]) | (value[1:] > with_ties(value[:-1]))])
    return order if distinct.all() else order[np.lexsort((order, distinct.cumsum()))]


class Board:
    """Several threads may add to it. A copy sent to another process starts with the limits alone."""

    def __init__(self, limits: np.ndarray, n_best: int, words: int) -> None:
        self.limits, self.n_best, self.words = limits, n_best, words
        nothing = np.empty(0, np.intp)
        self._parts = [Entries(nothing, np.empty(0), np.empty((0, words), np.uint64), np.empty(0), nothing)]
        self._unsorted, self._lock = 0, threading.RLock()

    def __reduce__(self) -> tuple:
        return Board, (self.limits.copy(), self.n_best, self.words)

    def tighten(self, cell: np.ndarray, value: np.ndarray) -> None:
        """Use the knowledge that distinct models have these values, without entering them."""
        if self.n_best > 1:
            order = np.lexsort((value, cell))
            order = order[places(cell[order]) == self.n_best - 1]
            cell, value = cell[order], value[order]
        with self._lock:
            np.fmin.at(self.limits, cell, with_ties(value))

    def add(self, entries: Entries) -> None:
        with self._lock:
            if self.n_best == 1:
                self.tighten(entries.cell, entries.value)
            entries = entries.take(entries.value <= self.limits[entries.cell])
            self._parts.append(entries)
            self._unsorted += len(entries.cell)
            held = len(self._parts[0].cell)
            if self._unsorted > (held // 4 if self.n_best > 1 else held + _SPARE_ENTRIES):
                self.entries()

    def entries(self) -> Entries:
        """By cell, and best first."""
        with self._lock:
            found = Entries.joined(self._parts)
            found = found.take(found.value <= self.limits[found.cell])
            found = found.take(np.lexsort((*bitsets.tie_keys(found.codes), found.cell)))
            if self.n_best > 1 and len(found.cell):
                again = (found.cell[1:] == found.cell[:-1]) & (found.codes[1:] == found.codes[:-1]).all(1)
                found = found.take(np.concatenate([[True], ~again]))
                found = found.take(ranked(found.cell, found.value))
            place = places(found.cell)
            found = found.take(place < self.n_best)
            if self.n_best > 1:
                self.tighten(found.cell, found.value)
            self._parts, self._unsorted = [found], 0
            return found
