"""Fits that are given by coefficients."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._basics.shapes import Array, CentredRows, Coefficients, Module, Predictions
from .._blocks.block import Rows, Sample
from .._blocks.fits import Fits
from .._engine.kernel import kernel
from .._engine.tracing import array_module, at_hand
from .._families.base import Family, means_of
from .._families.gaussian import Gaussian


@dataclass(frozen=True)
class LinearFits(Fits):
    """Models with coefficients, for `Fitter.solve` to return: S of them for each of a block's N problems.

    Their prediction is the family's mean at `rows.centred @ coef`, plus any offset.

    Attributes:
        coef: (S, q, N): the linear predictor at the rows' origin, then the q - 1 slopes. NaN for a failed
            fit. It may be on a device.
        k: (S, N) parameters, the intercept counted. Only a ridge refit, whose Cp nobody takes, has None.
        family: The sample's `Family`.
        selected: (S, N, T) flags for which of the T terms are in each model, where the procedure selects.
        tuning: (S, N) values by name, such as a penalty.
        separated: (S, N) flags for the fits that had no finite maximum, and are Firth's instead.
        trace: The steps of a stepwise search.
        curve: What one data set's model was chosen from: (S,) columns by name.
    """

    coef: Array
    k: Any
    family: Family
    selected: np.ndarray | None = None
    tuning: dict[str, np.ndarray] = field(default_factory=dict)
    separated: Array = None
    trace: Any = None
    curve: dict[str, np.ndarray] | None = None

    def predict(self, rows: Rows) -> Predictions:
        linear = self.linear_predictor(rows, self.family)
        return linear if isinstance(self.family, Gaussian) else means_of(linear, family=self.family)

    def linear_predictor(self, rows: Rows, family: Family) -> Predictions:
        return predict_linear(rows.centred, self.coef, rows.offset)

    def on_host(self) -> Self:
        return replace(self, coef=at_hand(self.coef))

    def coef_as_given(self, sample: Sample, origin: np.ndarray) -> np.ndarray:
        """(S, N, q) for the columns as the user gave them."""
        return as_given(np.asarray(self.coef).swapaxes(1, 2), sample, origin)

    def pick(self, step: np.ndarray, failed: np.ndarray | None = None) -> Self:
        """One step (N,) of each problem."""
        problem = np.arange(len(step))

        def picked(by_step: Array) -> Array:
            return at_hand(by_step)[step, problem][None]

        coef = at_hand(self.coef)[step, :, problem].T
        if failed is not None:
            coef = array_module().where(failed, np.nan, coef)
        return replace(
            self,
            coef=coef[None],
            k=picked(self.k),
            selected=None if self.selected is None else picked(self.selected),
            separated=None if self.separated is None else picked(self.separated),
            tuning={name: picked(values) for name, values in self.tuning.items()},
        )


@kernel(resident=True)
def predict_linear(xp: Module, X: CentredRows, coef: Coefficients, offset: Array = None) -> Predictions:
    S, q, _ = coef.shape
    G, n, _ = X.shape
    if G == 1:
        flat = X[0] @ coef.swapaxes(0, 1).reshape(q, -1)
        linear = flat.reshape(n, S, 1, -1).transpose(1, 2, 0, 3)
    else:
        by_design = coef.reshape(S, q, G, -1).transpose(2, 1, 0, 3).reshape(G, q, -1)
        linear = (X @ by_design).reshape(G, n, S, -1).transpose(2, 0, 1, 3)
    return linear if offset is None else linear + offset


def as_given(coef: np.ndarray, sample: Sample, origin: np.ndarray) -> np.ndarray:
    """(..., q) coefficients for the columns as the user gave them: from 0, and in their own units."""
    return sample.coef_as_given(from_zero(coef, origin))


def from_zero(coef: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(..., q) coefficients with the intercept at 0 rather than at the rows' (1, p) origin."""
    slopes = coef[..., 1:]
    intercept = coef[..., 0] - slopes @ origin[0]
    return np.concatenate([intercept[..., None], slopes], -1)
