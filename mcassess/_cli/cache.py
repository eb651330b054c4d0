"""The folder in which the commands keep compiled kernels from one run to the next."""

import contextlib
import os
import re
import stat
import warnings
from pathlib import Path
from typing import Any

_CACHE_BYTES = 200 << 20
_UNREADABLE = r"Error reading persistent compilation cache entry for '(\w+)"


def use_compilation_cache() -> None:
    """Through the environment, which JAX reads if it is ever imported, and which workers inherit."""
    folder = _private_folder()
    if folder is None or "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(_CACHE_BYTES)
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


def _private_folder() -> Path | None:
    """Whoever can write to the cache can run code, so a folder that others can reach is not used."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mcassess"
        folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
        status = folder.lstat()
    except OSError, RuntimeError:  # the second is for a user without a home
        return None
    if os.name == "posix":
        open_to_others = status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
        if open_to_others or status.st_uid != os.getuid():
            return None
    return folder if os.access(folder, os.W_OK) else None


def repair_damaged_entries() -> None:
    """JAX warns of an entry that it cannot read and compiles again, but never overwrites one.

    So the warning deletes that kernel's entries instead of being shown, and JAX stores a new one.
    """
    show = warnings.showwarning

    def show_or_repair(message: Any, *details: Any, **more_details: Any) -> None:
        unreadable = re.match(_UNREADABLE, str(message))
        folder = os.environ.get("JAX_COMPILATION_CACHE_DIR")
        if unreadable is None or folder is None:
            show(message, *details, **more_details)
            return
        for entry in Path(folder).glob(f"{unreadable[1]}-*-cache"):
            with contextlib.suppress(OSError):
                entry.unlink()

    warnings.showwarning = show_or_repair
    warnings.filterwarnings("always", _UNREADABLE)
