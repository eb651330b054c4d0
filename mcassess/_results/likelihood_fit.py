"""A fitted model of a family other than the Gaussian."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from .fit import Fit


@dataclass(eq=False, repr=False, kw_only=True)
class LikelihoodFit(Fit):
    """Its tests and intervals are Wald's. `fitted` and `residuals` are on the response's scale.

    Attributes:
        criteria: aic, aicc and bic, as R's `glm` gives them.
        dispersion: Pearson's statistic over its degrees of freedom. A Poisson model takes it to be 1.
    """

    dispersion: float
    _linear: np.ndarray  # the predictors of the rows in use
    _y: np.ndarray
    _by_firth: bool  # by choice, rather than for separation

    @property
    def _has_inference(self) -> bool:
        return self._unit_se is not None

    @property
    def _sigma(self) -> float:
        return 1.0

    def _quantile(self, level: Any) -> float:
        return -NormalDist().inv_cdf((1 - checks.number("level", level, 0, 1)) / 2)

    def _errors_of_predictions(self, X: Any, interval: str, weights: Any) -> np.ndarray | float:
        if interval == "prediction":
            raise ValueError(
                f'interval="prediction" is for a Gaussian response, not {self.family}. Give "confidence", '
                "for the mean."
            )
        return super()._errors_of_predictions(X, interval, weights)

    def to_frame(self) -> pd.DataFrame:
        """Estimates with their standard errors and two-sided z-tests."""
        z = self._coef / self._se
        pvalue = [math.erfc(abs(value) / math.sqrt(2)) for value in z]
        return pd.DataFrame({"estimate": self._coef, "se": self._se, "z": z, "pvalue": pvalue}, self._index)

    def ratios(self, level: float = 0.95) -> pd.DataFrame:
        """The odds or rate ratio for a unit of each column, with its interval."""
        name = self._predict.family.ratio or "ratio"
        with np.errstate(over="ignore"):
            return pd.concat([self.coef.rename(name), self.intervals(level)], axis=1).apply(np.exp)

    def _with_tests(self) -> pd.DataFrame:
        table = super()._with_tests()
        return table.join(self.ratios()) if self._predict.family.ratio else table

    def _scores(self) -> str:
        names = () if np.isnan(self.rank) else ("aic", "bic")
        scores = [f"deviance {self.deviance:.6g}", *(f"{name} {self.criteria[name]:.6g}" for name in names)]
        return f"Family {self.family}: {', '.join(scores)}"

    def _notes(self) -> list[str]:
        notes = super()._notes()
        family = self._predict.family
        if self._has_inference and family.ratio:
            notes.append(
                f"lower and upper are the 95% Wald interval of the {family.ratio.replace('_', ' ')}."
            )
        if self.n_separated:
            notes.append("The criteria are of the deviance that maximum likelihood approaches, not Firth's.")
        if not family.has_classes and np.isfinite(self.dispersion):
            notes.append(
                f"The dispersion is {self.dispersion:.3g}, and the model takes it to be 1. If it is not, the "
                f"true standard errors are {math.sqrt(self.dispersion):.3g} times as large."
            )
        return notes
