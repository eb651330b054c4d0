"""Work through a study's cells: reuse saved pieces, compute the others, and merge them in order."""

import bisect
import itertools
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field

import pandas as pd

from .._engine.batches import Batch, Batches
from .._engine.progress import progress
from .._engine.run import run
from .._simulation.experiment import Experiment
from .._simulation.summary import Layout, Summary, absorb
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
            self._saved = self.folder.saved(self.cell, self.keep is not None)

    def blocks(self) -> Iterator[Batch]:
        """Plan the pieces up to `wanted`, and give the blocks of those that are not saved."""
        size, start = self.experiment.batch_size(), self.done
        length = _PIECE_SECONDS / self.experiment.setup.seconds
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
        self.saved_share = 1 - sum(map(len, new)) / self.wanted
        self._take_saved()
        return itertools.chain.from_iterable(Batches(piece.stop, size, piece.start) for piece in new)

    def _take_saved(self) -> None:
        while self._plan and isinstance(saved := self._plan[0], Saved):
            self._merge(pieces.decode(saved.path.read_bytes()), saved.kept)

    def collect(self, draws: Batch, summaries: dict[str, Summary]) -> None:
        absorb(self._piece, summaries)
        span = self._plan[0]
        if draws.span.stop < span.stop:
            return
        piece, self._piece = self._piece, {}
        kept: dict = {} if self.keep is None else self.keep(self, piece, span.start)
        for summary in piece.values():
            summary.values.clear()
            summary.coefs.clear()
        if self.folder is not None:
            kept = self.folder.save_piece(self.cell, span.start, span.stop, piece, kept)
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


def _work(task: tuple[Experiment, Batch, int]) -> dict[str, Summary]:
    return task[0](task[1])


class Runner:
    def __init__(self, costs: list[float], most: int, excess: Callable[[CellRun], float]) -> None:
        """`costs` weigh the cells on the progress bar; `excess` is a cell's MCSE over its target."""
        self._whole, self._spent, self._most, self._excess = sum(costs), 0.0, most, excess

    def finished(self, runs: Iterator[CellRun]) -> Generator[CellRun, None, None]:
        with progress("Study") as report:
            while group := list(itertools.islice(runs, _CELLS_AT_ONCE)):
                self._complete(group, report)
                yield from group

    def _complete(self, group: list[CellRun], report: Callable[[float], None]) -> None:
        shown = [0.0] * len(group)

        def collect(task: tuple[Experiment, Batch, int], found: dict[str, Summary]) -> None:
            experiment, draws, place = task
            group[place].collect(draws, found)
            share = experiment.setup.seconds * draws.count / group[place].wanted
            share = min(share, experiment.setup.seconds - shown[place])
            self._spent, shown[place] = self._spent + share, shown[place] + share
            report(self._spent / max(self._whole, self._spent, 1e-300))

        while unfinished := [(place, one) for place, one in enumerate(group) if one.done < one.wanted]:
            planned = [(place, one, one.blocks()) for place, one in unfinished]
            for place, one in unfinished:  # saved work takes no time, and is left off the bar
                saved = one.experiment.setup.seconds * one.saved_share * (not shown[place])
                self._whole, shown[place] = self._whole - saved, shown[place] + saved
            tasks = ((one.experiment, draws, place) for place, one, blocks in planned for draws in blocks)
            values = max(one.experiment.values * one.experiment.batch_size() for _, one in unfinished)
            run(_work, tasks, collect, values=values, remote=True)
            for _, one in unfinished:
                if (ratio := self._excess(one)) > 1:
                    one.wanted = _next_round(one.done, ratio, self._most)
