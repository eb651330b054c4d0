"""How a stepwise search chooses its next term, and whether it takes that step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._linear.criteria import Criteria, with_ties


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


def f_statistic(
    small_rss: np.ndarray, large_rss: np.ndarray, df: np.ndarray, residual_df: np.ndarray
) -> np.ndarray:
    """0 where the larger model adds nothing, or leaves nothing to test against."""
    with np.errstate(all="ignore"):
        statistic = (small_rss - large_rss) / df / (large_rss / residual_df)
    return np.where((df > 0) & (residual_df > 0) & (statistic > 0), statistic, 0)


def f_pvalue(statistic: np.ndarray, df: np.ndarray, residual_df: np.ndarray) -> np.ndarray:
    from scipy.special import fdtrc

    return fdtrc(np.maximum(df, 1), np.maximum(residual_df, 1), statistic)


def step_test(
    n: np.ndarray, rss: np.ndarray, rank: np.ndarray, next_rss: np.ndarray, next_rank: np.ndarray
) -> tuple:
    """The F statistic of a step in either direction, and its degrees of freedom."""
    df = abs(next_rank - rank), n - np.maximum(rank, next_rank)
    return f_statistic(np.maximum(rss, next_rss), np.minimum(rss, next_rss), *df), *df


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
            statistic, df, residual_df = step_test(self.n, *trials[:4])
            pvalue = f_pvalue(statistic, df, residual_df)
            strength = np.where(pvalue > 1e-300, -np.log(pvalue), 1000 + statistic * df)
            values = strength if trials.backward else -strength
        choice = trials.best(values)
        if self.level is None:
            return choice, np.ones(len(choice), bool)
        chosen = choice, np.arange(len(choice))
        pvalue = f_pvalue(
            *step_test(self.n, trials.rss, trials.rank, trials.next_rss[chosen], trials.next_rank[chosen])
        )
        return choice, pvalue > self.level if trials.backward else pvalue < self.level
