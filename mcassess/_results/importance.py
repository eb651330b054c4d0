"""Each term's share of R2."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from .base import Result
lazy from .plots import sums


@dataclass(eq=False, repr=False, kw_only=True)
class Importance(Result):
    """Each term's Shapley share of a least-squares model's R2, as `importance` gives it.

    Attributes:
        shares: By term. Without a `max_size` they sum to `r2` less `r2_included`.
        r2: Of the model with all the terms.
        included: The terms that were adjusted for, which have no share.
        r2_included: Of the model with those alone.
        max_size: The largest models' size, if it is less than that of the model with all the terms.
        draws: The shares in each resample, or None.
        level: The confidence level of the intervals.
        response, n: The response's name, and the rows in use.
        n_dropped, missing: How many rows were dropped as incomplete, and how many values each column lacks.
        seed: The seed that repeats this result.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> found = mca.importance(X, y, n_resamples=200, seed=1)
        >>> found.to_frame().loc["x1"].round(2).to_dict()
        {'r2': 0.64, 'lower': 0.54, 'upper': 0.71}
    """

    response: str
    n: int
    shares: pd.Series
    r2: float
    included: tuple[str, ...]
    r2_included: float
    max_size: int | None
    draws: pd.DataFrame | None
    level: float
    seed: int
    n_dropped: int
    missing: dict[str, int] = field(default_factory=dict)

    def to_frame(self) -> pd.DataFrame:
        """A row for each term: its share `r2`, and after resampling its `lower` and `upper` percentiles."""
        frame = self.shares.to_frame()
        if self.draws is None:
            return frame
        tail = (1 - self.level) / 2
        return frame.assign(lower=self.draws.quantile(tail), upper=self.draws.quantile(1 - tail))

    def plot(self, ax: Any = None) -> Any:
        """Draw the shares, largest first, with their intervals, on `ax` or new axes. Return those."""
        return sums.shares(self, ax)

    def _conclusion(self) -> str:
        largest = f"{self.shares.idxmax()}: {self.shares.max():.3g} of R² = {self.r2:.3g}"
        return f"The largest share is that of {largest}."

    def _title(self) -> str:
        return f"Shares of R² for {self.response}: {self.n:,} rows"

    def _table(self) -> pd.DataFrame:
        return self.to_frame().sort_values("r2", ascending=False, kind="stable").round(4)

    def _notes(self) -> list[str]:
        notes = ["A share is what the term adds to R2, averaged over the orders in which terms could enter."]
        if self.included:
            notes.append(f"Adjusted for {', '.join(self.included)}, whose own R2 is {self.r2_included:.4g}.")
        if self.max_size is not None:
            notes.append(f"Only models up to size {self.max_size} count, so the shares need not sum to R2.")
        if self.draws is not None:
            notes.append(
                f"lower and upper are a {100 * self.level:g}% percentile interval, from "
                f"{len(self.draws):,} resamples. No share is negative, so an interval above 0 does not show "
                f"an effect. Seed {self.seed}."
            )
            if n_constant := int(self.draws.isna().any(axis=1).sum()):
                notes.append(f"Left out: {n_constant:,} resamples in which the response does not vary.")
        return notes
