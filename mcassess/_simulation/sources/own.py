"""Rows and means from a user's functions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
lazy import jax

from ..._basics.shapes import Array, CentredRows, Module, Responses
from ..._blocks.block import Rows, with_ones
from ..._blocks.terms import Terms
from ..._engine import random
from ..._engine.control_flow import barrier
from ..._engine.kernel import kernel
from ..._engine.target import RunsOn, job
from ..._families.base import Family, link_of
from ..._families.gaussian import Gaussian
from ..._input import sizes
from ..._user_code.functions import Key, Program, UserFunction, example
from .base import Drawn, Source, exact_coefficients, linked, pilot_keys

_ROWS_FOR_COEFFICIENTS = 10_000


@dataclass(frozen=True, eq=False)
class OwnRows(Source):
    """The functions as they were `given`, and as they were when the pilot sample was drawn."""

    given: tuple[UserFunction, UserFunction]
    draw_x: Program
    mean: Program
    family: Family

    @classmethod
    def of(cls, n: int, draw_x: UserFunction, mean: UserFunction, family: Family) -> Self:
        """Learn the shape, centre and signal variance from a pilot sample."""
        programs = _programs(n, draw_x, mean)
        keys = pilot_keys(n)
        with job(runs_on=RunsOn.JAX):
            X, _, means = map(np.asarray, own_rows(keys, 0.0, n=n, draw_x=programs[0], mean=programs[1]))
        if not (np.isfinite(X).all() and np.isfinite(means).all()):
            raise ValueError("draw_x or mean gave NaN or infinity. Both must give finite numbers.")
        if all(np.array_equal(X[0], other) for other in X[1:]):
            raise ValueError(
                "draw_x gives the same rows for every key. Draw them with jax.random from its key; "
                "for a fixed X, give Truth(X, mean)."
            )
        sizes.require_ordinary("A column of draw_x", X[0], sizes.EXTREME_COLUMN)
        means = linked(family, means)
        terms = Terms.numbered(X.shape[2])
        origin = X.mean((0, 1))[None]
        some = slice(_ROWS_FOR_COEFFICIENTS + 2 * X.shape[2])
        coef = exact_coefficients(X.reshape(-1, X.shape[2])[some], means.ravel()[some])
        sizes_of_mean = float(means.mean()), float(means.var())
        return cls(n, terms, origin, *sizes_of_mean, None, (draw_x, mean), *programs, family, true_coef=coef)

    def now(self) -> Self:
        return (
            self
            if _programs(self.n, *self.given) == self.programs
            else self.of(self.n, *self.given, self.family)
        )

    @property
    def programs(self) -> tuple[Program, ...]:
        return self.draw_x, self.mean

    def draw(self, keys: np.ndarray, n: int) -> Drawn:
        raw, centred, mean = own_rows(keys, self.origin[0], n=n, draw_x=self.draw_x, mean=self.mean)
        if not isinstance(self.family, Gaussian):
            mean = link_of(mean, family=self.family)
        return Drawn(Rows(self.origin, raw, centred), mean)


@kernel(resident=True, users_code=True)
def own_rows(
    xp: Module, keys: Annotated[Array, "G"], origin: Array, *, n: int, draw_x: Callable, mean: Callable
) -> tuple[Annotated[Array, "G n p"], CentredRows, Responses]:
    """The rows as drawn, the same from the origin, and their means."""
    X = jax.vmap(lambda key: draw_x(key, n))(random.jax_keys(keys)).astype(float).reshape(len(keys), n, -1)
    (X,) = barrier(xp, X)
    return X, with_ones(xp, X - origin), jax.vmap(mean)(X).astype(float).reshape(len(keys), n, 1)


def _programs(n: int, draw_x: UserFunction, mean: UserFunction) -> tuple[Program, Program]:
    wanted = f"draw_x(key, {n}) must give ({n}, p) rows and mean(X) one value for each"
    try:
        drawing = draw_x.now(Key, n)
        shape = getattr(drawing.trace.results, "shape", ())
        if shape[:1] != (n,):
            raise ValueError(f"{wanted}, but draw_x gives {drawing.trace.results}.")
        averaging = mean.now(example(n, math.prod(shape[1:])))
    except TypeError as error:
        raise ValueError(f"{wanted}, but: {error}") from error
    if getattr(averaging.trace.results, "size", 0) != n:
        raise ValueError(f"{wanted}, but mean gives {averaging.trace.results}.")
    return drawing, averaging
