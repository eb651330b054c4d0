"""Work through a study's cells: reuse saved pieces, compute the others, and merge them in order."""

import bisect
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pandas as pd

from .._engine.budget import Blocks, Draws
from .._engine.progress import progress
from .._engine.run import run
from .._methods.experiment import Experiment, Layout, Summary, absorb
from . import pieces
from .folder import Folder, Saved
from .grid import Cell

_PIECE_SECONDS = 10  # as NumPy would take, and so a few seconds of work at risk
_KEPT_VALUES = 2_000_000
_FIRST_ROUND = 500
_CELLS_AT_ONCE = 64


@dataclass
class CellRun:
    """One cell's way to `wanted` replicates."""

    cell: Cell
    experiment: Experiment
    layouts: dict[str, Layout]
    folder: Folder | None
    keep: Callable[["CellRun", dict[str, Summary], int], dict[str, pd.DataFrame]] | None
    wanted: int
    done: int = 0
    totals: dict[str, Summary] = field(default_factory=dict)
    kept: list[dict] = field(default_factory=list)  # for each piece, frames or the names of files

    def __post_init__(self) -> None:
        self._plan: deque[Saved | range] = deque()
        self._piece: dict[str, Summary] = {}
        if self.folder is not None:
            self._probe = self.experiment.probe()
            self._saved = self.folder.saved(self.cell, self._probe, self.keep is not None)

    def blocks(self) -> Iterator[Draws]:
        """Plan the pieces up to `wanted`, and give the blocks of those that are not saved."""
        size, start = self.experiment.block_size(), self.done
        length = _PIECE_SECONDS / self.experiment.seconds
        if self.keep is not None:
            length = min(length, _KEPT_VALUES / sum(layout.kept_values for layout in self.layouts.values()))
        length = size * max(1, int(length / size))
        usable = (
            {} if self.folder is None else {s.start: s for s in sorted(self._saved) if s.stop <= self.wanted}
        )
        starts = sorted([*usable, self.wanted])
        while start < self.wanted:
            piece = usable.get(start) or range(
                start, min(start + length, starts[bisect.bisect_right(starts, start)])
            )
            self._plan.append(piece)
            start = piece.stop
        new = [piece for piece in self._plan if isinstance(piece, range)]
        self._take_saved()
        return itertools.chain.from_iterable(Blocks(piece.stop, size, piece.start) for piece in new)

    def _take_saved(self) -> None:
        while self._plan and isinstance(saved := self._plan[0], Saved):
            self._merge(pieces.decode(saved.path.read_bytes()), saved.kept)

    def collect(self, draws: Draws, summaries: dict[str, Summary]) -> None:
        absorb(self._piece, summaries)
        span = self._plan[0]
        if draws.span.stop < span.stop:
            return
        piece, self._piece = self._piece, {}
        kept: dict = {} if self.keep is None else self.keep(self, piece, span.start)
        for summary in piece.values():
            summary.rows = {key: rows for key, rows in summary.rows.items() if key not in ("values", "coef")}
        if self.folder is not None:
            kept = self.folder.save_piece(self.cell, self._probe, span.start, span.stop, piece, kept)
        self._merge(piece, kept)
        self._take_saved()

    def _merge(self, piece: dict[str, Summary], kept: dict) -> None:
        absorb(self.totals, piece)
        self.done = self._plan.popleft().stop
        if self.keep is not None:
            self.kept.append(kept)


def first_round(most: int, adaptive: bool) -> int:
    return min(most, _FIRST_ROUND) if adaptive else most


def _next_round(done: int, excess: float, most: int) -> int:
    """The MCSE falls as the square root of the count. It is itself uncertain, so go in steps."""
    return min(most, 100 * math.ceil(done * min(8, 1.1 * excess**2) / 100))


def _work(task: tuple[Experiment, Draws, int]) -> dict[str, Summary]:
    return task[0](task[1])


def run_cells(
    runs: Iterator[CellRun],
    costs: list[float],
    most: int,
    excess: Callable[[CellRun], float],
    finish: Callable[[CellRun], None],
) -> None:
    """`excess` is a cell's MCSE over its target; `costs` weigh the cells on the progress bar."""
    whole, spent = sum(costs), 0.0
    with progress("Study") as report:
        while group := list(itertools.islice(runs, _CELLS_AT_ONCE)):
            shown = [0.0] * len(group)

            def collect(
                task: tuple[Experiment, Draws, int], found: dict, group: list = group, shown: list = shown
            ) -> None:
                nonlocal spent
                cell_run = group[task[2]]
                cell_run.collect(task[1], found)
                share = cell_run.experiment.seconds * task[1].span.stop / cell_run.wanted
                spent, shown[task[2]] = spent + share - shown[task[2]], share
                report(spent / whole)

            while open_runs := [(place, one) for place, one in enumerate(group) if one.done < one.wanted]:
                tasks = ((one.experiment, draws, place) for place, one in open_runs for draws in one.blocks())
                values = max(one.experiment.values * one.experiment.block_size() for _, one in open_runs)
                run(_work, tasks, collect, values=values, remote=True)
                for _, one in open_runs:
                    if (ratio := excess(one)) > 1:
                        one.wanted = _next_round(one.done, ratio, most)
            for one, share in zip(group, shown, strict=True):
                whole -= one.experiment.seconds - share  # work that was saved takes no time
                finish(one)
