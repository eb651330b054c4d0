"""When a cell has enough replicates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._engine.target import job
from .._simulation.experiment import Experiment
from .._simulation.means import by_part, means
from .._simulation.population_error import least_error
from .._simulation.summary import Layout, Summary

_FIRST_ROUND = 500
_MOST_GROWTH = 8  # from one round to the next
_MARGIN = 1.1
_PILOT_REPLICATES = 100  # in each of two runs
_ON_POPULATION = ("out_of_sample", "bias2", "variance")


@dataclass(frozen=True)
class StoppingRule:
    """A cell runs in rounds until every MCSE meets its target, or it has the `most` replicates."""

    most: int
    targets: dict[str, float]  # by quantity; with none, there is one round of the most

    @classmethod
    def of(cls, n_replicates: Any, target_mcse: Any) -> Self:
        most = checks.whole_number("n_replicates", n_replicates)
        if not isinstance(target_mcse, Mapping | None):
            raise ValueError(
                f"target_mcse={target_mcse!r} names no quantity. Give, for instance, {{'in_sample': 0.01}}."
            )
        given = target_mcse or {}
        targets = {name: checks.number(f"target_mcse for {name}", value) for name, value in given.items()}
        return cls(most, targets)

    @property
    def first_round(self) -> int:
        return min(self.most, _FIRST_ROUND) if self.targets else self.most

    def next_round(self, done: int, excess: float) -> int:
        """The MCSE falls as the square root of the count. It is itself uncertain, so go in steps."""
        growth = min(_MOST_GROWTH, _MARGIN * excess**2)
        hundreds = math.ceil(done * growth / 100)
        return min(self.most, 100 * hundreds)

    def excess(self, layouts: dict[str, Layout], summaries: dict[str, Summary]) -> float:
        """The greatest ratio of an MCSE to its target. One that is not known is infinitely far off."""
        if not self.targets:
            return 0.0
        ratios = []
        for name, summary in summaries.items():
            found = means(layouts[name], summary)
            for quantity, target in self.targets.items():
                if quantity in found:
                    ratios.append(np.max(found[quantity].mcse) / target)
        return float(np.nan_to_num(np.max(ratios), nan=np.inf, posinf=1e9))

    def require_reachable(self, experiment: Experiment) -> None:
        """Refuse a target for no quantity, or one below the error of a sampled population."""
        layouts = experiment.layouts
        reported = dict.fromkeys(name for layout in layouts.values() for name in layout.reported)
        for quantity in self.targets:
            checks.one_of("target_mcse", quantity, list(reported))
        on_population = [quantity for quantity in self.targets if quantity in _ON_POPULATION]
        if not (on_population and experiment.sampled_rows):
            return
        first = _pilot(experiment, 0)
        second = _pilot(experiment, _PILOT_REPLICATES)
        for name, rows in experiment.sampled_rows.items():
            one = by_part(layouts[name], first[name])
            other = by_part(layouts[name], second[name])
            for quantity in [quantity for quantity in on_population if quantity in one]:
                target = self.targets[quantity]
                least = least_error(one[quantity], other[quantity])
                if least >= target:
                    raise ValueError(
                        f"target_mcse for {quantity} is {target:g}, but {layouts[name].procedure} is scored "
                        "on a sample "
                        f"of {rows:,} new rows, whose own error is {least:.2g} however many the replicates. "
                        f"Give a larger target, or n_population={_enough_rows(rows, least / target):.0f}."
                    )


def _pilot(experiment: Experiment, start: int) -> dict[str, Summary]:
    with job(runs_on=experiment.setup.runs_on):
        return experiment.summaries(start + _PILOT_REPLICATES, start)


def _enough_rows(rows: int, excess: float) -> float:
    """To two figures, the size of a sample whose error is half the target."""
    enough = math.ceil(4 * rows * excess**2)
    return float(f"{enough:.1e}")
