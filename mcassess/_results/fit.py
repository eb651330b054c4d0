"""A fitted model, a path of them, and the F-test between two."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import stdtr, stdtrit

from .._basics import checks
from .._blocks.terms import INTERCEPT
from .._input.arrays import checked_weights
from .._input.given import index_of, require_aligned
from .._linear.criteria import Criteria
from . import words
from .base import Result
from .prediction import Predictor
lazy from .plots import fits

_COLUMNS = pd.Index(["estimate", "se", "t", "pvalue"])
_TUNING = {"alpha": "penalty"}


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
        deviance: The family's, which for "gaussian" is the RSS.
        n_separated: 1 if the likelihood has no finite maximum, so that the estimates are Firth's. Else 0.
        rank: k: the rank with the intercept, the trace of a ridge's hat matrix, or a lasso's
            nonzeros plus the intercept.
        criteria: r2, adj_r2, aic, aicc, bic, gcv, cp and mallows_cp.
        steps: The trace of a stepwise search, or None.
        tuning: The penalty `alpha`, and `relax`, where there is one.
        curve: What a tuned procedure or a criterion chose from, or None: a row for each step, with its
            `score`, which for cross-validation has an `se`, and a flag for the one that was `chosen`.
        params: What a `Custom` model's fit returned, or an `Estimator`'s fitted model.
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
    deviance: float
    family: str
    response_note: str | None = None
    n_separated: int = 0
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
    _unpenalised: bool
    _least_deviance: float  # which a separated model approaches
    _criteria: Criteria
    _predict: Predictor
    _curve: Callable[[], pd.DataFrame | None]
    _spread: np.ndarray | None  # the columns' standard deviations, where there is a penalty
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
        rss = np.array([self._least_deviance])
        k = np.array([self.rank])
        return pd.Series({name: self._criteria.value(name, rss, k)[0] for name in self._criteria.names})

    @cached_property
    def curve(self) -> pd.DataFrame | None:
        return self._curve()

    @property
    def _has_inference(self) -> bool:
        return self._unit_se is not None and self.n > self.rank

    @property
    def _se(self) -> np.ndarray:
        if self._unit_se is None or not self._has_inference:
            return np.full(len(self._coef), np.nan)
        return self._unit_se * self._sigma

    @property
    def _sigma(self) -> float:
        return np.sqrt(self.rss / (self.n - self.rank))

    def _quantile(self, level: Any) -> float:
        tail = (1 - checks.number("level", level, 0, 1)) / 2
        return -stdtrit(self.n - self.rank, tail) if self._has_inference else np.nan

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Confidence intervals for the coefficients. NaN after selection or penalisation, as `se` is."""
        margin = self._quantile(level) * self._se
        return pd.DataFrame({"lower": self._coef - margin, "upper": self._coef + margin}, self._index)

    def predict(
        self,
        X: Any,
        interval: str | None = None,
        *,
        level: float = 0.95,
        weights: Any = None,
        offset: Any = None,
        scale: str = "response",
    ) -> Any:
        """For rows in the form that was fitted; NaN where a value that is needed is missing.

        Only the columns of the selected terms are needed.

        Args:
            interval: "confidence" for the mean at each row, or "prediction" for a new response there. The
                result is then a frame of `prediction`, `lower` and `upper`. Only a fixed model has them.
            weights: The new rows' precision weights, for a prediction interval. By default, their column of
                the name that the fitted weights had; or 1.
            offset: The new rows', if the model has one. By default, their column of its name.
            scale: "response" for the mean, such as a risk; or "link" for the linear predictor.
        """
        if weights is not None and interval != "prediction":
            raise ValueError('weights has no effect unless interval="prediction". Give that, or omit them.')
        is_link = checks.one_of("scale", scale, ("response", "link")) == "link"

        def on_scale(linear: np.ndarray) -> np.ndarray:
            return linear if is_link else self._predict.mean(linear)

        linear = self._predict.linear(X, offset)
        if interval is None:
            return on_scale(linear)
        checks.one_of("interval", interval, ("confidence", "prediction"))
        margin = self._quantile(level) * self._errors_of_predictions(X, interval, weights)
        index = X.index if isinstance(X, pd.DataFrame) else None
        columns = {"prediction": linear, "lower": linear - margin, "upper": linear + margin}
        return pd.DataFrame({name: on_scale(values) for name, values in columns.items()}, index)

    def _errors_of_predictions(self, X: Any, interval: str, weights: Any) -> np.ndarray | float:
        if not self._has_inference:
            checks.warn(
                f"{self.procedure} has no intervals, so they are NaN. They hold only for unpenalised "
                "terms that were fixed beforehand, with rows to spare."
            )
            return np.nan
        variances = self._predict.unit_variances(X)
        if interval == "prediction":
            with np.errstate(divide="ignore"):
                variances = variances + 1 / self._new_weights(X, weights, len(variances))
        return self._sigma * np.sqrt(variances)

    def _new_weights(self, X: Any, weights: Any, count: int) -> np.ndarray:
        if weights is None:
            weights = self._predict.weights_in(X)
        if weights is None and (self.weights != 1).any():
            checks.warn(
                "The new rows have no weights, so their intervals are for a weight of 1. Give weights=."
            )
        require_aligned("weights", index_of(weights), index_of(X))
        return checked_weights(np.full(count, weights) if np.isscalar(weights) else weights, count)

    def to_frame(self) -> pd.DataFrame:
        """Estimates with their standard errors and two-sided t-tests."""
        se = t = pvalue = self._se
        if self._has_inference:
            with np.errstate(all="ignore"):
                t = self._coef / se
            pvalue = 2 * stdtr(self.n - self.rank, -abs(t))
        return pd.DataFrame(np.column_stack([self._coef, se, t, pvalue]), self._index, _COLUMNS.copy())

    def plot(self, ax: Any = None, *, kind: str = "fit") -> Any:
        """Draw it.

        Args:
            kind: "fit", the data and the fitted line for one predictor, and otherwise residuals against
                fitted values; "observed" against predicted; the "coefficients", with any intervals; or the
                "curve" that a search or a penalty was chosen from.
        """
        return fits.KINDS[checks.one_of("kind", kind, fits.KINDS)](self, ax)

    @property
    def _in_model(self) -> np.ndarray:
        """(q,) flags for the coefficients that the procedure kept."""
        terms = self._predict.coder.terms
        kept = np.append(True, self._predict.chosen[terms.owner])
        return kept if self._unpenalised else kept & np.append(True, self._coef[1:] != 0)

    def _conclusion(self) -> str:
        who = words.capital(words.procedure(self.procedure))
        if np.isnan(self.rank):
            return ""
        candidates = len(self._predict.coder.terms)
        if len(self.selected) < candidates:
            verb = "chose" if self._unit_se is None else "used"
            return f"{who} {verb} {len(self.selected)} of {candidates} terms: {words.listing(self.selected)}."
        return f"{who} keeps {'the one term' if candidates == 1 else f'all {candidates} terms'}."

    def _title(self) -> str:
        tuning = "".join(
            f", {_TUNING.get(name, name)} {value:.4g}"
            for name, value in self.tuning.items()
            if value or name == "alpha"
        )
        size = "" if np.isnan(self.rank) else f", k = {self.rank:.4g}"
        who = words.capital(words.procedure(self.procedure))
        return f"{who} for {self.response}: {self.n:,} rows{size}{tuning}"

    def _with_tests(self) -> pd.DataFrame:
        frame = self.to_frame()
        statistic = frame.columns[2]
        return frame.assign(
            **{statistic: frame[statistic].round(2), "pvalue": frame["pvalue"].map(words.to_two_digits)}
        )

    def _table(self) -> pd.DataFrame:
        if np.isnan(self.rank):
            return pd.DataFrame({"predictor": self.selected})
        table = self._with_tests()[self._in_model]
        return table.loc[:, table.notna().any() | (table.columns == "estimate")]

    def _scores(self) -> str:
        names = ("r2",) if np.isnan(self.rank) else ("r2", "aic", "bic", "cp")
        return ", ".join(
            [
                f"rss {words.figure(self.rss, most=6)}",
                *(f"{name} {self.criteria[name]:.6g}" for name in names),
            ]
        )

    def _notes(self) -> list[str]:
        notes = [self._scores()]
        if np.isnan(self.rank):
            return [
                *notes,
                "It has no coefficients: params holds the model. validate() corrects its optimistic scores.",
            ]
        terms = self._predict.coder.terms
        if dropped := terms.named(~self._predict.chosen):
            notes.insert(0, f"Left out: {words.listing(dropped, most=30)}.")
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
    def n_separated(self) -> int:  # type: ignore[override]
        return sum(fit.n_separated for fit in self)

    @property
    def response_note(self) -> str | None:  # type: ignore[override]
        return next(iter(self)).response_note

    @property
    def coef(self) -> pd.DataFrame:
        return self._by_step([fit.coef for fit in self])

    @property
    def criteria(self) -> pd.DataFrame:
        return self._by_step([fit.criteria for fit in self])

    def predict(self, X: Any, *, offset: Any = None, scale: str = "response") -> np.ndarray:
        """(rows, steps)."""
        return np.column_stack([fit.predict(X, offset=offset, scale=scale) for fit in self])

    def to_frame(self) -> pd.DataFrame:
        return pd.concat([fit.to_frame().assign(step=step) for step, fit in self.fits.items()])

    def plot(self, ax: Any = None) -> Any:
        """Each coefficient along the path. Those of a penalty are standardised, and drawn against its log."""
        return fits.path(self, ax)

    def _title(self) -> str:
        return f"{words.capital(words.procedure(next(iter(self)).procedure))}: {len(self)} models"

    def _table(self) -> pd.DataFrame:
        return self._by_step(
            [
                {**fit.tuning, "k": fit.rank, fit._criteria.misfit: fit.deviance, "terms": fit.selected}
                for fit in self
            ]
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
        return fits.f_test(self, ax)

    def _conclusion(self) -> str:
        verdict = (
            "fits better than chance would explain" if self.pvalue < 0.05 else "does not fit clearly better"
        )
        return f"At the 5% level, the larger model {verdict} (p = {self.pvalue:.2g})."

    def _title(self) -> str:
        return "F-test of two nested models"


@dataclass(frozen=True, repr=False)
class RatioTest(FTest):
    """`statistic` is the fall in deviance. It has a chi-squared distribution on the first of `df`."""

    def plot(self, ax: Any = None) -> Any:
        return fits.ratio_test(self, ax)

    def _title(self) -> str:
        return "Likelihood-ratio test of two nested models"
