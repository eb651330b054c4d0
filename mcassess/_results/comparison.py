"""Procedures scored on the same splits."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from . import words
from .base import Result, failures_in_words
lazy from .plots import validations


@dataclass(eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """Each procedure's score on the same splits, and its difference from a baseline's, as `compare` gives it.

    Attributes:
        splits: The value of each procedure on each split; NaN where it failed or is not defined.
        response, metric, baseline: What was compared, by name.
        level: The confidence level of the intervals.
        n: The rows in use.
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
        >>> found = mca.compare(X, y, {"both": mca.OLS(["x1", "x2"]), "one": mca.OLS(["x1"])}, seed=1)
        >>> found.to_frame().loc["one", ["difference", "lower", "upper"]].round(2).to_dict()
        {'difference': 0.71, 'lower': 0.3, 'upper': 1.11}
    """

    response: str
    metric: str
    baseline: str
    level: float
    splits: pd.DataFrame
    n: int
    seed: int
    n_dropped: int
    missing: dict[str, int] = field(default_factory=dict)
    n_failed: int
    first_error: str | None
    response_note: str | None = None
    n_separated: int = 0
    _frame: pd.DataFrame
    _higher_is_better: bool
    _ideal: float | None

    _with_mcse = ("estimate",)

    def to_frame(self) -> pd.DataFrame:
        """A row for each procedure.

        `estimate` is the mean over the splits. `se`, the interval from `lower` to `upper`, and `pvalue` are
        of the `difference` from the baseline.
        """
        return self._frame.copy()

    def plot(self, ax: Any = None) -> Any:
        """Draw the differences from the baseline, with their intervals, on `ax` or new axes. Return those."""
        return validations.comparison(self, ax)

    def _title(self) -> str:
        scored = f"{words.named(self.metric)} on {len(self.splits):,} splits"
        return f"Comparison for {self.response}: {self.n:,} rows, {scored}"

    def _table(self) -> pd.DataFrame:
        table = self.to_frame()
        for name in ("difference", "lower", "upper"):
            table[name] = list(map(words.rounded, table[name], table["se"], strict=True))
        return table.assign(**{name: table[name].map(words.to_two_digits) for name in ("se", "pvalue")})

    def _notes(self) -> list[str]:
        notes = [
            f"difference is from {self.baseline}. Judge it by se and its {100 * self.level:g}% interval, "
            "which allow for the splits' overlap. mcse is not sampling error: it shows only how far other "
            f"random splits of these rows would move an estimate. Seed {self.seed}.",
        ]
        if self.metric == "r2":
            notes.append(
                "A mean of r2 over small splits lies below the pooled value, which validate() gives."
            )
        if self.n_failed:
            notes.append(failures_in_words(self.n_failed, self.first_error))
        undefined = [f"{count:,} for {name}" for name, count in self.splits.isna().sum().items() if count]
        if undefined:
            notes.append(f"Splits left out, where there is no value: {', '.join(undefined)}.")
        return notes

    def _conclusion(self) -> str:
        frame = self._frame
        estimates = frame["estimate"].dropna()
        badness = -estimates if self._higher_is_better else estimates
        if self._ideal is not None:
            badness = abs(estimates - self._ideal)
        best = badness.idxmin()
        figure = words.figure(estimates[best], 10 * frame["mcse"][best])
        lead = f"{words.capital(words.cited(str(best)))} has the best {words.named(self.metric)}: {figure}."
        if frame["se"].isna().all():
            return f"{lead} No difference can be tested on one split. Give several."
        higher, lower = ("Better", "Worse") if self._higher_is_better else ("Worse", "Better")
        direction = f"{'Higher' if self._higher_is_better else 'Lower'} is better."
        if self._ideal is not None:
            higher, lower = "Higher", "Lower"
            direction = f"The ideal value is {self._ideal:g}."
        baseline = words.cited(self.baseline)
        clear = {higher: frame.index[frame["lower"] > 0], lower: frame.index[frame["upper"] < 0]}
        found = [
            f"{word} than {baseline}: {'; '.join(map(words.cited, names))}."
            for word, names in clear.items()
            if len(names)
        ]
        return " ".join(
            [lead, direction, *(found or [f"No other differs clearly from the baseline, {baseline}."])]
        )
