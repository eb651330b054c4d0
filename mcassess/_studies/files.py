"""Files that appear whole or not at all, and whose damage is noticed.

A checked file's name ends in the checksum of its content.
"""

import hashlib
import os
from pathlib import Path
from typing import Any

import pandas as pd

from .._engine.workarounds import in_arrows_memory

_UNFINISHED = ".partial"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".mcassess-{path.name}{_UNFINISHED}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_unfinished(folder: Path) -> None:
    """A run that is killed leaves them behind."""
    for path in folder.glob(f"**/.mcassess*{_UNFINISHED}"):
        path.unlink()


def write_checked(folder: Path, stem: str, suffix: str, content: bytes) -> str:
    """Gives the file's name, from the folder."""
    name = f"{stem}-{_checksum(content)}{suffix}"
    write(folder / name, content)
    return name


def read_checked(path: Path) -> bytes | None:
    """None if the file is missing or damaged."""
    if not path.is_file():
        return None
    content = path.read_bytes()
    return content if path.stem.endswith(_checksum(content)) else None


def is_intact(path: Path) -> bool:
    return read_checked(path) is not None


def write_table(folder: Path, stem: str, frame: pd.DataFrame) -> str:
    return write_checked(folder, stem, ".parquet", frame.to_parquet())


def read_table(path: Path) -> pd.DataFrame:
    content = read_checked(path)
    if content is None:
        raise ValueError(f"{path} is missing or damaged. Run the study again, which will restore it.")
    return pd.read_parquet(in_arrows_memory(content))


def as_csv(frame: pd.DataFrame) -> bytes:
    frame = frame.apply(lambda column: column if column.dtype.kind in "fiub" else column.map(as_text))
    return frame.rename(columns=as_text).to_csv(index=False).encode()


def as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
