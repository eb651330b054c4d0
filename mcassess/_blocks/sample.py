"""What all the problems of a job share."""

from dataclasses import dataclass

import numpy as np

from .._basics.lazy import cached_property
from .._basics.shapes import Array
from .._engine.constant import Constant
from .._families.base import Family
from .._families.gaussian import GAUSSIAN
from .terms import Terms


@dataclass(frozen=True, eq=False)
class Sample:
    """The shape of the data, and how they are to be modelled.

    Attributes:
        terms: The candidates for selection, and their columns.
        weights: (n,) positive precision weights.
        units: (n,) each row's group, from 0, where groups are resampled whole. Else None.
        sigma2: The noise variance, if the user gave it.
        column_units: (p,) powers of two by which columns of extreme size have been divided. Else None.
    """

    terms: Terms
    intercept: bool
    weights: np.ndarray
    units: np.ndarray | None = None
    sigma2: float | None = None
    column_units: np.ndarray | None = None
    family: Family = GAUSSIAN

    @property
    def n(self) -> int:
        return len(self.weights)

    @property
    def p(self) -> int:
        return len(self.terms.columns)

    @cached_property
    def n_units(self) -> int:
        return self.n if self.units is None else int(self.units.max()) + 1

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def total_log_weight(self) -> float:
        return float(np.log(self.weights).sum())

    @cached_property
    def row_weights(self) -> Constant:
        """The weights, for kernels."""
        return Constant(self.weights)

    def by_row(self, by_unit: np.ndarray) -> np.ndarray:
        """(G, n, C) values from (G, units, C) ones."""
        return by_unit if self.units is None else by_unit[:, self.units]

    def as_given(self, X: Array) -> Array:
        """(..., p) columns in the user's units."""
        return X if self.column_units is None else np.asarray(X) * self.column_units

    def coef_as_given(self, coef: np.ndarray) -> np.ndarray:
        """(..., q) coefficients of such columns, or their standard errors."""
        return coef if self.column_units is None else coef / np.append(1, self.column_units)
