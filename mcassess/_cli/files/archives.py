"""A file's bytes, out of whatever compresses them."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..._basics import checks
from .refusal import Refusal

_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}


@dataclass(frozen=True)
class Unpacked:
    """The content of a table's file, and the suffix that tells its format."""

    path: Path  # as the user gave it, for messages
    content: bytes
    suffix: str


def unpack(path: Path, table_suffixes: Collection[str]) -> Unpacked:
    """In a zip file, a member with one of those suffixes is preferred to others, such as a README."""
    suffix = path.suffix.lower()
    if suffix in _DECOMPRESSORS:
        decompress = _DECOMPRESSORS[suffix]
        return Unpacked(path, decompress(path.read_bytes()), _suffix(path.stem))
    if suffix != ".zip":
        return Unpacked(path, path.read_bytes(), suffix)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not _is_clutter(name)]
        names = [name for name in names if _suffix(name) in table_suffixes] or names
        if len(names) != 1:
            raise Refusal(
                f"{path} must hold one table, but holds {checks.brief(names)}. Unzip it, and give one file."
            )
        return Unpacked(path, archive.read(names[0]), _suffix(names[0]))


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _is_clutter(name: str) -> bool:
    """Folders, hidden files, and what macOS adds."""
    member = PurePosixPath(name)
    return name.endswith("/") or member.name.startswith(".") or "__MACOSX" in member.parts
