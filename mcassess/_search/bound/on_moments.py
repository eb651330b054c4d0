"""Start a tree from a block's moments, and guard its findings against their rounding."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._basics import tolerances
from ..._blocks.block import Block
from ..._engine.limits import Deadline
from ..._linear.factor import Factor, factors_of
from ..._linear.sweep import SearchForms
from .. import bitsets, seeds
from ..forms import forms_of
from ..objective import Models, Objective
from ..stepwise.rules import ByTest, Candidates
from ..stepwise.walk import Walk, walk
from ..stepwise.walkers import MomentWalker
from .nodes import Places
from .tree import Tree


@dataclass(frozen=True)
class Start:
    """The problems whose moments can be used, with their forms and a backward search of each."""

    problems: np.ndarray
    forms: SearchForms  # on the host
    backward: Walk
    unsafe: np.ndarray  # the other problems

    @classmethod
    def of(cls, block: Block, objective: Objective, problems: np.ndarray, padded_to: int) -> Self:
        """Kernels see `padded_to` problems."""
        padded = np.resize(problems, padded_to)
        forms = forms_of(block, objective.space, invert=True, problems=padded)
        usable = np.asarray(forms.condition) < tolerances.BOUND_USABLE_CONDITION
        usable[len(problems) :] = False
        backward = _backward_search(block, objective, forms, padded, usable)
        lanes = np.flatnonzero(usable)
        return cls(
            problems=problems[lanes],
            forms=SearchForms(*(np.asarray(array).take(lanes, -1) for array in forms)),
            backward=backward.take(lanes),
            unsafe=problems[~usable[: len(problems)]],
        )


def search(block: Block, objective: Objective, start: Start, deadline: Deadline, threads: int) -> bool:
    """Offer the objective every model of those problems that matters. Whether that was done in time."""
    if not len(start.problems):
        return True
    referee = _Referee.of(block, objective, start)
    referee.offer(seeds.models_along(start.backward, start.problems))
    if not len(objective.space.free):
        return True
    tree = Tree(
        objective=objective,
        offer=referee.offer,
        problems=start.problems,
        slack=_slack(start.forms),
        places=Places.of(start.backward),
        least_rank=int(start.backward.rank[-1, 0]),
    )
    with np.errstate(all="ignore"):
        return tree.search(start.forms.inverse, start.forms.forward, deadline, threads)


def _slack(forms: SearchForms) -> np.ndarray:
    """The factor by which rounding may have changed each problem's RSS."""
    return 1 + tolerances.BOUND_ROUNDING * np.asarray(forms.condition)


def _backward_search(
    block: Block, objective: Objective, forms: SearchForms, problems: np.ndarray, active: np.ndarray
) -> Walk:
    """Its path has one model of each size. Where more are wanted, its candidates set the first limits."""
    space = objective.space
    slack = _slack(forms)

    def tighten(candidates: Candidates) -> None:
        if candidates.size <= space.max_size:
            term, lane = np.nonzero(candidates.eligible)
            cell = objective.cell(problems[lane], np.array(candidates.size))
            objective.top.tighten(cell, candidates.next_rss[term, lane] * slack[lane])

    walker = MomentWalker.of(space, forms, block.sample.intercept, backward=True)
    rule = ByTest.of(block, space).take(problems)
    return walk(walker, rule, active, observe=tighten if objective.top.n_best > 1 else None)


@dataclass(frozen=True)
class _Referee:
    """Passes models on to the objective. Where moments are good only for pruning, it refits them first."""

    objective: Objective
    doubted: np.ndarray  # those problems, ascending
    factor: Factor | None  # theirs

    @classmethod
    def of(cls, block: Block, objective: Objective, start: Start) -> Self:
        doubted = start.problems[start.forms.condition > tolerances.BOUND_TRUSTED_CONDITION]
        return cls(objective, doubted, factors_of(block, doubted) if len(doubted) else None)

    def offer(self, models: Models) -> None:
        if self.factor is not None:
            models = self._refitted(models, self.factor)
        self.objective.offer(models)

    def _refitted(self, models: Models, factor: Factor) -> Models:
        space = self.objective.space
        again = np.isin(models.problem, self.doubted) & (bitsets.sizes(models.codes) <= space.max_size)
        masks = bitsets.unpack(models.codes[again], len(space.terms))
        lane = np.searchsorted(self.doubted, models.problem[again])
        rss = models.score.copy()
        rss[again] = factor.solve_masks(lane, masks[:, space.terms.owner]).rss
        return models._replace(score=rss)
