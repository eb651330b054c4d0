"""A study's folder. One run writes it at a time, and every file appears whole or not at all."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from .._simulation.summary import Summary
from . import pieces
from .grid import Cell, digest

FORMAT = 2
RECORD = "run.json"
KEPT = ("replicates", "coefs")
_PIECE = re.compile(r"(\d+)-(\d+)-(\w+)\.npz")
_UNFINISHED = ".partial"
_DESCRIPTION = "description"
_UNORDERED = ("include", "exclude", "terms", "methods")


class Saved(NamedTuple):
    """A piece on disk, which holds the replicates from `start` to `stop`."""

    start: int
    stop: int
    path: Path
    kept: dict[str, str]  # Parquet files, from the folder


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _intact(path: Path) -> bytes | None:
    """A file's name ends in the checksum of its content."""
    content = path.read_bytes() if path.is_file() else None
    return content if content is not None and path.stem.endswith(_checksum(content)) else None


def read_record(path: Path) -> dict[str, Any] | None:
    try:
        record = json.loads((path / RECORD).read_bytes())
        version = int(record["format"])
        int(record["identity"]["seed"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if version > FORMAT:
        raise ValueError(
            f"{path} is in format {version}, and this mcassess reads up to {FORMAT}. Upgrade mcassess."
        )
    return record


def _descriptions(path: Path, cell: str) -> Iterator[dict[str, Any]]:
    for file in sorted(path.glob(f"pieces/{cell}/{_DESCRIPTION}-*.json")):
        if (content := _intact(file)) is not None:
            yield json.loads(content)


def saved_seed(path: Path) -> int | None:
    """That of the work in a folder, if there is any. Each cell has a copy, in case the record is damaged."""
    if (record := read_record(path)) is not None:
        return record["identity"]["seed"]
    for description in _descriptions(path, "*"):
        return description["seed"]
    if any(path.glob("pieces/*/*.npz")):
        raise ValueError(
            f"{path / RECORD} is missing or damaged, so the seed of the saved work is not known. "
            "Give that seed, or another folder."
        )
    return None


def _in_any_order(value: Any, key: str = "") -> Any:
    """Part of an identity, with the lists sorted whose order means nothing."""
    if isinstance(value, dict):
        return {name: _in_any_order(item, name) for name, item in value.items()}
    return sorted(value, key=repr) if key in _UNORDERED and isinstance(value, list) else value


def read_table(path: Path, name: str) -> pd.DataFrame:
    if _intact(path / name) is None:
        raise ValueError(f"{path / name} is missing or damaged. Run the study again, which will restore it.")
    return pd.read_parquet(path / name)


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )


class Folder:
    """Reads and writes the files of one study. `require` comes first."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = read_record(path)
        self.identity: dict[str, Any] = {}

    @classmethod
    @contextlib.contextmanager
    def locked(cls, path: Path) -> Iterator[Self]:
        import filelock

        if path.exists() and not path.is_dir():
            raise ValueError(f"out={str(path)!r} is a file. Give a folder.")
        path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(path / ".lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise ValueError(
                f"Another run is writing to {path}. Wait for it, or give another folder."
            ) from None
        try:
            yield cls(path)
        finally:
            lock.release()

    def require(self, identity: dict[str, Any]) -> None:
        """Refuse a folder that holds anything but this study's work."""
        self.identity = identity
        if self.record is not None:
            saved = self.identity = self.record["identity"]
            for key in sorted(identity.keys() | saved.keys()):
                if _in_any_order(saved.get(key), key) != _in_any_order(identity.get(key), key):
                    was, now = (json.dumps(side.get(key))[:200] for side in (saved, identity))
                    raise ValueError(
                        f"{self.path} holds work done with {key} = {was}, not {now}. Give another folder."
                    )
        elif not (self.path / "pieces").is_dir():
            for name in (RECORD, "summary.csv", "estimators.csv"):
                if (self.path / name).exists():
                    raise ValueError(
                        f"{self.path} holds a {name} that is not a study's. Give another folder."
                    )

    def has_pieces(self, cell: Cell) -> bool:
        return any(self.path.glob(f"pieces/{cell.name}/*.npz"))

    def saved(self, cell: Cell, keep: bool) -> list[Saved]:
        """The cell's pieces that are intact, and have what is to be kept."""
        found = []
        for path in sorted((self.path / "pieces" / cell.name).glob("*.npz")):
            name, content = _PIECE.fullmatch(path.name), _intact(path)
            if name is None or content is None:
                continue
            header = pieces.header_of(content)
            if header["identity"] != digest(self.identity):
                raise ValueError(
                    f"{self.path} holds work for ({cell}) with another seed, procedure or option. "
                    "Give another folder."
                )
            in_place = [header["cell"], header["start"], header["stop"]] == [
                cell.name,
                int(name[1]),
                int(name[2]),
            ]
            if in_place and (
                not keep or (header["kept"] and all(_intact(self.path / f) for f in header["kept"].values()))
            ):
                found.append(Saved(header["start"], header["stop"], path, header["kept"]))
        return found

    def kept_coefs(self, piece: Saved) -> pd.DataFrame | None:
        name = piece.kept.get("coefs")
        return None if name is None or _intact(self.path / name) is None else read_table(self.path, name)

    def description(self, cell: Cell) -> dict[str, Any] | None:
        """Of what the cell's pieces were computed from. Format 1 has none."""
        return next(_descriptions(self.path, cell.name), None)

    def describe(self, cell: Cell, description: dict[str, Any]) -> None:
        description = description | {"seed": self.identity["seed"]}
        if list(_descriptions(self.path, cell.name)) == [description]:
            return
        for earlier in self.path.glob(f"pieces/{cell.name}/{_DESCRIPTION}-*.json"):
            earlier.unlink()
        self._write_checked(f"pieces/{cell.name}/{_DESCRIPTION}", ".json", json.dumps(description).encode())

    def begin(self, record: dict[str, Any]) -> None:
        for path in self.path.glob(f"**/.mcassess*{_UNFINISHED}"):
            path.unlink()
        if self.record is None:
            self._write_record(record)

    def save_piece(
        self,
        cell: Cell,
        start: int,
        stop: int,
        summaries: dict[str, Summary],
        kept: dict[str, pd.DataFrame],
    ) -> dict[str, str]:
        files = {
            kind: self._write_checked(f"{kind}/{cell.name}-{start}-{stop}", ".parquet", frame.to_parquet())
            for kind, frame in kept.items()
        }
        header = {
            "format": FORMAT,
            "identity": digest(self.identity),
            "cell": cell.name,
            "start": start,
            "stop": stop,
        }
        content = pieces.encode(header | {"kept": files}, summaries)
        self._write_checked(f"pieces/{cell.name}/{start}-{stop}", ".npz", content)
        return files

    def finish(self, record: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
        """CSV is for people; `load` reads the same tables from Parquet, which keeps their types."""
        stored = {
            name: self._write_checked(f"tables/{name}", ".parquet", frame.to_parquet())
            for name, frame in tables.items()
        }
        for name in ("summary", "estimators"):
            frame = (
                tables[name]
                .apply(lambda c: c if c.dtype.kind in "fiub" else c.map(_as_text))
                .rename(columns=_as_text)
            )
            self._write(f"{name}.csv", frame.to_csv(index=False).encode())
        self._write_record(record | {"tables": stored})
        for name in set((self.record or {}).get("tables", {}).values()) - set(stored.values()):
            (self.path / "tables" / Path(name).name).unlink(missing_ok=True)

    def _write_record(self, record: dict[str, Any]) -> None:
        self._write(RECORD, json.dumps({"format": FORMAT, **record}, indent=1).encode())

    def _write_checked(self, stem: str, suffix: str, content: bytes) -> str:
        name = f"{stem}-{_checksum(content)}{suffix}"
        self._write(name, content)
        return name

    def _write(self, name: str, content: bytes) -> None:
        path = self.path / name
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
