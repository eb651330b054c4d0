"""Compute something once for each object, such as a block, so that procedures and methods can share it."""

import functools
from collections.abc import Callable
from typing import Any, cast

import numpy as np


class Remembering:
    """A dataclass that keeps what is computed from it, but sends another process its fields alone."""

    def __getstate__(self) -> dict:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}  # type: ignore[attr-defined]


def remembered[Function: Callable](function: Function) -> Function:
    """Like `functools.cache`, but the first argument holds the results, which thus go when it does.

    Other arguments are hashable, or small arrays. A result must not refer to the first argument: the
    cycle would keep both in memory.
    """

    @functools.wraps(function)
    def call(owner: Remembering, *arguments: Any) -> Any:
        results = owner.__dict__.setdefault("_remembered", {})
        key = function, *map(_as_key, arguments)
        if key not in results:
            results[key] = function(owner, *arguments), arguments  # which keeps their identities unique
        return results[key][0]

    return cast(Function, call)


def _as_key(argument: Any) -> Any:
    """An array that is being traced has no value yet, and is known by its identity."""
    if isinstance(argument, np.ndarray):
        return argument.tobytes()
    return id(argument) if hasattr(argument, "dtype") else argument
