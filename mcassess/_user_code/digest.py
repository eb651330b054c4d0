"""A digest of what a traced function computes."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy import jax

_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")


def digest_of(jaxpr: Any) -> str | None:
    """None where the function calls back into Python, which no trace can see into."""
    digest = hashlib.sha256()
    for piece in _pieces(jaxpr):
        if piece is None:
            return None
        digest.update(piece)
        digest.update(b"\0")
    return digest.hexdigest()


def _pieces(part: Any) -> Iterator[bytes | None]:
    """Everything in a jaxpr that decides its results. Its printed form leaves large constants out."""
    if hasattr(part, "eqns"):
        yield from _pieces(list(getattr(part, "consts", ())))
        yield from _equations(getattr(part, "jaxpr", part))
    elif isinstance(part, list | tuple):
        for item in part:
            yield from _pieces(item)
    elif isinstance(part, jax.Array) and jax.dtypes.issubdtype(part.dtype, jax.dtypes.prng_key):
        with jax.ensure_compile_time_eval():
            yield np.asarray(jax.random.key_data(part)).tobytes()
    elif hasattr(part, "__array__") and not isinstance(part, type):
        yield np.asarray(part).tobytes()
    elif callable(part) and not isinstance(part, type):
        yield b"a rule for derivatives"
    else:
        yield _ADDRESS.sub("", repr(part)).encode()


def _equations(jaxpr: Any) -> Iterator[bytes | None]:
    places: dict[Any, int] = {}

    def variables(atoms: list) -> Iterator[bytes | None]:
        for atom in atoms:
            yield str(atom.aval).encode()
            if hasattr(atom, "val"):
                yield from _pieces(atom.val)
            else:
                yield b"%d" % places.setdefault(atom, len(places))

    yield from variables([*jaxpr.constvars, *jaxpr.invars])
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        yield None if "callback" in name else name.encode()
        yield from variables([*equation.invars, *equation.outvars])
        yield from _pieces([item for item in sorted(equation.params.items()) if item[0] != "name"])
    yield from variables(jaxpr.outvars)
