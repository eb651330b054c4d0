"""A simulation's tables, from the summaries of its procedures."""

import itertools
from collections.abc import Callable

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.terms import INTERCEPT
from .._simulation.accuracy import Accuracy, accuracies
from .._simulation.coefficients import MEASURES, SHARES
from .._simulation.differences import Differences, are_comparable
from .._simulation.means import means, ratios
from .._simulation.summary import Layout, Summary
from .._simulation.tally import Figure

Columns = dict[str, np.ndarray]  # each of shape (rows, S), or one that broadcasts to it
Table = Callable[[Layout, Summary], Columns | None]  # None for a layout that has no such rows


def by_procedure(table: Table, layouts: dict[str, Layout], summaries: dict[str, Summary]) -> pd.DataFrame:
    """Each procedure's rows in turn. Any `metric` follows `procedure`, and any `step` is last."""
    parts = []
    has_metrics = False
    for name, layout in layouts.items():
        own = table(layout, summaries[name])
        if own is None:
            continue
        columns: Columns = {"procedure": np.array(layout.procedure, object)}
        if layout.metric is not None:
            has_metrics = True
            columns["metric"] = np.array(layout.metric, object)
        columns |= own
        if layout.steps is not None:
            columns["step"] = np.array(layout.steps)
        parts.append(columns)
    return _stacked(parts, has_metrics)


def _stacked(parts: list[Columns], has_metrics: bool) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame({"procedure": pd.Series(dtype=object)})
    frames = []
    for _, alike in itertools.groupby(
        parts, list
    ):  # one frame for a run of them, since frames are slow to make
        arrays = [dict(zip(part, np.broadcast_arrays(*part.values()), strict=True)) for part in alike]
        frames.append(
            pd.DataFrame({key: np.concatenate([one[key].ravel() for one in arrays]) for key in arrays[0]})
        )
    frame = pd.concat(frames, ignore_index=True)
    if has_metrics:
        frame.insert(1, "metric", frame.pop("metric"))
    if "step" not in frame:
        return frame
    order = [*frame.columns.drop("step"), "step"]
    return frame[order].astype({"step": "Int64"})


def quantities(layout: Layout, summary: Summary) -> Columns:
    return _by_quantity(means(layout, summary))


def relative_errors(layout: Layout, summary: Summary) -> Columns | None:
    return _by_quantity(ratios(layout, summary)) if layout.ratios else None


def _by_quantity(found: dict[str, Figure]) -> Columns:
    return {
        "quantity": _labels(list(found)),
        "estimate": np.stack([figure.estimate for figure in found.values()]),
        "mcse": np.stack([figure.mcse for figure in found.values()]),
    }


def estimators(layout: Layout, summary: Summary) -> Columns | None:
    if not layout.has_errors:
        return None
    found = accuracies(layout, summary)
    columns = {
        "method": _labels([one.method for one in found]),
        "target": _labels([f"mean_{one.target}" if one.averaged else one.target for one in found]),
    }
    for measure in Accuracy._fields:
        figures = [getattr(accuracy, measure) for accuracy in found.values()]
        columns[measure] = np.stack([figure.estimate for figure in figures])
        columns[f"{measure}_mcse"] = np.stack([figure.mcse for figure in figures])
    return columns


def coefficients(layout: Layout, summary: Summary) -> Columns | None:
    """The figures are NaN where some replicates were saved without their sums."""
    if layout.truth is None:
        return None
    values, units, has_intercept = layout.truth
    shown = slice(0 if has_intercept else 1, None)
    columns = {"term": _labels([INTERCEPT, *layout.columns][shown]), "truth": (values / units)[shown, None]}
    found = {} if summary.coefficients is None else summary.coefficients.measures(values)
    for place, suffix in enumerate(("", "_mcse")):
        for measure in MEASURES:
            figures = found[measure][place] if found else np.full((1, len(values)), np.nan)
            columns[measure + suffix] = (figures if measure in SHARES else figures / units).T[shown]
    return columns


def differences(
    layouts: dict[str, Layout], summaries: dict[str, Summary], baseline: str | None = None
) -> pd.DataFrame:
    """Each procedure's quantities less the `baseline`'s; or by default, less those of each earlier one."""
    found = Differences(layouts, summaries)
    parts = []
    for (key, layout), (other_key, other) in itertools.product(layouts.items(), repeat=2):
        is_earlier = list(layouts).index(other_key) < list(layouts).index(key)
        is_wanted = is_earlier if baseline is None else other.procedure == baseline != layout.procedure
        if not (is_wanted and are_comparable(layout, other)):
            continue
        figures = found.between(key, other_key)
        columns: dict[str, np.ndarray] = {
            "procedure": np.array(layout.procedure, object),
            "baseline": np.array(other.procedure, object),
        }
        if layout.metric is not None:
            columns["metric"] = np.array(layout.metric, object)
        columns["quantity"] = _labels(list(figures))
        columns["difference"] = np.stack([figure.estimate for figure in figures.values()])
        columns["mcse"] = np.stack([figure.mcse for figure in figures.values()])
        if steps := layout.steps or other.steps:
            columns["step"] = np.array(steps)
        parts.append(columns)
    return _stacked(parts, any("metric" in columns for columns in parts))


def checked_baseline(baseline: str | None, procedures: list[str]) -> str:
    """By default, the first."""
    if len(procedures) < 2:
        raise ValueError("There is one procedure, and so no differences. Give several: {name: procedure}.")
    return checks.one_of("baseline", procedures[0] if baseline is None else baseline, procedures)


def require_comparable(frame: pd.DataFrame, baseline: str) -> pd.DataFrame:
    if frame.empty:
        raise ValueError(f"baseline={baseline!r} is a path whose steps no other has. Give a single model.")
    return frame


def require_squared_loss(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.empty:
        raise ValueError(
            'Relative errors are of squared loss on a Gaussian response. Give "mse" among the metrics.'
        )
    return frame


def require_coefficients(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.empty:
        raise ValueError("None of the procedures has coefficients, as Custom models and estimators do not.")
    return frame


def replicates(layout: Layout, summary: Summary, first: int = 0) -> Columns | None:
    return _by_replicate(summary.values, list(layout.quantities), first) if layout.has_errors else None


def coefs(layout: Layout, summary: Summary, first: int = 0) -> Columns | None:
    if layout.metric is not None:
        return None
    taken = ("replicate", "procedure", "step")
    names = [f"{name} (coef)" if name in taken else name for name in layout.columns]
    return _by_replicate(summary.coefs, [INTERCEPT, *names], first)


def _labels(names: list[str]) -> np.ndarray:
    return np.array(names, object)[:, None]


def _by_replicate(pieces: list[np.ndarray], names: list[str], first: int) -> Columns:
    """From (replicates, S, names) pieces, of which the first replicate has the number `first`."""
    values = np.concatenate(pieces)
    numbers = first + np.arange(len(values))
    by_name = dict(zip(names, values.transpose(2, 0, 1), strict=True))
    return {"replicate": numbers[:, None], **by_name}
