"""The outcome of simulating from one truth."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .._basics import checks
from .._simulation.summary import Layout, Summary
from . import study_tables, tables, words
from .base import Result, failures_in_words
lazy from .plots import common, simulations


@dataclass(eq=False, repr=False, kw_only=True)
class Simulation(Result):
    """What `simulate` gives: means over simulated data sets, with Monte Carlo standard errors (MCSEs).

    `to_frame` has the errors of prediction, `coefficients` the accuracy of the coefficients, `estimators`
    that of the methods, and `differences` the comparisons between procedures.

    Attributes:
        truth, n_replicates: What the data sets were drawn from, in words; and how many.
        replicates, coefs: With `keep=True`, a row for each replicate and procedure. Else None.
        n_failed: Fits that gave NaN, raised an error or did not converge, and were left out.
        first_error: The first that an `Estimator` raised, in words; or None.
        n_separated: Fits whose likelihood had no finite maximum, and which were replaced by Firth's.
        n_rank_deficient: Resamples and folds that lost rank.
        seed: The seed that repeats this result.

    Examples:
        >>> import mcassess as mca
        >>> truth = mca.Truth.gaussian(30, [1, 0.3, 0])
        >>> found = mca.simulate(truth, mca.BestSubset("bic"), n_replicates=1000, seed=1)
        >>> table = found.coefficients().set_index("term")[["inclusion", "coverage"]]
        >>> table.loc["x2"].round(2).to_dict()  # a weak term is often lost
        {'inclusion': 0.43, 'coverage': 0.4}
    """

    truth: str
    n_replicates: int
    seed: int
    first_error: str | None
    _layouts: dict[str, Layout]
    _summaries: dict[str, Summary]
    _dataset: Callable[[int], tuple[Any, np.ndarray]]

    _with_mcse = ("estimate",)

    @property
    def n_failed(self) -> int:
        """How many fits gave NaN, raised an error or did not converge, and were left out."""
        return sum(summary.n_failed for summary in self._summaries.values())

    @property
    def n_separated(self) -> int:  # type: ignore[override]
        """How many fits had no finite maximum, and were replaced by Firth's."""
        return sum(summary.n_separated for summary in self._summaries.values())

    @property
    def n_rank_deficient(self) -> int:
        """How many resamples and folds lost rank."""
        return sum(summary.n_lost_rank for summary in self._summaries.values())

    def to_frame(self) -> pd.DataFrame:
        """Columns procedure, quantity, estimate and mcse; and metric and step, if there are any.

        Among the quantities are the expected loss on new responses at the same X, `in_sample`, and on new
        rows, `out_of_sample`; its parts `bias2`, `variance` and `noise`; and each method's estimate.
        """
        return tables.by_procedure(tables.quantities, self._layouts, self._summaries)

    def estimators(self) -> pd.DataFrame:
        """Each method's bias, RMSE, correlation and coverage against each target, with their MCSEs.

        The targets are each fit's own `in_sample` and `out_of_sample` error, and their means over
        replicates, `mean_in_sample` and `mean_out_of_sample`.
        """
        return tables.by_procedure(tables.estimators, self._layouts, self._summaries)

    def coefficients(self) -> pd.DataFrame:
        """How each procedure estimates each coefficient, with the MCSE of every figure.

        `coverage` and `power` are of the 95% intervals that the final model would have if it had been fixed
        beforehand. A term that is left out has the estimate 0 and the interval [0, 0]. `model_se` is the
        root mean square of the standard errors, over the fits that hold the term. Those three are NaN for
        penalised and averaged fits, and for whole paths.
        `inclusion` is the share of fits that hold the term.
        """
        return tables.require_coefficients(
            tables.by_procedure(tables.coefficients, self._layouts, self._summaries)
        )

    def relative_errors(self) -> pd.DataFrame:
        """The true squared error on two scales, in the columns of `to_frame`.

        `relative_risk` is its excess over the noise, divided by the variance of the true mean: 0 for the true
        model, and 1 for predicting the overall mean. `relative_test_error` is its ratio to the noise.
        """
        return tables.require_squared_loss(
            tables.by_procedure(tables.relative_errors, self._layouts, self._summaries)
        )

    def differences(self, baseline: str | None = None) -> pd.DataFrame:
        """Each other procedure's quantities less the baseline's, by default the first's.

        All saw the same data sets, so `mcse` is that of the paired differences.
        """
        procedures = list(dict.fromkeys(layout.procedure for layout in self._layouts.values()))
        baseline = tables.checked_baseline(baseline, procedures)
        frame = tables.differences(self._layouts, self._summaries, baseline)
        return tables.require_comparable(frame, baseline).drop(columns="baseline")

    def _kept(self, table: tables.Table) -> pd.DataFrame | None:
        kept = all(summary.values for summary in self._summaries.values())
        return tables.by_procedure(table, self._layouts, self._summaries) if kept else None

    @cached_property
    def replicates(self) -> pd.DataFrame | None:
        """With `keep=True`, the quantities of each replicate and procedure. Else None."""
        return self._kept(tables.replicates)

    @cached_property
    def coefs(self) -> pd.DataFrame | None:
        """With `keep=True`, the coefficients of each replicate and procedure. Else None."""
        return self._kept(tables.coefs)

    def dataset(self, index: int) -> tuple[Any, np.ndarray]:
        """(X, y) of the replicate of that `index`, drawn again alone.

        X is a frame of the truth's columns for a plasmode of a frame, and where there is a `formula`.
        """
        if checks.whole_number("index", index, 0) >= self.n_replicates:
            raise ValueError(f"index={index} is beyond the replicates. Give 0 to {self.n_replicates - 1}.")
        return self._dataset(int(index))

    def plot(self, kind: str | None = None, ax: Any = None, *, metric: str | None = None) -> Any:
        """Draw the simulation, and return the axes.

        Args:
            kind: "bias_variance" or "df" against complexity, "estimators" against the true error, or the
                "coverage" of the coefficients' intervals. By default, one that suits what was run.
            ax: The Matplotlib axes to draw on. By default, new ones.
            metric: With `metrics`, the one to show. By default mse for "bias_variance", and otherwise the
                first.
        """
        kind, ax = common.choice_and_axes(kind, ax)
        if kind == "coverage":
            return simulations.coverage(self, ax)
        if metric is None and kind == "bias_variance" and "mse" in self._metrics:
            metric = "mse"
        shown = self._by_one_metric(metric)
        kind = checks.one_of("kind", kind or shown._usual_plot(), tuple(simulations.KINDS))
        return simulations.KINDS[kind](shown, ax)

    @property
    def _metrics(self) -> list[str]:
        return list(dict.fromkeys(layout.metric for layout in self._layouts.values() if layout.metric))

    def _by_one_metric(self, metric: str | None) -> Self:
        if metric is None and not self._metrics:
            return self
        metric = self._metrics[0] if metric is None else checks.one_of("metric", metric, self._metrics)
        layouts = {
            key: replace(one, metric=None) for key, one in self._layouts.items() if one.metric == metric
        }
        return replace(self, _layouts=layouts)

    def _usual_plot(self) -> str:
        layouts = self._layouts.values()
        if all(layout.steps is None and layout.methods for layout in layouts):
            return "estimators"
        if any(layout.noise is None for layout in layouts):
            return "estimators"
        return "bias_variance"

    def _conclusion(self) -> str:
        rows, label = study_tables.of_quantity(self.to_frame(), [], None, None)
        rows = rows.dropna(subset="estimate")
        best = study_tables.best_rows(rows, [])
        if best.empty:
            return ""
        row = best.iloc[0]
        who = words.cited(row["procedure"])
        if pd.notna(row.get("step")):
            who += f" at step {row['step']}"
        value = words.figure(row["estimate"], 10 * row["mcse"])
        if len(rows) == 1:
            return f"The {label} is {value}."
        lead = f"The best {label} is {value}, by {who}."
        close = self._close_to(row)
        return f"{lead} Within Monte Carlo error of it: {words.listing(close)}." if close else lead

    def _close_to(self, best: pd.Series) -> list[str]:
        """The procedures whose paired difference from that row of the table is under two of its errors."""
        rows = tables.differences(self._layouts, self._summaries, best["procedure"])
        if rows.empty:
            return []
        for key in ("quantity", "metric", "step"):
            if pd.notna(best.get(key)) and key in rows:
                rows = rows[rows[key] == best[key]]
        close = rows["procedure"][rows["difference"].abs() <= 2 * rows["mcse"]]
        return list(map(words.cited, close.unique()))

    def _table(self) -> pd.DataFrame:
        table = self.to_frame()
        table.insert(table.columns.get_loc("quantity") + 1, "name", table["quantity"].map(words.named))
        return table

    def _title(self) -> str:
        return f"{self.n_replicates:,} replicates of {self.truth}"

    def _notes(self) -> list[str]:
        notes = [f"mcse is the Monte Carlo standard error. Seed {self.seed}."]
        if self.n_failed:
            notes.append(failures_in_words(self.n_failed, self.first_error))
        undefined = [
            f"{count:,} for {layout.metric} of {layout.procedure}"
            for key, layout in self._layouts.items()
            if layout.metric and (count := self.n_replicates - self._summaries[key].tally.count.sum(0).min())
        ]
        if undefined:
            notes.append(f"Replicates left out, where a metric has no value: {', '.join(undefined)}.")
        return notes
