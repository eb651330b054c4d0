"""Forward and backward search of every problem in a block, in lockstep."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..._basics import tolerances
from ..._basics.shapes import Array
from ..._blocks.block import Block
from ..._engine.batches import chunks
from ..._engine.run import checkpoint
from ..._linear import sweep
from ..._linear.criteria import Criteria
from ..._linear.factor import Factor, factors_of
from ..._linear.moments import moments_of, pivot_floor
from .. import bitsets
from ..space import Space
from . import kernel as stepwise
from .rules import ByCriterion, ByTest, Candidates, Rule


@dataclass(frozen=True)
class Walk:
    """The moves of N searches, and the models before and after each."""

    space: Space
    backward: bool
    moved: np.ndarray  # (steps, N) places in space.free; -1 once a search has stopped
    rss: np.ndarray  # (steps + 1, N)
    rank: np.ndarray

    @property
    def length(self) -> np.ndarray:
        return (self.moved >= 0).sum(0)

    def codes(self) -> np.ndarray:
        """(steps + 1, N, W)."""
        space = self.space
        singles = bitsets.singles(len(space.terms))[space.free]
        start = bitsets.pack(space.forced) | np.bitwise_or.reduce(singles[: len(singles) * self.backward])
        moves = np.concatenate([singles, [start, 0 * start]])[
            np.vstack([np.full_like(self.rank[0], -2), self.moved])
        ]
        return np.bitwise_xor.accumulate(moves)


class Walker(Protocol):
    """Starts at models of the given RSS and rank."""

    rss: np.ndarray
    rank: np.ndarray

    def advance(
        self, choice: np.ndarray, eligible: np.ndarray, rank: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Move the chosen terms, which leads to `rank`; give the (terms, N) RSS and rank a step on."""


def _chosen_slots(space: Space, choice: np.ndarray) -> np.ndarray:
    return np.where(choice >= 0, space.slots[choice].T, -1)


def search_forms(
    block: Block, moments: Array, space: Space, invert: bool
) -> tuple[Array, Array, Array, Array]:
    forced = [0] * block.sample.intercept + list(1 + space.forced_columns)
    order = np.array([*forced, *(1 + space.free_columns), block.sample.p + 1])
    return sweep.search_forms(moments, pivot_floor(block), order, n_forced=len(forced), invert=invert)


