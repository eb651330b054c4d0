"""A study's TOML spec as the arguments of `mca.study`."""

import functools
import inspect
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

import mcassess as mca

from .._basics import checks
from .files import table
from .files.columns import Use
from .files.refusal import Refusal

_SETTINGS = (
    "seed",
    "n_replicates",
    "target_mcse",
    "keep",
    "methods",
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
_TRUTH = (
    "n",
    "p",
    "nonzero",
    "pattern",
    "coef",
    "rho",
    "snr",
    "sigma",
    "noise",
    "intercept",
    "fixed_x",
    "x_seed",
    "x_file",
    "drop",
    "factor",
)
_KINDS = {
    "ols": mca.OLS,
    "best_subset": mca.BestSubset,
    "forward": mca.Forward,
    "backward": mca.Backward,
    "nested": mca.Nested,
    "ridge": mca.Ridge,
    "lasso": mca.Lasso,
}
_PATTERNS = ("first", "spaced", "graded", "decaying")


def read(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig")
        spec = tomllib.loads(text)
    except (OSError, ValueError) as error:
        raise ValueError(f"{path} cannot be read as TOML in UTF-8: {error}") from None
    _require_keys("the spec", spec, (*_SETTINGS, "truth", "procedures"))
    truth, procedures = spec.pop("truth", None), spec.pop("procedures", {"ols": {"kind": "ols"}})
    _require_keys("[truth]", truth, _TRUTH)
    _require_keys("[procedures]", procedures, procedures)
    grid = {key: value for key, value in truth.items() if _is_axis(key, value)}
    for key in (key for key, values in grid.items() if not values):
        raise ValueError(f"truth.{key} is an empty list. Give at least one value.")
    return spec | {
        "truth": functools.partial(_truth, path.parent),
        "grid": grid,
        "constants": {key: value for key, value in truth.items() if key not in grid},
        "procedures": {
            name: _procedure(f"procedures.{name}", options) for name, options in procedures.items()
        },
        "spec": text,
    }


def _require_keys(where: str, found: Any, allowed: Any) -> None:
    if not isinstance(found, dict):
        raise ValueError(
            f"{where} is {'missing' if found is None else repr(found)}. Give a table of keys and values."
        )
    for key in found:
        checks.one_of(f"A key of {where}", key, allowed)


def _is_axis(key: str, value: Any) -> bool:
    """Coefficients and columns are lists already, so their axes are lists of lists."""
    return isinstance(value, list) and (
        key not in ("coef", "drop", "factor") or (bool(value) and isinstance(value[0], list))
    )


def _procedure(where: str, options: Any) -> Any:
    _require_keys(where, options, options)
    kind = _KINDS[checks.one_of(f"{where}.kind", options.get("kind"), _KINDS)]
    _require_keys(where, options, ("kind", *inspect.signature(kind).parameters))
    options = {
        key: None if (key, value) == ("select", "path") else value
        for key, value in options.items()
        if key != "kind"
    }
    try:
        return kind(**options)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


def _coefficients(p: int, nonzero: Any, pattern: str) -> np.ndarray:
    """The four patterns of Hastie, Tibshirani and Tibshirani (2020)."""
    count, coef = checks.whole_number("nonzero", nonzero, 0), np.zeros(p)
    if count > p:
        raise ValueError(f"nonzero={count} exceeds p={p}. Give at most {p}.")
    if checks.one_of("pattern", pattern, _PATTERNS) == "spaced":
        coef[np.linspace(1, p, count).round().astype(int) - 1] = 1
    else:
        coef[:count] = np.linspace(10, 0.5, count) if pattern == "graded" else 1
    if pattern == "decaying":
        coef[count:] = 0.5 ** np.arange(1, p - count + 1)
    return coef


@functools.lru_cache(maxsize=4)
def _file_x(path: Path, drop: tuple[str, ...], factor: tuple[str, ...]) -> Any:
    """A refusal is told without its options, which are those of the other commands."""
    try:
        found = table.read(path)
    except Refusal as refusal:
        raise ValueError(f"x_file: {refusal.problem}") from None
    dropped = [found.name("drop", name) for name in drop]
    factors = [found.name("factor", name) for name in factor]
    uses = {
        name: Use.FACTOR if name in factors else Use.PREDICTOR for name in found.names if name not in dropped
    }
    try:
        selection = found.select(uses)
    except Refusal as refusal:
        raise ValueError(f"x_file: {refusal.problem} Or list the column in drop, or in factor.") from None
    incomplete = selection.frame.isna().any()
    if incomplete.any():
        name = incomplete.idxmax()
        row = selection.frame[name].isna().idxmax()
        raise ValueError(
            f"x_file: {path}, column {name!r}, row {row} is missing. Fill it in, or list the column in drop."
        )
    return selection.frame


def _truth(folder: Path, **values: Any) -> mca.Truth:
    try:
        return _build(folder, values)
    except ValueError as error:
        raise ValueError(f"[truth]: {error}") from None


def _build(folder: Path, values: dict[str, Any]) -> mca.Truth:
    for key, others in {"x_file": ("n", "rho", "fixed_x", "x_seed"), "coef": ("nonzero", "pattern")}.items():
        for other in (other for other in others if key in values and other in values):
            raise ValueError(f"{other} has no effect beside {key}. Give one of them.")
    for key, needed in {"drop": "x_file", "factor": "x_file", "x_seed": "fixed_x"}.items():
        if key in values and needed not in values:
            raise ValueError(f"{key} has no effect without {needed}. Give both, or neither.")
    X = None
    if "x_file" in values:
        drop = tuple(checks.listed(values.get("drop", ())))
        factor = tuple(checks.listed(values.get("factor", ())))
        X = _file_x(folder / str(values["x_file"]), drop, factor)
        values.setdefault("p", mca.Truth(X, 0.0).p)
    if "coef" in values:
        coef = values["coef"]
        if values.get("p", np.size(coef)) != np.size(coef):
            raise ValueError(
                f"coef has {np.size(coef)} values, but p={values['p']}. Give one for each column."
            )
    else:
        p = checks.whole_number("p", values.get("p"))
        coef = _coefficients(p, values.get("nonzero", p), values.get("pattern", "first"))
    shared = {key: values[key] for key in ("intercept", "sigma", "snr", "noise") if key in values}
    if X is None:
        drawn = mca.Truth.gaussian(values.get("n"), coef, values.get("rho", 0.0), **shared)  # type: ignore[arg-type]
        if not checks.flag("fixed_x", values.get("fixed_x", False)):
            return drawn
        seed = checks.whole_number("x_seed", values.get("x_seed", 0), 0)
        X = mca.simulate(drawn, mca.OLS([]), n_replicates=1, seed=seed).dataset(0)[0]
    return mca.Truth.linear(X, coef, **shared)
