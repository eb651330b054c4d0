"""A study's folder: its lock, its record and its final tables."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
lazy import filelock

from . import files
from .cell_store import CellStore, descriptions
from .grid import Cell
from .identity import first_difference, with_only
from .pieces import FORMAT

_RECORD = "run.json"
_CSV_FILES = {
    name: f"{name}.csv"
    for name in ("summary", "estimators", "relative_errors", "coefficients", "differences")
}
_IN_EVERY_FORMAT = ("summary", "estimators")


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other runs from writing to it."""
    if path.exists() and not path.is_dir():
        raise ValueError(f"out={str(path)!r} is a file. Give a folder.")
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(f"Another run is writing to {path}. Wait for it, or give another folder.") from None
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class Folder:
    """The folder of one study, for a run that holds its lock."""

    path: Path
    identity: dict[str, Any]  # as the saved pieces have it
    earlier_record: dict[str, Any] | None

    @classmethod
    def of(cls, path: Path, identity: dict[str, Any]) -> Self:
        """Refuses a folder that holds anything but this study's work, or that of some of its procedures."""
        record = _read_record(path)
        if record is None:
            _require_nothing_foreign(path)
            return cls(path, identity, None)
        saved = record["identity"]
        key = first_difference(saved, with_only(identity, saved["procedures"]))
        if key is not None:
            was = json.dumps(saved.get(key))[:200]
            now = json.dumps(identity.get(key))[:200]
            raise ValueError(f"{path} holds work done with {key} = {was}, not {now}. Give another folder.")
        return cls(path, saved | {"procedures": identity["procedures"] | saved["procedures"]}, record)

    def store(self, cell: Cell) -> CellStore:
        recorded = None if self.earlier_record is None else self.earlier_record["identity"]["procedures"]
        return CellStore(self.path, self.identity, cell, recorded)

    def begin(self, record: dict[str, Any]) -> None:
        """An earlier record stays until `finish`, so that its study can still be loaded."""
        files.remove_unfinished(self.path)
        if self.earlier_record is None:
            self._write_record(record)

    def finish(
        self, record: dict[str, Any], tables: dict[str, pd.DataFrame], kept: dict[str, list[str]]
    ) -> None:
        """CSV is for people; `load` reads the same tables from Parquet, which keeps their types."""
        stored = {
            name: files.write_table(self.path, f"tables/{name}", frame) for name, frame in tables.items()
        }
        as_csv = [name for name in _CSV_FILES if len(tables[name]) and not self._is_a_users(name)]
        for name in as_csv:
            files.write(self.path / _CSV_FILES[name], files.as_csv(tables[name]))
        self._write_record(record | {"kept": kept or None, "tables": stored, "csv_files": as_csv})
        if self.earlier_record is not None:
            for file in self.earlier_record.get("tables", {}).values():
                if file not in stored.values():
                    (self.path / "tables" / Path(file).name).unlink(missing_ok=True)

    def _is_a_users(self, table: str) -> bool:
        """A study that was finished without that table did not write the CSV file of its name."""
        earlier = (self.earlier_record or {}).get("csv_files", _IN_EVERY_FORMAT)
        is_finished = "tables" in (self.earlier_record or {})
        return is_finished and table not in earlier and (self.path / _CSV_FILES[table]).exists()

    def _write_record(self, record: dict[str, Any]) -> None:
        files.write(self.path / _RECORD, json.dumps({"format": FORMAT, **record}, indent=1).encode())


def finished_record(path: Path, as_given: object) -> dict[str, Any]:
    """Refuses a folder without a finished study, naming it `as_given`."""
    record = _read_record(path)
    if record is None and (path / _RECORD).exists():
        raise ValueError(f"{path / _RECORD} is damaged. Run the study again, which will restore it.")
    if record is None or "tables" not in record:
        problem = "no readable study" if record is None else "a study that has not finished"
        raise ValueError(
            f"{as_given} holds {problem}. Run the study with this folder as out; it resumes what is there."
        )
    return record


def saved_seed(path: Path) -> int | None:
    """That of the work in a folder, if there is any. Each cell has a copy, in case the record is damaged."""
    record = _read_record(path)
    if record is not None:
        return record["identity"]["seed"]
    description = next(descriptions(path), None)
    if description is not None:
        return description["seed"]
    if any(path.glob("pieces/*/*.npz")):
        raise ValueError(
            f"{path / _RECORD} is missing or damaged, so the seed of the saved work is not known. "
            "Give that seed, or another folder."
        )
    return None


def _read_record(path: Path) -> dict[str, Any] | None:
    """None if it is missing or damaged."""
    try:
        record = json.loads((path / _RECORD).read_bytes())
        version = int(record["format"])
        int(record["identity"]["seed"])  # a record without a seed is of no use
    except OSError, ValueError, KeyError, TypeError:
        return None
    if version > FORMAT:
        raise ValueError(
            f"{path} is in format {version}, and this mcassess reads up to {FORMAT}. Upgrade mcassess."
        )
    return record


def _require_nothing_foreign(path: Path) -> None:
    """With neither a record nor pieces, a file that a study would overwrite is someone else's."""
    if (path / "pieces").is_dir():
        return
    for name in (_RECORD, *_CSV_FILES.values()):
        if (path / name).exists():
            raise ValueError(f"{path} holds a {name} that is not a study's. Give another folder.")
