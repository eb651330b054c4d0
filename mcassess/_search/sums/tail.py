"""The terms whose subsets a tree visits, and the steps down and up that tree.

Nodes lie along the last axis. A term's children are all the nodes without it, and then all those with it.
So a leaf's number has a bit for each term, the first term's being the lowest, and lanes vary faster still.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..._basics.shapes import Array, Module
from ..._engine.control_flow import barrier
from ..._engine.target import present_target
from ..elimination import eliminated
from ..space import Space

NOT_ALLOWED = 1 << 20  # as a size, which is beyond any max_size
_LEAST_STORED = 3  # levels. To unroll these too would only add compiling.


class Layout(NamedTuple):
    """What suits one kernel."""

    leaves_at_once: int
    most_unrolled: int  # columns


_UNDER_NUMPY = Layout(1 << 18, 4)  # whose threads contend less over few and long calls


class Levels(NamedTuple):
    """The widths of a tail's terms, in three parts."""

    upper: tuple[int, ...]  # whose nodes are all stored, and then taken one at a time
    middle: tuple[int, ...]  # whose nodes below one of those stay in a CPU's cache
    bottom: tuple[int, ...]  # which are unrolled, entry by entry


class Kinds(NamedTuple):
    """Subsets of the tail are of one kind if they have as many terms and as many columns."""

    size: np.ndarray  # (K,)
    columns: np.ndarray  # (K,)
    of_leaf: np.ndarray  # (subsets,)


@dataclass(frozen=True)
class Tail:
    """Its terms go in the order in which they are decided. Equal tails share a compiled kernel."""

    widths: tuple[int, ...]
    needs: tuple[int, ...]  # for each term, the bits of those that it is eligible only with

    @classmethod
    def of(cls, space: Space, terms: np.ndarray) -> Self:
        needs = space.terms.needs[np.ix_(terms, terms)] @ (1 << np.arange(len(terms)))
        return cls(tuple(space.terms.widths[terms].tolist()), tuple(needs.tolist()))

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def kinds(self) -> Kinds:
        return _kinds(self)

    @property
    def values(self) -> int:
        """In all the matrices of one lane's tree."""
        left = sum(self.widths) + 1
        total = left**2
        for depth, width in enumerate(self.widths):
            total += width * left**2 << depth
            left -= width
        return total

    def levels(self, lanes: int, layout: Layout) -> Levels:
        target = present_target()
        layout = layout if target.compiled else _UNDER_NUMPY
        n_unrolled = int((np.cumsum(self.widths[::-1]) <= layout.most_unrolled).sum())
        n_stored = max(len(self) - n_unrolled, min(len(self), _LEAST_STORED))
        n_upper = int(np.clip(len(self) - np.log2(layout.leaves_at_once / lanes), 0, n_stored))
        if target.accelerator:
            n_upper = 0
        return Levels(self.widths[:n_upper], self.widths[n_upper:n_stored], self.widths[n_stored:])


@functools.lru_cache(maxsize=16)
def _kinds(tail: Tail) -> Kinds:
    numbers = np.arange(1 << len(tail))
    size = np.bitwise_count(numbers).astype(int)
    columns = np.zeros_like(numbers)
    for bit, (width, needs) in enumerate(zip(tail.widths, tail.needs, strict=True)):
        holds = numbers >> bit & 1 > 0
        columns += width * holds
        size[holds & (needs & ~numbers > 0)] = NOT_ALLOWED
    keys, of_leaf = np.unique(columns * 2 * NOT_ALLOWED + size, return_inverse=True)
    columns, size = np.divmod(keys, 2 * NOT_ALLOWED)
    return Kinds(size, columns, of_leaf)


def widest_first(space: Space, terms: np.ndarray) -> np.ndarray:
    """So that the many nodes at the bottom of the tree are small."""
    return terms[np.argsort(-space.terms.widths[terms], kind="stable")]


def columns_in_order(space: Space, terms: np.ndarray) -> np.ndarray:
    owned = [np.flatnonzero(space.terms.owner == term) for term in terms]
    return np.concatenate([np.empty(0, int), *owned])


class Elimination(NamedTuple):
    """How one column entered the models of L nodes."""

    slopes: Array  # (m - 1, L): of the later columns and the response on it
    inverse: Array  # (L,) of its pivot


def with_columns(xp: Module, moments: Array, count: int) -> tuple[Array, list[Elimination]]:
    """The rest of (m, m, L) moments, once their first columns are in the model."""
    steps = []
    for _ in range(count):
        (inverse,) = barrier(xp, 1 / moments[0, 0])
        column = moments[0, 1:]
        steps.append(Elimination(column * inverse, inverse))
        moments = eliminated(moments[1:, 1:], column, steps[-1].slopes)
        if len(steps) < count:
            (moments,) = barrier(xp, moments)
    return moments, steps


def descended(xp: Module, nodes: Array, widths: Sequence[int]) -> tuple[Array, list[list[Elimination]]]:
    """The moments after each subset of the first terms, and each term's steps."""
    levels = []
    for width in widths:
        taken, steps = with_columns(xp, nodes, width)
        levels.append(steps)
        (nodes,) = barrier(xp, xp.concatenate([nodes[width:, width:], taken], -1))
    return nodes, levels


def halves(children: Array) -> tuple[Array, Array]:
    """Those without the last term that was decided, and those with it."""
    middle = children.shape[-1] // 2
    return children[..., :middle], children[..., middle:]


def held_above(xp: Module, held: Array, count: int) -> Array:
    """Go up `count` levels with (terms + 1, L) sums: over the leaves that hold each term, and over all."""
    for _ in range(count):
        without, taken = halves(held)
        (held,) = barrier(xp, xp.concatenate([taken[-1:], without + taken]))
    return held
