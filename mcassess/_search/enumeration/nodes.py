"""The partial subsets of an enumeration, and the order in which it decides the terms."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import bitsets
from ..space import Space, subsets_up_to
from .states import included


@dataclass(frozen=True)
class Nodes:
    """N subsets of the first `depth` terms of an order."""

    depth: int
    codes: np.ndarray  # (N, W)
    states: list[Any]  # a `State` for each scorer

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def rank(self) -> np.ndarray:
        return self.states[0].rank[:, 0]

    def select(self, index: np.ndarray | slice) -> Self:
        return type(self)(self.depth, self.codes[index], [state.select(index) for state in self.states])

    def halves(self) -> list[Self]:
        middle = len(self) // 2
        return [self.select(slice(middle)), self.select(slice(middle, None))]


@dataclass(frozen=True)
class Order:
    """The free terms, in the order in which they are decided."""

    space: Space
    widths: np.ndarray  # the columns of the term at each depth
    bits: np.ndarray  # (depths, W) its code
    needs: np.ndarray  # (depths, W) the terms that it is eligible only with

    @classmethod
    def of(cls, space: Space, terms: np.ndarray) -> Self:
        bits = bitsets.singles(len(space.terms))[terms]
        needs = bitsets.pack(space.terms.needs)[terms]
        return cls(space, space.terms.widths[terms], bits, needs)

    def __len__(self) -> int:
        return len(self.widths)

    def tails(self, depth: int, count: int) -> np.ndarray:
        """The subsets of `count` terms from `depth` on, numbered with the first term as the highest bit."""
        tails = np.zeros((1, self.bits.shape[1]), np.uint64)
        for bit in self.bits[depth : depth + count][::-1]:
            tails = np.concatenate([tails, tails | bit])
        return tails

    def branch(self, nodes: Nodes) -> Nodes:
        """Each node without the next term and, where that is eligible, with it."""
        width = self.widths[nodes.depth]
        needs = self.needs[nodes.depth]
        adding = nodes
        if needs.any():
            lacking = (needs & ~nodes.codes).any(1)
            adding = nodes.select(np.flatnonzero(~lacking))
        states = [
            without.skip(width).join(included(with_it, width))
            for without, with_it in zip(nodes.states, adding.states, strict=True)
        ]
        codes = np.concatenate([nodes.codes, adding.codes | self.bits[nodes.depth]])
        return Nodes(nodes.depth + 1, codes, states)

    def room(self, nodes: Nodes) -> np.ndarray:
        """The terms that each node may still add."""
        return self.space.max_size - bitsets.sizes(nodes.codes)

    def tight_rooms(self, nodes: Nodes, most: int) -> list[int]:
        """The nodes' distinct rooms, ascending, that are up to `most` and less than the terms left."""
        if self.space.room >= len(self):
            return []
        room = self.room(nodes)
        most = min(most, len(self) - nodes.depth - 1)
        return np.unique(room[room <= most]).tolist()

    def subsets_below(self, nodes: Nodes) -> int:
        """How many there are, or would be if no term needed another."""
        n_left = len(self) - nodes.depth
        by_size = np.bincount(bitsets.sizes(nodes.codes)).tolist()
        return sum(
            count * subsets_up_to(n_left, self.space.max_size - size)
            for size, count in enumerate(by_size)
            if count
        )
