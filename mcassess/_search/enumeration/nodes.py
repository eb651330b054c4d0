"""The partial subsets of an enumeration, and the order in which it decides the terms."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import bitsets
from ..space import Space


@dataclass(frozen=True)
class Order:
    widths: np.ndarray  # the columns of each level's term
    bits: np.ndarray  # (levels, W) its code
    needs: np.ndarray  # (levels, W) the terms that it is eligible only with

    @classmethod
    def of(cls, space: Space, terms: np.ndarray) -> Self:
        every = space.terms
        bits, needs = bitsets.singles(len(every))[terms], bitsets.pack(every.needs)[terms]
        return cls(every.widths[terms], bits, needs)

    def __len__(self) -> int:
        return len(self.widths)

    def tails(self, level: int, count: int) -> np.ndarray:
        """The subsets of `count` terms from `level` on, the first of them the highest bit."""
        tails = np.zeros((1, self.bits.shape[1]), np.uint64)
        for bit in self.bits[level : level + count][::-1]:
            tails = np.concatenate([tails, tails | bit])
        return tails


@dataclass(frozen=True)
class Nodes:
    """Subsets of the terms before `level`, with a state for each track."""

    level: int
    codes: np.ndarray
    states: list[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def select(self, index: np.ndarray | slice) -> Self:
        return type(self)(self.level, self.codes[index], [state.select(index) for state in self.states])

    def halves(self) -> tuple[Self, Self]:
        return self.select(slice(len(self) // 2)), self.select(slice(len(self) // 2, None))

    def branch(self, order: Order) -> Self:
        """Each node without the next term and, where that is eligible, with it."""
        width, needs, adding = order.widths[self.level], order.needs[self.level], self
        if needs.any():
            adding = self.select(np.flatnonzero(~(needs & ~self.codes).any(1)))
        states = [
            old.skip(width).join(included(new, width))
            for old, new in zip(self.states, adding.states, strict=True)
        ]
        codes = np.concatenate([self.codes, adding.codes | order.bits[self.level]])
        return type(self)(self.level + 1, codes, states)


def included(state: Any, count: int) -> Any:
    for _ in range(count):
        state = state.include()
    return state
