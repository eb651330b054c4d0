"""Take a piece of work apart into its structure, for which a kernel is compiled, and its numbers.

The numbers are the arrays of floats and of keys, every `Constant`, and the floats of dataclasses that do
not compare by value. All else is structure, such as a size, a name, or an array of flags or of indices.
Only a dataclass's fields are kept, not what it has cached. Objects that are shared stay shared.
"""

import dataclasses
import functools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._basics.shapes import Array
from .constant import Constant
from .kernel import KernelCode

_PLAIN = (str, int, float, type(None))


class _Node(NamedTuple):
    """One object. `kind` is its class, or else one of the words that `_Assembler` knows."""

    kind: Any
    detail: Hashable = None
    parts: tuple[_Node, ...] = ()


@dataclass(frozen=True)
class Skeleton:
    """Equal ones trace to the same kernel."""

    root: _Node

    @cached_property
    def _hash(self) -> int:
        return hash(self.root)

    def __hash__(self) -> int:
        return self._hash

    def filled(self, numbers: list[Array]) -> Any:
        """A copy of the work, with these in place of its numbers."""
        return _Assembler(iter(numbers)).build(self.root)


def taken_apart(work: Any) -> tuple[Skeleton, list[Array]]:
    dissector = _Dissector()
    return Skeleton(dissector.node(work)), dissector.numbers


@dataclass
class _Dissector:
    """Visits objects depth first."""

    numbers: list[Array] = field(default_factory=list)
    seen: dict[int, int] = field(default_factory=dict)  # each dataclass's place in the order of completion

    def node(self, value: Any) -> _Node:
        if isinstance(value, KernelCode | np.generic):
            return _Node("as it is", value)
        if isinstance(value, np.ndarray) and value.dtype not in (np.float64, np.uint64):
            return _Node("array", (value.dtype.str, value.shape, value.tobytes()))
        if isinstance(value, Constant) or hasattr(value, "dtype"):
            return self._number(value)
        if dataclasses.is_dataclass(value):
            return self._dataclass(value)
        if isinstance(value, functools.partial):
            return _Node("partial", value.func, self._nodes(value.args))
        if isinstance(value, dict):
            return _Node(dict, tuple(value), self._nodes(value.values()))
        if type(value) is tuple and all(isinstance(item, _PLAIN) for item in value):
            return _Node("as it is", value)
        if isinstance(value, list | tuple):
            return _Node(type(value), None, self._nodes(value))
        return _Node("as it is", value)

    def _nodes(self, values: Any) -> tuple[_Node, ...]:
        return tuple(self.node(value) for value in values)

    def _number(self, value: Any) -> _Node:
        self.numbers.append(value)
        return _Node("number")

    def _dataclass(self, value: Any) -> _Node:
        if id(value) in self.seen:
            return _Node("shared", self.seen[id(value)])
        by_value = value.__dataclass_params__.eq
        names = tuple(one.name for one in dataclasses.fields(value))
        parts = []
        for name in names:
            part = getattr(value, name)
            is_number = isinstance(part, float) and not by_value
            parts.append(self._number(np.asarray(part)) if is_number else self.node(part))
        self.seen[id(value)] = len(self.seen)
        return _Node(type(value), names, tuple(parts))


@dataclass
class _Assembler:
    """Makes objects in the order in which they were visited."""

    numbers: Iterator[Array]
    made: list[Any] = field(default_factory=list)

    def build(self, node: _Node) -> Any:
        kind: Any = node.kind
        detail: Any = node.detail
        parts = [self.build(part) for part in node.parts]
        if kind == "as it is":
            return detail
        if kind == "number":
            return next(self.numbers)
        if kind == "array":
            dtype, shape, content = detail
            return np.frombuffer(content, dtype).reshape(shape)
        if kind == "shared":
            return self.made[detail]
        if kind == "partial":
            return functools.partial(detail, *parts)
        if kind in (list, tuple):
            return kind(parts)
        if issubclass(kind, tuple):  # a named one
            return kind(*parts)
        built = kind(**dict(zip(detail, parts, strict=True)))
        if kind is not dict:
            self.made.append(built)
        return built
