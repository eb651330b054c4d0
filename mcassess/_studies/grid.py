"""The cells of a study, each known by its values alone."""

import hashlib
import itertools
import json
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._basics import checks
from .._engine.random import fold, root_key
from .._procedures.base import Procedure, arguments_of
from .._user_code.functions import UserFunction

_TAKEN = (
    "procedure",
    "quantity",
    "estimate",
    "mcse",
    "step",
    "method",
    "target",
    "replicate",
    "n_replicates",
)


def described(value: Any) -> Any:
    """As JSON, such that equal values are described alike: 2 and 2.0, or a list and an array."""
    if isinstance(value, Procedure):
        return {"kind": type(value).__name__, **described(arguments_of(value))}
    if isinstance(value, Mapping):
        return {str(key): described(item) for key, item in value.items()}
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, numbers.Real):
        return int(float(value)) if float(value).is_integer() and abs(float(value)) < 2**53 else value
    if isinstance(value, Iterable):
        return [described(item) for item in checks.listed(value)]
    if callable(value) and not isinstance(value, UserFunction):
        return getattr(value, "__name__", type(value).__name__)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))  # an address differs between processes


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cell:
    values: dict[str, Any]  # of the grid's axes
    arguments: dict[str, Any]  # those and the constants

    @property
    def name(self) -> str:
        return digest(described(self.arguments))

    def key(self, seed: int) -> np.ndarray:
        return fold(root_key(seed), np.array([int(self.name, 16)], np.uint64))

    @property
    def labels(self) -> dict[str, Any]:
        return {
            axis: value if np.ndim(value) == 0 else json.dumps(described(value))
            for axis, value in self.values.items()
        }

    def __str__(self) -> str:
        return ", ".join(f"{axis} = {value}" for axis, value in self.labels.items()) or "the one cell"


def cells(grid: Any, constants: Mapping | None) -> list[Cell]:
    """From {axis: values}, crossed; or from a list of cells."""
    if isinstance(grid, Mapping):
        grid = [
            dict(zip(grid, values, strict=True))
            for values in itertools.product(*map(checks.listed, grid.values()))
        ]
    if not (
        isinstance(grid, list | tuple)
        and grid
        and all(isinstance(cell, Mapping) and set(cell) == set(grid[0]) for cell in grid)
    ):
        raise ValueError(
            f"grid={checks.brief(grid)} is not allowed: give {{name: values}}, "
            f"or a list of {{name: value}} with the same names."
        )
    found: dict[str, Cell] = {}
    for values in grid:
        cell = Cell(dict(values), {**(constants or {}), **values})
        for axis, value in cell.arguments.items():
            if axis in _TAKEN:
                raise ValueError(
                    f"grid has an axis named {axis!r}, which is a column of the results. Rename it."
                )
            if value is not None and np.asarray(value).dtype.kind not in "fiubU":
                raise ValueError(
                    f"grid gives {axis} the value {checks.brief(value)}. Give numbers or text, "
                    f"and look objects up by name."
                )
        if found.setdefault(cell.name, cell) is not cell:
            raise ValueError(f"grid has the cell ({cell}) twice. Take one out.")
    return list(found.values())
