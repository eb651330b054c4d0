"""Forward and backward search of every problem in a block, in lockstep. `search` chooses the route."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._basics import tolerances
from ..._blocks.block import Block
from ..._engine.batches import chunks
from ..._engine.run import checkpoint
from ..._linear.criteria import Criterion
from ..._linear.factor import factors_of
from .. import bitsets
from ..forms import forms_of
from ..space import Space
from .rules import ByCriterion, ByTest, Candidates, Rule, at_term
from .walkers import FactorBackward, FactorForward, MomentWalker, Walker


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
        start = bitsets.pack(space.allowed if self.backward else space.forced)
        singles = bitsets.singles(len(space.terms))[space.free]
        singles_then_none = np.vstack([singles, np.zeros_like(start)])
        changes = np.empty((*self.rss.shape, len(start)), np.uint64)
        changes[0] = start
        changes[1:] = singles_then_none[self.moved]
        return np.bitwise_xor.accumulate(changes)

    def take(self, problems: np.ndarray) -> Self:
        return replace(
            self, moved=self.moved[:, problems], rss=self.rss[:, problems], rank=self.rank[:, problems]
        )

    def put(self, problems: np.ndarray, other: Self) -> None:
        """Replace the searches of those problems."""
        self.moved[:, problems] = other.moved
        self.rss[:, problems] = other.rss
        self.rank[:, problems] = other.rank


def search(block: Block, space: Space, backward: bool, criterion: str | None, p_value: float | None) -> Walk:
    """Until the criterion stops improving; or until an F-test stops at `p_value`; or all the way.

    Every problem walks on moments, and those for which that is unsafe walk again on factors.
    """
    rule: Rule
    if criterion is None:
        rule = ByTest.of(block, space, p_value)
    else:
        rule = ByCriterion(Criterion.of(block, criterion))

    forms = forms_of(block, space, invert=backward)
    well_conditioned = np.asarray(forms.condition) < tolerances.STEPWISE_CONDITION
    walker = MomentWalker.of(space, forms, block.sample.intercept, backward)
    found = walk(walker, rule, active=block.live & well_conditioned)

    unsafe = np.flatnonzero(block.live & (walker.unsafe | ~well_conditioned))
    for span in chunks(len(unsafe), (block.sample.p + 1) ** 2):
        problems = unsafe[span]
        factor = factors_of(block, problems)
        careful = FactorBackward.of(space, factor) if backward else FactorForward.of(space, factor)
        found.put(problems, walk(careful, rule.take(problems), active=np.ones(len(problems), bool)))
    return found


def walk(
    walker: Walker, rule: Rule, active: np.ndarray, observe: Callable[[Candidates], None] | None = None
) -> Walk:
    """Step until `rule` has stopped every `active` problem. `observe` sees each step's candidates."""
    space = walker.space
    backward = walker.backward
    sizes = _sizes_along(space, backward)
    moved = np.full((len(sizes), len(active)), -1)
    rss = np.tile(walker.start.rss, (len(sizes) + 1, 1))
    rank = np.tile(walker.start.rank, (len(sizes) + 1, 1))

    blockers = _blockers(space, backward)
    unmoved = np.ones((len(space.free), len(active)), bool)
    term = np.full(len(active), -1)
    for step, size in enumerate(sizes):
        checkpoint()
        eligible = unmoved & active
        if blockers is not None:
            eligible &= blockers @ unmoved == 0
        ahead = walker.advance(term, rank[step], eligible)
        candidates = Candidates(rss[step], rank[step], ahead.rss, ahead.rank, eligible, backward, size)
        if observe is not None:
            observe(candidates)
        with np.errstate(all="ignore"):
            choice = rule.choose(candidates)

        is_too_large = backward and size >= space.max_size
        if not is_too_large:
            active = active & choice.wanted
        term = np.where(active, choice.term, -1)
        moved[step] = term
        rss[step + 1] = np.where(active, at_term(ahead.rss, choice.term), rss[step])
        rank[step + 1] = np.where(active, at_term(ahead.rank, choice.term), rank[step])
        unmoved[term[active], active] = False
        if not active.any():
            rss[step + 1 :] = rss[step]
            rank[step + 1 :] = rank[step]
            break
    return Walk(space, backward, moved, rss, rank)


def _sizes_along(space: Space, backward: bool) -> range:
    """The size that each step leads to."""
    if backward:
        return range(space.min_size, space.min_size + len(space.free))[::-1]
    return range(space.min_size + 1, space.max_size + 1)


def _blockers(space: Space, backward: bool) -> np.ndarray | None:
    """(terms, terms): the row's term may move only after the column's. None if there are no interactions."""
    if not space.terms.hierarchical:
        return None
    needs = space.free_needs.astype(np.float32)
    return needs.T if backward else needs
