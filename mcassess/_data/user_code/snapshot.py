"""Copy a function together with the present values of the variables that it reads."""

import functools
import types
from collections.abc import Callable
from typing import Any

_MODULE_NAMES = ("__builtins__", "__name__", "__package__")


def snapshot(function: Callable) -> Callable:
    """Its helpers in the same module are copied too. Objects that it reads are shared, not copied.

    Being new, the copy is pickled by value, and is unknown to JAX's caches of earlier traces.
    """
    return _snapshot(function, {}, None)


def _names_read(code: types.CodeType) -> set[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return set(code.co_names).union(*map(_names_read, inner))


def _snapshot(value: Any, copies: dict[int, Any], home: str | None) -> Any:
    import jax

    if isinstance(value, functools.partial):
        return functools.partial(_snapshot(value.func, copies, home), *value.args, **value.keywords)
    function = getattr(value, "__wrapped__", None) if isinstance(value, jax.stages.Wrapped) else value
    if not isinstance(function, types.FunctionType):
        return value
    module = function.__globals__.get("__name__", "")
    if module.partition(".")[0] == "jax" or home not in (None, module):
        return value
    if id(function) not in copies:
        _copy(function, copies, module)
    return copies[id(function)]


def _copy(function: types.FunctionType, copies: dict[int, Any], module: str) -> None:
    """Enters the copy before filling it in, since functions may refer to each other."""
    cells = tuple(types.CellType() for _ in function.__closure__ or ())
    variables = {name: function.__globals__[name] for name in _MODULE_NAMES if name in function.__globals__}
    copy = types.FunctionType(function.__code__, variables, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__dict__.update(function.__dict__)
    copies[id(function)] = copy
    names = _names_read(function.__code__)
    for name in sorted(function.__globals__ if "globals" in names else names & function.__globals__.keys()):
        variables[name] = _snapshot(function.__globals__[name], copies, module)
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        if original != types.CellType():  # a cell is empty until its variable is assigned
            cell.cell_contents = _snapshot(original.cell_contents, copies, module)
