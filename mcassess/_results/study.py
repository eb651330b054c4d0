"""The outcome of a grid of simulations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .._basics import checks
from .._simulation.coefficients import MEASURES
from .._simulation.summary import RATIOS
from .._studies.grid import Cell
from . import study_tables, tables, words
from .base import Result
from .replicate import Replicate
from .study_tables import Shown, column
lazy from .plots import studies

_RUN_AGAIN = "Run it again with this folder, which reuses the saved work."


@dataclass(eq=False, repr=False, kw_only=True)
class Study(Result):
    """A simulation for each cell of a grid, as `study` and `load` give it.

    `table` shows one figure over the grid. The other tables are in long form, and start with a column for
    each axis.

    Attributes:
        axes: The names of the grid's settings.
        cells: Each cell's number of replicates, of failed fits and of refits that lost rank.
        replicates, coefs: With `keep=True`, a row for each replicate and procedure. Else None.
        record: The settings, seed, versions and device.
        n_separated: Fits whose likelihood had no finite maximum, and which were replaced by Firth's.
        seed: The seed that repeats this result.

    Examples:
        >>> import mcassess as mca
        >>> def truth(n):
        ...     return mca.Truth.gaussian(n, [1, 0.5, 0, 0])
        >>> procedures = {"bic": mca.BestSubset("bic")}
        >>> found = mca.study(truth, {"n": [20, 80]}, procedures, n_replicates=300, seed=1)
        >>> found.table("exact_recovery")["bic"].round(2).to_dict()  # how often it finds the true model
        {20: 0.46, 80: 0.9}
    """

    cells: pd.DataFrame
    record: dict[str, Any]
    _frames: dict[str, pd.DataFrame]
    _kept: Callable[[str], pd.DataFrame | None]
    _replay: Callable[[int, int], Replicate] | None = None

    _most_rows = 200

    @classmethod
    def _of(
        cls,
        record: dict[str, Any],
        frames: dict[str, pd.DataFrame],
        kept: Callable[[str], pd.DataFrame | None],
    ) -> Self:
        return cls(cells=frames["cells"], record=record, _frames=frames, _kept=kept)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no truth, which is a user's function."""
        return self.__dict__ | {"_replay": None}

    @property
    def seed(self) -> int:
        """The seed that repeats this study."""
        return self.record["identity"]["seed"]

    @property
    def n_separated(self) -> int:  # type: ignore[override]
        """How many fits had no finite maximum, and were replaced by Firth's."""
        return int(self.cells["n_separated"].sum()) if "n_separated" in self.cells else 0

    @property
    def axes(self) -> list[str]:
        """The names of the grid's settings."""
        return self.record["axes"]

    def to_frame(self) -> pd.DataFrame:
        """After the axes: procedure, quantity, estimate and mcse; and metric and step, if there are any."""
        return self._frames["summary"].copy()

    def estimators(self) -> pd.DataFrame:
        """Each method's bias and RMSE against the true error: `Simulation.estimators` for every cell."""
        return self._frames["estimators"].copy()

    def coefficients(self) -> pd.DataFrame:
        """Each coefficient's bias, coverage and the like: `Simulation.coefficients` for every cell."""
        frame = tables.require_coefficients(self._stored("coefficients", "Run it into a new folder."))
        absent = frame[frame[column("inclusion", self.axes)].isna()]
        if len(absent):
            checks.warn(
                f"The figures of {', '.join(absent['procedure'].unique())} are absent in some cells, and so "
                "NaN: an earlier mcassess saved replicates without them. Run the study into a new folder."
            )
        return frame.copy()

    def relative_errors(self) -> pd.DataFrame:
        """The true squared error beside signal and noise: `Simulation.relative_errors` for every cell."""
        return tables.require_squared_loss(self._stored("relative_errors", _RUN_AGAIN)).copy()

    def differences(self, baseline: str | None = None) -> pd.DataFrame:
        """Each procedure's quantities less the `baseline`'s: `Simulation.differences` for every cell."""
        procedures = list(self._frames["summary"]["procedure"].unique())
        baseline = tables.checked_baseline(baseline, procedures)
        pairs = self._stored("differences", _RUN_AGAIN)
        other, difference = column("baseline", self.axes), column("difference", self.axes)
        tables.require_comparable(pairs, baseline)
        rows = pairs[(pairs["procedure"] == baseline) | (pairs[other] == baseline)].copy()
        is_reversed = rows["procedure"] == baseline
        rows["procedure"] = rows["procedure"].mask(is_reversed, rows[other])
        rows[difference] = rows[difference].mask(is_reversed, 0 - rows[difference])
        return tables.require_comparable(rows, baseline).drop(columns=other).reset_index(drop=True)

    def _stored(self, name: str, remedy: str) -> pd.DataFrame:
        if name not in self._frames:
            raise ValueError(f"{name}() is absent: an earlier version of mcassess saved this study. {remedy}")
        return self._frames[name]

    def table(
        self,
        quantity: str | None = None,
        *,
        metric: str | None = None,
        term: str | None = None,
        baseline: str | None = None,
    ) -> pd.DataFrame:
        """One figure, with a row for each cell and a column for each procedure.

        Args:
            quantity: One of `to_frame` or `relative_errors`, or a column of `coefficients`. By default, the
                prediction error.
            metric: With `metrics`, which. By default, the first that has the quantity.
            term: For a column of `coefficients`, which. By default, the first slope.
            baseline: Give each procedure's difference from this one.
        """
        return study_tables.wide(self._measure(quantity, metric, term, baseline).rows, self.axes)

    def _measure(
        self, quantity: str | None, metric: str | None, term: str | None, baseline: str | None
    ) -> Shown:
        if quantity in MEASURES:
            if baseline is not None or metric is not None:
                raise ValueError(
                    f"baseline and metric have no effect on the {quantity} of a coefficient. Omit them."
                )
            return study_tables.of_coefficient(self.coefficients(), self.axes, str(quantity), term)
        if term is not None:
            raise ValueError(
                f"term={term!r} is for a coefficient's {', '.join(MEASURES)}. Give one as quantity."
            )
        if baseline is None:
            frame = self.relative_errors() if quantity in RATIOS else self._frames["summary"]
            return study_tables.of_quantity(frame, self.axes, quantity, metric)
        frame = self.differences(baseline).rename(columns={column("difference", self.axes): "estimate"})
        rows, label = study_tables.of_quantity(frame, self.axes, quantity, metric)
        return Shown(rows, f"{label}, less that of {baseline}")

    def replay(self, replicate: int, cell: Mapping[str, Any] | int | None = None) -> Replicate:
        """Run one replicate again, and give its data set and what each procedure made of it.

        Args:
            replicate: Its number, from 0.
            cell: Its values of the axes, or its row in `cells`.
        """
        if self._replay is None:
            raise ValueError(
                "A study that was loaded has no truth to draw from. Call study() with the same arguments and "
                "folder, which reuses the saved work, and replay from its result."
            )
        row = self._row_of(cell)
        count = self.cells["n_replicates"].iloc[row]
        if checks.whole_number("replicate", replicate, 0) >= count:
            raise ValueError(f"replicate={replicate} is beyond that cell's. Give 0 to {count - 1}.")
        return self._replay(row, int(replicate))

    def _row_of(self, cell: Any) -> int:
        last = len(self.cells) - 1
        if cell is not None and not isinstance(cell, Mapping):
            if checks.whole_number("cell", cell, 0) > last:
                raise ValueError(f"cell={cell} does not exist. Give a row of cells, from 0 to {last}.")
            return int(cell)
        matches = np.ones(len(self.cells), bool)
        for axis, label in Cell(dict(cell or {}), {}).labels.items():
            values = self.cells[checks.one_of("An axis in cell", axis, self.axes)]
            matches &= ((values == label) | (values == str(label))).to_numpy()
        if matches.sum() != 1:
            raise ValueError(
                f"cell={cell!r} matches {matches.sum()} cells. Give one's values of {', '.join(self.axes)}."
            )
        return int(matches.argmax())

    @cached_property
    def replicates(self) -> pd.DataFrame | None:
        """With `keep=True`, the quantities of each replicate and procedure. Else None."""
        return self._kept("replicates")

    @cached_property
    def coefs(self) -> pd.DataFrame | None:
        """With `keep=True`, the coefficients of each replicate and procedure. Else None."""
        return self._kept("coefs")

    def plot(
        self,
        quantity: str | None = None,
        x: str | None = None,
        ax: Any = None,
        *,
        metric: str | None = None,
        term: str | None = None,
        baseline: str | None = None,
        kind: str = "lines",
    ) -> Any:
        """Draw a figure that `table` would give, with bands of two Monte Carlo standard errors.

        Args:
            quantity: What to draw. By default, the prediction error.
            x: The axis along which the lines run. By default, that with most values.
            ax: One axes for each panel. The array of them is returned.
            metric: With `metrics`, which. By default, the first that has the quantity.
            term: For a column of `coefficients`, which. By default, the first slope.
            baseline: Draw each procedure's difference from this one.
            kind: "lines", with a panel for each value of the other axes; "coverage", the same of the `term`'s
                intervals; or "nested_loop", with all the cells along one axis.
        """
        if checks.one_of("kind", kind, ("lines", "coverage", "nested_loop")) == "coverage":
            quantity = checks.one_of("quantity", quantity or "coverage", ("coverage",))
        shown = self._measure(quantity, metric, term, baseline)
        reference = 0.0 if baseline is not None else {"bias": 0.0, "coverage": 0.95}.get(str(quantity))
        procedures = list(self._frames["summary"]["procedure"].unique())
        draw = studies.nested_loop if kind == "nested_loop" else studies.panels
        return draw(studies.Drawing(shown, self.axes, procedures, reference), x, ax)

    def _conclusion(self) -> str:
        rows, label = self._measure(None, None, None, None)
        wins = study_tables.best_rows(rows, self.axes)["procedure"].value_counts()
        if rows["procedure"].nunique() < 2 or wins.empty:
            return ""
        tally = ", ".join(
            f"{words.cited(str(name))} in {words.counted(count, 'cell')}" for name, count in wins.items()
        )
        return f"The best {label} is by {tally}."

    def _title(self) -> str:
        label = self._measure(None, None, None, None).label
        replicates = self.cells.n_replicates.sum()
        cells = words.counted(len(self.cells), "cell")
        return f"{words.capital(label)} in a study of {cells} and {replicates:,} replicates in all"

    def _table(self) -> pd.DataFrame:
        rows = self._measure(None, None, None, None).rows
        estimates = list(map(words.rounded, rows["estimate"], rows["mcse"], strict=True))
        table = study_tables.wide(rows.assign(estimate=estimates), self.axes)
        return table.rename(columns={axis: column(axis, self.axes) for axis in self.axes})

    def _notes(self) -> list[str]:
        mcse = self._measure(None, None, None, None).rows["mcse"].max()
        notes = [
            f"The Monte Carlo standard errors are at most {words.figure(mcse, most=2)}. Those of the "
            "differences between procedures are usually smaller. The full tables have both, and more.",
            f"Seed {self.seed}.",
        ]
        if failed := self.cells.n_failed.sum():
            notes.append(f"{failed:,} fits failed and are left out.")
        return notes
