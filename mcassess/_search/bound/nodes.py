"""The nodes of a tree on moments, and the order in which each of its problems decides the columns."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .. import bitsets
from ..stepwise.walk import Walk


class StoredNodes(NamedTuple):
    """L nodes of one depth, with their forms."""

    forms: np.ndarray  # (L, 2, w, w): the inverse form, then the forward one
    lane: np.ndarray  # which of the tree's problems
    kept: np.ndarray  # (L, W) the terms of which a column has been kept
    dropped: np.ndarray  # (L, W) and dropped
    rank: np.ndarray  # of the columns kept


class PathNodes(NamedTuple):
    """L nodes a few steps below stored ones, with their paths in place of their forms."""

    ancestor: np.ndarray
    path: np.ndarray  # bit i is set if the i-th step kept its column
    lane: np.ndarray
    kept: np.ndarray
    dropped: np.ndarray
    rank: np.ndarray

    @classmethod
    def at(cls, parts: list[StoredNodes]) -> Self:
        """Stored nodes, numbered in turn, before any step."""
        lane = np.concatenate([part.lane for part in parts])
        return cls(
            ancestor=np.arange(len(lane)),
            path=np.zeros(len(lane), int),
            lane=lane,
            kept=np.concatenate([part.kept for part in parts]),
            dropped=np.concatenate([part.dropped for part in parts]),
            rank=np.concatenate([part.rank for part in parts]),
        )

    def stored(self, forms: np.ndarray) -> StoredNodes:
        return StoredNodes(forms, self.lane, self.kept, self.dropped, self.rank)


@dataclass(frozen=True)
class Places:
    """What stands at each place of each lane's forms.

    Place 0 is the response's. The free columns follow from the weakest to the strongest, and are
    decided from the last place down.
    """

    source: np.ndarray  # (lanes, places): where that is in the `SearchForms`
    term: np.ndarray  # (lanes, places, W): its term, as a code
    terms_up_to: np.ndarray  # the terms of that place and those before
    required: np.ndarray  # its term and those that its term needs
    are_terms: bool  # whether every set of places is a model: no term is wide or needs another

    @classmethod
    def of(cls, backward: Walk) -> Self:
        """In the order in which a backward search dropped them."""
        space = backward.space
        n_lanes = backward.moved.shape[1]
        slots = space.slots[backward.moved.T]
        columns = slots[slots >= 0].reshape(n_lanes, -1)
        response = np.full(n_lanes, len(space.free_columns))
        owner = space.terms.owner[space.free_columns][columns]

        none_for_response = ((0, 0), (1, 0), (0, 0))
        term = np.pad(bitsets.singles(len(space.terms))[owner], none_for_response)
        needs = np.pad(bitsets.pack(space.terms.needs)[owner], none_for_response)
        return cls(
            source=np.column_stack([response, columns]),
            term=term,
            terms_up_to=np.bitwise_or.accumulate(term, 1),
            required=term | needs,
            are_terms=space.widest == 1 and not space.terms.hierarchical,
        )

    def arranged(self, form: np.ndarray) -> np.ndarray:
        """(m, m, lanes) matrices with the response last, as (lanes, m, m) matrices by place."""
        n_lanes, m = self.source.shape
        entry = self.source[:, :, None] * m + self.source[:, None]
        return form.take(entry * n_lanes + np.arange(n_lanes)[:, None, None])

    def all_but_one(self, lane: np.ndarray, left_out: np.ndarray, last: int) -> np.ndarray:
        """The terms of the places up to `last`, but for one in each of those lanes."""
        if self.are_terms:
            return self.terms_up_to[lane, last] ^ self.term[lane, left_out]
        # Another place may belong to the same term as the one that is left out.
        is_in = np.arange(last + 1) != left_out[:, None]
        return np.bitwise_or.reduce(np.where(is_in[..., None], self.term[lane, : last + 1], 0), 1)

    def allowed_children(self, nodes: PathNodes, place: int) -> np.ndarray:
        """(L, 2): whether to drop that place, and to keep it, leaves terms whole and their needs met."""
        cannot_drop = (self.term[nodes.lane, place] & nodes.kept).any(1)
        cannot_keep = (self.required[nodes.lane, place] & nodes.dropped).any(1)
        return ~np.column_stack([cannot_drop, cannot_keep])
