"""Estimates of a procedure's prediction error on one data set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from . import conclusions, words
from .base import Result, failures_in_words
from .held_out import HeldOutPredictions
lazy from .plots import assessments

_KINDS = ("dots", "histogram")


@dataclass(eq=False, repr=False, kw_only=True)
class Estimate(Result):
    """One method's estimate of prediction error, as `cp`, `oob`, `optimism` and an `Assessment` give it.

    `float(estimate)` is its value. For a whole path of models, its numbers are Series by step.

    Attributes:
        method: Its name, such as "kfold".
        metric: Its name, if the call gave `metrics`. Otherwise None.
        value: On the scale of mean loss, or of that metric.
        mcse: The Monte Carlo standard error, or how far another seed would move it: 0 where nothing is
            random, and NaN where the estimate rests on one random split, be it that which tunes the fit to
            all the rows.
        reliable: False where one draw dominates the sum, or where fits failed.
        draws: One value for each resample, where `value` is their mean; NaN for one that was skipped.
            Otherwise None.
        n_undefined: Draws that were left out, since the metric is not defined on them or their fits failed.
        lower, upper: The interval, for a method that has one.
        parts: The numbers from which `value` is built.
        n_failed: Fits that gave NaN, raised an error or did not converge, and were left out.
        n_separated: Fits whose likelihood had no finite maximum, and which were replaced by Firth's.
        n_dropped, missing: How many rows were dropped as incomplete, and how many values each column lacks.
        seed: The seed that repeats this result.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> estimate = mca.assess(X, y, seed=1)["oob"]
        >>> round(estimate.value, 2), round(estimate.mcse, 3)
        (1.44, 0.009)
    """

    method: str
    metric: str | None = None
    value: Any
    mcse: Any
    reliable: Any
    draws: np.ndarray | None = None
    lower: Any = None
    upper: Any = None
    parts: dict[str, Any] = field(default_factory=dict)
    seed: int
    n_dropped: int
    missing: dict[str, int] = field(default_factory=dict)
    n_failed: int
    n_separated: int = 0

    _with_mcse = ("estimate",)

    @property
    def n_undefined(self) -> int:
        """Draws that were left out, since the metric is not defined on them or their fits failed."""
        return 0 if self.draws is None else int(np.isnan(self.draws).sum(-1).max())

    def __float__(self) -> float:
        return float(self.value)

    def to_frame(self) -> pd.DataFrame:
        """A row, or one for each step, with the `estimate`, its `mcse` and any `lower` and `upper`."""
        columns = {"estimate": self.value, "mcse": self.mcse}
        if self.metric is not None:
            columns = {"metric": [self.metric] * np.size(self.value)} | columns
        if self.lower is not None:
            columns |= {"lower": self.lower, "upper": self.upper}
        if isinstance(self.value, pd.Series):
            columns["step"] = self.value.index
        index = pd.Index([self.method] * np.size(self.value), name="method")
        return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index)

    def plot(self, ax: Any = None, *, kind: str | None = None) -> Any:
        """Draw the estimate, and return the axes.

        Args:
            ax: The Matplotlib axes to draw on. By default, new ones.
            kind: "histogram" of the draws, or for optimism of the errors on new responses; or "dots", the
                estimate with its interval. By default the first, unless there is an interval or no draws.
        """
        has_draws = self.draws is not None and self.draws.size > 1
        usual = "histogram" if has_draws and self.lower is None else "dots"
        return assessments.estimate(self, checks.one_of("kind", kind or usual, _KINDS), ax)

    def _conclusion(self) -> str:
        if np.ndim(self.value):
            return ""
        value = words.figure(self.value, 10 * self.mcse)
        if self.method == "optimism":
            return f"The training error falls short of the error on new responses by {value}."
        return (
            f"By {words.named(self.method)}, the {words.named(self.metric or 'prediction error')} is {value}."
        )

    def _title(self) -> str:
        return "Optimism of the training error" if self.method == "optimism" else "Estimated prediction error"

    def _notes(self) -> list[str]:
        notes = cautions([self], self.n_failed)
        if self.method in ("cp", "gcv"):
            notes.append("It counts only the model's coefficients, and so is too low after a search.")
        return notes


def _steps_by_methods(rows: pd.DataFrame) -> pd.DataFrame:
    rows["estimate"] = list(map(words.rounded, rows["estimate"], rows["mcse"], strict=True))
    keys = [name for name in ("metric", "step") if name in rows]
    return rows.pivot_table("estimate", keys, "method", sort=False).rename_axis(columns=None)


def cautions(estimates: list[Estimate], n_failed: int, error: str | None = None) -> list[str]:
    if n_failed:
        return [f"{failures_in_words(n_failed, error)} So the estimates are not reliable."]
    notes = []
    shaky = [
        f"{one.metric} by {one.method}" if one.metric else one.method
        for one in estimates
        if not np.all(one.reliable)
    ]
    if shaky:
        notes.append(f"Not reliable, since one draw supplies over a tenth of the sum: {', '.join(shaky)}.")
    undefined = [
        f"{one.n_undefined:,} for {one.metric} by {one.method}"
        for one in estimates
        if one.metric and one.n_undefined
    ]
    if undefined:
        notes.append(f"Draws left out, where a metric is not defined: {', '.join(undefined)}.")
    return notes


@dataclass(eq=False, repr=False, kw_only=True)
class Assessment(Result):
    """A procedure's prediction error by several methods, as `assess` gives it.

    `assessment["oob"]` is that method's `Estimate`. With `metrics`, it is the first metric's, and
    `assessment["oob", "r2"]` names another. Iterating gives the methods' names.

    Attributes:
        recommended: The `Estimate` to report, or None if all those that were run are too low.
        estimates: Each `Estimate`, by method.
        predictions: kfold's held-out predictions, with a row for each row as given and a column for each
            repeat. Where splits overlap, column r has each row's test r. NaN where there is none.
        procedure, response, loss: What was assessed, by name.
        n, n_resamples: The rows in use, and the bootstrap resamples.
        n_rank_deficient: Bootstrap resamples in which the columns lost rank.
        n_rank_deficient_folds: The same for folds and left-out rows.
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
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> error = mca.assess(X, y, methods=["train", "loocv"], metrics=["mse", "r2"])
        >>> error.recommended.method
        'loocv'
        >>> round(error["train", "r2"].value, 2), round(error["loocv", "r2"].value, 2)
        (0.79, 0.75)
    """

    procedure: str
    response: str
    loss: str
    n: int
    n_resamples: int
    seed: int
    n_dropped: int
    missing: dict[str, int] = field(default_factory=dict)
    n_rank_deficient: int
    n_rank_deficient_folds: int
    n_failed: int
    first_error: str | None
    response_note: str | None = None
    n_separated: int = 0
    _estimates: list[Estimate]
    _held_out: HeldOutPredictions | None
    _metrics: list[str | None]  # as the estimates name them, in the call's order
    _higher_is_better: list[str]
    _ideals: dict[str, float]  # of the metrics that are best neither high nor low
    _resample: Callable[[int], np.ndarray]
    _choice: conclusions.Choice | None
    _adapts: bool
    _of_the_mean: dict[str, float]  # errors, by metric
    _first_metric: str

    _with_mcse = ("estimate", "lower", "upper")

    @property
    def recommended(self) -> Estimate | None:
        """The estimate to report, or None if all those that were run are too low."""
        return None if self._choice is None else self.estimates[self._choice.method]

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each method's `Estimate`, for the first metric that it is defined for."""
        first: dict[str, Estimate] = {}
        for estimate in self._estimates:
            first.setdefault(estimate.method, estimate)
        return first

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """kfold's held-out predictions, with a row for each row as given and a column for each repeat."""
        if self._held_out is None:
            raise ValueError('predictions are those of kfold, which was not run. Add "kfold" to methods.')
        return self._held_out.to_frame()

    def __getitem__(self, key: str | tuple[str, str]) -> Estimate:
        method, metric = key if isinstance(key, tuple) else (key, None)
        if method not in self.estimates:
            raise KeyError(f"{method!r} was not run. This assessment has: {', '.join(self.estimates)}.")
        if metric is None:
            return self.estimates[method]
        by_metric = {estimate.metric: estimate for estimate in self._estimates if estimate.method == method}
        if metric not in by_metric:
            held = ", ".join(filter(None, by_metric)) or "none by name, since metrics was not given"
            raise KeyError(f"{method!r} has no {metric!r}. It has: {held}.")
        return by_metric[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(self.estimates)

    def resample(self, index: int) -> np.ndarray:
        """The rows of the bootstrap resample of that `index`, numbered from 0 as they were given."""
        if checks.whole_number("index", index, 0) >= self.n_resamples:
            raise ValueError(f"index={index} is beyond the resamples. Give 0 to {self.n_resamples - 1}.")
        return self._resample(int(index))

    def to_frame(self) -> pd.DataFrame:
        """A row for each method, and any metric and step, with the `estimate` and its `mcse`."""
        return pd.concat([estimate.to_frame() for estimate in self._estimates])

    def plot(self, ax: Any = None, *, kind: str = "dots") -> Any:
        """Draw each method's estimate, and return the axes.

        With `metrics`, it shows the first that any method has, and leaves out the methods that lack it.

        Args:
            ax: The Matplotlib axes to draw on. By default, new ones.
            kind: "dots" with their intervals; or the "histogram" of out-of-bag errors, with a line for each.
        """
        return assessments.assessment(self, self._by_first_metric(), checks.one_of("kind", kind, _KINDS), ax)

    def _by_first_metric(self) -> list[Estimate]:
        first = min(self._estimates, key=lambda estimate: self._metrics.index(estimate.metric))
        return [estimate for estimate in self._estimates if estimate.metric == first.metric]

    def _conclusion(self) -> str:
        estimate = self.recommended
        if estimate is None or self._choice is None:
            return "Report none of these: they are too kind to the model. Cross-validate it."
        method = f"{words.named(estimate.method)} ({estimate.method}), since {self._choice.reason}"
        if np.ndim(estimate.value):
            return (
                f"Step {self._best_step(estimate)} predicts {self.response} best. That is by {method}. "
                "Its figure is too kind, since the same figures chose it."
            )
        metric = estimate.metric or self._first_metric
        found = conclusions.in_words(
            estimate.metric or self.loss, estimate.value, estimate.mcse, self._of_the_mean.get(metric)
        )
        doubt = "" if estimate.reliable else " It is not reliable here: see the notes."
        return f"Predicting {self.response} on new rows, expect {found}. That is by {method}.{doubt}"

    def _best_step(self, estimate: Estimate) -> Any:
        if estimate.metric in self._ideals:
            badness = abs(estimate.value - self._ideals[estimate.metric])
        else:
            badness = -estimate.value if estimate.metric in self._higher_is_better else estimate.value
        return badness.fillna(np.inf).idxmin()

    def _title(self) -> str:
        scored_by = self.loss if self._estimates[0].metric else words.named(self.loss)
        return f"Error of {words.procedure(self.procedure)} for {self.response}: {self.n:,} rows, {scored_by}"

    def _remark(self, method: str) -> str:
        if self._choice is not None and method == self._choice.method:
            return "report this"
        if not conclusions.is_too_low(method, self._adapts):
            return ""
        return "too low" if self._metrics == [None] else "too kind"

    def _table(self) -> pd.DataFrame:
        table = self.to_frame()
        if "step" in table:
            return _steps_by_methods(table.reset_index())
        table.insert(0, "name", table.index.map(words.named))
        return table.assign(remark=table.index.map(self._remark))

    def _notes(self) -> list[str]:
        about = "mcse is the Monte Carlo standard error: how far another seed would move it."
        if np.ndim(self._estimates[0].value):
            names = (f"{method}: {words.named(method)}" for method in self if words.named(method) != method)
            about = f"{'; '.join(names)}. to_frame() has the Monte Carlo errors."
        notes = [f"{about} Seed {self.seed}."]
        notes.extend(conclusions.about_choices(self.procedure, self._adapts))
        estimate = self.recommended
        if estimate is not None and estimate.method == "kfold" and np.isnan(estimate.mcse).any():
            notes.append("kfold rests on one random split, which can be far off. Give repeats=10 or more.")
        if self._higher_is_better:
            notes.append(f"Higher is better for {', '.join(self._higher_is_better)}.")
        if self.n_rank_deficient:
            notes.append(
                f"{self.n_rank_deficient:,} of {self.n_resamples:,} resamples lost rank, "
                f"and were fitted as R's lm would."
            )
        return notes + cautions(self._estimates, self.n_failed, self.first_error)
