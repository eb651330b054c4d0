"""Where an enumeration's subsets go: into a table of them all, or onto a board of the best."""

from dataclasses import dataclass

import numpy as np

from .._data.criteria import CRITERIA, Criteria
from .._data.terms import Space
from . import codes as sets
from .board import Board, Entries


@dataclass(frozen=True)
class Leaves:
    """N sets of terms, each completed in L ways. Other arrays broadcast to (L, N)."""

    heads: np.ndarray  # (N, W)
    tails: np.ndarray  # (L, W)
    rank: np.ndarray  # of the whole, less `tail_rank`
    tail_rank: np.ndarray
    scores: dict[str, np.ndarray]
    allowed: np.ndarray | None = None


class Table:
    """Every subset, in the order in which it came."""

    def __init__(self, space: Space, names: list[str], count: int) -> None:
        self.names, self._used = names, 0
        self._codes = np.empty((count, sets.pack(space.forced).shape[-1]), np.uint64)
        self._rank = np.empty(count, np.int16)
        self._scores = {name: np.empty(count) for name in names}

    def __getstate__(self) -> dict:
        return {"names": self.names}

    def digest(self, leaves: Leaves) -> Leaves | None:
        return leaves

    def collect(self, leaves: Leaves) -> None:
        shape = len(leaves.tails), len(leaves.heads)
        count = shape[0] * shape[1] if leaves.allowed is None else int(leaves.allowed.sum())
        span, self._used = slice(self._used, self._used + count), self._used + count
        fields: list[tuple] = [
            (self._codes, leaves.heads, leaves.tails[:, None]),
            (self._rank, leaves.rank.astype(np.int16), leaves.tail_rank.astype(np.int16)),
        ]
        for whole, head, tail in fields:
            if leaves.allowed is None:
                np.add(head, tail, out=whole[span].reshape(*shape, *whole.shape[1:]))
            else:
                whole[span] = (head + tail)[leaves.allowed]
        for name, score in leaves.scores.items():
            np.maximum(
                score.ravel() if leaves.allowed is None else score[leaves.allowed],
                0,
                out=self._scores[name][span],
            )

    def result(self) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        used = slice(self._used)
        return (
            self._codes[used],
            self._rank[used],
            {name: score[used] for name, score in self._scores.items()},
        )


class Best:
    """The `n_best` of each size by one score. Workers filter against the limits as they stand."""

    def __init__(self, space: Space, n_best: int, by: str, criteria: Criteria | None) -> None:
        self.names, self._by = ["rss" if by in CRITERIA else by], by
        self._criteria = criteria if by in CRITERIA else None
        limits = np.where(np.arange(len(space.terms) + 1) <= space.max_size, np.inf, -np.inf)
        self.board = Board(limits, n_best, sets.pack(space.forced).shape[-1])

    def limit(self, size: np.ndarray, rank: np.ndarray) -> np.ndarray:
        """In the units of the score that is enumerated."""
        limit = self.board.limits[size]
        if self._criteria is None:
            return limit
        return np.where(np.isinf(limit), limit, self._criteria.rss_at(self._by, limit, rank))

    def digest(self, leaves: Leaves) -> Entries | None:
        value = score = leaves.scores[self.names[0]]
        if self._criteria is not None:
            value = self._criteria.badness(self._by, score, leaves.rank + leaves.tail_rank)
        head_size, tail_size = sets.sizes(leaves.heads), sets.sizes(leaves.tails)
        if leaves.allowed is not None:
            value = np.where(leaves.allowed, value, np.nan)
        added = np.arange(tail_size.min(), tail_size.max() + 1)
        sizes = np.minimum(added[:, None] + head_size, len(self.board.limits) - 1)
        least = np.stack(
            [
                np.fmin.reduce(value if len(added) == 1 else value[tail_size == count], 0, initial=np.nan)
                for count in added
            ]
        )
        self.board.tighten(sizes.ravel(), least.ravel())
        limits = self.board.limits[sizes]
        heads = np.flatnonzero((least <= limits).any(0))
        tail, head = np.nonzero(value[:, heads] <= limits[:, heads][tail_size - added[0]])
        head = heads[head]
        if not len(head):
            return None
        size, value = head_size[head] + tail_size[tail], value[tail, head]
        self.board.tighten(size, value)
        good = value <= self.board.limits[size]
        tail, head = tail[good], head[good]
        return Entries(
            size[good],
            value[good],
            leaves.heads[head] | leaves.tails[tail],
            score[tail, head],
            np.zeros_like(head),
        )

    def collect(self, entries: Entries) -> None:
        self.board.add(entries)
