"""Copy a function together with the present values of the variables that it reads."""

import copy
import dis
import functools
import numbers
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
lazy import jax

_MODULE_NAMES = ("__builtins__", "__name__", "__package__")
_LIBRARIES = ("jax", "numpy", "math", "functools")


class Snapshot(NamedTuple):
    """Being new, the copy is pickled by value, and is unknown to JAX's caches of earlier traces.

    It is `whole` if it shares nothing with the user's program: no object, no helper that could not be
    copied, and no variable that it might set.
    """

    function: Callable
    whole: bool


def snapshot(function: Callable) -> Snapshot:
    """Its helpers in the same module are copied too, and so are arrays, lists and dictionaries."""
    copier = _Copier()
    return Snapshot(copier.copied(function), copier.whole)


def _steps(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of the functions within it too."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _steps(constant)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _sets_or_imports(step: dis.Instruction, code: types.CodeType) -> bool:
    if step.opname == "STORE_DEREF":
        return step.argval in code.co_freevars
    if step.opname == "IMPORT_NAME":
        return not _is_library(step.argval)
    return step.opname in ("STORE_GLOBAL", "STORE_ATTR")


def _is_from_library(value: Any) -> bool:
    """A library's module, or something that it defines. jax.grad(f) is neither."""
    if isinstance(value, types.ModuleType):
        return _is_library(value.__name__)
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    name = getattr(value, "__name__", "")
    return module is not None and _is_from_library(module) and getattr(module, name, None) is value


class _Copier:
    """Copies one function, and notes whether the copy is `whole`."""

    def __init__(self) -> None:
        self._copies: dict[int, Any] = {}
        self._home: str | None = None
        self.whole = True

    def copied(self, value: Any) -> Any:
        if isinstance(value, numbers.Number | str | jax.Array | None) or _is_from_library(value):
            return value
        if type(value) is tuple:
            return tuple(map(self.copied, value))
        if type(value) is np.ndarray and value.dtype != object:
            return value.copy()
        if type(value) is functools.partial:
            function = self.copied(value.func)
            return functools.partial(
                function, *self.copied(value.args), **self._copied_values(value.keywords)
            )
        if isinstance(value, types.MethodType):
            return types.MethodType(self.copied(value.__func__), self.copied(value.__self__))
        function = getattr(value, "__wrapped__", None) if isinstance(value, jax.stages.Wrapped) else value
        if isinstance(function, types.FunctionType) and self._is_at_home(function):
            return self._copies.get(id(function)) or self._copied_function(function)
        self.whole = False
        return copy.copy(value) if type(value) in (list, dict) else value

    def _copied_values(self, named: dict[str, Any]) -> dict[str, Any]:
        return {name: self.copied(value) for name, value in named.items()}

    def _is_at_home(self, function: types.FunctionType) -> bool:
        """Home is the module of the first function that is not JAX's."""
        module = function.__globals__.get("__name__", "")
        if self._home is None and module.partition(".")[0] != "jax":
            self._home = module
        return module == self._home

    def _copied_function(self, function: types.FunctionType) -> types.FunctionType:
        """Enters the copy before filling it in, since functions may refer to each other."""
        code = function.__code__
        originals = function.__globals__
        cells = tuple(types.CellType() for _ in function.__closure__ or ())
        variables = {name: originals[name] for name in _MODULE_NAMES if name in originals}
        new = types.FunctionType(code, variables, function.__name__, None, cells)
        self._copies[id(function)] = new
        steps = list(_steps(code))
        if any(_sets_or_imports(step, code) for step in steps):
            self.whole = False

        new.__defaults__ = self.copied(function.__defaults__)
        new.__kwdefaults__ = self._copied_values(function.__kwdefaults__ or {})
        new.__dict__.update(self._copied_values(function.__dict__))
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        for name in sorted(originals if "globals" in names else names & originals.keys()):
            variables[name] = self.copied(originals[name])
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            if original != types.CellType():  # a cell is empty until its variable is assigned
                cell.cell_contents = self.copied(original.cell_contents)
        return new
