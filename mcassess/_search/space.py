"""The models that a search may visit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._basics import checks
from .._basics.caching import cached_property
from .._blocks.terms import Terms

_EXACT_COUNT_LIMIT = 1 << 20


@dataclass(frozen=True, eq=False)
class Space:
    """The models that a search may visit: the forced terms, and some of the free ones."""

    terms: Terms
    forced: np.ndarray  # (T,)
    free: np.ndarray  # term numbers
    max_size: int
    idle: tuple[int, ...] = ()  # columns of forced terms that the other forced columns span

    @classmethod
    def of(
        cls, terms: Terms, include: Iterable = (), exclude: Iterable = (), max_size: int | None = None
    ) -> Self:
        forced, barred = terms.mask("include", include), terms.mask("exclude", exclude)
        if terms.hierarchical:
            forced, barred = forced | terms.needed_by(forced), barred | terms.needing(barred)
        if (forced & barred).any():
            raise ValueError(
                f"include and exclude conflict over {', '.join(terms.named(forced & barred))}. "
                "Take it from one of them; an interaction needs its lower-order terms."
            )
        limit = int((~barred).sum())
        if max_size is not None:
            if checks.whole_number("max_size", max_size, 0) < forced.sum():
                raise ValueError(
                    f"max_size={max_size} is below the {forced.sum()} terms that include forces in. "
                    "Raise it: forced terms count towards the size."
                )
            limit = min(limit, int(max_size))
        return cls(terms, forced, np.flatnonzero(~forced & ~barred), limit)

    @cached_property
    def min_size(self) -> int:
        return int(self.forced.sum())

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
        starts = (np.cumsum(self.terms.widths) - self.terms.widths)[self.free]
        return (starts[:, None] + np.arange(self.slots.shape[1]))[self.slots >= 0]

    @cached_property
    def slots(self) -> np.ndarray:
        """(free terms, widest) places in `free_columns`, padded with -1."""
        widths = self.terms.widths[self.free]
        within = np.arange(widths.max(initial=1))
        return np.where(within < widths[:, None], (np.cumsum(widths) - widths)[:, None] + within, -1)

    @cached_property
    def most_columns(self) -> int:
        widest = np.sort(self.terms.widths[self.free])[::-1]
        return len(self.forced_columns) + int(widest[: self.max_size - self.min_size].sum())

    @property
    def is_dense(self) -> bool:
        """Whether `max_size` leaves so many subsets that it pays to score them all and discard the rest."""
        return 32 * subsets_up_to(len(self.free), self.max_size - self.min_size) >= 1 << len(self.free)

    def count(self) -> int:
        """How many models there are; an upper bound where interactions make that costly to know."""
        room = self.max_size - self.min_size
        if not self.terms.hierarchical:
            return subsets_up_to(len(self.free), room)
        needs = self.terms.needs[np.ix_(self.free, self.free)]
        needed = needs.any(0)
        closed = np.zeros((1, len(needs)), bool)  # the allowed sets of terms that others need
        for term in sorted(np.flatnonzero(needed), key=lambda t: needs[t].sum()):
            grown = closed[closed[:, needs[term]].all(1) & (closed.sum(1) < room)]
            grown[:, term] = True
            closed = np.concatenate([closed, grown])
            if len(closed) > _EXACT_COUNT_LIMIT:
                return subsets_up_to(len(needs), room)
        eligible = (~closed @ needs[~needed].T.astype(np.float32) == 0).sum(1)
        kinds, counts = np.unique(eligible * (room + 1) + room - closed.sum(1), return_counts=True)
        return sum(
            int(c) * subsets_up_to(*divmod(int(kind), room + 1))
            for kind, c in zip(kinds, counts, strict=True)
        )


def subsets_up_to(count: int, size: int) -> int:
    if size >= count:
        return 1 << count
    total = 0
    of_size = 1
    for smaller in range(size + 1):
        total += of_size
        of_size = of_size * (count - smaller) // (smaller + 1)
    return total
