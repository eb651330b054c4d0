"""A data file as a frame of numbers and factors, or a message that says why it is not one."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..._basics import checks
from . import formats
from .columns import Column, Stored, Use
from .marks import Marks
from .missing import Codes, described
from .refusal import PerhapsFactor, Refusal

_MOST_NOTES = 10


@dataclass(frozen=True)
class FileOptions:
    """The options that say how to read a file."""

    sheet: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    has_header: bool = True

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal {self.decimal} is not allowed: give . or ,")


@dataclass(frozen=True)
class ColumnsInUse:
    """The columns in use, and what to tell the user of their reading: a line for each, at most."""

    frame: pd.DataFrame
    notes: list[str]


@dataclass(frozen=True)
class Table:
    """A file's columns. One that cannot be used is only a mistake once it is asked for."""

    path: Path
    columns: dict[str, Stored]
    marks: Marks
    row_names: pd.Series | None

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def name(self, option: str, name: str) -> str:
        """The column that an option means."""
        fits = fitting(name, self.columns)
        if len(fits) > 1:
            raise ValueError(
                f"{option}: {name!r} fits the columns {', '.join(map(repr, fits))} of {self.path}, "
                "which differ only by case. Spell it as one of them."
            )
        expects_no_header = re.fullmatch(r"V\d+", name) and "V1" not in self.columns
        if not fits and expects_no_header and option.startswith("--"):  # a spec has no such option
            raise ValueError(
                f"{option}: {name!r} is not among the names in {self.path}, {checks.brief(self.names)}. "
                "If those are data, give --no-header."
            )
        return checks.one_of(option, fits[0] if fits else name, self.names)

    def select(
        self, uses: Mapping[str, Use], levels: Mapping[str, Sequence[str]] | None = None
    ) -> ColumnsInUse:
        """Those columns, in the file's order. A test file's factors take the training file's `levels`."""
        levels = levels or {}
        columns = {}
        for name, stored in self.columns.items():
            if name not in uses:
                continue
            try:
                columns[name] = stored.read(uses[name], levels.get(name))
            except Refusal as refusal:
                if uses[name] is Use.PREDICTOR:
                    raise _with_ways_out(refusal, name) from None
                raise
        frame = pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)
        return ColumnsInUse(frame, self._notes(columns))

    def _notes(self, columns: Mapping[str, Column]) -> list[str]:
        """Where there are too many, those that leave the user a choice come first."""
        noted = [name for name, column in columns.items() if column.missing or column.notes]
        if len(noted) > _MOST_NOTES:
            noted.sort(key=lambda name: (not columns[name].notes, -sum(columns[name].missing.values())))
        lines = [f"{self.columns[name].where}: {_account(columns[name])}" for name in noted[:_MOST_NOTES]]
        if rest := noted[_MOST_NOTES:]:
            missing: Counter[str] = Counter()
            for name in rest:
                missing.update(columns[name].missing)
            summary = described(missing) if missing else "Likewise."
            lines.append(f"{self.path}, {len(rest)} more of the columns: {summary}")
        return lines


def _account(column: Column) -> str:
    sentences = list(column.notes)
    if column.missing:
        sentences.insert(0, described(column.missing))
    return " ".join(sentences)


def _with_ways_out(refusal: Refusal, name: str) -> Refusal:
    """Unlike the target, a predictor can be done without."""
    quoted = shlex.quote(name)
    ways = f"Or leave the column out with --drop {quoted}"
    if isinstance(refusal, PerhapsFactor):
        ways += f", or make it a factor with --factor {quoted}"
    return Refusal(refusal.problem, f"{refusal.options} {ways}.".strip())


def fitting(name: str, names: Collection[str]) -> list[str]:
    """The name itself if it is among them, and otherwise those that differ from it only by case."""
    name = unicodedata.normalize("NFC", name)
    if name in names:
        return [name]
    return [other for other in names if other.casefold() == name.casefold()]


def read(path: Path, reading: FileOptions | None = None, like: Marks | None = None) -> Table:
    """A file that does not show its decimal mark is taken to be `like` another."""
    reading = reading or FileOptions()
    marks = Marks(shown=like.shown if like else frozenset(), given=reading.decimal)
    contents = formats.read(path, reading.sheet, reading.has_header, marks)
    codes = Codes(tuple(code.strip() for code in reading.missing), contents.marks.likely)
    columns = {}
    for written, cells in zip(contents.names, contents.columns, strict=True):
        name = unicodedata.normalize("NFC", written)
        if name in columns:
            raise Refusal(f"{path} has more than one column named {name!r}. Rename one.")
        columns[name] = Stored(
            name=name,
            cells=cells,
            labels=contents.labels.get(written, {}),
            where=f"{path}, column {name!r}",
            marks=contents.marks,
            codes=codes,
        )
    return Table(path, columns, contents.marks, contents.row_names)
