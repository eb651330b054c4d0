"""One variable of a formula: a column, or Python code over columns."""

from dataclasses import dataclass
from typing import NamedTuple, Self


class Reading(NamedTuple):
    """One use of a column."""

    column: str
    exact: bool  # integers and flags keep their type, as they must to name a factor's levels
    lagged: bool  # only other rows' values are used


@dataclass(frozen=True)
class Expression:
    """`name` is how it prints; `code` reads `readings[i]` as `_column_i`, and is None for a plain column."""

    name: str
    readings: tuple[Reading, ...]
    code: str | None = None
    declared: frozenset[str] = frozenset()  # columns that it makes factors as they are
    may_lack: frozenset[str] = frozenset()  # columns whose missing values it deals with, as by fillna

    @classmethod
    def of_column(cls, name: str) -> Self:
        return cls(name, (Reading(name, exact=False, lagged=False),))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(reading.column for reading in self.readings))

    @property
    def columns_of_own_row(self) -> list[str]:
        return list(dict.fromkeys(reading.column for reading in self.readings if not reading.lagged))

    @property
    def required_columns(self) -> list[str]:
        """Those without which a row is incomplete."""
        return [name for name in self.columns_of_own_row if name not in self.may_lack]
