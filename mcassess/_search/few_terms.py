"""The best subsets of many problems at once, by visiting them all. With few terms that beats pruning.

The problems are the lanes of every step. The first terms, the *head*, are decided on stored matrices: one
node for each of their subsets. The last few, the *tail*, are unrolled into one loop, which gives only each
node's best model with 0, 1, 2, ... of them added.
"""

import functools
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array, Module, MomentMatrices
from .._blocks.block import Block
from .._engine.batches import cache_tile, chunks
from .._engine.control_flow import barrier, in_one_loop, in_tiles
from .._engine.kernel import kernel
from .._engine.target import present_target
from .._engine.tracing import array_module, at_hand
from .._linear.criteria import Criterion, with_ties
from .elimination import Unrolled, without_first
from .forms import forms_of
from .space import Space, places_by_term

_TAILS = (
    (11, 6),
    (7, 5),
    (5, 4),
)  # from so many terms on, so many are the tail. With fewer it only adds compiling.
_MOST_NUMPY_VALUES = 1 << 12  # of a problem's stored matrices. Beyond them branch and bound is quicker.
_MOST_COMPILED_VALUES = 1 << 15


class Winners(NamedTuple):
    """Of S contests in each of N problems."""

    terms: Array  # (S, N, T) flags
    rss: Array  # (S, N)
    safe: Array  # (N,): the moments were well conditioned, and no winner had a tie to break


def suits(space: Space, compiled: bool) -> bool:
    most = _MOST_COMPILED_VALUES if compiled else _MOST_NUMPY_VALUES
    return 0 < len(space.free) <= most.bit_length() and _Layout.of(space).stored_values <= most


def winners(
    block: Block, space: Space, criterion: Criterion | None, least_size: int, padded_to: int = 0
) -> Winners:
    """By a criterion; or else by RSS, for each size from `least_size`. Kernels see `padded_to` problems."""
    xp = array_module()
    layout = _Layout.of(space)
    is_padded = padded_to > block.size and present_target().compiled
    problems = np.arange(padded_to) % block.size if is_padded else None
    forms = forms_of(block, space, invert=True, problems=problems)
    if criterion is None:
        contests = layout.contests_by_size(least_size)
        line = None
    else:
        contests = layout.one_contest()
        ranks = block.sample.intercept + len(space.forced_columns) + np.arange(len(space.free_columns) + 1)
        line = xp.stack(criterion.badness_line(ranks[:, None]))
    found = _in_cache(layout, forms.forward, line, contests, block.size)
    found = _Found(*(array[:, : block.size] for array in found))

    flags = found.subset[..., None] >> layout.bit_of_term & 1
    terms = xp.where(layout.bit_of_term < len(space.free), flags > 0, space.forced)
    well_conditioned = at_hand(forms.condition)[: block.size] < tolerances.BOUND_TRUSTED_CONDITION
    return Winners(terms, found.rss, well_conditioned & found.outright.all(0))


class _Contests(NamedTuple):
    """An entry is a node and a number of terms from the tail: that number times the nodes, plus the node."""

    entries: np.ndarray  # (S, L), where a short row repeats its last
    columns: np.ndarray  # (S, L) how many free ones each has


@dataclass(frozen=True)
class _Layout:
    """The order in which the free terms are decided. The first has a subset's highest bit."""

    space: Space
    order: np.ndarray  # places in space.free
    tail: int

    @classmethod
    def of(cls, space: Space) -> Self:
        """A term of the tail is one column, and is not bound to another term."""
        is_simple = (space.free_widths == 1) & space.unbound
        longest = next((tail for terms, tail in _TAILS if len(space.free) >= terms), 0)
        tail = min(longest, int(is_simple.sum()))
        return cls(space, np.lexsort((-space.free_widths, is_simple)), tail)

    @property
    def head(self) -> np.ndarray:
        return self.order[: len(self.order) - self.tail]

    @property
    def head_widths(self) -> tuple[int, ...]:
        return tuple(self.space.free_widths[self.head].tolist())

    @property
    def stored_values(self) -> int:
        """In the largest of the head's levels."""
        widths = np.array(self.head_widths)
        left = len(self.space.free_columns) + 1 - (widths.cumsum() - widths) - 1
        return int((left**2 << np.arange(1, len(widths) + 1)).max())

    @property
    def columns(self) -> np.ndarray:
        """Of the search forms, in this order, and then the response."""
        slots = self.space.slots[self.order]
        return np.append(slots[slots >= 0], len(self.space.free_columns))

    @property
    def bit_of_term(self) -> np.ndarray:
        """(T,). Terms that are not free have one that no subset sets."""
        bits = np.full(len(self.space.terms), len(self.order))
        bits[self.space.free[self.order]] = np.arange(len(self.order))[::-1]
        return bits

    def _entries(self) -> tuple[np.ndarray, np.ndarray]:
        """Each one's size, which is -1 for a model that is not allowed, and its free columns."""
        space = self.space
        head = self.head
        holds = np.arange(2 ** len(head))[:, None] >> np.arange(len(head))[::-1] & 1
        lacks_a_need = (holds @ space.free_needs[np.ix_(head, head)] * (1 - holds)).any(1)
        added = np.arange(self.tail + 1)[:, None]
        size = space.min_size + holds.sum(1) + added
        size = np.where(lacks_a_need | (size > space.max_size), -1, size)
        return size.ravel(), (holds @ space.free_widths[head] + added).ravel()

    def one_contest(self) -> _Contests:
        size, columns = self._entries()
        entries = np.flatnonzero(size >= 0)[None]
        return _Contests(entries, columns[entries])

    def contests_by_size(self, least: int) -> _Contests:
        size, columns = self._entries()
        wanted = np.flatnonzero(size >= least)
        counts = np.bincount(size[wanted] - least)
        places = places_by_term(counts, int(counts.max()))
        entries = wanted[size[wanted].argsort(kind="stable")][np.maximum.accumulate(places, 1)]
        return _Contests(entries, columns[entries])


