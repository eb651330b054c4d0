"""Terms, the candidates for selection, and the limits that a user puts on them."""

import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._engine.tracing import array_module

INTERCEPT = "Intercept"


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
    def hierarchical(self) -> bool:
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
        so_far = columns.cumsum(-1)[..., self.widths.cumsum() - 1]
        return array_module().diff(so_far, prepend=0) > 0

    def lacking(self, masks: np.ndarray, absent: np.ndarray | None = None) -> np.ndarray:
        """Whether each of (..., T) models needs a term that is absent."""
        if not self.hierarchical:
            return np.zeros(masks.shape[:-1], bool)
        return (self.needed_by(masks) & (~masks if absent is None else absent)).any(-1)

    def needed_by(self, masks: np.ndarray) -> np.ndarray:
        return masks @ self.needs.astype(np.float32) > 0

    def needing(self, masks: np.ndarray) -> np.ndarray:
        return masks @ self.needs.T.astype(np.float32) > 0


def _plainly(name: str) -> list[str]:
    return sorted(re.sub(r"[\s`{}]", "", name).replace('"', "'").split(":"))
