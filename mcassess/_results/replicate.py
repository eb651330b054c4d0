"""One replicate of a study, run again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .base import Result
lazy from .plots import simulations


@dataclass(eq=False, repr=False, kw_only=True)
class Replicate(Result):
    """What each procedure made of one data set.

    Attributes:
        X, y: The data set.
        coefs: Each procedure's coefficients.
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
        """Each procedure's coefficients."""
        return simulations.replicate(self, ax)

    def _title(self) -> str:
        return f"Replicate {self.replicate:,} of ({self.cell})"

    def _table(self) -> pd.DataFrame:
        return self._quantities.drop(columns="replicate")
