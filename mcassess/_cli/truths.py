"""The truth of one cell of a study, from the values of its spec's [truth] table."""

import functools
import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mcassess as mca

from .._basics import checks
from .files import table
from .files.columns import Use
from .files.refusal import Refusal

KEYS = (
    "n",
    "p",
    "nonzero",
    "pattern",
    "coef",
    "rho",
    "snr",
    "sigma",
    "log_sigma",
    "noise",
    "family",
    "intercept",
    "prevalence",
    "auc",
    "binary",
    "plasmode",
    "fixed_x",
    "x_seed",
    "x_file",
    "drop",
    "factor",
)
LIST_KEYS = ("coef", "drop", "factor")  # whose value in one cell is a list
_OVERRIDES = {"x_file": ("rho", "binary", "fixed_x", "x_seed"), "coef": ("nonzero", "pattern")}
_NEEDS = {"plasmode": "x_file", "drop": "x_file", "factor": "x_file", "x_seed": "fixed_x"}
_PASSED_ON = ("intercept", "sigma", "snr", "noise", "family", "prevalence", "auc")
_PATTERNS = ("first", "spaced", "graded", "decaying")


def of_cell(folder: Path, **values: Any) -> mca.Truth:
    """`folder` holds the spec, to which x_file is relative."""
    try:
        _refuse_idle_keys(values)
        if "x_file" in values:
            return _with_x_from_file(folder, values)
        return _with_gaussian_x(values)
    except ValueError as error:
        raise ValueError(f"[truth]: {error}") from None


def _refuse_idle_keys(given: Collection[str]) -> None:
    for key, overridden in _OVERRIDES.items():
        for other in overridden:
            if key in given and other in given:
                raise ValueError(f"{other} has no effect beside {key}. Give one of them.")
    for key, needed in _NEEDS.items():
        if key in given and needed not in given:
            raise ValueError(f"{key} has no effect without {needed}. Give both, or neither.")


def _with_x_from_file(folder: Path, values: dict[str, Any]) -> mca.Truth:
    drop = tuple(checks.listed(values.get("drop", ())))
    factor = tuple(checks.listed(values.get("factor", ())))
    X = _file_x(folder / str(values["x_file"]), drop, factor)
    coef = _coefficients({"p": mca.Truth(X, 0.0).p} | values)
    options = _passed_on(values, X)
    if checks.flag("plasmode", values.get("plasmode", False)):
        return mca.Truth.plasmode(X, coef, values.get("n"), **options)
    if "n" in values:
        raise ValueError(
            "n has no effect beside x_file. Give one of them, or plasmode = true to draw n rows."
        )
    return mca.Truth.linear(X, coef, **options)


def _with_gaussian_x(values: dict[str, Any]) -> mca.Truth:
    coef = _coefficients(values)
    n: Any = values.get("n")  # which Truth checks
    shape = {"rho": values.get("rho", 0.0), "binary": values.get("binary")}
    if not checks.flag("fixed_x", values.get("fixed_x", False)):
        return mca.Truth.gaussian(
            n, coef, **shape, **_passed_on(values, len(coef) if isinstance(coef, dict) else np.size(coef))
        )
    seed = checks.whole_number("x_seed", values.get("x_seed", 0), 0)
    X = mca.simulate(mca.Truth.gaussian(n, coef, **shape), mca.GLM([]), n_replicates=1, seed=seed).dataset(0)[
        0
    ]
    return mca.Truth.linear(X, coef, **_passed_on(values, X.shape[1]))


def _passed_on(values: dict[str, Any], columns: pd.DataFrame | int) -> dict[str, Any]:
    """`columns` is the truth's frame, or their count."""
    options = {key: values[key] for key in _PASSED_ON if key in values}
    if "log_sigma" in values:
        if "snr" in values:
            raise ValueError("log_sigma has no effect beside snr. Give sigma, or omit log_sigma.")
        scale = checks.number("sigma", values.get("sigma", 1.0))
        options["sigma"] = functools.partial(_log_linear, scale, _slopes(values["log_sigma"], columns))
    return options


def _slopes(given: Any, columns: pd.DataFrame | int) -> list[tuple[Any, float]]:
    """Each with the index of its column."""
    if not isinstance(given, dict) or not given:
        raise ValueError(
            f"log_sigma={given!r} is not allowed: give slopes by column, such as {{ x1 = 0.5 }}."
        )
    if isinstance(columns, int):
        places: dict[str, Any] = {f"x{place + 1}": (slice(None), place) for place in range(columns)}
    else:
        places = {name: name for name in columns.select_dtypes(["number", "bool"])}
    return [
        (
            places[checks.one_of("A column of log_sigma", name, places)],
            checks.number("log_sigma", slope, -np.inf),
        )
        for name, slope in given.items()
    ]


def _log_linear(scale: float, slopes: list[tuple[Any, float]], X: Any) -> Any:
    """As a power, which suits NumPy, pandas and JAX alike."""
    return scale * math.e ** sum(slope * X[index] for index, slope in slopes)


def _coefficients(values: dict[str, Any]) -> Any:
    if "coef" not in values:
        p = checks.whole_number("p", values.get("p"))
        return _patterned(p, values.get("nonzero", p), values.get("pattern", "first"))
    if isinstance(values["coef"], dict):
        return values["coef"]
    count = np.size(values["coef"])
    if values.get("p", count) != count:
        raise ValueError(f"coef has {count} values, but p={values['p']}. Give one for each column.")
    return values["coef"]


def _patterned(p: int, nonzero: Any, pattern: str) -> np.ndarray:
    """The four patterns of Hastie, Tibshirani and Tibshirani (2020)."""
    count = checks.whole_number("nonzero", nonzero, 0)
    if count > p:
        raise ValueError(f"nonzero={count} exceeds p={p}. Give at most {p}.")
    checks.one_of("pattern", pattern, _PATTERNS)
    coef = np.zeros(p)
    if pattern == "first":
        coef[:count] = 1
    elif pattern == "spaced":
        coef[np.linspace(1, p, count).round().astype(int) - 1] = 1
    elif pattern == "graded":
        coef[:count] = np.linspace(10, 0.5, count)
    else:
        coef[:count] = 1
        coef[count:] = 0.5 ** np.arange(1, p - count + 1)
    return coef


@functools.lru_cache(maxsize=4)  # many cells share one file
def _file_x(path: Path, drop: tuple[str, ...], factor: tuple[str, ...]) -> pd.DataFrame:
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