class _Found(NamedTuple):
    """(S, N) each."""

    subset: Array
    rss: Array
    outright: Array  # whether it won without a tie


def _in_cache(layout: _Layout, forward: Array, line: Array | None, contests: _Contests, count: int) -> _Found:
    visit = functools.partial(
        visit_every_subset, head=layout.head_widths, tile=cache_tile(forward.shape[2], layout.stored_values)
    )
    if present_target().compiled:
        return visit(forward, line, layout.columns, contests, count)
    parts = [
        visit(forward[..., span], None if line is None else line[..., span], layout.columns, contests, count)
        for span in chunks(forward.shape[2], layout.stored_values // 2)
    ]
    return _Found(*(np.concatenate(alike, -1) for alike in zip(*parts, strict=True)))


@kernel(shared_loops=True, small_sums=True)
def visit_every_subset(
    xp: Module,
    forward: MomentMatrices,
    line: Annotated[Array, "2 m N"] | None,
    columns: Annotated[Array, "m"],
    contests: _Contests,
    count: Array,
    *,
    head: tuple[int, ...],
    tile: int,
) -> _Found:
    """For the first `count` problems. With a `line`, a + b RSS decides, by the number of free columns."""

    def one_tile(forward: Array, line: Array = None) -> _Found:
        nodes = _decided(xp, forward[columns[:, None], columns][:, :, None], head)
        tails = _best_tails(xp, nodes)
        rss = tails.rss[contests.entries]
        badness = rss if line is None else line[0][contests.columns] + line[1][contests.columns] * rss
        entry, outright = _winner(xp, badness, contests.entries)

        n_tails = 2 ** (len(nodes) - 1)
        problem = np.arange(entry.shape[1])
        tally = tails.tally[entry, problem].astype(int)
        subset = entry % nodes.shape[2] * n_tails + tally % n_tails
        return _Found(subset, tails.rss[entry, problem], outright & (tally // n_tails == 1))

    arrays = (forward,) if line is None else (forward, line)
    return in_tiles(xp, one_tile, arrays, count, tile, -1)


def _decided(xp: Module, nodes: Array, widths: tuple[int, ...]) -> Array:
    """From (m, m, nodes, N) moments, those of the later columns given each subset of the first terms."""
    take = np.array([0.0, 1.0])[:, None]
    for width in widths:
        children = nodes[:, :, :, None]
        for _ in range(width):
            (children,) = barrier(xp, without_first(children, None, take)[0])
        nodes = children.reshape(*children.shape[:2], -1, children.shape[-1])
    return nodes


class _Tails(NamedTuple):
    """(entries, N) each: the best of the tail's subsets."""

    rss: Array
    tally: Array  # the sum, over those that tie for best, of their number plus the count of all tails


def _best_tails(xp: Module, nodes: Array) -> _Tails:
    leaves = Unrolled.of(nodes).leaves()
    least = []
    tallies = []
    for count in range(len(nodes)):
        alike = {number: rss for number, rss in enumerate(leaves) if number.bit_count() == count}
        least.append(functools.reduce(xp.minimum, alike.values()))
        limit = least[-1] * (1 + tolerances.TIE)
        tallies.append(sum((rss <= limit) * float(len(leaves) + number) for number, rss in alike.items()))
    found = in_one_loop(xp, least + tallies)
    return _Tails(xp.concatenate(found[: len(least)]), xp.concatenate(found[len(least) :]))


def _winner(xp: Module, badness: Array, numbers: Array) -> tuple[Array, Array]:
    """Along axis 1 of (S, L, N) values, the number of the least, and whether no other ties with it."""
    (badness,) = barrier(xp, badness)
    least = badness.min(1)
    tied = badness <= with_ties(least, xp)[:, None]
    numbers = numbers[..., None].astype(float)  # XLA vectorises a minimum, but not an argmin
    first = xp.where(tied, numbers, numbers.max()).min(1)
    last = xp.where(tied, numbers, -1).max(1)
    return first.astype(int), (first == last) & xp.isfinite(least)
