"""Forward and backward search by deviance, for every problem of a block in lockstep.

Each candidate starts with a bound in place of its deviance. The rule's choice is fitted, and it chooses
again, until it chooses one that has been fitted. So it takes the steps that fitting them all would.
"""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from ..._basics.shapes import Array
from ..._blocks.block import Block
from ..._engine.control_flow import loop_while, with_entry
from ..._engine.run import checkpoint
from ..._engine.tracing import any_noted, array_module, at_hand, exceptions, noting_exceptions
from ..._glm import bounds
from ..._glm.careful import Maxima
from ..._glm.fits import null_start, start_for
from ..._glm.models import listed, maximum_likelihood, with_others
from ..._linear.least_squares import with_intercept
from ..space import Space
from ..stepwise.rules import Candidates, Choice, Rule, at_term, rule_of
from ..stepwise.walk import Walk, blockers, sizes_along


class _Progress(NamedTuple):
    """N searches, before a step."""

    step: Array
    active: Array
    used: Array  # (q, N)
    models: Maxima
    moved: Array
    when: Array
    deviances: Array
    ranks: Array
    excepted: Array


class _Trials(NamedTuple):
    """(free terms, ..., N) candidates for one step."""

    deviance: Array
    rank: Array
    fitted: Array
    coef: Array  # their starts, until they are fitted
    separated: Array
    choice: Choice
    waiting: Array  # (N,) whether that choice is yet to be fitted
    excepted: Array


def search(block: Block, space: Space, backward: bool, criterion: str | None, p_value: float | None) -> Walk:
    """As `stepwise.walk.search`. The walk's `rss` holds deviances."""
    xp = array_module()
    N = block.size
    first_columns = (space.allowed if backward else space.forced)[space.terms.owner]
    used = np.repeat(with_intercept(block.sample, first_columns)[:, None], N, 1)
    nothing = Maxima(xp.zeros(used.shape), xp.zeros(N), xp.zeros(N, int), xp.zeros(N, bool))
    models = _fitted(block, block.live, used, start_for(block, first_columns), nothing)
    n_steps = len(sizes_along(space, backward))
    progress = _Progress(
        step=0,
        active=at_hand(block.live),
        used=at_hand(used),
        models=models,
        moved=xp.full((n_steps, N), -1, int),
        when=xp.full((len(space.free), N), n_steps, int),
        deviances=xp.tile(models.deviance, (n_steps + 1, 1)),
        ranks=xp.tile(models.rank, (n_steps + 1, 1)),
        excepted=xp.zeros(N, bool),
    )
    if n_steps:
        stepper = _Stepper(
            block, space, backward, rule_of(block, space, criterion, p_value), null_start(block)
        )
        progress = loop_while(xp, lambda now: (now.step < n_steps) & now.active.any(), stepper.step, progress)
    exceptions(progress.excepted)
    reached = xp.minimum(np.arange(n_steps + 1), progress.step)
    return Walk(
        space, backward, progress.moved, progress.when, progress.deviances[reached], progress.ranks[reached]
    )


def _fitted(block: Block, wanted: Array, used: Array, start: Array, others: Maxima) -> Maxima:
    problems = listed(block, wanted)
    models = maximum_likelihood(block, problems, used[:, problems], start[:, problems])
    return Maxima(*(with_others(own, problems, other) for own, other in zip(models, others, strict=True)))


