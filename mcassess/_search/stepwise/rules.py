"""How a stepwise search chooses its next term, and whether it takes that step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._linear.criteria import Criteria, with_ties
from ..._linear.f_tests import FTests


class Candidates(NamedTuple):
    """N models, and the (terms, N) models one step on, which have `size` terms."""

    rss: np.ndarray
    rank: np.ndarray
    next_rss: np.ndarray
    next_rank: np.ndarray
    eligible: np.ndarray
    backward: bool
    size: int

    def best(self, values: np.ndarray) -> np.ndarray:
        """The eligible term of least value. Among ties the model keeps the earliest."""
        values = np.where(self.eligible, np.fmin(values, np.inf), np.inf)
        tied = self.eligible & (values <= with_ties(values.min(0)))
        return len(tied) - 1 - tied[::-1].argmax(0) if self.backward else tied.argmax(0)


Rule: TypeAlias = Callable[[Candidates], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class ByCriterion:
    criteria: Criteria
    name: str

    def __call__(self, trials: Candidates) -> tuple[np.ndarray, np.ndarray]:
        values = self.criteria.badness(self.name, trials.next_rss, trials.next_rank)
        choice = trials.best(
            np.where(np.isposinf(values).all(0, where=trials.eligible), trials.next_rss, values)
        )
        before = self.criteria.badness(self.name, trials.rss, trials.rank)
        after = values[choice, np.arange(len(choice))]
        return choice, after <= with_ties(before) if trials.backward else with_ties(after) < before


@dataclass(frozen=True)
class ByTest:
    """Steps by the F-test's p-value; without a `level`, all the way."""

    n: np.ndarray
    widest: int  # where every term is one column, the RSS gives the same order
    level: float | None = None

    def __call__(self, trials: Candidates) -> tuple[np.ndarray, np.ndarray]:
        values = trials.next_rss
        if self.widest > 1:
            tests = FTests.of_steps(self.n, *trials[:4])
            pvalue = tests.pvalue
            strength = np.where(pvalue > 1e-300, -np.log(pvalue), 1000 + tests.statistic * tests.df)
            values = strength if trials.backward else -strength
        choice = trials.best(values)
        if self.level is None:
            return choice, np.ones(len(choice), bool)
        chosen = choice, np.arange(len(choice))
        pvalue = FTests.of_steps(
            self.n, trials.rss, trials.rank, trials.next_rss[chosen], trials.next_rank[chosen]
        ).pvalue
        return choice, pvalue > self.level if trials.backward else pvalue < self.level
