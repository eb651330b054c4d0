"""What makes two studies the same: their seed, procedures and options, described as JSON."""

import hashlib
import inspect
import json
import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._basics import checks
from .._methods.options import MethodOptions
from .._procedures.base import Procedure, arguments_of
from .._simulation.setup import Setup
from .._user_code.functions import UserFunction

_UNORDERED = ("include", "exclude", "terms", "methods")
_EXACT_INTEGERS = 2**53  # in a float


def identity_of(seed: int, procedures: dict[str, Procedure], options: dict[str, Any]) -> dict[str, Any]:
    """Options at their defaults are left out, since writing one out does not make another study."""
    parameters = {**inspect.signature(Setup.of).parameters, **inspect.signature(MethodOptions.of).parameters}
    identity = {"seed": seed, "procedures": described(procedures)}
    for name, value in described(options).items():
        is_usual_loss = name == "loss" and value == "squared"  # another family's cells describe their own
        if value != described(parameters[name].default) and not is_usual_loss:
            identity[name] = value
    return identity


def with_only(identity: dict[str, Any], procedures: Iterable[str]) -> dict[str, Any]:
    """That of the study with those of its procedures alone."""
    kept = set(procedures)
    return identity | {
        "procedures": {name: one for name, one in identity["procedures"].items() if name in kept}
    }


def first_difference(one: dict[str, Any], other: dict[str, Any]) -> str | None:
    """The key at which two identities differ, if they do."""
    for key in sorted(one.keys() | other.keys()):
        if _in_any_order(one.get(key), key) != _in_any_order(other.get(key), key):
            return key
    return None


def _in_any_order(value: Any, key: str) -> Any:
    """Part of an identity, with the lists sorted whose order means nothing."""
    if isinstance(value, dict):
        return {name: _in_any_order(item, name) for name, item in value.items()}
    if key in _UNORDERED and isinstance(value, list):
        return sorted(value, key=repr)
    return value


def described(value: Any) -> Any:
    """As JSON, such that equal values are described alike: 2 and 2.0, or a list and an array."""
    if isinstance(value, Procedure):
        return {"kind": type(value).__name__, **described(arguments_of(value))}
    if hasattr(value, "get_params") and not isinstance(value, type):
        return {"kind": type(value).__name__, "parameters": _changed_parameters(value)}
    if isinstance(value, Mapping):
        return {str(key): described(item) for key, item in value.items()}
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, numbers.Real):
        number = float(value)
        if math.isnan(number):  # which would differ from itself
            return "nan"
        return int(number) if number.is_integer() and abs(number) < _EXACT_INTEGERS else value
    if isinstance(value, Iterable):
        return [described(item) for item in checks.listed(value)]
    if callable(value) and not isinstance(value, UserFunction):
        return getattr(value, "__name__", type(value).__name__)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))  # an address differs between processes


def _changed_parameters(estimator: Any) -> dict[str, Any]:
    """Those at their defaults are left out, since another version of its library may have more."""
    defaults = {name: one.default for name, one in inspect.signature(type(estimator)).parameters.items()}
    parameters = described(estimator.get_params(deep=False))
    return {
        name: value
        for name, value in parameters.items()
        if name not in defaults or value != described(defaults[name])
    }


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
