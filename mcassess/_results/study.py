"""The outcome of a grid of simulations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from .._basics.caching import cached_property
from .base import Result


@dataclass(eq=False, repr=False, kw_only=True)
class Study(Result):
    """A simulation for each cell of a grid. Every table starts with a column for each axis.

    Attributes:
        cells: Each cell's number of replicates, of failed fits and of refits that lost rank.
        replicates, coefs: With `keep=True`, a row for each replicate and procedure. Else None.
        record: The settings, seed, versions and device.
    """

    cells: pd.DataFrame
    record: dict[str, Any]
    _summary: pd.DataFrame
    _estimators: pd.DataFrame
    _kept: Callable[[str], pd.DataFrame | None]

    @classmethod
    def _of(
        cls,
        record: dict[str, Any],
        frames: dict[str, pd.DataFrame],
        kept: Callable[[str], pd.DataFrame | None],
    ) -> Self:
        return cls(
            cells=frames["cells"],
            record=record,
            _summary=frames["summary"],
            _estimators=frames["estimators"],
            _kept=kept,
        )

    @property
    def seed(self) -> int:
        return self.record["identity"]["seed"]

    @property
    def n_separated(self) -> int:  # type: ignore[override]
        return int(self.cells["n_separated"].sum()) if "n_separated" in self.cells else 0

    @property
    def axes(self) -> list[str]:
        return self.record["axes"]

    def to_frame(self) -> pd.DataFrame:
        """After the axes: procedure, quantity, estimate and mcse; and metric and step, if there are any."""
        return self._summary.copy()

    def estimators(self) -> pd.DataFrame:
        """`Simulation.estimators` for every cell."""
        return self._estimators.copy()

    @cached_property
    def replicates(self) -> pd.DataFrame | None:
        return self._kept("replicates")

    @cached_property
    def coefs(self) -> pd.DataFrame | None:
        return self._kept("coefs")

    def plot(
        self, quantity: str | None = None, x: str | None = None, ax: Any = None, *, metric: str | None = None
    ) -> Any:
        """A quantity against the axis `x`, with bands of two MCSEs and a panel for each of the rest.

        By default, the prediction error against the axis with most values. `ax` holds one axes for
        each panel, and the array of them is returned. With `metrics`, it shows one `metric`: by default the
        first that has the quantity.
        """
        from .plots import studies

        return studies.study(self, quantity, x, ax, metric)

    def _title(self) -> str:
        return f"A study of {len(self.cells):,} cells and {self.cells.n_replicates.sum():,} replicates in all"

    def _notes(self) -> list[str]:
        notes = [f"mcse is the Monte Carlo standard error. Seed {self.seed}."]
        if failed := self.cells.n_failed.sum():
            notes.append(f"{failed:,} fits failed and are left out.")
        return notes
