"""How a stepwise search chooses its next term, and whether it takes that step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from ..._basics.shapes import Array
from ..._blocks.block import Block, Sample
from ..._engine.tracing import array_module, at_hand
from ..._glm.criteria import RatioTests, criteria_of
from ..._linear.criteria import Criterion, with_ties
from ..._linear.f_tests import FTests
from ..space import Space

_LEAST_P_VALUE = 1e-300  # smaller ones underflow
_BEYOND_P_VALUES = 1000  # more than -log of that


class Candidates(NamedTuple):
    """N models, and the (terms, N) models one step on, which have `size` terms."""

    rss: np.ndarray
    rank: np.ndarray
    next_rss: np.ndarray
    next_rank: np.ndarray
    eligible: np.ndarray
    backward: bool
    size: Array

    def best(self, values: np.ndarray) -> np.ndarray:
        """The eligible term of least value. Among ties the model keeps the earliest."""
        xp = array_module()
        values = xp.where(self.eligible, xp.fmin(values, np.inf), np.inf)
        tied = self.eligible & (values <= with_ties(values.min(0)))
        if self.backward:
            return len(tied) - 1 - tied[::-1].argmax(0)
        return tied.argmax(0)


class Choice(NamedTuple):
    """Each problem's best step, and whether it is worth taking."""

    term: np.ndarray
    wanted: np.ndarray


class Rule(Protocol):
    """Chooses the steps of N problems."""

    def take(self, problems: np.ndarray) -> Self:
        """The rule for some of them."""

    def choose(self, candidates: Candidates) -> Choice: ...


def at_term(values: np.ndarray, term: np.ndarray) -> np.ndarray:
    """Each problem's entry of (terms, N) values."""
    return at_hand(values)[term, np.arange(len(term))]


@dataclass(frozen=True)
class ByCriterion:
    """Steps while a criterion improves. A tie goes to the smaller model."""

    criterion: Criterion

    def take(self, problems: np.ndarray) -> Self:
        return type(self)(self.criterion.take(problems))

    def choose(self, candidates: Candidates) -> Choice:
        xp = array_module()
        values = self.criterion.badness(candidates.next_rss, candidates.next_rank)
        undefined = xp.isposinf(values).all(0, where=candidates.eligible)
        term = candidates.best(xp.where(undefined, candidates.next_rss, values))
        before = self.criterion.badness(candidates.rss, candidates.rank)
        after = at_term(values, term)
        if candidates.backward:
            return Choice(term, after <= with_ties(before))
        return Choice(term, with_ties(after) < before)


def tests_of(sample: Sample) -> Callable:
    """What tests the steps between two models."""
    return FTests.of_steps if sample.is_gaussian else RatioTests.of_steps


@dataclass(frozen=True)
class ByTest:
    """Steps in the order of the tests' p-values: until they cross `p_value`, or else all the way."""

    n: np.ndarray
    widest: int
    p_value: float | None
    tests: Callable

    @classmethod
    def of(cls, block: Block, space: Space, p_value: float | None = None) -> Self:
        return cls(block.totals.rows, space.widest, p_value, tests_of(block.sample))

    def take(self, problems: np.ndarray) -> Self:
        return replace(self, n=self.n[problems])

    def choose(self, candidates: Candidates) -> Choice:
        term = candidates.best(self._ranking(candidates))
        if self.p_value is None:
            return Choice(term, np.ones(len(term), bool))
        next_rss = at_term(candidates.next_rss, term)
        next_rank = at_term(candidates.next_rank, term)
        test = self.tests(self.n, candidates.rss, candidates.rank, next_rss, next_rank)
        if candidates.backward:
            return Choice(term, test.pvalue > self.p_value)
        return Choice(term, test.pvalue < self.p_value)

    def _ranking(self, candidates: Candidates) -> np.ndarray:
        """Lower is better."""
        xp = array_module()
        if self.widest == 1:  # the RSS gives the same order
            return candidates.next_rss
        tests = self.tests(self.n, candidates.rss, candidates.rank, candidates.next_rss, candidates.next_rank)
        p_values = tests.pvalue
        overwhelming = _BEYOND_P_VALUES + tests.statistic * tests.df
        strength = xp.where(p_values > _LEAST_P_VALUE, -xp.log(p_values), overwhelming)
        return strength if candidates.backward else -strength


def rule_of(block: Block, space: Space, criterion: str | None, p_value: float | None) -> Rule:
    if criterion is None:
        return ByTest.of(block, space, p_value)
    return ByCriterion(Criterion(criterion, criteria_of(block, (criterion,))))
