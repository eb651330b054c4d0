"""The version of mcassess, and of what it runs on."""

import functools
import importlib.metadata

__version__ = "0.1.0"


@functools.cache
def version_of(package: str) -> str:
    """A checkout that was never installed has no metadata of its own."""
    return __version__ if package == "mcassess" else importlib.metadata.version(package)
