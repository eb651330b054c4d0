"""What an exact search looks for, and the limits that the models found so far put on the rest."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._linear.criteria import Criterion
from . import bitsets, records
from .space import Space
from .top_k import Entries, TopK


@dataclass(frozen=True)
class Found:
    """L subsets with their scores, in the order of their problems."""

    problem: np.ndarray  # (L,)
    codes: np.ndarray  # (L, W)
    rank: np.ndarray  # (L,)
    scores: dict[str, np.ndarray]  # (L,) each
    proven: bool  # whether the search ended in time

    @classmethod
    def of_one_problem(
        cls, codes: np.ndarray, rank: np.ndarray, scores: dict[str, np.ndarray], proven: bool
    ) -> Self:
        return cls(np.broadcast_to(0, len(codes)), codes, rank, scores, proven)

    @classmethod
    def joined(cls, parts: list[Self], firsts: list[int]) -> Self:
        """Each part numbers its problems from 0, and `firsts` says where each lies in the whole."""
        return cls(
            problem=np.concatenate([first + part.problem for first, part in zip(firsts, parts, strict=True)]),
            codes=np.concatenate([part.codes for part in parts]),
            rank=np.concatenate([part.rank for part in parts]),
            scores={name: np.concatenate([part.scores[name] for part in parts]) for name in parts[0].scores},
            proven=all(part.proven for part in parts),
        )

    def merged(self, other: Self) -> Self:
        """With the subsets of other problems of the same block."""
        both = self.joined([self, other], [0, 0])
        order = both.problem.argsort(kind="stable")
        scores = {name: values[order] for name, values in both.scores.items()}
        return type(self)(both.problem[order], both.codes[order], both.rank[order], scores, both.proven)


class Models(NamedTuple):
    """L models, each of one problem."""

    problem: np.ndarray
    codes: np.ndarray
    score: np.ndarray  # the RSS, unless an enumeration ranks by a held-out error
    rank: np.ndarray


@dataclass(frozen=True)
class Objective:
    """The best models of each problem, by their score or by a criterion of it.

    Models compete within cells: one for each problem and size if `by_size`, or else one for each
    problem. Every route of a search offers it models, and prunes by its limits.
    """

    space: Space
    criterion: Criterion | None
    by_size: bool
    top: TopK

    @classmethod
    def of_each_size(
        cls,
        space: Space,
        n_problems: int,
        n_best: int,
        criterion: Criterion | None = None,
        least_size: int = 0,
    ) -> Self:
        is_wanted = np.arange(space.max_size + 1) >= least_size
        limits = np.tile(np.where(is_wanted, np.inf, -np.inf), n_problems)
        return cls(space, criterion, by_size=True, top=_top_k(space, limits, n_best))

    @classmethod
    def of_any_size(cls, space: Space, n_problems: int, criterion: Criterion, n_best: int = 1) -> Self:
        limits = np.full(n_problems, np.inf)
        return cls(space, criterion, by_size=False, top=_top_k(space, limits, n_best))

    def within(self, space: Space) -> Self:
        """For a search of some of the models, which shares its limits and its finds with this one."""
        return replace(self, space=space)

    def alone(self, problem: int) -> Self:
        """For a separate search of one problem, which it numbers 0."""
        limits = self.top.limits.reshape(-1, self._cells_each)[problem].copy()
        criterion = None if self.criterion is None else self.criterion.take(np.array([problem]))
        return replace(self, criterion=criterion, top=_top_k(self.space, limits, self.top.n_best))

    @property
    def _cells_each(self) -> int:
        return self.space.max_size + 1 if self.by_size else 1

    def cell(self, problem: np.ndarray, size: np.ndarray) -> np.ndarray:
        return problem * self._cells_each + np.minimum(size, self._cells_each - 1)

    def limit(self, problem: np.ndarray, size: np.ndarray, rank: np.ndarray) -> np.ndarray:
        """The greatest score at which such a model would matter. The arguments broadcast."""
        limit = self.top.limits[self.cell(problem, size)]
        if self.criterion is not None:
            rss = self.criterion.take(problem).rss_at(limit, rank)
            # Each size must be filled, even one at which the criterion is not defined.
            limit = np.where(np.isposinf(limit), np.inf, rss) if self.by_size else rss
        return np.where(size <= self.space.max_size, limit, -np.inf)

    def limits_from(self, problem: np.ndarray, size: np.ndarray, count: int) -> np.ndarray:
        """(L, count): `limit` at consecutive sizes, by size and with no criterion, at less cost."""
        first = int(problem.min())
        limits = self.top.limits.reshape(-1, self._cells_each)[first : int(problem.max()) + 1]
        width = len(self.space.terms) + count
        padded = np.full((len(limits), width), -np.inf)
        padded[:, : self._cells_each] = limits
        return sliding_window_view(padded.ravel(), count)[(problem - first) * width + size]

    def offer(self, models: Models) -> None:
        size = bitsets.sizes(models.codes)
        value = models.score
        if self.criterion is not None:
            value = self.criterion.take(models.problem).badness(models.score, models.rank)
        entries = Entries(self.cell(models.problem, size), value, models.codes, models.score, models.rank)
        self.top.add(records.take(entries, size <= self.space.max_size))

    def found(self, proven: bool) -> Found:
        """The best of the models that have been offered with their RSS."""
        best = self.top.entries()
        return Found(best.cell // self._cells_each, best.codes, best.rank, {"rss": best.score}, proven)


def _top_k(space: Space, limits: np.ndarray, n_best: int) -> TopK:
    return TopK(limits, n_best, bitsets.n_words(len(space.terms)))
