"""Terms, the candidates for selection, and the limits that a user puts on them."""

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._basics.lazy import cached_property

INTERCEPT = "Intercept"
_EXACT_COUNT_LIMIT = 1 << 20


@dataclass(frozen=True, eq=False)
class Terms:
    """The candidates for selection, and the model columns of each."""

    names: tuple[str, ...]
    columns: tuple[str, ...]
    owner: np.ndarray  # (p,) the term of each column, ascending
    interactions: np.ndarray | None  # `needs`, where any term needs another

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[str]], needs: np.ndarray | None = None) -> Self:
        flat = tuple(name for names in columns.values() for name in names)
        seen = {INTERCEPT}
        for name in flat:
            if name in seen:
                raise ValueError(f"X: the column name {name!r} is taken twice. Rename one of them.")
            seen.add(name)
        owner = np.repeat(np.arange(len(columns)), np.array([len(c) for c in columns.values()], int))
        return cls(tuple(columns), flat, owner, needs if needs is not None and needs.any() else None)

    @classmethod
    @lru_cache(maxsize=8)
    def numbered(cls, p: int) -> Self:
        return cls.of({f"x{j}": [f"x{j}"] for j in range(1, p + 1)})

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def widths(self) -> np.ndarray:
        return np.bincount(self.owner, minlength=len(self))

    @property
    def nested(self) -> bool:
        return self.interactions is not None

    @property
    def needs(self) -> np.ndarray:
        """(T, T): the row's term is eligible only with the column's."""
        if self.interactions is None:
            return np.broadcast_to(False, (len(self), len(self)))
        return self.interactions

    def mask(self, argument: str, chosen: Any) -> np.ndarray:
        """Terms given by name or by 0-based position."""
        mask = np.zeros(len(self), bool)
        for term in checks.listed(chosen):
            is_number = isinstance(term, numbers.Integral) and not isinstance(term, bool)
            if is_number and 0 <= int(term) < len(self):
                mask[int(term)] = True
            else:
                mask[self._place(argument, term)] = True
        return mask

    def _place(self, argument: str, name: Any) -> int:
        """A formula's term may be spelled as the user wrote it, and an interaction in any order."""
        if isinstance(name, str) and name not in self.names:
            alike = [place for place, own in enumerate(self.names) if _plainly(own) == _plainly(name)]
            if len(alike) == 1:
                return alike[0]
        return self.names.index(checks.one_of(argument, name, self.names))

    def named(self, mask: np.ndarray) -> tuple[str, ...]:
        return tuple(self.names[t] for t in np.flatnonzero(mask))

    def touched(self, columns: np.ndarray) -> np.ndarray:
        """(..., p) flags of columns to (..., T) flags of the terms that have any."""
        if len(self) == len(self.owner):
            return columns
        return np.logical_or.reduceat(columns, np.cumsum(self.widths) - self.widths, -1)

    def lacking(self, masks: np.ndarray, absent: np.ndarray | None = None) -> np.ndarray:
        """Whether each of (..., T) models needs a term that is absent."""
        if not self.nested:
            return np.zeros(masks.shape[:-1], bool)
        return (self.needed_by(masks) & (~masks if absent is None else absent)).any(-1)

    def needed_by(self, masks: np.ndarray) -> np.ndarray:
        return masks @ self.needs.astype(np.float32) > 0

    def needing(self, masks: np.ndarray) -> np.ndarray:
        return masks @ self.needs.T.astype(np.float32) > 0


def _plainly(name: str) -> list[str]:
    return sorted(re.sub(r"[\s`{}]", "", name).replace('"', "'").split(":"))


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
        if terms.nested:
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
        if not self.terms.nested:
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
