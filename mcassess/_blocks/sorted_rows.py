"""A block's rows sorted by fold, so that one pass over them can serve the fits of all folds."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._basics.caching import Remembering
from .._engine.batches import chunks
from .._engine.run import checkpoint


class Piece(NamedTuple):
    """Rows of one problem that have one label, and lie close together."""

    design: int
    column: int  # the problem's place among its design's
    label: int
    rows: np.ndarray


@dataclass(eq=False)
class SortedRows(Remembering):
    """Each problem's label for each row."""

    labels: np.ndarray  # (G, n, C)
    n_labels: int
    live: np.ndarray  # (G, C)
    lock: threading.Lock = field(default_factory=threading.Lock)  # so that threads share one pass

    def pieces(self, values_each: int) -> Iterator[Piece]:
        for design, column in zip(*np.nonzero(self.live), strict=True):
            for part in chunks(self.labels.shape[1], min(values_each // 4, 64)):
                checkpoint()
                labels = self.labels[design, part, column].astype(np.int16)  # which NumPy sorts by counting
                rows = part.start + labels.argsort(kind="stable")
                ends = np.bincount(labels).cumsum()
                for label, alike in enumerate(np.split(rows, ends[:-1])):
                    yield Piece(design, column, label, alike)


class Unions(NamedTuple):
    """Says of a block that each of its problems holds its parent's rows with certain labels."""

    rows: SortedRows
    kept: np.ndarray  # (B, labels) flags