@dataclass(frozen=True)
class _Stepper:
    """What stays the same from step to step."""

    block: Block
    space: Space
    backward: bool
    rule: Rule
    null_start: Array

    @property
    def _columns(self) -> np.ndarray:
        """(free terms, q) flags."""
        return self.space.free[:, None] == np.append(-1, self.space.terms.owner)

    def step(self, progress: _Progress) -> _Progress:
        checkpoint()
        xp = array_module()
        space = self.space
        step = progress.step
        unmoved = progress.when >= step
        eligible = unmoved & progress.active
        if space.terms.hierarchical:
            eligible &= blockers(space, self.backward) @ unmoved == 0
        sizes = sizes_along(space, self.backward)
        size = sizes.start + sizes.step * step
        must_move = self.backward and size >= space.max_size
        now = progress.models

        def chosen(trials: _Trials) -> _Trials:
            candidates = Candidates(
                now.deviance, now.rank, trials.deviance, trials.rank, eligible, self.backward, size
            )
            with np.errstate(all="ignore"):
                term, wanted = self.rule.choose(candidates)
            wanted = progress.active & (wanted | must_move)
            return trials._replace(
                choice=Choice(term, wanted), waiting=wanted & ~at_term(trials.fitted, term)
            )

        trials = loop_while(
            xp,
            lambda trials: trials.waiting.any(),
            lambda trials: chosen(self._with_choice_fitted(progress, trials)),
            chosen(self._bounded(progress)),
        )
        term, active = trials.choice
        models = Maxima(
            *(xp.where(active, new, old) for new, old in zip(_of_choice(trials), now, strict=True))
        )
        term = xp.where(active, term, -1)
        return _Progress(
            step=step + 1,
            active=active,
            used=progress.used ^ (active & at_hand(self._columns)[term].T),
            models=models,
            moved=with_entry(xp, progress.moved, step, term),
            when=xp.where(np.arange(len(space.free))[:, None] == term, step, progress.when),
            deviances=with_entry(xp, progress.deviances, step + 1, models.deviance),
            ranks=with_entry(xp, progress.ranks, step + 1, models.rank),
            excepted=trials.excepted,
        )

    def _bounded(self, progress: _Progress) -> _Trials:
        """Each candidate at the best that it could be."""
        xp = array_module()
        block = self.block
        now = progress.models
        columns = self._columns
        widths = self.space.free_widths[:, None]
        problems = listed(block, progress.active)
        used = progress.used[:, problems]
        coef = now.coef[:, problems]
        start = xp.where(now.separated, self.null_start, now.coef)
        starts = xp.broadcast_to(start, (len(columns), *start.shape))
        if self.backward:
            near = bounds.neighbourhood(block, problems, used, coef)
            wald = xp.where(columns[..., None], near.wald(coef), 0).max(1)
            change = bounds.least_rise(block.sample, wald, near.rho)
            dropped = near.without(coef, columns.argmax(1)[:, None], np.arange(len(problems))).swapaxes(1, 2)
            is_good = (widths == 1) & ~now.separated[problems] & xp.isfinite(near.rho)
            starts = with_others(xp.where(is_good[:, None], dropped, starts[..., problems]), problems, starts)
            rank = now.rank - widths
        else:
            near = bounds.neighbourhood(block, problems, used, coef, used | columns.any(0)[:, None])
            falls = bounds.greatest_fall(block.sample, cast(Array, near.scores)[columns.argmax(1)], near.rho)
            change = -xp.where(widths == 1, falls, xp.inf)
            rank = now.rank + np.ones_like(widths)
        deviance = xp.maximum(now.deviance + with_others(change, problems, np.zeros(rank.shape)), 0)
        none = xp.zeros(rank.shape, bool)
        no_choice = Choice(xp.zeros(block.size, int), none[0])
        return _Trials(deviance, rank, none, starts, none, no_choice, none[0], progress.excepted)

    def _with_choice_fitted(self, progress: _Progress, trials: _Trials) -> _Trials:
        xp = array_module()
        term = trials.choice.term
        unfitted = _of_choice(trials)
        used = progress.used ^ (trials.waiting & at_hand(self._columns)[term].T)
        with noting_exceptions() as noted:
            models = _fitted(self.block, trials.waiting, used, unfitted.coef, unfitted)
        is_new = trials.waiting & (np.arange(len(trials.rank))[:, None] == term)
        return trials._replace(
            deviance=xp.where(is_new, models.deviance, trials.deviance),
            rank=xp.where(is_new, models.rank, trials.rank),
            fitted=trials.fitted | is_new,
            coef=xp.where(is_new[:, None], models.coef, trials.coef),
            separated=xp.where(is_new, models.separated, trials.separated),
            excepted=trials.excepted | (trials.waiting & any_noted(noted, self.block.size)),
        )


def _of_choice(trials: _Trials) -> Maxima:
    term = trials.choice.term
    coef = trials.coef[term, :, np.arange(len(term))].T
    return Maxima(
        coef, *(at_term(values, term) for values in (trials.deviance, trials.rank, trials.separated))
    )
