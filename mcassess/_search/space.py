"""The models that a search may visit."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._basics import checks
from .._blocks.terms import Terms
from .._engine.run import checkpoint

_EXACT_COUNT_LIMIT = 1 << 20


@dataclass(frozen=True, eq=False)
class Space:
    """The forced terms with any of the free ones, up to `max_size` terms in all."""

    terms: Terms
    forced: np.ndarray  # (T,)
    free: np.ndarray  # term numbers
    max_size: int
    idle: tuple[int, ...] = ()  # columns of forced terms that the other forced columns span

    @classmethod
    def of(
        cls, terms: Terms, include: Iterable = (), exclude: Iterable = (), max_size: int | None = None
    ) -> Self:
        forced = terms.mask("include", include)
        barred = terms.mask("exclude", exclude)
        if terms.hierarchical:
            forced |= terms.needed_by(forced)
            barred |= terms.needing(barred)
        if (forced & barred).any():
            raise ValueError(
                f"include and exclude conflict over {', '.join(terms.named(forced & barred))}. "
                "Take it from one of them; an interaction needs its lower-order terms."
            )
        limit = int((~barred).sum())
        if max_size is not None:
            if checks.whole_number("max_size", max_size, 0) < forced.sum():
                raise ValueError(
                    f"max_size={max_size} is below the number of terms that include forces in, "
                    f"{forced.sum()}. Raise it: forced terms count towards the size."
                )
            limit = min(limit, int(max_size))
        return cls(terms, forced, np.flatnonzero(~forced & ~barred), limit)

    @cached_property
    def min_size(self) -> int:
        return int(self.forced.sum())

    @property
    def room(self) -> int:
        """The most free terms in one model."""
        return self.max_size - self.min_size

    def companions(self) -> np.ndarray:
        """(T, T): every model that holds the row's term also holds the column's."""
        together = self.terms.needs | self.forced
        together[~self.allowed] = True  # no model holds those
        return together

    @property
    def allowed(self) -> np.ndarray:
        """(T,) flags for the terms that some model may hold."""
        allowed = self.forced.copy()
        allowed[self.free] = True
        return allowed

    @property
    def key(self) -> tuple:
        return self.forced.tobytes(), self.free.tobytes(), self.max_size

    def __eq__(self, other: object) -> bool:
        """Among the spaces of one set of terms."""
        return isinstance(other, Space) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)

    @cached_property
    def forced_columns(self) -> np.ndarray:
        flags = self.forced[self.terms.owner]
        flags[list(self.idle)] = False
        return np.flatnonzero(flags)

    @cached_property
    def free_columns(self) -> np.ndarray:
        """Term by term, in the order of `free`."""
        return self.columns_by_term[self.columns_by_term >= 0]

    @cached_property
    def free_widths(self) -> np.ndarray:
        return self.terms.widths[self.free]

    @cached_property
    def widest(self) -> int:
        """The most columns in one free term."""
        return int(self.free_widths.max(initial=1))

    @property
    def ranks_vary(self) -> bool:
        """Whether a criterion may prefer a model to the best-fitting one of its size, for its lower rank.

        A term may be wider than another; or add no rank, and be there only because an interaction needs it.
        """
        return self.widest > 1 or self.terms.hierarchical

    @cached_property
    def columns_by_term(self) -> np.ndarray:
        """(free terms, widest) columns, padded with -1."""
        return places_by_term(self.terms.widths, self.widest)[self.free]

    @cached_property
    def slots(self) -> np.ndarray:
        """The same as places in `free_columns`."""
        return places_by_term(self.free_widths, self.widest)

    @property
    def free_needs(self) -> np.ndarray:
        """`Terms.needs` among the free terms."""
        return self.terms.needs[np.ix_(self.free, self.free)]

    @cached_property
    def most_columns(self) -> int:
        widest_first = np.sort(self.free_widths)[::-1]
        return len(self.forced_columns) + int(widest_first[: self.room].sum())

    @property
    def is_dense(self) -> bool:
        """Whether `max_size` leaves so many subsets that it pays to score them all and discard the rest."""
        return 32 * subsets_up_to(len(self.free), self.room) >= 2 ** len(self.free)

    def count(self) -> int:
        """How many models there are; an upper bound where interactions make that costly to know."""
        if self.terms.hierarchical:
            return _whole_models(self.free_needs, self.room)
        return subsets_up_to(len(self.free), self.room)

    def listed(self, at_once: int) -> Iterator[np.ndarray]:
        """Every model as (L, T) flags."""
        subsets = _whole_subsets(self.free, self.terms, self.room)
        while chunk := list(itertools.islice(subsets, at_once)):
            checkpoint()
            terms = np.tile(self.forced, (len(chunk), 1))
            rows = np.repeat(np.arange(len(chunk)), list(map(len, chunk)))
            terms[rows, np.fromiter(itertools.chain.from_iterable(chunk), int)] = True
            yield terms

    def holding(self, terms: np.ndarray) -> Space:
        """Its models that hold the terms that (T,) flags mark. Its `room` is negative if there are none."""
        forced = self.forced | terms | self.terms.needed_by(terms)
        return Space(self.terms, forced, self.free[~forced[self.free]], self.max_size)

    @property
    def unbound(self) -> np.ndarray:
        """Flags for the free terms that no interaction ties to another free one."""
        if not self.terms.hierarchical:
            return np.ones(len(self.free), bool)
        return ~self.free_needs.any(0) & ~self.free_needs.any(1)


def places_by_term(widths: np.ndarray, widest: int) -> np.ndarray:
    """(terms, widest): where the columns of terms that stand side by side lie, padded with -1."""
    starts = np.cumsum(widths) - widths
    within = np.arange(widest)
    return np.where(within < widths[:, None], starts[:, None] + within, -1)


def _whole_subsets(free: np.ndarray, terms: Terms, room: int) -> Iterator[tuple[int, ...]]:
    """Each allowed set of the terms that others need, with any of those others that it makes eligible."""
    needs = terms.needs[np.ix_(free, free)] if terms.hierarchical else np.zeros((1, len(free)), bool)
    needed = needs.any(0)
    if not needed.any():
        for size in range(min(room, len(free)) + 1):
            yield from itertools.combinations(free.tolist(), size)
        return
    for base in _whole_subsets(free[needed], terms, room):
        is_eligible = ~needed & ~needs[:, ~np.isin(free, base)].any(1)
        yield from (base + added for added in _whole_subsets(free[is_eligible], terms, room - len(base)))


def _whole_models(needs: np.ndarray, room: int) -> int:
    """List the allowed sets of the terms that others need. The other terms then join each set freely."""
    needed = needs.any(0)
    bases = np.zeros((1, len(needs)), bool)
    for term in sorted(np.flatnonzero(needed), key=lambda term: needs[term].sum()):
        grown = bases[bases[:, needs[term]].all(1) & (bases.sum(1) < room)]
        grown[:, term] = True
        bases = np.concatenate([bases, grown])
        if len(bases) > _EXACT_COUNT_LIMIT:
            return subsets_up_to(len(needs), room)

    unmet_needs = ~bases @ needs[~needed].T.astype(np.float32)
    n_eligible = (unmet_needs == 0).sum(1)
    room_left = room - bases.sum(1)
    kinds, counts = np.unique(n_eligible * (room + 1) + room_left, return_counts=True)
    total = 0
    for kind, count in zip(kinds.tolist(), counts.tolist(), strict=True):
        total += count * subsets_up_to(*divmod(kind, room + 1))
    return total


def subsets_up_to(count: int, size: int) -> int:
    """How many subsets of `count` terms have no more than `size`."""
    if size >= count:
        return 1 << count
    total = 0
    of_size = 1
    for smaller in range(size + 1):
        total += of_size
        of_size = of_size * (count - smaller) // (smaller + 1)
    return total
