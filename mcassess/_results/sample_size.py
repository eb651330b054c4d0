"""The sample size that a target needs."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from . import words
from .base import Result
lazy from .plots import simulations


@dataclass(eq=False, repr=False, kw_only=True)
class SampleSize(Result):
    """The least n at which a procedure reaches a target on new rows, as `sample_size` gives it.

    Attributes:
        n: The estimate.
        lower, upper: Its 95% interval, of Monte Carlo error alone, and not of doubt about the truth.
        min_n: The least size that was searched.
        procedure, metric, target, assurance: What was asked for.
        seed: The seed that repeats this result.

    Examples:
        >>> import mcassess as mca
        >>> def truth(n):
        ...     return mca.Truth.gaussian(n, [1, 1, 0, 0, 0, 0], snr=1)
        >>> needed = mca.sample_size(truth, metric="mse", target=2.5, tolerance=0.05, seed=1)
        >>> needed.lower, needed.n, needed.upper
        (33, 36, 38)
    """

    n: int
    lower: int
    upper: int
    procedure: str
    metric: str
    target: float
    assurance: float | None
    min_n: int
    seed: int
    _curve: pd.DataFrame

    _with_mcse = ("estimate",)

    def to_frame(self) -> pd.DataFrame:
        """The learning curve: a row for each simulation, with its n, n_replicates, estimate and mcse.

        The estimate is the metric's mean; or with an `assurance`, the value that that share of fits reach.
        """
        return self._curve.copy()

    def plot(self, ax: Any = None) -> Any:
        """Draw the learning curve, with the target and the sample size, on `ax` or new axes. Return those."""
        return simulations.learning_curve(self, ax)

    @property
    def _figure(self) -> str:
        if self.assurance is None:
            return f"mean {words.named(self.metric)}"
        return f"{words.named(self.metric)} that {100 * self.assurance:g}% of fits reach"

    def _title(self) -> str:
        return f"The {self._figure}, in each simulation"

    def _conclusion(self) -> str:
        who = words.capital(words.procedure(self.procedure))
        size = f"n = {self.n:,} ({self.lower:,} to {self.upper:,})"
        return f"{who} needs {size} to bring the {self._figure} to {self.target:g}."

    def _notes(self) -> list[str]:
        notes = [f"The interval is of 95%, and of Monte Carlo error alone. Seed {self.seed}."]
        if self.n <= self.min_n:
            notes.append("The target is met at the least size that was searched, so fewer rows may do.")
        return notes
