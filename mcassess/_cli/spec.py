"""A study's TOML spec as the arguments of `mca.study`."""

import functools
import inspect
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import mcassess as mca

from .._basics import checks
from .._procedures.base import Procedure
from . import truths

_SETTINGS = (
    "seed",
    "n_replicates",
    "target_mcse",
    "keep",
    "formula",
    "methods",
    "metrics",
    "n_resamples",
    "folds",
    "repeats",
    "loss",
    "level",
    "sigma2",
    "n_validation",
    "n_population",
    "intercept",
)
_LISTED_FIRST = ("ols", "best_subset", "forward", "backward", "nested", "ridge", "lasso")  # in messages


def read(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig")
        spec = tomllib.loads(text)
    except (OSError, ValueError) as error:
        raise ValueError(f"{path} cannot be read as TOML in UTF-8: {error}") from None
    _require_keys("the spec", spec, (*_SETTINGS, "truth", "procedures"))
    truth = _table("[truth]", spec.get("truth"))
    _require_keys("[truth]", truth, truths.KEYS)
    procedures = _table("[procedures]", spec.get("procedures", {"ols": {"kind": "ols"}}))

    settings = {key: value for key, value in spec.items() if key in _SETTINGS}
    grid = _grid(truth)
    return settings | {
        "truth": functools.partial(truths.of_cell, path.parent),
        "grid": grid,
        "constants": {key: value for key, value in truth.items() if key not in grid},
        "procedures": {name: _procedure(f"procedures.{name}", entry) for name, entry in procedures.items()},
        "spec": text,
    }


def _table(where: str, found: Any) -> dict[str, Any]:
    if not isinstance(found, dict):
        shown = "missing" if found is None else repr(found)
        raise ValueError(f"{where} is {shown}. Give a table of keys and values.")
    return found


def _require_keys(where: str, table: dict[str, Any], allowed: Collection[str]) -> None:
    for key in table:
        checks.one_of(f"A key of {where}", key, allowed)


def _grid(truth: dict[str, Any]) -> dict[str, list]:
    grid = {key: value for key, value in truth.items() if _is_axis(key, value)}
    for key, values in grid.items():
        if not values:
            raise ValueError(f"truth.{key} is an empty list. Give at least one value.")
    return grid


def _is_axis(key: str, value: Any) -> bool:
    """Coefficients and columns are lists already, so their axes are lists of lists, or of tables."""
    if not isinstance(value, list):
        return False
    if key in truths.LIST_KEYS:
        return len(value) > 0 and isinstance(value[0], list | dict)
    return True


def _procedure(where: str, entry: Any) -> Procedure:
    options = _table(where, entry)
    kinds = kinds_of_procedure()
    kind = kinds[checks.one_of(f"{where}.kind", options.get("kind"), kinds)]
    _require_keys(where, options, ("kind", *inspect.signature(kind).parameters))
    arguments = {key: value for key, value in options.items() if key != "kind"}
    if arguments.get("select") == "path":  # TOML has no None
        arguments["select"] = None
    try:
        return kind(**arguments)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


def kinds_of_procedure() -> dict[str, type[Procedure]]:
    """The exported procedures that a spec can name, by their names in snake case."""
    exported = [getattr(mca, name) for name in mca.__all__]
    kinds = {_snake_case(value.__name__): value for value in exported if _suits_a_spec(value)}
    return {name: kinds[name] for name in (*_LISTED_FIRST, *kinds)}


def _suits_a_spec(exported: Any) -> bool:
    """An argument without a default is code, such as Custom's functions, which TOML cannot hold."""
    if not inspect.isclass(exported) or Procedure not in exported.__mro__[1:]:
        return False
    parameters = inspect.signature(exported).parameters.values()
    return all(parameter.default is not parameter.empty for parameter in parameters)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
