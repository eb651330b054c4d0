"""From a file and a command's options to the first arguments of a call."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pandas as pd
from typer import Argument, Option

import mcassess as mca

from .._basics import checks
from .._families.catalogue import FAMILIES
from .._methods import catalogue
from .._methods.options import USUAL_FOLDS
from . import session
from .files import table
from .files.columns import Use
from .files.levels import as_flags_or_numbers
from .files.table import ColumnsInUse, FileOptions, Table
lazy from .._input.formula.parsing import parse

_IN_ORDER = ("train", "kfold", "holdout")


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
    family: str
    is_ordered: bool

    @property
    def arguments(self) -> tuple[Any, Any]:
        """The first two of a call."""
        if self.formula is None:
            return self.frame, self.roles.target
        return self.formula, self.frame

    @property
    def without_groups(self) -> tuple[Any, Any]:
        """The same for a call that takes no groups, and would take their column for a predictor."""
        groups = self.roles.groups
        is_idle = groups is not None and groups not in self.modelled
        return replace(self, frame=self.frame.drop(columns=groups)).arguments if is_idle else self.arguments

    @property
    def keywords(self) -> dict[str, Any]:
        """Those that every call takes."""
        return {"weights": self.roles.weights, "offset": self.roles.offset, "family": self.family}

    @property
    def grouped(self) -> dict[str, Any]:
        """The same, for a call that resamples."""
        return self.keywords | {"groups": self.roles.groups}

    def require_in_order(self, flag: str, methods: Sequence[str]) -> None:
        """With --ordered, refuse the methods that fit on rows after those that they predict."""
        mixing = [name for name in methods if name in catalogue.METHODS and name not in _IN_ORDER]
        if self.is_ordered and mixing:
            raise ValueError(
                f"With --ordered, {flag} {mixing[0]} would let a model see the future. Give kfold, which "
                "then predicts only forwards."
            )

    def folds(self, count: int | None) -> Any:
        if not self.is_ordered:
            return USUAL_FOLDS if count is None else count
        return mca.Rolling() if count is None else mca.Rolling(checks.whole_number("--folds", count, 2))

    @property
    def model_frame(self) -> pd.DataFrame:
        return self.frame[self.modelled]

    def included(self, given: list[str], option: str = "--include") -> list[str]:
        """The terms that an option names. In a formula they need not be columns, and may hold commas."""
        if self.formula is None:
            return [self.table.name(option, name) for name in split_names(given, self.table.names)]
        return [
            self.table.name(option, term) if table.fitting(term, self.table.names) else term for term in given
        ]

    def read_test(self, path: Path) -> pd.DataFrame:
        """The same columns of another file, under the same names and with the same levels."""
        found = self.other_file(path)
        wanted = list(self.modelled)
        weights = self.roles.weights
        if weights is not None and weights not in wanted and table.fitting(weights, found.names):
            wanted.append(weights)
        return self.columns_of(found, wanted, "--test")

    def other_file(self, path: Path) -> Table:
        return table.read(path, replace(self.reading, sheet=None), like=self.table.marks)

    def columns_of(self, other: Table, wanted: list[str], option: str) -> pd.DataFrame:
        """Those, and any offset. The other file's own names for them may be in another case."""
        names: dict[str, str] = {}
        for name in dict.fromkeys(filter(None, [*wanted, self.roles.offset])):
            if not table.fitting(name, other.names):
                raise ValueError(
                    f"{option}: {other.path} has no column {name!r}, which the model needs. Its columns are "
                    f"{checks.brief(other.names)}."
                )
            own = other.name(option, name)
            if own in names:
                raise ValueError(
                    f"{option}: {other.path} has only {own!r} for the columns {names[own]!r} and {name!r}. "
                    "Give both."
                )
            names[own] = name
        levels = {own: self.levels[name] for own, name in names.items() if name in self.levels}
        uses = {own: Use.FACTOR if own in levels else Use.NUMBERS for own in names}
        frame = _announced(other.select(uses, levels)).rename(columns=names)
        return _typed_for_code(frame, self.computed & set(frame), self.levels)


class _ColumnUses(NamedTuple):
    """The columns that a model reads, and as what."""

    uses: dict[str, Use]
    removed: list[str]  # those that a formula only takes out
    computed: set[str]  # those that a formula's code reads


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """The data options that the commands share."""

    file: Annotated[
        Path,
        Argument(metavar="FILE", help="A table: CSV or other text, Parquet, a workbook, Stata, SAS or SPSS."),
    ]
    target: Annotated[
        str | None, Option(metavar="NAME", help="The response; every other column is a predictor.")
    ] = None
    formula: Annotated[str | None, Option(metavar="TEXT", help='Instead, a model such as "y ~ a + b".')] = (
        None
    )
    drop: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column to leave out; may be repeated.")
    ] = None
    factor: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A column to take as a factor, whatever it holds; may be repeated."),
    ] = None
    family: Annotated[
        str, Option(metavar="NAME", help="gaussian; binomial for two classes; poisson for counts.")
    ] = "gaussian"
    ordered: Annotated[
        bool, Option("--ordered", help="The rows are in time order, so predict only forwards.")
    ] = False
    groups: Annotated[
        str | None, Option(metavar="NAME", help="A column whose rows are resampled together.")
    ] = None
    weights: Annotated[str | None, Option(metavar="NAME", help="A column of precision weights.")] = None
    offset: Annotated[
        str | None, Option(metavar="NAME", help="A column that is added to the linear predictor.")
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(
            metavar="CODE",
            help="A number or word that stands for a missing value; may be repeated. In factors these "
            'replace the usual words, so --missing "" keeps NA as a level.',
        ),
    ] = None
    no_header: Annotated[
        bool, Option("--no-header", help="The file has no names; call its columns V1, V2, ...")
    ] = False
    sheet: Annotated[str | None, Option(metavar="NAME", help="Which sheet of a workbook to read.")] = None
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="The decimal mark, where the file leaves it unclear.")
    ] = None

    def read(self) -> Data:
        reading = FileOptions(
            self.sheet, self.decimal, tuple(self.missing or ()), has_header=not self.no_header
        )
        if (self.target is None) == (self.formula is None):
            raise ValueError("Give either --target NAME or --formula TEXT.")
        found = table.read(self.file, reading)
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
            reading=reading,
            frame=_typed_for_code(frame, model.computed, levels),
            formula=self.formula,
            roles=roles,
            modelled=[name for name in kept if name in model.uses],
            levels=levels,
            computed=model.computed,
            family=self.family,
            is_ordered=self.ordered,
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
        dropped = {found.name("--drop", name) for name in split_names(self.drop or [], found.names)}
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
        for given in split_names(self.factor or [], found.names):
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
