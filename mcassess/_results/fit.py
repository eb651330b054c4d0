"""A fitted model, a path of them, and the F-test between two."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .._basics.caching import cached_property
from .._blocks.terms import INTERCEPT
from .._linear.criteria import CRITERIA, Criteria
from .base import Result

_COLUMNS = pd.Index(["estimate", "se", "t", "pvalue"])


@lru_cache(maxsize=8)  # pandas takes as long over a small index of text as the fit does
def _term_index(columns: tuple[str, ...]) -> pd.Index:
    return pd.Index([INTERCEPT, *columns], name="term")


@dataclass(eq=False, repr=False, kw_only=True)
class Fit(Result):
    """One model.

    Attributes:
        coef: "Intercept", then every column; 0 where not selected or aliased.
        selected: The terms in the model, in column order.
        fitted, residuals, leverage: For the rows in use, whose places as given are in `rows`.
        rss: The weighted residual sum of squares.
        rank: k: the rank with the intercept, the trace of a ridge's hat matrix, or a lasso's
            nonzeros plus the intercept.
        criteria: r2, adj_r2, aic, aicc, bic, gcv, cp and mallows_cp.
        steps: The trace of a stepwise search, or None.
        tuning: The penalty `alpha`, and `relax`, where there is one.
        params: What a `Custom` model's fit returned.
    """

    procedure: str
    response: str
    selected: tuple[str, ...]
    fitted: np.ndarray
    residuals: np.ndarray
    leverage: np.ndarray
    weights: np.ndarray
    rows: np.ndarray
    rss: float
    rank: Any
    n_dropped: int
    missing: dict[str, int] = field(default_factory=dict)
    seed: int | None = None
    steps: pd.DataFrame | None = None
    tuning: dict[str, float] = field(default_factory=dict)
    params: Any = None
    _columns: tuple[str, ...]
    _coef: np.ndarray
    _unit_se: np.ndarray | None  # for s = 1; None after selection or penalisation
    _least_squares: bool
    _criteria: Criteria
    _predict: Callable[[Any], np.ndarray]
    _only_predictor: tuple[str, np.ndarray] | None

    @property
    def n(self) -> int:
        return len(self.fitted)

    @property
    def _index(self) -> pd.Index:
        return _term_index(self._columns).copy()

    @cached_property
    def coef(self) -> pd.Series:
        return pd.Series(self._coef, self._index, name="estimate")

    @cached_property
    def criteria(self) -> pd.Series:
        rss = np.array([self.rss])
        k = np.array([self.rank])
        return pd.Series({name: self._criteria.value(name, rss, k)[0] for name in CRITERIA})

    def predict(self, X: Any) -> np.ndarray:
        """For rows in the form that was fitted; NaN where a value that is needed is missing.

        Only the columns of the selected terms are needed.
        """
        return self._predict(X)

    def to_frame(self) -> pd.DataFrame:
        """Estimates with their standard errors and two-sided t-tests."""
        se = t = pvalue = np.full(len(self._coef), np.nan)
        if self._unit_se is not None and self.n > self.rank:
            from scipy.special import stdtr

            se = self._unit_se * np.sqrt(self.rss / (self.n - self.rank))
            with np.errstate(all="ignore"):
                t = self._coef / se
            pvalue = 2 * stdtr(self.n - self.rank, -abs(t))
        return pd.DataFrame(np.column_stack([self._coef, se, t, pvalue]), self._index, _COLUMNS.copy())

    def plot(self, ax: Any = None) -> Any:
        """The data and fitted line for one predictor; otherwise residuals against fitted values."""
        from .plots import fits

        return fits.fit(self, ax)

    def _title(self) -> str:
        tuning = "".join(
            f", {name} = {value:.4g}" for name, value in self.tuning.items() if value or name == "alpha"
        )
        return f"{self.procedure} for {self.response}: {self.n:,} rows, k = {self.rank:.4g}{tuning}"

    def _notes(self) -> list[str]:
        scores = ", ".join(f"{name} {self.criteria[name]:.6g}" for name in ("r2", "aic", "bic", "cp"))
        notes = [f"rss {self.rss:.6g}, {scores}"]
        if self._unit_se is None:
            notes.append(
                "The usual standard errors and tests do not hold after selection or penalisation: use "
                "stability(). The scores are optimistic too: assess() gives the procedure's error."
            )
        return notes


@dataclass(eq=False, repr=False)
class FitPath(Result):
    """A `Fit` for each step: `path[step]`. `coef`, `criteria` and `predict` have one row or column each."""

    fits: dict[int, Fit]

    def __getitem__(self, step: int) -> Fit:
        return self.fits[step]

    def __len__(self) -> int:
        return len(self.fits)

    def __iter__(self) -> Any:
        return iter(self.fits.values())

    def _by_step(self, rows: Sequence) -> pd.DataFrame:
        return pd.DataFrame(rows).set_axis(pd.Index(self.fits, name="step"))

    @property
    def n_dropped(self) -> int:  # type: ignore[override]
        return next(iter(self)).n_dropped

    @property
    def missing(self) -> dict[str, int]:  # type: ignore[override]
        return next(iter(self)).missing

    @property
    def coef(self) -> pd.DataFrame:
        return self._by_step([fit.coef for fit in self])

    @property
    def criteria(self) -> pd.DataFrame:
        return self._by_step([fit.criteria for fit in self])

    def predict(self, X: Any) -> np.ndarray:
        """(rows, steps)."""
        return np.column_stack([fit.predict(X) for fit in self])

    def to_frame(self) -> pd.DataFrame:
        return pd.concat([fit.to_frame().assign(step=step) for step, fit in self.fits.items()])

    def plot(self, ax: Any = None) -> Any:
        """Each coefficient along the path."""
        from .plots import fits

        return fits.path(self, ax)

    def _title(self) -> str:
        return f"{next(iter(self)).procedure}: {len(self)} models"

    def _table(self) -> pd.DataFrame:
        return self._by_step(
            [{**fit.tuning, "k": fit.rank, "rss": fit.rss, "terms": fit.selected} for fit in self]
        )


@dataclass(frozen=True, repr=False)
class FTest(Result):
    """`df` is the pair of numerator and denominator degrees of freedom."""

    statistic: float
    df: tuple[int, int]
    pvalue: float

    def to_frame(self) -> pd.DataFrame:
        row = {
            "statistic": self.statistic,
            "df": self.df[0],
            "residual_df": self.df[1],
            "pvalue": self.pvalue,
        }
        return pd.DataFrame([row])

    def plot(self, ax: Any = None) -> Any:
        """The statistic against its null distribution."""
        from .plots import fits

        return fits.f_test(self, ax)

    def _title(self) -> str:
        return "F-test of two nested models"
