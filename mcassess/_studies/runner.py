"""Work through a study's cells, with the batches of many cells in flight together."""

import itertools
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .._engine.batches import Batch
from .._engine.progress import progress
from .._engine.run import run
from .._simulation.experiment import Experiment
from .._simulation.summary import Summary
from .cell_run import CellRun, KeptFrames, Round
from .folder import Folder
from .plan import StudyPlan

_CELLS_AT_ONCE = 64


class _Task(NamedTuple):
    """One batch of one cell. It holds only what a worker can be sent."""

    cell_name: str
    experiment: Experiment
    batch: Batch


@dataclass
class _Bar:
    """The progress bar, on which a cell weighs as much as one of its replicates costs."""

    report: Callable[[float], None]
    whole: float
    spent: float = 0.0
    counted: dict[str, float] = field(default_factory=dict)  # of each cell's weight

    def leave_off(self, one: CellRun, saved_share: float) -> None:
        """Saved work takes no time. Only a cell's first round is on the bar."""
        if self.counted.get(one.cell.name):
            return
        saved = one.experiment.setup.seconds * saved_share
        self.whole -= saved
        self.counted[one.cell.name] = saved

    def advance(self, one: CellRun, batch: Batch) -> None:
        weight = one.experiment.setup.seconds
        left = weight - self.counted[one.cell.name]
        step = min(weight * batch.count / one.wanted, left)
        self.counted[one.cell.name] += step
        self.spent += step
        self.report(self.spent / max(self.whole, self.spent, 1e-300))


def finished_cells(plan: StudyPlan, folder: Folder | None, kept_frames: KeptFrames) -> Generator[CellRun]:
    """In the grid's order."""
    runs = (CellRun.start(plan, cell, folder, kept_frames) for cell in plan.cells)
    with progress("Study") as report:
        bar = _Bar(report, plan.survey.seconds)
        while group := list(itertools.islice(runs, _CELLS_AT_ONCE)):
            while unfinished := {one.cell.name: one for one in group if not one.finished}:
                _run_round(unfinished, bar)
            yield from group


def _run_round(runs: dict[str, CellRun], bar: _Bar) -> None:
    rounds = {name: one.begin_round() for name, one in runs.items()}
    for name, one in runs.items():
        bar.leave_off(one, rounds[name].saved_share)

    def collect(task: _Task, summaries: dict[str, Summary]) -> None:
        one = runs[task.cell_name]
        one.collect(task.batch, summaries)
        bar.advance(one, task.batch)

    values = max(one.experiment.pace.values_in_flight(one.batch_size) for one in runs.values())
    run(_work, _tasks(runs, rounds), collect, values=values, remote=True)
    for one in runs.values():
        one.end_round()


def _tasks(runs: dict[str, CellRun], rounds: dict[str, Round]) -> Iterator[_Task]:
    for name in runs:
        for experiment, batch in rounds[name].batches:
            yield _Task(name, experiment, batch)


def _work(task: _Task) -> dict[str, Summary]:
    return task.experiment(task.batch)
