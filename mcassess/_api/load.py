"""`load`."""

import functools
import os
from pathlib import Path

import pandas as pd

from .._results.cell_tables import joined
from .._results.study import Study
from .._studies.folder import RECORD, read_record, read_table


def load(path: str | os.PathLike) -> Study:
    """Open the folder of a finished study."""
    folder = Path(path).absolute()
    record = read_record(folder)
    if record is None and (folder / RECORD).exists():
        raise ValueError(f"{folder / RECORD} is damaged. Run the study again, which will restore it.")
    if record is None or "tables" not in record:
        problem = "no readable study" if record is None else "a study that has not finished"
        raise ValueError(
            f"{path} holds {problem}. Run the study with this folder as out; it resumes what is there."
        )
    found = {name: read_table(folder, file) for name, file in record["tables"].items()}
    kept = functools.partial(_read_kept, folder, record["kept"])
    return Study(
        cells=found["cells"],
        record=record,
        _summary=found["summary"],
        _estimators=found["estimators"],
        _kept=kept,
    )


def _read_kept(folder: Path, files: dict[str, list[str]] | None, kind: str) -> pd.DataFrame | None:
    return None if files is None else joined([read_table(folder, name) for name in files[kind]])
