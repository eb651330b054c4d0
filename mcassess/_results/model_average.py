"""The average of the fits of every subset."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from .._engine.limits import in_words
from . import words
from .base import Result
from .fit import Fit
lazy from .plots import sums

_FIRMLY = 0.9


@dataclass(eq=False, repr=False, kw_only=True)
class ModelAverage(Result):
    """Coefficients averaged over models, as `average` gives them.

    Each model has the weight exp(-delta/2), divided by the sum of them all.

    Attributes:
        coef: The averaged coefficients, in which a model without the term counts as 0.
        by: The criterion, of which `delta` is a model's excess over the best one's.
        inclusion: By term, the summed weight of the models that hold it.
        models: The best few, with their terms, size, criterion, delta and weight.
        n_models: How many were averaged.
        fit: The averaged coefficients as a `Fit`, with fitted values and residuals.
        n_separated: Models with no finite maximum of the likelihood, whose coefficients are Firth's.
        n_dropped, missing: How many rows were dropped as incomplete, and how many values each column lacks.
        response_note: A remark on how the response was read, such as which label is the event; or None.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> found = mca.average(X, y, by="bic")
        >>> best = found.models.iloc[0]
        >>> best["terms"], round(float(best["weight"]), 2), found.n_models
        (('x1', 'x2'), 0.59, 64)
    """

    by: str
    inclusion: pd.Series
    models: pd.DataFrame
    n_models: int
    fit: Fit
    n_separated: int = 0
    _se: np.ndarray
    _conditional: np.ndarray
    _spread: np.ndarray  # the standard deviation of each column
    _owner: np.ndarray  # the term of each column

    @property
    def n_dropped(self) -> int:  # type: ignore[override]
        """How many rows were dropped as incomplete."""
        return self.fit.n_dropped

    @property
    def missing(self) -> Mapping[str, int]:  # type: ignore[override]
        """How many values each column lacks."""
        return self.fit.missing

    @property
    def response_note(self) -> str | None:  # type: ignore[override]
        """A remark on how the response was read, or None."""
        return self.fit.response_note

    @property
    def coef(self) -> pd.Series:
        """The averaged coefficients, in which a model without the term counts as 0."""
        return self.fit.coef

    def to_frame(self) -> pd.DataFrame:
        """A row for each coefficient.

        `estimate` counts a model without the term as 0, and `conditional` is the mean over those that hold
        it. `se` is the root of the mean of a model's variance plus its squared distance from `estimate`.
        """
        return pd.DataFrame({"estimate": self.coef, "se": self._se, "conditional": self._conditional})

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """`estimate` less and plus a normal quantile times `se`. They cover only approximately at `level`."""
        margin = -NormalDist().inv_cdf((1 - checks.number("level", level, 0, 1)) / 2) * self._se
        return pd.DataFrame({"lower": self.coef - margin, "upper": self.coef + margin})

    def predict(self, X: Any, *, offset: Any = None, scale: str = "response") -> np.ndarray:
        """Predict new rows from the averaged coefficients, so that models are averaged on the link's scale.

        Args:
            X: Rows in the form that was fitted.
            offset: The new rows', if the model has one. By default, their column of its name.
            scale: "response" for the mean, such as a risk; or "link" for the linear predictor.
        """
        return self.fit.predict(X, offset=offset, scale=scale)

    def plot(self, ax: Any = None, *, kind: str = "models") -> Any:
        """Draw the average, and return the axes.

        Args:
            ax: The Matplotlib axes to draw on. By default, new ones.
            kind: The listed "models" by weight, with their terms; the "coefficients", with intervals; or the
                same "standardised", for a standard deviation of each column.
        """
        kinds = {"models": sums.models, "coefficients": sums.coefficients, "standardised": sums.standardised}
        return kinds[checks.one_of("kind", kind, kinds)](self, ax)

    def _title(self) -> str:
        models = "1 model" if self.n_models == 1 else f"{in_words(self.n_models)} models"
        by = words.named(self.by)
        return f"Average of {models} for {self.fit.response}, weighted by {by}: {self.fit.n:,} rows"

    def _table(self) -> pd.DataFrame:
        return self.to_frame().assign(
            inclusion=np.append(np.nan, self.inclusion.to_numpy()[self._owner].round(3))
        )

    def _notes(self) -> list[str]:
        return [
            "estimate counts a model without the term as 0, and se includes the differences between models. "
            "conditional is the mean over the models that hold the term, and inclusion their summed weight."
        ]

    def _conclusion(self) -> str:
        if not len(self.models):
            return ""
        best = self.models.iloc[0]
        firm = self.inclusion.index[self.inclusion >= _FIRMLY]
        return (
            f"Terms with at least {_FIRMLY:.0%} of the weight behind them: {words.listing(firm)}. The best "
            f"single model has {best['weight']:.1%} of the weight, and holds {words.listing(best['terms'])}."
        )