class MomentWalker:
    def __init__(self, space: Space, intercept: bool, form: Array, scale: Array, backward: bool) -> None:
        self._space, self._form, self._scale, self._sign = space, form, scale, -1 if backward else 1
        self.rss = self._sign * np.asarray(form)[-1, -1]
        rank = intercept + len(space.forced_columns) + backward * len(space.free_columns)
        self.rank, self.unsafe = np.full(len(self.rss), rank), np.zeros(len(self.rss), bool)

    def advance(
        self, choice: np.ndarray, eligible: np.ndarray, rank: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        space = self._space
        self._form, corner, least = stepwise.step(
            self._form, self._scale, _chosen_slots(space, choice), space.slots
        )
        rss = self._sign * np.asarray(corner)
        if self._sign > 0:
            safe = (np.asarray(least) > tolerances.STEPWISE_PIVOT) & (
                rss > tolerances.STEPWISE_PIVOT * np.asarray(self._scale)[-1]
            )
            self.unsafe |= (eligible & ~safe).any(0)
        return rss, rank + self._sign * space.terms.widths[space.free, None]


class FactorForward:
    def __init__(self, space: Space, factor: Factor) -> None:
        self._space, self._columns = space, np.where(space.slots >= 0, space.free_columns[space.slots], -1)
        self._tableau = factor.tableau(space.most_columns + space.slots.shape[1])
        for column in space.forced_columns:
            self._tableau = self._tableau.include_at(np.full(len(factor.R), column))
        self.rss, self.rank = self._tableau.score(), self._tableau.rank[:, 0]

    def advance(
        self, choice: np.ndarray, eligible: np.ndarray, rank: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        for column in np.where(choice >= 0, self._columns[choice].T, -1):
            self._tableau = self._tableau.include_at(column)
        trial = self._tableau.fan(self._columns)
        for _ in range(self._columns.shape[1]):
            trial = trial.include()
        return trial.score().reshape(eligible.shape), trial.rank.reshape(eligible.shape)


class FactorBackward:
    def __init__(self, space: Space, factor: Factor) -> None:
        self._space, self._factor = space, factor
        self._inside = np.tile(space.forced, (len(factor.R), 1))
        self._inside[:, space.free] = True
        _, self.rss, self.rank = factor.solve_masks(
            np.arange(len(factor.R)), self._inside[:, space.terms.owner]
        )

    def advance(
        self, choice: np.ndarray, eligible: np.ndarray, rank: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        space = self._space
        self._inside[choice >= 0, space.free[choice[choice >= 0]]] = False
        term, problem = np.nonzero(eligible)
        masks = self._inside[problem]
        masks[np.arange(len(term)), space.free[term]] = False
        trial_rss, trial_rank = np.full(eligible.shape, np.nan), np.zeros(eligible.shape, int)
        _, trial_rss[eligible], trial_rank[eligible] = self._factor.solve_masks(
            problem, masks[:, space.terms.owner]
        )
        return trial_rss, trial_rank


def walk(
    walker: Walker,
    space: Space,
    backward: bool,
    rule: Rule,
    active: np.ndarray,
    observe: Callable | None = None,
) -> Walk:
    """Step until `rule` stops every `active` problem; `observe` sees each step's trials."""
    count, N = len(space.free), len(active)
    steps = count if backward else space.max_size - space.min_size
    found = Walk(
        space,
        backward,
        np.full((steps, N), -1),
        np.tile(walker.rss, (steps + 1, 1)),
        np.tile(walker.rank, (steps + 1, 1)),
    )
    waiting, choice, lanes = np.ones((count, N), bool), np.full(N, -1), np.arange(N)
    needs = (
        space.terms.needs[np.ix_(space.free, space.free)].astype(np.float32)
        if space.terms.hierarchical
        else None
    )
    for step in range(steps):
        checkpoint()
        eligible = waiting & active
        if needs is not None:
            eligible &= (needs.T if backward else needs) @ waiting == 0
        rss, rank = walker.advance(choice, eligible, found.rank[step])
        size = space.min_size + (count - step - 1 if backward else step + 1)
        trials = Candidates(found.rss[step], found.rank[step], rss, rank, eligible, backward, size)
        if observe:
            observe(trials)
        with np.errstate(all="ignore"):
            choice, wanted = rule(trials)
        active = active & (wanted | (backward and size >= space.max_size))
        found.rss[step + 1] = np.where(active, rss[choice, lanes], found.rss[step])
        found.rank[step + 1] = np.where(active, rank[choice, lanes], found.rank[step])
        found.moved[step] = choice = np.where(active, choice, -1)
        waiting[choice[active], lanes[active]] = False
        if not active.any():
            found.rss[step + 1 :], found.rank[step + 1 :] = found.rss[step], found.rank[step]
            break
    return found


def search(block: Block, space: Space, backward: bool, criterion: str | None, p_value: float | None) -> Walk:
    """Until the criterion stops improving; or until an F-test stops at `p_value`; or all the way."""
    criteria = None if criterion is None else Criteria.of(block, (criterion,))

    def rule_for(problems: np.ndarray) -> Rule:
        if criteria is not None:
            return ByCriterion(criteria.take(problems), str(criterion))
        return ByTest(block.totals.rows[problems], space.slots.shape[1], p_value)

    forward, inverse, scale, condition = search_forms(block, moments_of(block), space, backward)
    unsafe = ~(np.asarray(condition) < tolerances.STEPWISE_CONDITION)
    walker = MomentWalker(space, block.sample.intercept, inverse if backward else forward, scale, backward)
    found = walk(walker, space, backward, rule_for(np.arange(block.size)), block.live & ~unsafe)
    again = np.flatnonzero((unsafe | walker.unsafe) & block.live)
    for part in chunks(len(again), (block.sample.p + 1) ** 2):
        problems = again[part]
        careful = (FactorBackward if backward else FactorForward)(space, factors_of(block, problems))
        exact = walk(careful, space, backward, rule_for(problems), np.ones(len(problems), bool))
        found.moved[:, problems], found.rss[:, problems], found.rank[:, problems] = (
            exact.moved,
            exact.rss,
            exact.rank,
        )
    return found
