"""One cell's replicates, in pieces: those that are saved are reused, and all are merged in order."""

import bisect
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import pandas as pd

from .._basics.caching import remembered
from .._engine.batches import Batch, Batches
from .._engine.target import running_on
from .._simulation.experiment import Experiment
from .._simulation.summary import Layout, Summary, absorb
from . import provenance
from .cell_store import CellStore, Saved
from .folder import Folder
from .grid import Cell
from .plan import StudyPlan
from .stopping import StoppingRule

_PIECE_SECONDS = 10  # as NumPy would take, and so a few seconds of work at risk
_KEPT_VALUES = 2_000_000  # in a piece

# Makes the frames that are kept of a piece, given the number of its first replicate.
KeptFrames = Callable[[Cell, dict[str, Layout], dict[str, Summary], int], dict[str, pd.DataFrame]]


class Round(NamedTuple):
    """The work that brings a cell to the replicates that it wants."""

    batches: Iterator[tuple[Experiment, Batch]]
    saved_share: float  # of those replicates, which need not be computed


@dataclass(eq=False)
class CellRun:
    """One cell's way to `wanted` replicates: `begin_round`, `collect` each batch, and `end_round`."""

    cell: Cell
    experiment: Experiment
    stopping: StoppingRule
    store: CellStore | None
    saved: list[Saved]
    kept_frames: KeptFrames
    wanted: int
    done: int = 0
    on_target: bool = False
    totals: dict[str, Summary] = field(default_factory=dict)
    # By kind and piece: a frame or, where there is a store, the name of its file.
    kept: dict[str, list[Any]] = field(default_factory=dict)
    _waiting: deque[Saved | range] = field(default_factory=deque)  # the round's pieces that are not merged
    _partial: dict[str, Summary] = field(default_factory=dict)  # as much of the first as has been collected

    @classmethod
    def start(cls, plan: StudyPlan, cell: Cell, folder: Folder | None, kept_frames: KeptFrames) -> Self:
        experiment = plan.experiment(cell)
        store = None
        saved = []
        if folder is not None:
            store = folder.store(cell)
            store.describe(provenance.description(experiment))
            saved = store.saved(experiment.setup.keep)
        return cls(
            cell, experiment, plan.stopping, store, saved, kept_frames, wanted=plan.stopping.first_round
        )

    @property
    def finished(self) -> bool:
        return self.done >= self.wanted

    @property
    def batch_size(self) -> int:
        with running_on(self.experiment.runs_on):
            return self.experiment.pace.size(self.stopping.most)

    def begin_round(self) -> Round:
        size = self.batch_size
        self._waiting.extend(
            _pieces(self.done, self.wanted, _piece_length(self.experiment, size), self.saved)
        )
        new = [piece for piece in self._waiting if self._lacking(piece)]
        self._merge_saved()
        work = sum((piece.stop - piece.start) * len(self._lacking(piece)) for piece in new)
        return Round(
            self._batches(new, size), saved_share=1 - work / len(self.experiment.entrants) / self.wanted
        )

    def _lacking(self, piece: Saved | range) -> tuple[str, ...]:
        """The procedures that must still be run on its replicates."""
        held = piece.procedures if isinstance(piece, Saved) else ()
        return tuple(name for name in self.experiment.entrants if name not in held)

    def _batches(self, pieces: list[Saved | range], size: int) -> Iterator[tuple[Experiment, Batch]]:
        for piece in pieces:
            experiment = _only(self.experiment, self._lacking(piece))
            yield from ((experiment, batch) for batch in Batches(piece.stop, size, piece.start))

    def collect(self, batch: Batch, summaries: dict[str, Summary]) -> None:
        """Batches must come in the round's order."""
        absorb(self._partial, summaries)
        piece = self._waiting[0]
        if batch.span.stop >= piece.stop:
            self._close_piece(piece)
            self._merge_saved()

    def end_round(self) -> None:
        """Ask for more replicates if the figures are not yet precise enough."""
        excess = self.stopping.excess(self.experiment.layouts, self.totals)
        self.on_target = excess <= 1
        if not self.on_target:
            self.wanted = self.stopping.next_round(self.done, excess)

    def _close_piece(self, piece: Saved | range) -> None:
        summaries = self._partial
        self._partial = {}
        kept: dict[str, Any] = {}
        if self.experiment.setup.keep:
            layouts = _only(self.experiment, self._lacking(piece)).layouts
            kept = self.kept_frames(self.cell, layouts, summaries, piece.start)
            for summary in summaries.values():  # the frames hold these, so the totals need not
                summary.values.clear()
                summary.coefs.clear()
        if isinstance(piece, Saved):
            summaries = piece.summaries() | summaries
            kept = {kind: self._with_saved_rows(piece, kind, rows) for kind, rows in kept.items()}
        if self.store is not None:
            kept = self.store.save(piece.start, piece.stop, summaries, kept)
        self._merge_next(summaries, kept)

    def _with_saved_rows(self, piece: Saved, kind: str, rows: pd.DataFrame) -> pd.DataFrame:
        """In the order of the procedures, and with any `step` last."""
        assert self.store is not None
        both = pd.concat([self.store.kept_rows(piece, kind), rows], ignore_index=True)
        order = both["procedure"].map(list(self.experiment.entrants).index).argsort(kind="stable")
        return both.iloc[order][sorted(both, key=lambda name: name == "step")].reset_index(drop=True)

    def _merge_saved(self) -> None:
        while self._waiting and isinstance(piece := self._waiting[0], Saved) and not self._lacking(piece):
            self._merge_next(piece.summaries(), piece.kept)

    def _merge_next(self, summaries: dict[str, Summary], kept: dict[str, Any]) -> None:
        absorb(self.totals, summaries)
        self.done = self._waiting.popleft().stop
        if self.experiment.setup.keep:
            for kind, rows in kept.items():
                self.kept.setdefault(kind, []).append(rows)


def _only(experiment: Experiment, names: tuple[str, ...]) -> Experiment:
    return experiment if len(names) == len(experiment.entrants) else _of_some(experiment, names)


@remembered
def _of_some(experiment: Experiment, names: tuple[str, ...]) -> Experiment:
    return experiment.only(names)


def _piece_length(experiment: Experiment, batch_size: int) -> int:
    """In replicates, and a whole number of batches."""
    length = _PIECE_SECONDS / experiment.setup.seconds
    if experiment.setup.keep:
        values = sum(layout.kept_values for layout in experiment.layouts.values())
        length = min(length, _KEPT_VALUES / values)
    return batch_size * max(1, int(length / batch_size))


def _pieces(start: int, stop: int, length: int, saved: list[Saved]) -> Iterator[Saved | range]:
    """Cover those replicates with saved pieces, and the gaps with new ones of at most `length`."""
    # `saved` is sorted, so of pieces that start together the longest and fullest is used.
    usable = {piece.start: piece for piece in saved if piece.stop <= stop}
    gap_ends = sorted([*usable, stop])
    while start < stop:
        piece: Saved | range
        if start in usable:
            piece = usable[start]
        else:
            gap_end = gap_ends[bisect.bisect_right(gap_ends, start)]
            piece = range(start, min(start + length, gap_end))
        yield piece
        start = piece.stop
