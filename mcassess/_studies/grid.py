"""The cells of a study, each known by its values alone."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._basics import checks
from .._engine.random import fold, root_key
from .identity import described, digest

_RESULT_COLUMNS = (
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


@dataclass(frozen=True)
class Cell:
    """One point of the grid."""

    values: dict[str, Any]  # of the grid's axes
    arguments: dict[str, Any]  # those and the constants

    @cached_property
    def name(self) -> str:
        return digest(described(self.arguments))

    def key(self, seed: int) -> np.ndarray:
        return fold(root_key(seed), np.array([int(self.name, 16)], np.uint64))

    @property
    def labels(self) -> dict[str, Any]:
        """The values as a table shows them: a list or a dictionary becomes text."""
        return {
            axis: value
            if np.ndim(value) == 0 and not isinstance(value, Mapping)
            else json.dumps(described(value))
            for axis, value in self.values.items()
        }

    def __str__(self) -> str:
        return ", ".join(f"{axis} = {value}" for axis, value in self.labels.items()) or "the one cell"


def cells_of(grid: Any, constants: Mapping | None) -> list[Cell]:
    """From {axis: values}, crossed; or from a list of cells."""
    found: dict[str, Cell] = {}
    for values in _points(grid):
        cell = Cell(dict(values), {**(constants or {}), **values})
        for axis, value in cell.arguments.items():
            _check_argument(axis, value)
        if cell.name in found:
            raise ValueError(f"grid has the cell ({cell}) twice. Take one out.")
        found[cell.name] = cell
    return list(found.values())


def _points(grid: Any) -> Sequence[Mapping]:
    if isinstance(grid, Mapping):
        crossed = itertools.product(*map(checks.listed, grid.values()))
        grid = [dict(zip(grid, values, strict=True)) for values in crossed]
    if not _is_list_of_points(grid):
        raise ValueError(
            f"grid={checks.brief(grid)} is not allowed: give {{name: values}}, "
            f"or a list of {{name: value}} with the same names."
        )
    return grid


def _is_list_of_points(grid: Any) -> bool:
    if not isinstance(grid, list | tuple) or not grid:
        return False
    return all(isinstance(point, Mapping) and set(point) == set(grid[0]) for point in grid)


def _check_argument(axis: str, value: Any) -> None:
    if axis in _RESULT_COLUMNS:
        raise ValueError(f"grid has an axis named {axis!r}, which is a column of the results. Rename it.")
    entries = list(value.values()) if isinstance(value, Mapping) else value
    if value is not None and np.asarray(entries).dtype.kind not in "fiubU":
        raise ValueError(
            f"grid gives {axis} the value {checks.brief(value)}. Give numbers or text, "
            "and look objects up by name."
        )
