"""From a file and a command's options to the first arguments of a call."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .._basics import checks
from .._families.catalogue import FAMILIES
from . import session
from .files import table
from .files.columns import Use
from .files.levels import as_flags_or_numbers
from .files.table import ColumnsInUse, FileOptions, Table
lazy from .._input.formula.parsing import parse


class Roles(NamedTuple):
    """The columns that the options of these names mean."""

    target: str | None
    groups: str | None
    weights: str | None
    offset: str | None

    @property
    def columns(self) -> list[str]:
        return [name for name in self if name is not None]


@dataclass(frozen=True, kw_only=True)
class Data:
    """A file's columns in use, and their parts in the model."""

    table: Table
    reading: FileOptions
    frame: pd.DataFrame
    formula: str | None
    roles: Roles
    modelled: list[str]  # the response and the predictors
    levels: dict[str, list[str]]  # of the factors, as the file spells them
    computed: set[str]  # the columns that a formula's code reads

    @property
    def arguments(self) -> tuple[Any, Any]:
        """The first two of a call."""
        if self.formula is None:
            return self.frame, self.roles.target
        return self.formula, self.frame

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
        names = self._training_names(found)
        levels = {own: self.levels[name] for own, name in names.items() if name in self.levels}
        uses = {own: Use.FACTOR if own in levels else Use.NUMBERS for own in names}
        frame = _announced(found.select(uses, levels)).rename(columns=names)
        return _typed_for_code(frame, self.computed, self.levels)

    def _training_names(self, test: Table) -> dict[str, str]:
        """By a test file's own names, which may be in another case. It need not have the weights."""
        wanted = list(self.modelled)
        if self.roles.offset is not None and self.roles.offset not in wanted:
            wanted.append(self.roles.offset)
        weights = self.roles.weights
        if weights is not None and weights not in wanted and table.fitting(weights, test.names):
            wanted.append(weights)
        names: dict[str, str] = {}
        for name in wanted:
            own = test.name("--test", name)
            if own in names:
                raise ValueError(
                    f"--test: {test.path} has only {own!r} for the columns {names[own]!r} and {name!r}. "
                    "Give both."
                )
            names[own] = name
        return names


class _ColumnUses(NamedTuple):
    """The columns that a model reads, and as what."""

    uses: dict[str, Use]
    removed: list[str]  # those that a formula only takes out
    computed: set[str]  # those that a formula's code reads


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """The data options that the commands share."""

    target: str | None
    formula: str | None
    drop: list[str]
    factor: list[str]
    groups: str | None
    weights: str | None
    offset: str | None
    family: str
    reading: FileOptions

    def read(self, path: Path) -> Data:
        if (self.target is None) == (self.formula is None):
            raise ValueError("Give either --target NAME or --formula TEXT.")
        found = table.read(path, self.reading)
        roles = self._roles(found)
        kept = self._kept(found, roles)
        has_classes = FAMILIES[checks.one_of("--family", self.family, FAMILIES)].has_classes
        response = Use.ANYTHING if has_classes else Use.NUMBERS
        if self.formula is None:
            model = _model_of_target(kept, roles, response)
        else:
            model = _model_of_formula(self.formula, kept, roles, response)

        frame = _announced(found.select(self._uses(found, model, roles)))
        for name in model.removed:  # which the formula must find, though it never reads them
            if name not in frame:
                frame[name] = 0.0
        levels = {name: list(frame[name].cat.categories) for name in frame.select_dtypes("category")}
        return Data(
            table=found,
            reading=self.reading,
            frame=_typed_for_code(frame, model.computed, levels),
            formula=self.formula,
            roles=roles,
            modelled=[name for name in kept if name in model.uses],
            levels=levels,
            computed=model.computed,
        )

    def _roles(self, found: Table) -> Roles:
        def column(option: str, name: str | None) -> str | None:
            return None if name is None else found.name(option, name)

        return Roles(
            target=column("--target", self.target),
            groups=column("--groups", self.groups),
            weights=column("--weights", self.weights),
            offset=column("--offset", self.offset),
        )

    def _kept(self, found: Table, roles: Roles) -> list[str]:
        """The columns that --drop leaves."""
        dropped = {found.name("--drop", name) for name in split_names(self.drop, found.names)}
        for role, name in roles._asdict().items():
            if name in dropped:
                raise ValueError(f"{name!r} is both dropped and given as --{role}. Take it from one of them.")
        return [name for name in found.names if name not in dropped]

    def _uses(self, found: Table, model: _ColumnUses, roles: Roles) -> dict[str, Use]:
        """The model's, with those of --groups, --weights, --offset and --factor."""
        uses = dict(model.uses)
        if roles.groups is not None:
            uses[roles.groups] = Use.ANYTHING if roles.groups in uses else Use.FACTOR
        for name in (roles.weights, roles.offset):
            if name is not None:
                uses[name] = Use.NUMBERS
        for given in split_names(self.factor, found.names):
            name = found.name("--factor", given)
            _require_predictor(name, uses)
            uses[name] = Use.FACTOR
        return uses


def _model_of_target(names: Sequence[str], roles: Roles, response: Use) -> _ColumnUses:
    uses = {name: Use.PREDICTOR for name in names if name not in roles.columns}
    assert roles.target is not None
    uses[roles.target] = response
    return _ColumnUses(uses, removed=[], computed=set())


def _model_of_formula(text: str, names: Sequence[str], roles: Roles, response: Use) -> _ColumnUses:
    formula = parse(text, names, reserved=roles.columns)
    uses = dict.fromkeys(formula.columns, Use.PREDICTOR) | dict.fromkeys(formula.declared, Use.ANYTHING)
    if formula.response.code is None:
        uses[formula.response.name] = response
    removed = [name for name in names if name in formula.removed]
    return _ColumnUses(uses, removed, formula.computed)


def _typed_for_code(frame: pd.DataFrame, computed: set[str], levels: dict[str, list[str]]) -> pd.DataFrame:
    """A file's levels are text, but code such as flag & (k == 2) takes them for flags and numbers."""
    typed = frame.copy(deep=False)
    for name in computed.intersection(levels):
        typed[name] = as_flags_or_numbers(frame[name], levels[name])
    return typed


def _require_predictor(name: str, uses: dict[str, Use]) -> None:
    if name not in uses:
        raise ValueError(
            f"--factor {name!r} has no effect, since that column is dropped or not in the formula. "
            "Leave the option out, or use the column."
        )
    if uses[name] is Use.NUMBERS:
        raise ValueError(
            f"--factor {name!r} names the target, weights or offset, which must be numbers. Leave it out."
        )


def _announced(selection: ColumnsInUse) -> pd.DataFrame:
    for note in selection.notes:
        session.tell(f"note: {note}")
    return selection.frame


def split_names(given: list[str], known: Collection[str] = ()) -> list[str]:
    """A repeated option may also list names with commas, unless the whole is a name."""
    names = []
    for item in given:
        if table.fitting(item, known):
            names.append(item)
        else:
            names.extend(name.strip() for name in item.split(","))
    return names
