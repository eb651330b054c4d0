"""Has jaxtyping check the shapes in each kernel's annotations, at every call and every trace."""

import functools
import gc
import inspect
import typing
from typing import Annotated, Any

import jaxtyping

import mcassess  # noqa: F401
from mcassess._engine.kernel import Kernel


def _array_type(annotation):
    """jaxtyping's type for `Annotated[Array, "G n C"]`, also where that may be None."""
    for option in (annotation, *typing.get_args(annotation)):
        option = option.__value__ if isinstance(option, typing.TypeAliasType) else option
        if typing.get_origin(option) is Annotated:
            return jaxtyping.Shaped[Any, option.__metadata__[0]]
    return None


def _result_types(annotation):
    """One for each result."""
    is_tuple = typing.get_origin(annotation) is tuple
    return [_array_type(part) for part in (typing.get_args(annotation) if is_tuple else [annotation])]


def with_checks(function):
    signature = inspect.signature(function)
    names = list(signature.parameters)
    argument_types = [_array_type(parameter.annotation) for parameter in signature.parameters.values()]
    result_types = _result_types(signature.return_annotation)

    def require(name, value, expected):
        if expected is not None and value is not None and not isinstance(value, expected):
            raise TypeError(
                f"{function.__name__}: {name} has shape {value.shape}, which does not fit {expected}."
            )

    @functools.wraps(function)
    def checked(*arguments, **constants):
        result = function(*arguments, **constants)
        with jaxtyping.jaxtyped("context"):
            for name, value, expected in zip(names, arguments, argument_types, strict=False):
                require(name, value, expected)
            for value, expected in zip(
                result if len(result_types) > 1 else [result], result_types, strict=True
            ):
                require("a result", value, expected)
        return result

    return checked


def kernels():
    return [found for found in gc.get_objects() if type(found) is Kernel]


def check_every_kernel():
    for kernel in kernels():
        kernel.function = with_checks(kernel.function)
