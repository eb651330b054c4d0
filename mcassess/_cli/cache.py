"""The folder in which the commands keep compiled kernels from one run to the next."""

import contextlib
import os
import re
import warnings
from pathlib import Path
from typing import Any

_CACHE_BYTES = 200 << 20
_UNREADABLE = r"Error reading persistent compilation cache entry for '(\w+)"


def use_compilation_cache() -> None:
    """Whoever can write to the cache can run code, so a folder that others can reach is not used."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mcassess"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.lstat()
    except (OSError, RuntimeError):
        return
    private = not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o077)
    if private and os.access(folder, os.W_OK) and "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(_CACHE_BYTES)
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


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
