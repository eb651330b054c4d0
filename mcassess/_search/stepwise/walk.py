"""Forward and backward search of every problem in a block, in lockstep. `search` chooses the route."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ..._basics import tolerances
from ..._basics.shapes import Array
from ..._blocks.block import Block
from ..._engine.batches import chunks
from ..._engine.control_flow import loop_while, with_entry
from ..._engine.run import checkpoint
from ..._engine.tracing import array_module, at_hand, exceptions
from ..._linear.factor import factors_of
from .. import bitsets
from ..forms import forms_of
from ..space import Space
from .rules import Candidates, Rule, at_term, rule_of
from .walkers import FactorBackward, FactorForward, MomentWalker, Walker


@dataclass(frozen=True)
class Walk:
    """The moves of N searches, and the models before and after each."""

    space: Space
    backward: bool
    moved: np.ndarray  # (steps, N) places in space.free; -1 once a search has stopped
    when: np.ndarray  # (free terms, N) the step that moved each; beyond the last for one that none did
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

    def terms_after(self, steps: np.ndarray) -> Array:
        """(S, N, T) flags for the models after so many steps."""
        space = self.space
        has_moved = steps[:, None, None] > self.when.T
        is_free = space.allowed & ~space.forced
        if not is_free.all():
            # The terms that are not free read a column of False, which goes in front of the others.
            with_unmoved = array_module().pad(has_moved, ((0, 0), (0, 0), (1, 0)))
            has_moved = with_unmoved[..., np.where(is_free, is_free.cumsum(), 0)]
        return has_moved ^ (space.allowed if self.backward else space.forced)

    def take(self, problems: np.ndarray) -> Self:
        arrays = self.moved, self.when, self.rss, self.rank
        return type(self)(self.space, self.backward, *(array[:, problems] for array in arrays))

    def put(self, problems: np.ndarray, other: Self) -> None:
        """Replace the searches of those problems."""
        self.moved[:, problems] = other.moved
        self.when[:, problems] = other.when
        self.rss[:, problems] = other.rss
        self.rank[:, problems] = other.rank


def search(block: Block, space: Space, backward: bool, criterion: str | None, p_value: float | None) -> Walk:
    """Until the criterion stops improving; or until an F-test stops at `p_value`; or all the way.

    Every problem walks on moments, and those for which that is unsafe walk again on factors.
    """
    rule = rule_of(block, space, criterion, p_value)
    forms = forms_of(block, space, invert=backward)
    well_conditioned = at_hand(forms.condition) < tolerances.STEPWISE_CONDITION
    walker = MomentWalker.of(space, forms, block.sample.intercept, backward)
    found, last = _walk(walker, rule, block.live & well_conditioned, None)

    unsafe = exceptions(block.live & (last.unsafe | ~well_conditioned))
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
    return _walk(walker, rule, active, observe)[0]


class _Progress(NamedTuple):
    """N searches, before a step."""

    step: Array
    state: Any  # the walker's
    active: Array
    term: Array  # which the last step chose, or -1
    moved: Array
    when: Array
    rss: Array
    rank: Array


def _walk(walker: Walker, rule: Rule, active: Array, observe: Callable | None) -> tuple[Walk, Any]:
    """Also gives the walker's last state."""
    xp = array_module()
    space = walker.space
    sizes = sizes_along(space, walker.backward)
    N = len(active)
    start = _Progress(
        step=0,
        state=walker.first_state,
        active=at_hand(active),
        term=xp.full(N, -1, int),
        moved=xp.full((len(sizes), N), -1, int),
        when=xp.full((len(space.free), N), len(sizes), int),
        rss=xp.tile(walker.start.rss, (len(sizes) + 1, 1)),
        rank=xp.tile(walker.start.rank, (len(sizes) + 1, 1)),
    )

    def goes_on(progress: _Progress) -> Array:
        return (progress.step < len(sizes)) & progress.active.any()

    step = functools.partial(_step, walker, rule, observe)
    end = loop_while(xp, goes_on, step, start) if sizes else start
    reached = xp.minimum(np.arange(len(sizes) + 1), end.step)
    return Walk(space, walker.backward, end.moved, end.when, end.rss[reached], end.rank[reached]), end.state


def _step(walker: Walker, rule: Rule, observe: Callable | None, progress: _Progress) -> _Progress:
    checkpoint()
    xp = array_module()
    space = walker.space
    backward = walker.backward
    step = progress.step
    sizes = sizes_along(space, backward)
    size = sizes.start + sizes.step * step
    rss = progress.rss[step]
    rank = progress.rank[step]

    unmoved = progress.when >= step
    eligible = unmoved & progress.active
    if space.terms.hierarchical:
        eligible &= blockers(space, backward) @ unmoved == 0
    state, ahead = walker.advance(progress.state, progress.term, rank, eligible)
    candidates = Candidates(rss, rank, ahead.rss, ahead.rank, eligible, backward, size)
    if observe is not None:
        observe(candidates)
    with np.errstate(all="ignore"):
        choice = rule.choose(candidates)

    is_too_large = backward and size >= space.max_size
    active = progress.active & (choice.wanted | is_too_large)
    term = xp.where(active, choice.term, -1)
    return _Progress(
        step=step + 1,
        state=state,
        active=active,
        term=term,
        moved=with_entry(xp, progress.moved, step, term),
        when=xp.where(np.arange(len(space.free))[:, None] == term, step, progress.when),
        rss=with_entry(xp, progress.rss, step + 1, xp.where(active, at_term(ahead.rss, choice.term), rss)),
        rank=with_entry(
            xp, progress.rank, step + 1, xp.where(active, at_term(ahead.rank, choice.term), rank)
        ),
    )


def sizes_along(space: Space, backward: bool) -> range:
    """The size that each step leads to."""
    if backward:
        return range(space.min_size, space.min_size + len(space.free))[::-1]
    return range(space.min_size + 1, space.max_size + 1)


def blockers(space: Space, backward: bool) -> np.ndarray:
    """(terms, terms): the row's term may move only after the column's."""
    needs = space.free_needs.astype(np.float32)
    return needs.T if backward else needs
