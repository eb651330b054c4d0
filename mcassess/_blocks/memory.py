"""Work that several procedures and methods share, done once for each block."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable)


class Remembering:
    """A dataclass that keeps what is computed from it, but sends another process its fields alone."""

    def __getstate__(self) -> dict:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}  # type: ignore[attr-defined]


def remembered(function: Function) -> Function:
    """Like `functools.cache`, but the first argument holds the results, which thus go when it does.

    Other arguments are hashable, or small arrays. A result must not refer to the first argument: the
    cycle would keep both in memory.
    """

    @functools.wraps(function)
    def call(owner: Remembering, *arguments: Any) -> Any:
        results = owner.__dict__.setdefault("_remembered", {})
        key = function, *(part.tobytes() if isinstance(part, np.ndarray) else part for part in arguments)
        if key not in results:
            results[key] = function(owner, *arguments)
        return results[key]

    return cast(Function, call)
