"""Checks of single arguments, and warnings that point at the caller's line."""

import difflib
import inspect
import math
import numbers
import reprlib
import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

brief = reprlib.repr


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Accept 1e6 as well as 1_000_000."""
    number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (number and math.isfinite(value) and value == int(value) and value >= least):
        raise ValueError(f"{name}={brief(value)} is not allowed: give a whole number of at least {least}.")
    return int(value)


def number(name: str, value: Any, above: float = 0, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not above < float(value) < below:
        limits = [
            f" {side} {end:g}" for side, end in (("above", above), ("below", below)) if math.isfinite(end)
        ]
        raise ValueError(f"{name}={brief(value)} is not allowed: give a finite number{' and'.join(limits)}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name}={brief(value)} is not allowed: give True or False.")
    return bool(value)


def listed(value: Any) -> list:
    """One name, or any collection of them. A set is sorted, since its order differs between processes."""
    if isinstance(value, set | frozenset):
        return sorted(
            value, key=lambda item: (0, item) if isinstance(item, numbers.Real) else (1, repr(item))
        )
    return [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)


def one_of(name: str, value: Any, allowed: Collection[str]) -> str:
    if isinstance(value, str) and value in allowed:
        return value
    by_lower = {choice.lower(): choice for choice in allowed}
    near = difflib.get_close_matches(str(value).lower(), by_lower, 1)
    hint = f" Did you mean {by_lower[near[0]]!r}?" if near else ""
    shown = ", ".join(list(allowed)[:30]) + (", ..." if len(allowed) > 30 else "")
    raise ValueError(f"{name}: {value!r} is unknown.{hint} Choose from: {shown}.")


def is_ours(instance: Any) -> bool:
    """Whether its class is mcassess's own, rather than a user's."""
    return type(instance).__module__.startswith("mcassess.")


def refuse_class(name: str, value: Any) -> None:
    if isinstance(value, type):
        raise ValueError(
            f"{name}={value.__name__} is a class. Give an instance, such as {value.__name__}(...)."
        )


def warn(message: str) -> None:
    frame = inspect.currentframe()
    depth = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("mcassess."):
        frame = frame.f_back
        depth += 1
    warnings.warn(message, UserWarning, stacklevel=depth)
