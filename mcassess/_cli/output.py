"""A command's result as text, as JSON or as a plot."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import matplotlib
lazy from matplotlib.backend_bases import FigureCanvasBase

from .._results.base import printable
from . import session

_DOTS_PER_INCH = 150


def require_plot_file(path: Path | None) -> None:
    """For use before the work, which a bad name would waste."""
    if path is None:
        return
    is_image = path.suffix.removeprefix(".").lower() in FigureCanvasBase.get_supported_filetypes()
    if not is_image or not path.parent.is_dir():
        raise ValueError(
            f"--plot {path} cannot be written. Give a .png, .pdf or .svg file in a folder that exists."
        )


def show(result: Any, as_json: bool, plot: Path | None, data: pd.DataFrame | None = None) -> None:
    """`data` are the model's columns. With --json, standard output holds the records alone."""
    notes = [] if data is None else _notes(data, result.n_dropped)
    if as_json:
        print(_as_json(result.to_frame()))
        session.tell(" ".join([*notes, f"Seed {result.seed}."]))
    else:
        print(result)
        for note in notes:
            print(printable(note))
    if plot is not None:
        _save_plot(result, plot)


def _notes(data: pd.DataFrame, n_dropped: int) -> list[str]:
    """A result reports any dropped rows itself."""
    factors = [
        f"{name} ({column.nunique()} levels)"
        for name, column in data.items()
        if column.dtype.kind not in "fiub"
    ]
    notes = [f"Taken as factors: {', '.join(factors) or 'none'}."]
    if not n_dropped:
        notes.append("No rows were dropped.")
    return notes


def _as_json(frame: pd.DataFrame) -> str:
    """pandas' own `to_json` would round the numbers, to 15 digits at most."""
    if not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index()
    records = frame.to_dict("records")
    return json.dumps([{key: _json_value(value) for key, value in record.items()} for record in records])


def _json_value(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _save_plot(result: Any, path: Path) -> None:
    matplotlib.use("Agg")
    axes = np.ravel(result.plot())  # one, or an array of them
    axes[0].figure.savefig(path, dpi=_DOTS_PER_INCH)
