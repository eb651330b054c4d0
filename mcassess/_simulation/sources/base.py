"""What a source of rows provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from ..._basics.shapes import Array
from ..._blocks.block import Rows
from ..._blocks.terms import Terms
from ..._engine.batches import ceil_div
from ..._engine.random import for_draws
from ..._engine.run import gather
from ..._families.base import Family
from ..._user_code.functions import Program
from ..population import PARTS, Population

_ROWS_TO_COMPRESS = 200_000  # only their triangular factor is kept, however many they are
_ROWS_TO_KEEP = 5_000


def linked(family: Family, mean: np.ndarray) -> np.ndarray:
    """From finite means."""
    with np.errstate(all="ignore"):
        linear = np.asarray(family.link(np, mean))
    impossible = mean[~np.isfinite(linear)]
    if len(impossible):
        raise ValueError(
            f"mean holds {impossible[0]:g}, which no {family.name} mean can be. Give it on the response's "
            "scale."
        )
    return linear


@dataclass(frozen=True, eq=False)
class Source(ABC):
    """A truth's rows and their means, which are on the scale of its link.

    Columns of extreme size are divided by their `column_units`.
    """

    n: int
    terms: Terms
    origin: np.ndarray  # (1, p) near the means of X
    y_origin: float  # and of y
    signal_variance: float
    support: np.ndarray | None  # (T,) the terms in the true model, where that is linear
    column_units: np.ndarray | None = field(default=None, kw_only=True)

    fixed: ClassVar[bool] = False

    @abstractmethod
    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        """Rows and their (G, n, 1) means: a design for each of (G,) keys, or one for all."""

    def now(self) -> Self:
        """With any variables that a user's functions read at their present values."""
        return self

    @property
    def programs(self) -> tuple[Program, ...]:
        return ()

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """The numbers that, with the programs, decide its draws."""
        return {}

    def for_model(self, intercept: bool) -> Self:
        """Without an intercept, nothing may be measured from its mean."""
        if intercept:
            return replace(self)
        return replace(self, origin=np.zeros_like(self.origin), y_origin=0.0)

    def population(self, key: np.ndarray, compressed: bool, size: int | None) -> Population:
        """Of at least `size` rows, where it is a sample."""
        size = size or (_ROWS_TO_COMPRESS if compressed else _ROWS_TO_KEEP)
        sets = np.arange(ceil_div(size, PARTS * self.n))
        keys = for_draws(for_draws(key, "population", np.arange(PARTS)), "set", sets).reshape(PARTS, -1)
        values = len(sets) * self.n * (self.origin.size + 1)
        parts = gather(lambda part: self._population_of(part, compressed), list(keys), values=values)
        return Population.joined(parts, keys.size * self.n, compressed)

    def _population_of(self, keys: np.ndarray, compressed: bool) -> Population:
        rows, mean = self.draw(keys, self.n)
        return (
            Population.compressed(rows, mean, self.y_origin) if compressed else Population.of_rows(rows, mean)
        )
