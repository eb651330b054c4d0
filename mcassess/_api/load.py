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
    """Open a finished study that was saved by `study(..., out=path)`, without running anything.

    Args:
        path: The study's folder.

    Returns:
        The `Study`. It has all its tables, but cannot `replay`, since the truth is not saved.

    Examples:
        >>> import mcassess as mca
        >>> def truth(n):
        ...     return mca.Truth.gaussian(n, [2, -1, 0])
        >>> saved = mca.study(truth, {"n": [20, 80]}, n_replicates=100, out="my_study", seed=1)
        >>> mca.load("my_study").table().equals(saved.table())
        True
    """
    folder = Path(path).absolute()
    record = finished_record(folder, as_given=path)
    frames = {name: read_table(folder / file) for name, file in record["tables"].items()}
    return Study._of(record, frames, functools.partial(_read_kept, folder, record["kept"]))


def _read_kept(folder: Path, files: dict[str, list[str]] | None, kind: str) -> pd.DataFrame | None:
    if files is None:
        return None
    return joined([read_table(folder / name) for name in files[kind]])
