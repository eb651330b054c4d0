"""What must be carried through an enumeration to score each subset."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._engine.batches import chunks
from ..._engine.run import checkpoint
from ..._linear.factor import Factor, listing
from ..._linear.gram_schmidt import Orthogonalised
from .. import bitsets
from ..found import Found
from ..space import Space
from .states import Moments, State, included

HELD_OUT = ("test_mse", "kfold", "loocv")
MEASURED = ("rss", *HELD_OUT)  # the other scores are criteria, which follow from the RSS


@dataclass(frozen=True)
class Scorer:
    """A set of training rows, or K of them, with the rows that test each."""

    name: str  # of the score that it adds to
    root: Orthogonalised  # the model with no columns, and every column undecided
    offset: float = 0  # what it adds whatever the model


@dataclass(frozen=True)
class Scorers:
    """All that score the subsets of one data set. A score is the sum of one scorer or more."""

    space: Space
    factor: Factor  # of all the rows
    members: tuple[Scorer, ...]  # a subset's rank is that in the first

    @classmethod
    def of_rss(cls, space: Space, factor: Factor, others: tuple[Scorer, ...] = ()) -> Self:
        rss = Scorer("rss", factor.tableau(space.most_columns))
        return cls(space, factor, (rss, *others))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(scorer.name for scorer in self.members))

    def only(self, name: str) -> Self:
        return replace(self, members=tuple(scorer for scorer in self.members if scorer.name == name))

    def states(self) -> list[State]:
        """Each scorer's, with the forced columns in and the free ones undecided."""
        forced = self.space.forced_columns
        columns = np.concatenate([forced, self.space.free_columns])
        states = []
        for scorer in self.members:
            rows = scorer.root.fan(columns[None])
            states.append(included(Moments.if_safe(rows) or rows, len(forced)))
        return states

    def totals(self, parts: list[np.ndarray]) -> dict[str, np.ndarray]:
        """The scores, from what each scorer's state gives."""
        scores: dict[str, np.ndarray] = {}
        for scorer, part in zip(self.members, parts, strict=True):
            if scorer.offset:
                part = part + scorer.offset
            if scorer.name in scores:
                part = part + scores[scorer.name]
            scores[scorer.name] = part
        return scores

    def refit(self, codes: np.ndarray, proven: bool = True) -> Found:
        """The rank and every score of (L, W) subsets, each fitted on its own, from rows."""
        masks = bitsets.unpack(codes, len(self.space.terms))[:, self.space.terms.owner]
        fits = [self._fit(scorer, masks) for scorer in self.members]
        _, rank = fits[0]
        return Found.of_one_problem(codes, rank, self.totals([part for part, _ in fits]), proven)

    def _fit(self, scorer: Scorer, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One scorer's part and rank, for (L, p) flags."""
        part = np.empty(len(masks))
        rank = np.empty(len(masks), int)
        for span in chunks(len(masks), 4 * (self.space.most_columns + 1) * scorer.root.values_per_column):
            checkpoint()
            columns = listing(masks[span])
            fitted = included(scorer.root.fan(columns), columns.shape[1])
            part[span] = fitted.score()
            rank[span] = fitted.rank[:, 0]
        return part, rank
