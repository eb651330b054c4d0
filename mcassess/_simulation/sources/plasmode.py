"""Rows drawn with replacement from a real table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from ..._basics.shapes import Array, CentredRows, Module, Responses
from ..._blocks.block import Rows, with_ones
from ..._engine import random
from ..._engine.control_flow import barrier
from ..._engine.kernel import kernel
from ..._engine.tracing import constant
from ..population import Population
from .base import Drawn, Source
from .fixed import FixedRows


@dataclass(frozen=True, eq=False)
class PlasmodeRows(Source):
    """The table's rows are the whole population, so errors on new rows are exact."""

    table: FixedRows
    spread: np.ndarray | None  # for each row of the table

    is_sampled = False

    @classmethod
    def of(cls, n: int, table: FixedRows, spread: np.ndarray | None = None) -> Self:
        mean_square = 1.0 if spread is None else float(np.mean(spread**2))
        shared: dict[str, Any] = table.shared | {"n": n, "mean_square_spread": mean_square}
        return cls(**shared, table=table, spread=spread)

    def for_tracing(self) -> Self:
        return replace(super().for_tracing(), table=self.table.for_tracing())

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        found = {"table": self.table.X, "mean": self.table.mean}
        return found if self.spread is None else found | {"spread": self.spread}

    @property
    def seconds_a_row(self) -> float:
        return 1e-8 * (3.5 + 0.3 * len(self.terms.columns))

    def draw(self, keys: np.ndarray, n: int) -> Drawn:
        raw, centred, mean, spread = drawn_rows(keys, *self._constants, self.origin[0], n=n)
        return Drawn(Rows(self.origin, raw, centred), mean, spread)

    @cached_property
    def _constants(self) -> tuple[Array, Array, Array]:
        return (
            constant(self.table.X),
            constant(self.table.mean),
            None if self.spread is None else constant(self.spread),
        )

    def as_given(self, keys: np.ndarray, n: int) -> Any:
        if self.table.given is None:
            return super().as_given(keys, n)
        return self.table.given.iloc[_places(np, keys, n, self.table.n)[0]].reset_index(drop=True)

    def population(self, key: np.ndarray, compressed: bool, size: int | None) -> Population:
        whole = Drawn(
            Rows(self.origin, constant(self.table.X[None])), self.table.mean[None, :, None], self.spread
        )
        return self._population_from(whole, compressed)


def _places(xp: Module, keys: Array, n: int, count: int) -> Array:
    return (random.uniform(xp, keys, n) * count).astype(np.int32)


@kernel(resident=True)
def drawn_rows(
    xp: Module,
    keys: Annotated[Array, "G"],
    X: Annotated[Array, "t p"],
    mean: Annotated[Array, "t"],
    spread: Annotated[Array, "t"] | None,
    origin: Annotated[Array, "p"],
    *,
    n: int,
) -> tuple[Annotated[Array, "G n p"], CentredRows, Responses, Responses | None]:
    """The rows as drawn, the same from the origin, their means and their spreads."""
    (places,) = barrier(xp, _places(xp, keys, n, len(X)))
    raw = X.take(places, 0, mode="clip")
    centred = with_ones(xp, raw - origin)
    return raw, centred, mean[places][..., None], None if spread is None else spread[places][..., None]
