"""Where an enumeration's subsets go: into a table of them all, or to an objective that keeps the best."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from .. import bitsets
from ..objective import Found, Models, Objective
from .scorers import Scorers

# The greatest score at which a subset of a given size and rank would matter.
type Limit = Callable[[np.ndarray, np.ndarray], np.ndarray]

_ONLY_PROBLEM = np.zeros((), int)


@dataclass(frozen=True)
class Leaves:
    """N heads, each completed by L tails. A subset's terms, and its rank, are its head's plus its tail's."""

    heads: np.ndarray  # (N, W)
    tails: np.ndarray  # (L, W)
    head_rank: np.ndarray  # broadcasts to (L, N)
    tail_rank: np.ndarray  # the same
    scores: dict[str, np.ndarray]  # (L, N) each
    allowed: np.ndarray | None = None  # (L, N), where some are not models of the space

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.tails), len(self.heads)

    def transposed(self) -> Leaves:
        return Leaves(
            heads=self.tails,
            tails=self.heads,
            head_rank=np.atleast_2d(self.tail_rank).T,
            tail_rank=np.atleast_2d(self.head_rank).T,
            scores={name: score.T for name, score in self.scores.items()},
            allowed=None if self.allowed is None else self.allowed.T,
        )


class Collector(Protocol):
    """Takes each subset once. Workers are sent a copy of it, by pickling if they are other processes."""

    @property
    def limit(self) -> Limit | None:
        """None if it wants every subset. Otherwise it has one score, and gets tails in order of size."""

    def digest(self, leaves: Leaves) -> Any:
        """On a worker: as much of the leaves as `collect` needs, or None if that is nothing."""

    def collect(self, digest: Any) -> None:
        """On the caller's thread, in an order that does not depend on the workers."""


@dataclass
class Every:
    """Collects every subset, in the order in which they come."""

    codes: np.ndarray
    rank: np.ndarray
    scores: dict[str, np.ndarray]
    n_used: int = 0

    limit = None

    @classmethod
    def with_room_for(cls, count: int, scorers: Scorers) -> Self:
        codes = np.empty((count, bitsets.n_words(len(scorers.space.terms))), np.uint64)
        return cls(codes, np.empty(count, np.int16), {name: np.empty(count) for name in scorers.names})

    def __getstate__(self) -> dict:
        """A worker needs none of the table."""
        return {}

    def digest(self, leaves: Leaves) -> Leaves:
        return leaves

    def collect(self, digest: Leaves) -> None:
        if digest.allowed is not None:
            self._add_some(digest, digest.allowed)
        elif next(iter(digest.scores.values())).flags.c_contiguous:
            self._add_all(digest)
        else:  # the order is free, so copy along memory
            self._add_all(digest.transposed())

    def found(self) -> Found:
        used = slice(self.n_used)
        scores = {name: score[used] for name, score in self.scores.items()}
        return Found.of_one_problem(self.codes[used], self.rank[used], scores, proven=True)

    def _add_all(self, leaves: Leaves) -> None:
        n_tails, n_heads = leaves.shape
        rows = self._next_rows(n_tails * n_heads)
        np.add(leaves.heads, leaves.tails[:, None], out=self.codes[rows].reshape(n_tails, n_heads, -1))
        np.add(*_short_ranks(leaves), out=self.rank[rows].reshape(leaves.shape))
        for name, score in leaves.scores.items():
            self._set_scores(name, rows, score.ravel())

    def _add_some(self, leaves: Leaves, allowed: np.ndarray) -> None:
        n_tails, n_heads = leaves.shape
        places = np.flatnonzero(allowed)
        rows = self._next_rows(len(places))
        counts = allowed.sum(1)
        head = places - (n_heads * np.arange(n_tails)).repeat(counts)  # quicker than a remainder
        np.add(leaves.heads.take(head, 0), leaves.tails.repeat(counts, 0), out=self.codes[rows])
        rank = np.add(*_short_ranks(leaves), out=np.empty(leaves.shape, np.int16))
        self.rank[rows] = rank.take(places)
        for name, score in leaves.scores.items():
            self._set_scores(name, rows, score.take(places))

    def _next_rows(self, count: int) -> slice:
        self.n_used += count
        return slice(self.n_used - count, self.n_used)

    def _set_scores(self, name: str, rows: slice, values: np.ndarray) -> None:
        """Rounding can take a sum of squares below 0."""
        np.maximum(values, 0, out=self.scores[name][rows])


def _short_ranks(leaves: Leaves) -> tuple[np.ndarray, np.ndarray]:
    return leaves.head_rank.astype(np.int16), leaves.tail_rank.astype(np.int16)


@dataclass(frozen=True)
class Best:
    """Collects for the objective of one problem. Workers filter against its limits as they stand."""

    objective: Objective

    def limit(self, size: np.ndarray, rank: np.ndarray) -> np.ndarray:
        return self.objective.limit(_ONLY_PROBLEM, size, rank)

    def digest(self, leaves: Leaves) -> Models | None:
        (score,) = leaves.scores.values()
        value = score
        if self.objective.criterion is not None:
            value = self.objective.criterion.badness(score, leaves.head_rank + leaves.tail_rank)
        if leaves.allowed is not None:
            value = np.where(leaves.allowed, value, np.nan)

        tail, head = self._contenders(value, bitsets.sizes(leaves.tails), bitsets.sizes(leaves.heads))
        if not len(head):
            return None
        head_rank = np.broadcast_to(leaves.head_rank, leaves.shape)[tail, head]
        tail_rank = np.broadcast_to(leaves.tail_rank, leaves.shape)[tail, head]
        codes = leaves.heads[head] | leaves.tails[tail]
        return Models(np.zeros_like(head), codes, score[tail, head], head_rank + tail_rank)

    def collect(self, digest: Models) -> None:
        self.objective.offer(digest)

    def _contenders(
        self, value: np.ndarray, tail_size: np.ndarray, head_size: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The tails and heads of the (L, N) values that are within the limits, once those have tightened.

        One pass finds each head's least value among the tails of each size. Few of those leave
        anything to look at again.
        """
        top = self.objective.top
        added = np.arange(tail_size[0], tail_size[-1] + 1)
        starts = np.searchsorted(tail_size, added)
        groups = np.split(value, starts[1:])
        least = np.stack([np.fmin.reduce(group, 0) for group in groups])
        cells = self.objective.cell(_ONLY_PROBLEM, added[:, None] + head_size)
        top.tighten(cells.ravel(), least.ravel())

        limits = top.limits[cells]
        passing = least <= limits
        if not passing.any():
            return np.empty(0, int), np.empty(0, int)
        tails = []
        heads = []
        for group in np.flatnonzero(passing.any(1)):
            hopeful = np.flatnonzero(passing[group])
            tail, place = np.nonzero(groups[group][:, hopeful] <= limits[group, hopeful])
            tails.append(starts[group] + tail)
            heads.append(hopeful[place])
        tail = np.concatenate(tails)
        head = np.concatenate(heads)

        cell = self.objective.cell(_ONLY_PROBLEM, tail_size[tail] + head_size[head])
        top.tighten(cell, value[tail, head])
        within = value[tail, head] <= top.limits[cell]
        return tail[within], head[within]
