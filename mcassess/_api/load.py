"""`load`."""

import functools
import os
from pathlib import Path

import pandas as pd

from .._results.cell_tables import joined
from .._results.study import Study
from .._studies.files import read_table
from .._studies.folder import finished_record


def load(path: str | os.PathLike) -> Study:
    """Open the folder of a finished study."""
    folder = Path(path).absolute()
    record = finished_record(folder, as_given=path)
    frames = {name: read_table(folder / file) for name, file in record["tables"].items()}
    return Study._of(record, frames, functools.partial(_read_kept, folder, record["kept"]))


def _read_kept(folder: Path, files: dict[str, list[str]] | None, kind: str) -> pd.DataFrame | None:
    if files is None:
        return None
    return joined([read_table(folder / name) for name in files[kind]])
