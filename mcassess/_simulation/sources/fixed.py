"""The same rows in every replicate."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._basics.caching import cached_property
from ..._basics.shapes import Array
from ..._blocks.block import Rows
from ..._blocks.terms import Terms
from ..._engine.tracing import constant
from ..._input import sizes
from ..._input.arrays import finite, per_row
from ..population import Population
from .base import Source


@dataclass(frozen=True, eq=False)
class FixedRows(Source):
    """They are their own population."""

    X: np.ndarray
    mean: np.ndarray

    fixed = True

    @classmethod
    def of(cls, X: np.ndarray, terms: Terms, mean: Any, support: np.ndarray | None) -> Self:
        mean = finite("mean", mean)
        mean = per_row("mean", mean, len(X)).copy() if mean.ndim else np.full(len(X), mean)
        with np.errstate(over="ignore"):  # such a mean is refused once sigma is known too
            variance = float(mean.var()) if np.ptp(mean) else 0.0
        units = sizes.column_units(X)
        if units is not None:
            X = X / units
        return cls(
            len(X), terms, X.mean(0)[None], float(mean.mean()), variance, support, X, mean, column_units=units
        )

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {"X": self.X, "mean": self.mean}

    @cached_property
    def _rows_and_mean(self) -> tuple[Rows, Array]:
        """The same objects for every block, so that their factorisations are shared."""
        return Rows(self.origin, constant(self.X[None])), constant(self.mean[None, :, None])

    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        return self._rows_and_mean

    def population(self, key: np.ndarray, compressed: bool, size: int | None) -> Population:
        return self._population_of(key, compressed)
