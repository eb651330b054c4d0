"""Attributes that are computed when they are first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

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
