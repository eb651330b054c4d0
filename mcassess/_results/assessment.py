"""Estimates of a procedure's prediction error on one data set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from .base import Result


@dataclass(eq=False, repr=False, kw_only=True)
class Estimate(Result):
    """One method's estimate. For a whole path its numbers are Series by step.

    Attributes:
        value: On the scale of mean loss.
        mcse: The Monte Carlo standard error: 0 where nothing is random, and NaN where the estimate rests
            on one random split, be it that which tunes the fit to all the rows.
        reliable: False where one draw dominates the sum, or where fits failed.
        draws: One value for each resample, where `value` is their mean; NaN for one that was
            skipped. Otherwise None.
        lower, upper: The interval, for a method that has one.
        parts: The numbers from which `value` is built.
    """

    method: str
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

    def __float__(self) -> float:
        return float(self.value)

    def to_frame(self) -> pd.DataFrame:
        columns = {"estimate": self.value, "mcse": self.mcse}
        if self.lower is not None:
            columns |= {"lower": self.lower, "upper": self.upper}
        if isinstance(self.value, pd.Series):
            columns["step"] = self.value.index
        index = pd.Index([self.method] * np.size(self.value), name="method")
        return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index)

    def plot(self, ax: Any = None) -> Any:
        """The histogram of the draws; for optimism, of the errors on new responses."""
        from .plots import assessments

        return assessments.estimate(self, ax)

    def _title(self) -> str:
        return "Optimism of the training error" if self.method == "optimism" else "Estimated prediction error"

    def _notes(self) -> list[str]:
        return _cautions([self], self.n_failed)


def _cautions(estimates: list[Estimate], n_failed: int) -> list[str]:
    if n_failed:
        return [f"{n_failed:,} fits failed and are left out, so the estimates are not reliable."]
    shaky = [estimate.method for estimate in estimates if not np.all(estimate.reliable)]
    return [f"Not reliable, since one draw supplies over a tenth of the sum: {', '.join(shaky)}."] * bool(
        shaky
    )


@dataclass(eq=False, repr=False, kw_only=True)
class Assessment(Result):
    """An `Estimate` for each method: `assessment["oob"]`.

    Attributes:
        n_rank_deficient: Bootstrap resamples in which the columns lost rank.
        n_rank_deficient_folds: The same for folds and left-out rows.
        n_failed: Fits that gave NaN or did not converge, and were left out.
    """

    estimates: dict[str, Estimate]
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
    _resample: Callable[[int], np.ndarray]

    def __getitem__(self, method: str) -> Estimate:
        if method not in self.estimates:
            raise KeyError(f"{method!r} was not run. This assessment has: {', '.join(self.estimates)}.")
        return self.estimates[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self.estimates)

    def resample(self, index: int) -> np.ndarray:
        """The rows of one bootstrap resample, numbered from 0 as they were given."""
        if checks.whole_number("index", index, 0) >= self.n_resamples:
            raise ValueError(f"index={index} is beyond the resamples. Give 0 to {self.n_resamples - 1}.")
        return self._resample(int(index))

    def to_frame(self) -> pd.DataFrame:
        return pd.concat([estimate.to_frame() for estimate in self.estimates.values()])

    def plot(self, ax: Any = None) -> Any:
        """The histogram of out-of-bag errors, with a line for each method."""
        from .plots import assessments

        return assessments.assessment(self, ax)

    def _title(self) -> str:
        return f"Prediction error of {self.procedure} for {self.response}: {self.n:,} rows, {self.loss} loss"

    def _notes(self) -> list[str]:
        notes = [f"mcse is the Monte Carlo standard error. Seed {self.seed}."]
        if self.n_rank_deficient:
            notes.append(
                f"{self.n_rank_deficient:,} of {self.n_resamples:,} resamples lost rank, "
                f"and were fitted as R's lm would."
            )
        return notes + _cautions(list(self.estimates.values()), self.n_failed)
