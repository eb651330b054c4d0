"""Compute something once for each object, such as a block, so that procedures and methods can share it."""

import functools
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import numpy as np

Value = TypeVar("Value")


class cached_property(Generic[Value]):
    """`functools.cached_property` without its lock.

    Under Python 3.11 all instances of a class share that lock, so threads would fit one block at a time:
    https://github.com/python/cpython/issues/87634. This goes with Python 3.11.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        # Threads that compute it at the same time all get the value that was stored first.
        return instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))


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
