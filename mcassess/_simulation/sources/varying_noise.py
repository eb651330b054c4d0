"""Drawn rows whose noise is a user's function of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
lazy import jax

from ..._basics.shapes import Array, Module, Responses
from ..._engine.kernel import kernel
from ..._engine.target import RunsOn, job
from ..._user_code.functions import Program, UserFunction, example
from .base import Drawn, Source


@dataclass(frozen=True, eq=False)
class VaryingNoise(Source):
    """The function as it was `given`, and as it was when the pilot sample was drawn."""

    rows: Source
    given: UserFunction
    sigma: Program

    @classmethod
    def of(cls, rows: Source, given: UserFunction) -> Self:
        source = cls(**rows.shared, rows=rows, given=given, sigma=_program(rows, given))
        with job(runs_on=RunsOn.JAX):
            spread = np.asarray(source.pilot().spread)
        if not (np.isfinite(spread).all() and (spread > 0).all()):
            wrong = spread[~(np.isfinite(spread) & (spread > 0))][0]
            raise ValueError(f"sigma(X) gave {wrong:g}. It must give a positive number for every row.")
        return replace(source, mean_square_spread=float(np.mean(spread**2)))

    def now(self) -> Self:
        rows = self.rows.now()
        is_unchanged = rows is self.rows and _program(rows, self.given) == self.sigma
        return self if is_unchanged else self.of(rows, self.given)

    def for_model(self, intercept: bool) -> Self:
        return replace(super().for_model(intercept), rows=self.rows.for_model(intercept))

    @property
    def programs(self) -> tuple[Program, ...]:
        return *self.rows.programs, self.sigma

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return self.rows.parameters

    def draw(self, keys: np.ndarray, n: int) -> Drawn:
        drawn = self.rows.draw(keys, n)
        units: Any = 1.0 if self.column_units is None else self.column_units
        return drawn._replace(spread=own_spread(drawn.rows.raw, units, sigma=self.sigma))


@kernel(resident=True, users_code=True)
def own_spread(xp: Module, X: Annotated[Array, "G n p"], units: Array, *, sigma: Callable) -> Responses:
    return (
        jax.vmap(sigma)(X * xp.broadcast_to(units, (1, 1, X.shape[2]))).astype(float).reshape(*X.shape[:2], 1)
    )


def _program(rows: Source, sigma: UserFunction) -> Program:
    program = sigma.now(example(rows.n, len(rows.terms.columns)))
    if getattr(program.trace.results, "size", 0) != rows.n:
        raise ValueError(
            f"sigma(X) gives {program.trace.results}. Give one value for each of the {rows.n} rows."
        )
    return program
