"""Views of a study's long tables."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._basics import checks
from . import words

_BADNESS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys(("mse", "rmse", "mae", "brier", "log_loss", "deviance"), np.positive),
    **dict.fromkeys(("r2", "auc"), np.negative),
    "calibration_slope": lambda slope: abs(slope - 1),
    "calibration_intercept": np.abs,
}


def column(name: str, axes: list[str]) -> str:
    """A result's column gives way to an axis of the same name."""
    return f"{name} (result)" if name in axes else name


def true_error(frame: pd.DataFrame) -> str:
    return "out_of_sample" if "out_of_sample" in set(frame["quantity"]) else "in_sample"


class Shown(NamedTuple):
    """The rows of one measure, with its values in `estimate` and `mcse`."""

    rows: pd.DataFrame
    label: str


def of_quantity(frame: pd.DataFrame, axes: list[str], quantity: str | None, metric: str | None) -> Shown:
    """By default the true error, and by the first metric that has the quantity."""
    quantity = checks.one_of("quantity", quantity or true_error(frame), list(frame["quantity"].unique()))
    rows = frame[frame["quantity"] == quantity]
    metrics = column("metric", axes)
    known = list(rows[metrics].dropna().unique()) if metrics in rows else []
    if not known and metric is None:
        return Shown(rows, words.named(quantity))
    metric = checks.one_of("metric", metric or known[0], known)
    return Shown(rows[rows[metrics] == metric], _of_metric(quantity, metric))


def _of_metric(quantity: str, metric: str) -> str:
    name = words.named(quantity)
    return (
        name.replace("error", words.named(metric)) if "error" in name else f"{name} of {words.named(metric)}"
    )


def best_rows(rows: pd.DataFrame, axes: list[str]) -> pd.DataFrame:
    """Of a true error by one metric, the best in each cell. There are none for a metric that is not ours."""
    metrics = column("metric", axes)
    metric = rows[metrics].iloc[0] if metrics in rows and len(rows) else "mse"
    if metric not in _BADNESS:
        return rows.head(0)
    ranked = rows.iloc[_BADNESS[metric](rows["estimate"].to_numpy()).argsort(kind="stable")]
    return ranked.drop_duplicates(axes) if axes else ranked.head(1)


def of_coefficient(frame: pd.DataFrame, axes: list[str], measure: str, term: str | None) -> Shown:
    """By default, the first slope."""
    terms = column("term", axes)
    known = list(frame[terms].unique())
    term = checks.one_of(
        "term", term or next((name for name in known if name != "Intercept"), known[0]), known
    )
    rows = frame[frame[terms] == term]
    rows = rows.assign(estimate=rows[column(measure, axes)], mcse=rows[f"{measure}_mcse"])
    return Shown(rows, f"{words.named(measure)} of {term}")


def wide(rows: pd.DataFrame, axes: list[str]) -> pd.DataFrame:
    """A row for each cell, or each step in it, and a column for each procedure, both in their given order."""
    keys = [*axes, "step"] if "step" in rows and rows["step"].notna().any() else axes
    if not keys:
        return pd.DataFrame([rows["estimate"].to_numpy()], columns=rows["procedure"].to_list())
    place = rows.groupby(keys, sort=False, dropna=False).ngroup()
    values = rows.assign(mcse=place).pivot(index="mcse", columns="procedure", values="estimate")
    index = rows[~place.duplicated()].set_index(keys).index
    return values[rows["procedure"].unique()].set_axis(index).rename_axis(columns=None)
