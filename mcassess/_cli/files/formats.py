"""Choose a file's reader by the end of its name."""

from pathlib import Path

from . import archives, delimited, typed, workbooks
from .contents import Contents
from .marks import Marks
from .refusal import Refusal

_TABLE_SUFFIXES = (*typed.SUFFIXES, *workbooks.SUFFIXES, *delimited.SUFFIXES)


def read(path: Path, sheet: str | None, has_header: bool, marks: Marks) -> Contents:
    """`marks` has what is known of the decimal mark beforehand."""
    if not path.is_file():
        raise Refusal(f"There is no file {path}. Check the path.")
    try:
        file = archives.unpack(path, _TABLE_SUFFIXES)
        if file.suffix in typed.SUFFIXES:
            return typed.read(file, marks)
        if file.suffix in workbooks.SUFFIXES:
            return workbooks.read(file, sheet, has_header, marks)
        return delimited.read(file, has_header, marks)
    except Refusal:
        raise
    except Exception as error:  # each reader has errors of its own for a file that is not what it seems
        raise Refusal(
            f"{path} cannot be read as a {path.suffix or 'text'} file: {str(error).rstrip('.')}. "
            "Check that it is whole, and that its name tells its format."
        ) from error
