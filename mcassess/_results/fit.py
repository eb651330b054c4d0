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
    """One fitted model, as `fit` gives it.

    A logistic or Poisson fit also has `ratios(level=0.95)`, the odds or rate ratios with their intervals; and
    `dispersion`, Pearson's statistic over its degrees of freedom. Its tests and intervals are Wald's.

    Attributes:
        coef: A Series of "Intercept", then every column; 0 where not selected or aliased.
        selected: The terms in the model, in column order.
        n, rows: How many rows are in use, and their 0-based places as given.
        fitted, residuals, leverage, weights: For each row in use.
        rss: The weighted residual sum of squares.
        deviance: The family's, which for "gaussian" is the RSS.
        n_separated: 1 if the likelihood has no finite maximum, so that the estimates are Firth's. Else 0.
        rank: The number of parameters, k: the rank with the intercept, the trace of a ridge's hat matrix, or
            a lasso's nonzeros plus the intercept.
        criteria: A Series of r2, adj_r2, aic, aicc, bic, gcv, cp and mallows_cp. Other families than the
            Gaussian have aic, aicc and bic.
        steps: The trace of a stepwise search, or None.
        tuning: The penalty `alpha`, and `relax`, where there is one.
        curve: What a tuned procedure or a criterion chose from, or None: a row for each step, with its
            `score`, which for cross-validation has an `se`, and a flag for the one that was `chosen`.
        params: What a `Custom` model's fit returned, or an `Estimator`'s fitted model.
        procedure, response, family: What was fitted, by name.
        n_dropped, missing: How many rows were dropped as incomplete, and how many values each column lacks.
        response_note: A remark on how the response was read, such as which label is the event; or None.
        seed: The seed that repeats this result.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> model = mca.fit(X, y)
        >>> model.intervals().loc["x1"].round(2).to_dict()
        {'lower': 1.77, 'upper': 2.25}
        >>> model.predict([[1, 0, 0, 0, 0, 0]]).round(2).tolist()
        [1.94]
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
        """The number of rows in use."""
        return len(self.fitted)

    @property
    def _index(self) -> pd.Index:
        return _term_index(self._columns).copy()

    @cached_property
    def coef(self) -> pd.Series:
        """The intercept, then each column's coefficient; 0 where not selected or aliased."""
        return pd.Series(self._coef, self._index, name="estimate")

    @cached_property
    def criteria(self) -> pd.Series:
        """The model's scores on its own rows, such as aic and bic, by name."""
        rss = np.array([self._least_deviance])
        k = np.array([self.rank])
        return pd.Series({name: self._criteria.value(name, rss, k)[0] for name in self._criteria.names})

    @cached_property
    def curve(self) -> pd.DataFrame | None:
        """The score of each step that a search or a penalty was chosen from, or None."""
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
        """The coefficients' confidence intervals at `level`; NaN after selection or a penalty, like `se`."""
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
        """Predict new rows.

        Args:
            X: Rows in the form that was fitted. Only the columns of the selected terms are needed.
            interval: "confidence" for the mean at each row, or "prediction" for a new response there. Only a
                fixed model has them.
            level: The interval's confidence level.
            weights: The new rows' precision weights, for a prediction interval. By default, their column of
                the name that the fitted weights had; or 1.
            offset: The new rows', if the model has one. By default, their column of its name.
            scale: "response" for the mean, such as a risk; or "link" for the linear predictor.

        Returns:
            A value for each row, which is NaN where a value that is needed is missing. With `interval`, a
            frame of `prediction`, `lower` and `upper`.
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
        """Draw the model, and return the axes.

        Args:
            ax: The Matplotlib axes to draw on. By default, new ones.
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
        lead = f"{who} keeps every term."
        if not self._has_inference:
            return lead
        pvalues = self.to_frame()["pvalue"].iloc[1:]
        clear = pvalues.index[pvalues < 0.05]
        return f"{lead} Clear of 0 at the 5% level: {words.listing(clear) if len(clear) else 'none'}."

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
    """A model for each size or penalty, as `fit` gives it for a procedure with `select=None`.

    `path[step]` is one `Fit`, and iterating gives them all. A step is a search's size, or a penalty's
    position.

    Attributes:
        fits: Each `Fit`, by step.
        coef, criteria: Frames with a row for each step.
        n_separated: Fits whose likelihood had no finite maximum, and which were replaced by Firth's.
        n_dropped, missing: How many rows were dropped as incomplete, and how many values each column lacks.
        response_note: A remark on how the response was read, such as which label is the event; or None.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> path = mca.fit(X, y, mca.Forward(select=None))
        >>> path[1].selected, path[2].selected
        (('x1',), ('x1', 'x2'))
        >>> path.criteria["r2"].round(2).tolist()
        [0.0, 0.65, 0.78, 0.78, 0.79, 0.79, 0.79]
    """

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
        """How many rows were dropped as incomplete."""
        return next(iter(self)).n_dropped

    @property
    def missing(self) -> dict[str, int]:  # type: ignore[override]
        """How many values each column lacks."""
        return next(iter(self)).missing

    @property
    def n_separated(self) -> int:  # type: ignore[override]
        """How many of the models had no finite maximum, and are Firth's."""
        return sum(fit.n_separated for fit in self)

    @property
    def response_note(self) -> str | None:  # type: ignore[override]
        """A remark on how the response was read, or None."""
        return next(iter(self)).response_note

    @property
    def coef(self) -> pd.DataFrame:
        """The coefficients, with a row for each step."""
        return self._by_step([fit.coef for fit in self])

    @property
    def criteria(self) -> pd.DataFrame:
        """Scores such as aic and bic, with a row for each step."""
        return self._by_step([fit.criteria for fit in self])

    def predict(self, X: Any, *, offset: Any = None, scale: str = "response") -> np.ndarray:
        """Predict new rows by every model, as an array of (rows, steps).

        Args:
            X: Rows in the form that was fitted.
            offset: The new rows', if the model has one. By default, their column of its name.
            scale: "response" for the mean, such as a risk; or "link" for the linear predictor.
        """
        return np.column_stack([fit.predict(X, offset=offset, scale=scale) for fit in self])

    def to_frame(self) -> pd.DataFrame:
        """Each model's table of coefficients, one under another, with the column `step`."""
        return pd.concat([fit.to_frame().assign(step=step) for step, fit in self.fits.items()])

    def plot(self, ax: Any = None) -> Any:
        """Draw each coefficient along the path, on `ax` or new axes. Return those.

        The coefficients of a penalty are standardised, and drawn against its log.
        """
        return fits.path(self, ax)

    def _conclusion(self) -> str:
        return "No model is chosen, and the fit to these rows flatters the larger ones. Cross-validate them."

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
    """The test of a model against a larger one, as `f_test` gives it.

    Attributes:
        statistic: F; or for families other than the Gaussian, the fall in deviance.
        df: The pair of numerator and denominator degrees of freedom.
        pvalue: The chance of so large a statistic, if the smaller model is true.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> test = mca.f_test(mca.fit(X, y, mca.OLS(["x1"])), mca.fit(X, y, mca.OLS(["x1", "x2"])))
        >>> round(test.statistic, 1), test.df
        (56.5, (1, 97))
    """

    statistic: float
    df: tuple[int, int]
    pvalue: float

    def to_frame(self) -> pd.DataFrame:
        """One row of `statistic`, `df`, `residual_df` and `pvalue`."""
        row = {
            "statistic": self.statistic,
            "df": self.df[0],
            "residual_df": self.df[1],
            "pvalue": self.pvalue,
        }
        return pd.DataFrame([row])

    def plot(self, ax: Any = None) -> Any:
        """Draw the statistic against its null distribution, on `ax` or new axes. Return those."""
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
