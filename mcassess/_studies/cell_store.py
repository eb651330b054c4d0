"""One cell's files in a study's folder: its pieces, their kept rows, and what they were computed from."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .._simulation.summary import Summary
from . import files, pieces
from .grid import Cell
from .identity import digest, with_only

_PIECE = re.compile(r"(?P<start>\d+)-(?P<stop>\d+)-\w+\.npz")
_DESCRIPTION = "description"


class Saved(NamedTuple):
    """A piece on disk, which holds the replicates from `start` to `stop`."""

    start: int
    stop: int
    n_procedures: int  # so that, of pieces with the same replicates, the fullest sorts last
    procedures: tuple[str, ...]
    path: Path
    kept: dict[str, str]  # Parquet files, from the folder

    def summaries(self) -> dict[str, Summary]:
        return pieces.decode(self.path.read_bytes())


@dataclass(frozen=True)
class CellStore:
    """Reads and writes the files of one cell of the study with that `identity`."""

    folder: Path
    identity: dict[str, Any]
    cell: Cell
    recorded: Collection[str] | None  # the procedures in the folder's record, if it has one

    @property
    def _directory(self) -> str:
        return f"pieces/{self.cell.name}"

    def saved(self, keep: bool) -> list[Saved]:
        """In order, the pieces that are intact; with `keep`, only those whose kept rows are too."""
        found = []
        for path in self.folder.glob(f"{self._directory}/*.npz"):
            piece = self._piece_at(path)
            if piece is not None and (not keep or self._has_kept_rows(piece)):
                found.append(piece)
        return sorted(found)

    def _piece_at(self, path: Path) -> Saved | None:
        """None if the file is damaged, or has been moved or renamed."""
        name = _PIECE.fullmatch(path.name)
        content = files.read_checked(path)
        if name is None or content is None:
            return None
        header = pieces.header_of(content)
        procedures = tuple(key for key in header["procedures"] if key in self.identity["procedures"])
        if header["identity"] != digest(with_only(self.identity, procedures)):
            if self._is_of_an_unfinished_addition(header):
                return None
            raise ValueError(
                f"{self.folder} holds work for ({self.cell}) with another seed, procedure or option. "
                "Give another folder."
            )
        start = int(name["start"])
        stop = int(name["stop"])
        if header["cell"] != self.cell.name or header["start"] != start or header["stop"] != stop:
            return None
        return Saved(start, stop, len(procedures), procedures, path, header["kept"])

    def _is_of_an_unfinished_addition(self, header: dict[str, Any]) -> bool:
        """A run added a procedure and was stopped, and this run has another or none in its place."""
        return self.recorded is not None and any(
            name not in self.recorded for name in header.get("added", ())
        )

    def _has_kept_rows(self, piece: Saved) -> bool:
        return bool(piece.kept) and all(files.is_intact(self.folder / name) for name in piece.kept.values())

    def kept_rows(self, piece: Saved, kind: str) -> pd.DataFrame | None:
        name = piece.kept.get(kind)
        if name is None or not files.is_intact(self.folder / name):
            return None
        return files.read_table(self.folder / name)

    def save(
        self, start: int, stop: int, summaries: dict[str, Summary], kept: dict[str, pd.DataFrame]
    ) -> dict[str, str]:
        """Write a piece, and give the names of the files that hold its `kept` rows."""
        names = {
            kind: files.write_table(self.folder, f"{kind}/{self.cell.name}-{start}-{stop}", frame)
            for kind, frame in kept.items()
        }
        header = {
            "format": pieces.FORMAT,
            "identity": digest(self.identity),
            "cell": self.cell.name,
            "start": start,
            "stop": stop,
            "kept": names,
            "added": [name for name in self.identity["procedures"] if name not in (self.recorded or [name])],
        }
        content = pieces.encode(header, summaries)
        files.write_checked(self.folder, f"{self._directory}/{start}-{stop}", ".npz", content)
        return names

    def description(self) -> dict[str, Any] | None:
        """Of what the pieces were computed from. Format 1 has none."""
        return next(descriptions(self.folder, self.cell.name), None)

    def describe(self, description: dict[str, Any]) -> None:
        description = description | {"seed": self.identity["seed"]}
        if list(descriptions(self.folder, self.cell.name)) == [description]:
            return
        stem = f"{self._directory}/{_DESCRIPTION}"
        for earlier in self.folder.glob(f"{stem}-*.json"):
            earlier.unlink()
        files.write_checked(self.folder, stem, ".json", json.dumps(description).encode())


def descriptions(folder: Path, cell_name: str = "*") -> Iterator[dict[str, Any]]:
    """Those that are intact; by default, of every cell."""
    for path in sorted(folder.glob(f"pieces/{cell_name}/{_DESCRIPTION}-*.json")):
        content = files.read_checked(path)
        if content is not None:
            yield json.loads(content)
