"""What an exact search looks for: the least RSS of each size, or the best model by a criterion."""

import copy
import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._linear.criteria import Criteria
from . import bitsets
from .space import Space
from .top_k import Board, Entries


@dataclass(frozen=True)
class Deadline:
    at: float = np.inf

    @property
    def passed(self) -> bool:
        return time.monotonic() > self.at


NO_DEADLINE = Deadline()


class Goal:
    def __init__(
        self,
        space: Space,
        problems: int,
        n_best: int = 1,
        criterion: str | None = None,
        criteria: Criteria | None = None,
    ) -> None:
        self.space, self.criterion, self.criteria = space, criterion, criteria
        self.cells = 1 if criterion else space.max_size + 1  # for each problem
        words = bitsets.pack(space.forced).shape[-1]
        self.board = Board(np.full(problems * self.cells, np.inf), n_best, words)

    def within(self, space: Space) -> Self:
        """The same goal and board, for a search of some of the models."""
        part = copy.copy(self)
        part.space = space
        return part

    def cell(self, problem: np.ndarray, size: np.ndarray) -> np.ndarray:
        return problem * self.cells + np.minimum(size, self.cells - 1)

    def limit(self, problem: np.ndarray, size: np.ndarray, rank: np.ndarray) -> np.ndarray:
        """The greatest RSS at which such a model would matter. The arguments broadcast."""
        limit = self.board.limits[self.cell(problem, size)]
        if self.criterion and self.criteria:
            limit = self.criteria.take(problem).rss_at(self.criterion, limit, rank)
        return np.where(size <= self.space.max_size, limit, -np.inf)

    def limits_from(self, problem: np.ndarray, size: np.ndarray, count: int) -> np.ndarray:
        """`limit` at `count` consecutive sizes, where the goal is the least RSS of each."""
        first, last = int(problem.min()), int(problem.max()) + 1
        width = len(self.space.terms) + count
        table = np.full((last - first, width), -np.inf)
        table[:, : self.cells] = self.board.limits.reshape(-1, self.cells)[first:last]
        windows = np.ndarray((table.size - count + 1, count), float, table, strides=(8, 8))
        return windows[(problem - first) * width + size]

    def offer(self, problem: np.ndarray, codes: np.ndarray, rss: np.ndarray, rank: np.ndarray) -> None:
        size, value = bitsets.sizes(codes), rss
        if self.criterion and self.criteria:
            value = self.criteria.take(problem).badness(self.criterion, rss, rank)
        self.board.add(
            Entries(self.cell(problem, size), value, codes, rss, rank).take(size <= self.space.max_size)
        )
