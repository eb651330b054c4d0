"""Where an enumeration's subsets go: into a table of them all, or onto a board of the best."""

from dataclasses import dataclass

import numpy as np

from ..._linear.criteria import Criteria
from .. import bitsets
from ..space import Space
from ..top_k import Board, Entries
from .scorers import MEASURED


@dataclass(frozen=True)
class Leaves:
    """N sets of terms, each completed in L ways. Other arrays broadcast to (L, N)."""

    heads: np.ndarray  # (N, W)
    tails: np.ndarray  # (L, W); for `Best`, in order of size
    rank: np.ndarray  # of the whole, less `tail_rank`
    tail_rank: np.ndarray
    scores: dict[str, np.ndarray]
    allowed: np.ndarray | None = None

    def transposed(self) -> "Leaves":
        scores = {name: score.T for name, score in self.scores.items()}
        rank, tail_rank = np.atleast_2d(self.tail_rank).T, np.atleast_2d(self.rank).T
        return Leaves(self.tails, self.heads, rank, tail_rank, scores, self.allowed)


class Table:
    """Every subset, in the order in which it came."""

    def __init__(self, space: Space, names: list[str], count: int) -> None:
        self.names, self._used = names, 0
        self._codes = np.empty((count, bitsets.pack(space.forced).shape[-1]), np.uint64)
        self._rank = np.empty(count, np.int16)
        self._scores = {name: np.empty(count) for name in names}

    def __getstate__(self) -> dict:
        return {"names": self.names}

    def digest(self, leaves: Leaves) -> Leaves | None:
        return leaves

    def collect(self, leaves: Leaves) -> None:
        if leaves.allowed is None and not leaves.scores[self.names[0]].flags.c_contiguous:
            leaves = leaves.transposed()  # the order is free, so copy along memory
        shape = len(leaves.tails), len(leaves.heads)
        count = shape[0] * shape[1] if leaves.allowed is None else int(np.count_nonzero(leaves.allowed))
        span, self._used = slice(self._used, self._used + count), self._used + count
        rank, tail_rank = leaves.rank.astype(np.int16), leaves.tail_rank.astype(np.int16)
        if leaves.allowed is None:
            np.add(leaves.heads, leaves.tails[:, None], out=self._codes[span].reshape(*shape, -1))
            np.add(rank, tail_rank, out=self._rank[span].reshape(shape))
            scores = {name: score.ravel() for name, score in leaves.scores.items()}
        else:
            places, counts = np.flatnonzero(leaves.allowed), leaves.allowed.sum(1)
            heads = leaves.heads.take(places - (shape[1] * np.arange(shape[0])).repeat(counts), 0)
            np.add(heads, leaves.tails.repeat(counts, 0), out=self._codes[span])
            self._rank[span] = np.add(rank, tail_rank, out=np.empty(shape, np.int16)).take(places)
            scores = {name: score.take(places) for name, score in leaves.scores.items()}
        for name, score in scores.items():
            np.maximum(score, 0, out=self._scores[name][span])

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
        self._by = by
        self._criteria = None if by in MEASURED else criteria
        self.names = [by if by in MEASURED else "rss"]
        limits = np.where(np.arange(len(space.terms) + 1) <= space.max_size, np.inf, -np.inf)
        self.board = Board(limits, n_best, bitsets.pack(space.forced).shape[-1])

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
        head_size, tail_size = bitsets.sizes(leaves.heads), bitsets.sizes(leaves.tails)
        if leaves.allowed is not None:
            value = np.where(leaves.allowed, value, np.nan)
        added = np.arange(tail_size[0], tail_size[-1] + 1)
        starts = np.searchsorted(tail_size, added).tolist()
        alike = [value[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True)]
        sizes = np.minimum(added[:, None] + head_size, len(self.board.limits) - 1)
        least = np.stack([np.fmin.reduce(part, 0) for part in alike])
        self.board.tighten(sizes.ravel(), least.ravel())
        limits, found = self.board.limits[sizes], []
        for group in np.flatnonzero((least <= limits).any(1)):
            heads = np.flatnonzero(least[group] <= limits[group])
            tail, head = np.nonzero(alike[group][:, heads] <= limits[group, heads])
            found.append((starts[group] + tail, heads[head]))
        if not found:
            return None
        tail, head = map(np.concatenate, zip(*found, strict=True))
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
