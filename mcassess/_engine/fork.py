"""Answer a call that needs JAX in a process that was forked after JAX had started.

Such a process runs everything else under NumPy. A call with a user's JAX function is sent whole to
a new interpreter.
"""

import contextvars
import functools
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from .._basics import checks
from . import runtime
from .options import OPTIONS, holding

_WITHIN_A_CALL: contextvars.ContextVar[bool] = contextvars.ContextVar("within_a_call", default=False)
_SCRIPT = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import answer; answer(sys.argv[1])"


class _Answer(NamedTuple):
    """What a call gave or raised, and the warnings on the way."""

    result: Any
    error: Exception | None
    warnings: list[str]


def survives_fork[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For every public call that may run a user's JAX function."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if runtime.can_compile() or _WITHIN_A_CALL.get():
            return function(*arguments, **keywords)
        try:
            with holding(_WITHIN_A_CALL, True):
                return function(*arguments, **keywords)
        except runtime.JaxLostInFork:
            return _in_new_interpreter(functools.partial(call, *arguments, **keywords))

    return call


def _in_new_interpreter(call: Callable) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "call")
        file.write_bytes(cloudpickle.dumps((call, OPTIONS.get().for_another_process())))
        subprocess.run([sys.executable, "-c", _SCRIPT, file, *sys.path], check=True)
        found: _Answer = pickle.loads(file.read_bytes())
    for message in found.warnings:
        checks.warn(message)
    if found.error is not None:
        raise found.error
    return found.result


def answer(path: str) -> None:
    """In the new interpreter: replace the call in that file by its answer."""
    call, settings = pickle.loads(Path(path).read_bytes())
    result = error = None
    with warnings.catch_warnings(record=True) as caught, holding(OPTIONS, settings):
        try:
            result = call()
        except Exception as raised:
            error = raised
    messages = [str(warning.message) for warning in caught]
    Path(path).write_bytes(cloudpickle.dumps(_Answer(result, error, messages)))
