"""The same rows in every replicate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._blocks.block import Rows
from ..._blocks.terms import Terms
from ..._engine.tracing import constant
from ..._input import sizes
from ..._input.arrays import finite, per_row
from ..population import Population
from .base import Drawn, Source, exact_coefficients


@dataclass(frozen=True, eq=False)
class FixedRows(Source):
    """They are their own population."""

    X: np.ndarray
    mean: np.ndarray
    given: pd.DataFrame | None = None  # the rows before they were coded, if they came as a frame
    gives_frame: bool = False  # whether a data set has those

    fixed = True
    is_sampled = False

    @classmethod
    def of(
        cls, X: np.ndarray, terms: Terms, mean: Any, coef: np.ndarray | None, given: pd.DataFrame | None
    ) -> Self:
        """`coef` is the intercept and the slopes, if the mean was given by them."""
        mean = finite("mean", mean)
        mean = per_row("mean", mean, len(X)).copy() if mean.ndim else np.full(len(X), mean)
        with np.errstate(over="ignore"):  # such a mean is refused once sigma is known too
            variance = float(mean.var()) if np.ptp(mean) else 0.0
        units = sizes.column_units(X)
        if units is not None:
            X = X / units
            coef = None if coef is None else coef * np.append(1, units)
        return cls(
            n=len(X),
            terms=terms,
            origin=X.mean(0)[None],
            y_origin=float(mean.mean()),
            signal_variance=variance,
            support=None if coef is None else terms.touched(coef[1:] != 0),
            X=X,
            mean=mean,
            given=None if given is None else given.copy(),
            column_units=units,
            true_coef=exact_coefficients(X, mean) if coef is None and np.isfinite(variance) else coef,
        )

    @property
    def seconds_a_row(self) -> float:
        return 2.5e-8

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {"X": self.X, "mean": self.mean}

    @cached_property
    def _rows_and_mean(self) -> Drawn:
        """The same objects for every block, so that their factorisations are shared."""
        return Drawn(Rows(self.origin, constant(self.X[None])), constant(self.mean[None, :, None]))

    def draw(self, keys: np.ndarray, n: int) -> Drawn:
        return self._rows_and_mean

    def as_given(self, keys: np.ndarray, n: int) -> Any:
        return self.given.copy() if self.given is not None and self.gives_frame else super().as_given(keys, n)

    def for_tracing(self) -> Self:
        return replace(super().for_tracing(), given=None)

    def population(self, key: np.ndarray, compressed: bool, size: int | None) -> Population:
        return self._population_of(key, compressed)
