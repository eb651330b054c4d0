"""A study's `target_mcse`: check it, and refuse one that cannot be reached."""

import math
from collections.abc import Mapping
from typing import Any

from .._basics import checks
from .._engine.target import job
from .._results import population, tables
from .._simulation.experiment import Experiment
from .._simulation.summary import Layout, Summary

_PILOT_REPLICATES = 100  # in each of two runs


def checked_targets(target_mcse: Any) -> dict[str, float]:
    if not isinstance(target_mcse, Mapping | None):
        raise ValueError(
            f"target_mcse={target_mcse!r} names no quantity. Give, for instance, {{'in_sample': 0.01}}."
        )
    given = target_mcse or {}
    return {name: checks.number(f"target_mcse for {name}", value) for name, value in given.items()}


def require_reachable(targets: dict[str, float], experiment: Experiment, layouts: dict[str, Layout]) -> None:
    reported = list(dict.fromkeys(name for layout in layouts.values() for name in layout.reported))
    for quantity in targets:
        checks.one_of("target_mcse", quantity, reported)
    on_population = [quantity for quantity in targets if quantity in ("out_of_sample", "bias2", "variance")]
    if not (on_population and experiment.sampled_rows):
        return
    runs = [_pilot(experiment, start) for start in (0, _PILOT_REPLICATES)]
    for name, rows in experiment.sampled_rows.items():
        one, other = (tables.by_part(layouts[name], summaries[name]) for summaries in runs)
        for quantity in on_population:
            least = population.least_error(one[quantity], other[quantity])
            if least >= targets[quantity]:
                enough = float(f"{math.ceil(4 * rows * (least / targets[quantity]) ** 2):.1e}")
                raise ValueError(
                    f"target_mcse for {quantity} is {targets[quantity]:g}, but {name} is scored on a sample "
                    f"of {rows:,} new rows, whose own error is {least:.2g} however many the replicates. "
                    f"Give a larger target, or n_population={enough:.0f}."
                )


def _pilot(experiment: Experiment, start: int) -> dict[str, Summary]:
    with job(runs_on=experiment.setup.runs_on):
        return experiment.summaries(start + _PILOT_REPLICATES, start)
