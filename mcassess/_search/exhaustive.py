"""Score all the subsets of one data set, and keep them all or the best of each size."""

from dataclasses import dataclass
from functools import cached_property

from .._engine.limits import in_words, require_memory, require_time
from .._engine.target import NO_WORK, Workload
from .._linear.criteria import Criteria, Criterion
from . import bitsets
from .enumeration import driver
from .enumeration.scorers import MEASURED, Scorers
from .objective import Found, Objective
from .space import Space


@dataclass(frozen=True)
class Exhaustive:
    """Such a job, with its cost. With `n_best`, only the score that ranks is measured for every subset."""

    space: Space
    measured: list[str]
    by: str
    n_best: int | None
    n_rows: int
    n_folds: int

    @cached_property
    def _count(self) -> int:
        return self.space.count()

    @property
    def _work(self) -> int:
        """In units of one subset's RSS."""
        costs = {"kfold": self.n_folds, "loocv": 4 * self.n_rows}
        names = self.measured if self.n_best is None else [self.by]
        return min(self._count, driver.COUNTLESS) * sum(costs.get(name, 1) for name in names)

    @property
    def workload(self) -> Workload:
        return Workload(4e-8 * self._work, speedup=8, compile_seconds=1) if self.space.is_dense else NO_WORK

    def require_feasible(self) -> None:
        space = self.space
        job = f"Scoring {in_words(self._count)} subsets of {len(space.free)} terms"
        remedy = (
            "Give a max_size, or use best_subsets, which finds the best of each size "
            "without visiting them all."
        )
        require_time(2e-9 * self._work, job, remedy)

        kept = self._count
        if self.n_best is not None:
            kept = min(kept, 8 * self.n_best * (space.max_size + 1))
        bytes_each = 8 * len(self.measured) + 8 * bitsets.n_words(len(space.terms)) + 2
        remedy = "Give a small n_best to keep only the best of each size, or a max_size, or use best_subsets."
        require_memory(kept * bytes_each, job, remedy)

    def run(self, scorers: Scorers, criteria: Criteria) -> Found:
        if self.n_best is None:
            return driver.score_all(scorers, self._count)
        if self.by in MEASURED:
            return driver.score_best(scorers, self.by, Objective.of_each_size(self.space, 1, self.n_best))
        objective = Objective.of_each_size(self.space, 1, self.n_best, Criterion(self.by, criteria))
        return driver.score_best(scorers, "rss", objective)
