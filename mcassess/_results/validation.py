"""A model's performance, corrected for overfitting."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from .._basics import checks
from .._methods import bootstrap
from . import conclusions, words
from .assessment import Estimate, cautions
from .base import Result
from .fit import Fit
from .held_out import HeldOutPredictions
lazy from .plots import common, validations

_ROUNDING = 1e-10  # beside the corrected value, as a calibration intercept has on the fitted rows
_LEADING = ("auc", "brier", "rmse", "r2", "calibration_slope")  # the metrics that a conclusion gives


class Diagnostics(Protocol):
    """Works out the model's report and its curves when they are asked for."""

    def fit(self) -> Fit: ...

    def curve(self, kind: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...

    def shown_predictions(self) -> np.ndarray: ...

    def refits_predictions(self) -> np.ndarray: ...

    @property
    def prevalence(self) -> float: ...


@dataclass(eq=False, repr=False, kw_only=True)
class Validation(Result):
    """A model's performance on its own rows and corrected for overfitting, as `validate` gives it.

    Attributes:
        method, reason: How the values were corrected, and why so.
        fit: The model on all the rows, as a `Fit`.
        outer: With `n_outer`, the corrected values in each outer resample. Otherwise None.
        level: The confidence level of the intervals.
        predictions: If the method is kfold, its held-out predictions, with a row for each row as given and a
            column for each repeat.
        procedure, response, n: What was validated, by name; and the rows in use.
        n_failed: Fits that gave NaN, raised an error or did not converge, and were left out.
        n_separated: Fits whose likelihood had no finite maximum, and which were replaced by Firth's.
        first_error: The first that an `Estimator` raised, in words; or None.
        n_dropped, missing: How many rows were dropped as incomplete, and how many values each column lacks.
        response_note: A remark on how the response was read, such as which label is the event; or None.
        seed: The seed that repeats this result.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(150, 6))
        >>> y = X[:, 0] + rng.logistic(size=150) > 0
        >>> checked = mca.validate(X, y, family="binomial", n_resamples=200, seed=1)
        >>> checked.method
        'boot_optimism'
        >>> checked.to_frame().loc["auc", ["apparent", "corrected"]].round(2).to_dict()
        {'apparent': 0.79, 'corrected': 0.76}
    """

    method: str
    reason: str
    procedure: str
    response: str
    n: int
    level: float
    outer: pd.DataFrame | None
    seed: int
    n_dropped: int
    missing: dict[str, int] = field(default_factory=dict)
    n_failed: int
    first_error: str | None
    response_note: str | None = None
    n_separated: int = 0
    _apparent: pd.Series
    _estimates: list[Estimate]
    _n_resamples: int
    _has_classes: bool
    _held_out: HeldOutPredictions | None
    _of_the_mean: dict[str, float]  # errors, by metric
    _diagnostics: Diagnostics

    _with_mcse = ("apparent", "optimism", "corrected", "lower", "upper")

    def to_frame(self) -> pd.DataFrame:
        """A row for each metric, with its `apparent` and `corrected` value.

        `optimism` is apparent less corrected. `n_draws` counts those on which the metric is defined.
        """
        estimates = self._estimates
        corrected = np.array([estimate.value for estimate in estimates])
        columns = {
            "apparent": self._apparent,
            "optimism": self._apparent - corrected,
            "corrected": corrected,
            "mcse": [estimate.mcse for estimate in estimates],
            "n_draws": [self._n_draws(estimate) for estimate in estimates],
        }
        if self.outer is not None:
            tail = (1 - self.level) / 2
            columns |= {"lower": self.outer.quantile(tail), "upper": self.outer.quantile(1 - tail)}
        elif estimates[0].lower is not None:
            columns |= {"lower": [one.lower for one in estimates], "upper": [one.upper for one in estimates]}
        return pd.DataFrame(columns, self._apparent.index)

    def _n_draws(self, estimate: Estimate) -> int:
        if estimate.draws is not None:
            return len(estimate.draws) - estimate.n_undefined
        return self._n_resamples if self.method in bootstrap.METHODS else 1

    @cached_property
    def fit(self) -> Fit:
        """The model on all the rows."""
        return self._diagnostics.fit()

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """kfold's held-out predictions, with a row for each row as given and a column for each repeat."""
        if self._held_out is None:
            raise ValueError(f'predictions are those of kfold, not {self.method}. Give method="kfold".')
        return self._held_out.to_frame()

    def calibration(self) -> pd.DataFrame:
        """The mean response at each `predicted` value, as a smooth curve: `apparent`, and `corrected`."""
        frame = self._curve("calibration", "predicted")
        return frame.clip(0, 1) if self._has_classes else frame

    def roc(self) -> pd.DataFrame:
        """For two classes: the sensitivity at each `false_positive_rate`, `apparent` and `corrected`."""
        return self._curve("roc", "false_positive_rate").clip(0, 1).cummax()

    def decision(self) -> pd.DataFrame:
        """For two classes: each `threshold`'s net benefit, `apparent`, `corrected` and of `treat_all`."""
        frame = self._curve("decision", "threshold")
        prevalence = self._diagnostics.prevalence
        return frame.assign(treat_all=(prevalence - frame["threshold"]) / (1 - frame["threshold"]))

    def _curve(self, kind: str, grid: str) -> pd.DataFrame:
        return pd.DataFrame(
            dict(zip([grid, "apparent", "corrected"], self._diagnostics.curve(kind), strict=True))
        )

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw the model's performance, and return the axes.

        Args:
            kind: The "calibration" curve, by default; "instability", refits' predictions against the model's;
                or the "observed" responses against the model's predictions. For two classes, there are also
                the "roc" and the "decision" curve.
            ax: The Matplotlib axes to draw on. By default, new ones.
        """
        kind, ax = common.choice_and_axes(kind, ax)
        return validations.KINDS[checks.one_of("kind", kind or "calibration", validations.KINDS)](self, ax)

    def _conclusion(self) -> str:
        by_metric = dict(zip(self._apparent.index, self._estimates, strict=True))
        leading = [name for name in _LEADING if name in by_metric] or list(by_metric)[:1]
        figures = [
            conclusions.in_words(
                name, by_metric[name].value, by_metric[name].mcse, self._of_the_mean.get(name)
            )
            if by_metric[name].reliable
            else f"no reliable {words.named(name)}"
            for name in leading
        ]
        return f"Predicting {self.response} on new rows, expect {'; '.join(figures)}."

    def _table(self) -> pd.DataFrame:
        table = self.to_frame()
        is_rounding = table["apparent"].abs() < _ROUNDING * table["corrected"].abs()
        table.loc[is_rounding, "apparent"] = 0.0
        return table

    def _title(self) -> str:
        return f"Validation of {words.procedure(self.procedure)} for {self.response}: {self.n:,} rows"

    def _notes(self) -> list[str]:
        notes = [
            f"Report the corrected values. They are by {words.named(self.method)} ({self.method}), since "
            f"{self.reason}.",
            f"mcse is the Monte Carlo standard error, not the sampling error. Seed {self.seed}.",
        ]
        if self.outer is not None:
            notes.append(
                f"lower and upper are a {100 * self.level:g}% percentile interval, from {len(self.outer):,} "
                "outer resamples."
            )
            if any(name.startswith("calibration") for name in self.outer):
                notes.append(
                    "For calibration, that is for the procedure's typical value, and is far too narrow for "
                    "this model's own."
                )
            undefined = [f"{count:,} for {name}" for name, count in self.outer.isna().sum().items() if count]
            if undefined:
                notes.append(
                    f"Outer resamples left out, where a metric is not defined: {', '.join(undefined)}."
                )
        return notes + cautions(self._estimates, self.n_failed, self.first_error)
