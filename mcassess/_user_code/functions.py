"""Users' JAX functions, as they are when a call starts.

A function may read variables outside itself, and tracing builds their values into the compiled
code. So compiled code is known by what the function computes, never by which function it is.
"""

import contextlib
import functools
import pickle
import secrets
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import cloudpickle
import numpy as np
lazy import jax

from .._basics import checks
from .._engine import random
from .._engine.kernel import tracing_settings
from .digest import digest_of
from .retracing import afresh
from .snapshot import snapshot


class Key:
    """Stands for a random key among a function's example arguments."""


def example(*shape: int) -> Any:
    """Stands for a float64 array among them."""
    return jax.ShapeDtypeStruct(shape, np.float64)


class UserFunction:
    """A function and the name of the argument that it was given as. It pickles, even as a lambda."""

    def __init__(self, name: str, function: Callable) -> None:
        if not callable(function):
            raise ValueError(f"{name}={checks.brief(function)} is not allowed: give a JAX function.")
        self.name = name
        self.function = function

    def now(self, *examples: Any) -> Program:
        """With its variables at their present values. Examples that are ints or shapes are static."""
        copy = snapshot(self.function)
        if not copy.whole:
            # A fit may set a variable for its predict to read, so the original runs before it is copied.
            Program(self.name, self.function, examples, retrace=False).traced_now()
            copy = snapshot(self.function)
        return Program(self.name, copy.function, examples, retrace=not copy.whole).traced_now()

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", "function")

    def __reduce__(self) -> tuple:
        return _restore, (UserFunction, cloudpickle.dumps((self.name, self.function)))


class _Trace(NamedTuple):
    """A digest of what a function computes, and the shapes of its results."""

    digest: str | None
    results: Any


class Program(UserFunction):
    """A user's function as a kernel's constant. Two that compute the same are equal."""

    def __init__(self, name: str, function: Callable, examples: tuple, retrace: bool) -> None:
        """With `retrace`, it may call functions of which JAX holds an outdated trace."""
        super().__init__(name, function)
        self._retrace = retrace
        self._examples = examples

    @cached_property
    def trace(self) -> _Trace:
        with tracing_settings():
            return self._traced()

    def traced_now(self) -> Self:
        """While its variables still have their values."""
        hash(self)
        return self

    @cached_property
    def _identity(self) -> str:
        return self.trace.digest or secrets.token_hex()

    def _traced(self) -> _Trace:
        def with_examples(*traced: Any) -> Any:
            pairs = zip(self._examples, traced, strict=True)
            return self._called(*(_argument(given, value) for given, value in pairs))

        closed, results = jax.make_jaxpr(with_examples, return_shape=True)(*map(_traced_part, self._examples))
        shapes = jax.tree.map(lambda result: jax.ShapeDtypeStruct(result.shape, result.dtype), results)
        return _Trace(digest_of(closed), shapes)

    def _called(self, *arguments: Any) -> Any:
        try:
            with afresh() if self._retrace else contextlib.nullcontext():
                return self.function(*arguments)
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise ValueError(
                f"{self.name} cannot be traced by JAX ({type(error).__name__}). Write it with "
                "jax.numpy, without branching on the values or selecting rows by them."
            ) from error

    def __call__(self, *arguments: Any) -> Any:
        """Only while a kernel is traced, whose code is then filed under this program's digest."""
        if self._traced().digest != self.trace.digest:
            raise ValueError(
                f"{self.name} no longer computes what it did. Either it draws from NumPy's generator, which "
                "JAX would call once only: use jax.random. Or something that it reads through an object "
                "or another module has changed since: make the call again, or give it a copy."
            )
        return self._called(*arguments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and other._identity == self._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple:
        arguments = self.name, self.function, self._examples, self._retrace
        return _restore, (Program, cloudpickle.dumps(arguments))


@functools.lru_cache(maxsize=16)  # a worker that is sent a function again does not trace it again
def _restore(kind: type, pickled: bytes) -> UserFunction:
    return kind(*pickle.loads(pickled))


def _is_static(given: Any) -> bool:
    return isinstance(given, int) or (type(given) is tuple and all(isinstance(size, int) for size in given))


def _traced_part(given: Any) -> Any:
    if given is Key:
        return np.uint64(0)
    return None if _is_static(given) else given


def _argument(given: Any, traced: Any) -> Any:
    if given is Key:
        return random.jax_keys(traced)
    return given if _is_static(given) else traced
