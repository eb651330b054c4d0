"""Each term's Shapley share of the sum of squares that a set of terms explains.

A term's share is its fall in RSS, averaged over the subsets of the other terms of each size, and then over
the K sizes. A subset S of s terms among F thus has the factor a(s) = 1/(K C(F - 1, s)), and a term's share
is the sum of a(s) RSS(S) over all subsets, less that of (a(s) + a(s - 1)) RSS(S) over those that hold it.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._basics import tolerances
from ..._basics.shapes import Array
from ..._blocks.block import Block
from ..._engine.tracing import array_module, at_hand, exceptions
from ..._linear.factor import Factor, factors_of
from ..forms import forms_of
from ..space import Space
from .gains import sum_by_size
from .heads import Heads
from .lanes import lanes_in_a_tile, whole_tail
from .split import Split, Survey, TreeCost
from .tail import Tail

COST = TreeCost(seconds=2e-8, speedup=7, compile_seconds=1.2, task_subsets=1 << 24)


def _factors(space: Space) -> np.ndarray:
    """(2, F + 1): a(s) + a(s - 1), and a(s)."""
    count = len(space.free)
    a = np.zeros(count + 1)
    a[: space.room] = [1 / (space.room * math.comb(count - 1, size)) for size in range(space.room)]
    return np.stack([a + np.roll(a, 1), a])


@dataclass(frozen=True)
class Sharing:
    """Of one problem."""

    factor: Factor
    space: Space
    candidates: np.ndarray  # for the tail

    @classmethod
    def of(cls, factor: Factor, space: Space) -> Self:
        survey = Survey.of(factor, space)
        return cls(factor, space, survey.sound_terms(space, tolerances.ENUMERATION_TRUSTED_CONDITION))

    def split(self) -> Split:
        """For the present target."""
        return Split.of(self.space, self.candidates, self.factor.R.shape[1], COST)

    def run(self) -> np.ndarray:
        """(F,) shares."""
        split = self.split()
        shares = np.zeros(len(self.space.terms))
        split.run(_Task(self.factor, split), lambda part: np.add(shares, part, out=shares))
        return np.maximum(shares[self.space.free], 0)


@dataclass(frozen=True)
class _Task:
    """Gives what the subsets below some heads add to each term's share."""

    factor: Factor
    split: Split

    def __call__(self, terms: np.ndarray) -> np.ndarray:
        split = self.split
        space = split.space
        with np.errstate(all="ignore"):
            heads = Heads.fit(self.factor, terms[:, space.terms.owner], split.columns)
        size = terms.sum(1) - space.min_size
        factors = _factors(space)[:, size + np.arange(len(split.terms) + 1)[:, None]]
        if not len(split.terms):
            of_holders, of_all = factors[:, 0] * heads.rss
            return of_all.sum() - of_holders @ terms
        factors = split.padded(factors)
        gains = sum_by_size(split.padded(heads.moments()), factors, tail=split.tail, tile=factors.shape[-1])
        of_holders = gains.of_holders[-1, : len(terms)] @ terms
        of_holders[split.terms] = gains.of_holders[:-1, : len(terms)].sum(1)
        return gains.of_all[: len(terms)].sum() - of_holders


def shares(block: Block, space: Space) -> Array:
    """(F, N). The problems are the lanes of one tree; with many terms, or where unsafe, each goes alone."""
    terms = whole_tail(space)
    if terms is None or block.is_alone:
        found = np.zeros((len(space.free), block.size))
        problems = np.flatnonzero(block.live)
    else:
        forms = forms_of(block, space, invert=True)
        found = _in_lanes(at_hand(forms.forward), space, terms)
        safe = at_hand(forms.condition) < tolerances.ENUMERATION_TRUSTED_CONDITION
        problems = exceptions(~safe & block.live)
    for problem in problems:
        found[:, problem] = Sharing.of(factors_of(block, np.array([problem])), space).run()
    return found


def _in_lanes(forward: Array, space: Space, terms: np.ndarray) -> Array:
    """From the moments of the free columns, given the forced ones."""
    xp = array_module()
    count = forward.shape[-1]
    tail = Tail.of(space, terms)
    places = np.searchsorted(space.free, terms)
    slots = space.slots[places]
    order = np.append(slots[slots >= 0], len(space.free_columns))
    factors = xp.broadcast_to(_factors(space)[..., None], (2, len(tail) + 1, count))
    gains = sum_by_size(forward[order[:, None], order], factors, tail=tail, tile=lanes_in_a_tile(tail, count))
    with np.errstate(all="ignore"):
        return xp.maximum(gains.of_all - gains.of_holders[places.argsort()], 0)
