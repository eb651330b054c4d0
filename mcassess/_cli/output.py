"""A command's result as text, as JSON, as a CSV file or as a plot."""

import inspect
import io
import itertools
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from typer import Option
lazy import matplotlib
lazy from matplotlib.backend_bases import FigureCanvasBase

from .._results.base import printable
from .._studies import files
from . import session

_DOTS_PER_INCH = 200
_OTHER_FORMATS = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".dta", ".sav", ".gz", ".zip")


class Report(NamedTuple):
    """What a command has to show."""

    result: Any
    columns: pd.DataFrame | None = None  # the model's, as they were read
    closing: str | None = None  # for standard error


@dataclass(frozen=True, kw_only=True)
class Output:
    """The options for it that the commands share."""

    csv: Annotated[Path | None, Option(metavar="FILE", help="Save the table, with all its digits.")] = None
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the result in a .png, .pdf or .svg file.")
    ] = None
    plot_kind: Annotated[
        str | None, Option(metavar="KIND", help="Which picture; a wrong name lists them.")
    ] = None
    as_json: Annotated[bool, Option("--json", help="Print the table as a list of records.")] = False

    def require_safe(self, inputs: list[Path], predictions: Path | None) -> None:
        """For use before the work, which a bad name would waste."""
        if self.plot_kind is not None and self.plot is None:
            raise ValueError("--plot-kind has no effect without --plot FILE. Give that, or omit it.")
        if self.plot is not None and _format_of(self.plot) not in FigureCanvasBase.get_supported_filetypes():
            raise ValueError(f"--plot {self.plot} cannot be written. Give a .png, .pdf or .svg file.")
        given = {"--csv": self.csv, "--plot": self.plot, "--out": predictions}
        outputs = {flag: path for flag, path in given.items() if path is not None}
        for flag, path in outputs.items():
            if not path.parent.is_dir() or (path.exists() and not path.is_file()):
                raise ValueError(f"{flag} {path} cannot be written. Give a file in a folder that exists.")
            if any(_is_same(path, one) for one in inputs):
                raise ValueError(f"{flag} {path} would overwrite an input. Give another name.")
            if flag != "--plot" and path.suffix.lower() in _OTHER_FORMATS:
                raise ValueError(
                    f"{flag} writes CSV, but {path} is named as another format. Give a .csv file."
                )
        for (flag, path), (other_flag, other) in itertools.combinations(outputs.items(), 2):
            if _is_same(path, other):
                raise ValueError(f"{flag} and {other_flag} are both {path}. Give each a file of its own.")

    def show(self, report: Report, reworded: Callable[[str], str]) -> None:
        """With --json, standard output holds the records alone."""
        result = report.result
        notes = [] if report.columns is None else _notes(report.columns, result)
        if self.as_json:
            print(_as_json(_records(result)))
            seed = getattr(result, "seed", None)
            session.tell(" ".join(notes if seed is None else [*notes, f"Seed {seed}."]))
        else:
            print(result._as_text(reworded))
            for note in notes:
                print(printable(note))
        if self.csv is not None:
            write(self.csv, files.as_csv(_records(result).map(_joined)))
        if self.plot is not None:
            write(self.plot, self._picture(result, _format_of(self.plot)))
        if report.closing is not None:
            session.tell(report.closing)

    def _picture(self, result: Any, file_format: str) -> bytes:
        matplotlib.use("Agg")
        if self.plot_kind is not None and "kind" not in inspect.signature(result.plot).parameters:
            raise ValueError("--plot-kind has no effect, since this result has one picture. Omit it.")
        drawn = result.plot() if self.plot_kind is None else result.plot(kind=self.plot_kind)
        content = io.BytesIO()
        np.ravel(drawn)[0].figure.savefig(content, format=file_format, dpi=_DOTS_PER_INCH)
        return content.getvalue()


def write(path: Path, content: bytes) -> None:
    """Whole or not at all, and through any link."""
    files.write(path.resolve(), content)


def _format_of(path: Path) -> str:
    return path.suffix.removeprefix(".").lower()


def _is_same(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def _notes(data: pd.DataFrame, result: Any) -> list[str]:
    """A result reports any dropped rows itself."""
    factors = [
        f"{name} ({column.nunique()} levels)"
        for name, column in data.items()
        if column.dtype.kind not in "fiub" and name != getattr(result, "response", None)
    ]
    notes = [f"Taken as factors: {', '.join(factors) or 'none'}."]
    if not result.n_dropped:
        notes.append("No rows were dropped.")
    return notes


def _records(result: Any) -> pd.DataFrame:
    frame = result.to_frame()
    return frame.reset_index() if any(frame.index.names) else frame


def _joined(value: Any) -> Any:
    return ", ".join(value) if isinstance(value, tuple) else value


def _as_json(frame: pd.DataFrame) -> str:
    """pandas' own `to_json` would round the numbers, to 15 digits at most."""
    records = frame.to_dict("records")
    return json.dumps([{key: _json_value(value) for key, value in record.items()} for record in records])


def _json_value(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value
