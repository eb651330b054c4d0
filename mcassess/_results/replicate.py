"""One replicate of a study, run again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .base import Result
lazy from .plots import simulations


@dataclass(eq=False, repr=False, kw_only=True)
class Replicate(Result):
    """One data set of a study, and what each procedure made of it, as `Study.replay` gives it.

    Attributes:
        X, y: The data set.
        coefs: Each procedure's coefficients.
        cell, replicate: Its cell in words, and its number there.
        seed: The study's.

    Examples:
        >>> import mcassess as mca
        >>> def truth(n):
        ...     return mca.Truth.gaussian(n, [2, -1, 0])
        >>> found = mca.study(truth, {"n": [20, 80]}, n_replicates=100, seed=1)
        >>> one = found.replay(7, {"n": 20})
        >>> one.X.shape
        (20, 3)
        >>> mca.fit(one.X, one.y).coef.round(2).tolist()
        [-0.13, 1.64, -0.66, -0.1]
    """

    cell: str
    replicate: int
    seed: int
    X: Any
    y: np.ndarray
    coefs: pd.DataFrame
    _quantities: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """A row for each procedure, with its quantities, as in a study's `replicates`."""
        return self._quantities.copy()

    def plot(self, ax: Any = None) -> Any:
        """Draw each procedure's coefficients, on `ax` or new axes. Return those."""
        return simulations.replicate(self, ax)

    def _title(self) -> str:
        return f"Replicate {self.replicate:,} of ({self.cell})"

    def _table(self) -> pd.DataFrame:
        return self._quantities.drop(columns="replicate")
