"""From a file and a command's options to the first arguments of a call."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from . import session
from .files import table
from .files.columns import Use
from .files.levels import as_written
from .files.table import Reading, Selection, Table


@dataclass(frozen=True)
class Data:
    """A file's columns in use, and their parts in the model."""

    table: Table
    reading: Reading
    frame: pd.DataFrame
    target: str | None
    formula: str | None
    options: dict[str, str]  # the columns for groups= and weights=
    modelled: list[str]  # the response and the predictors
    levels: dict[str, list[str]]  # of the factors, as the file spells them
    computed: set[str]  # the columns that a formula's code reads

    @property
    def arguments(self) -> tuple[Any, Any]:
        return (self.frame, self.target) if self.formula is None else (self.formula, self.frame)

    @property
    def model_frame(self) -> pd.DataFrame:
        return self.frame[self.modelled]

    def included(self, given: list[str]) -> list[str]:
        """The terms of --include. In a formula they need not be columns, and may hold commas."""
        if self.formula is None:
            return [self.table.name("--include", name) for name in split_names(given, self.table.names)]
        return [
            self.table.name("--include", term) if table.fitting(term, self.table.names) else term
            for term in given
        ]

    def read_test(self, path: Path) -> pd.DataFrame:
        """The same columns of another file, under the same names and with the same levels."""
        found = table.read(path, replace(self.reading, sheet=None), like=self.table.marks)
        wanted = list(self.modelled)
        weights = self.options.get("weights")
        if weights is not None and weights not in wanted and table.fitting(weights, found.names):
            wanted.append(weights)
        names: dict[str, str] = {}  # from the test file's to the training file's
        for name in wanted:
            own = found.name("--test", name)
            if own in names:
                raise ValueError(
                    f"--test: {path} has only {own!r} for the columns {names[own]!r} and {name!r}. Give both."
                )
            names[own] = name
        levels = {own: self.levels[name] for own, name in names.items() if name in self.levels}
        uses = {own: Use.FACTOR if own in levels else Use.NUMBERS for own in names}
        frame = _announced(found.select(uses, levels)).rename(columns=names)
        return _typed_for_code(frame, self.computed, self.levels)


@dataclass(frozen=True)
class Source:
    """The data options that the commands share."""

    target: str | None
    formula: str | None
    drop: list[str]
    factor: list[str]
    groups: str | None
    weights: str | None
    reading: Reading

    def read(self, path: Path) -> Data:
        if (self.target is None) == (self.formula is None):
            raise ValueError("Give either --target NAME or --formula TEXT.")
        found = table.read(path, self.reading)
        given = {"target": self.target, "groups": self.groups, "weights": self.weights}
        special = {key: found.name(f"--{key}", name) for key, name in given.items() if name is not None}
        dropped = {found.name("--drop", name) for name in split_names(self.drop, found.names)}
        for key, name in special.items():
            if name in dropped:
                raise ValueError(f"{name!r} is both dropped and given as --{key}. Take it from one of them.")

        kept = [name for name in found.names if name not in dropped]
        removed: list[str] = []
        computed: set[str] = set()
        if self.formula is None:
            uses = {name: Use.PREDICTOR for name in kept if name not in special.values()}
            uses[special["target"]] = Use.NUMBERS
        else:
            uses, removed, computed = _read_by(self.formula, kept, reserved=list(special.values()))
        modelled = [name for name in kept if name in uses]
        if "groups" in special:
            uses[special["groups"]] = Use.ANYTHING if special["groups"] in uses else Use.FACTOR
        if "weights" in special:
            uses[special["weights"]] = Use.NUMBERS
        for name in split_names(self.factor, found.names):
            name = found.name("--factor", name)
            _require_predictor(name, uses)
            uses[name] = Use.FACTOR

        frame = _announced(found.select(uses))
        for name in removed:  # which the formula must find, though it never reads them
            if name not in frame:
                frame[name] = 0.0
        target = special.pop("target", None)
        levels = {name: list(frame[name].cat.categories) for name in frame.select_dtypes("category")}
        frame = _typed_for_code(frame, computed, levels)
        return Data(found, self.reading, frame, target, self.formula, special, modelled, levels, computed)


class _Reads(NamedTuple):
    """The columns that a formula uses, those that it only takes out, and those that it computes with."""

    uses: dict[str, Use]
    removed: list[str]
    computed: set[str]


def _read_by(text: str, names: Sequence[str], reserved: Collection[str]) -> _Reads:
    from .._input.formula.parsing import parse

    formula = parse(text, names, reserved)
    uses = dict.fromkeys(formula.columns, Use.PREDICTOR) | dict.fromkeys(formula.declared, Use.ANYTHING)
    if formula.response.code is None:
        uses[formula.response.name] = Use.NUMBERS
    return _Reads(uses, [name for name in names if name in formula.removed], formula.computed)


def _typed_for_code(frame: pd.DataFrame, computed: set[str], levels: dict[str, list[str]]) -> pd.DataFrame:
    """A file's levels are text, but code such as flag & (k == 2) takes them for flags and numbers."""
    for name in computed.intersection(levels):
        frame[name] = as_written(frame[name], levels[name])
    return frame


def _require_predictor(name: str, uses: dict[str, Use]) -> None:
    if name not in uses:
        raise ValueError(
            f"--factor {name!r} has no effect, since that column is dropped or not in the formula. "
            "Leave the option out, or use the column."
        )
    if uses[name] is Use.NUMBERS:
        raise ValueError(
            f"--factor {name!r} names the target or the weights, which must be numbers. Leave it out."
        )


def _announced(selection: Selection) -> pd.DataFrame:
    for note in selection.notes:
        session.tell(f"note: {note}")
    return selection.frame


def split_names(given: list[str], known: Collection[str] = ()) -> list[str]:
    """A repeated option may also list names with commas, unless the whole is a name."""
    names = []
    for item in given:
        names += [item] if table.fitting(item, known) else [name.strip() for name in item.split(",")]
    return names
