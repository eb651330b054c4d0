"""Normal rows of mean 0, and a linear mean."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from ..._basics.shapes import Array, CentredRows, Module, Responses
from ..._blocks.block import Rows, with_ones
from ..._blocks.terms import Terms
from ..._engine import random
from ..._engine.control_flow import either
from ..._engine.kernel import kernel
from ..._input import sizes
from ..population import Population
from .base import Source

_WORTH_A_BRANCH = 48  # columns


@dataclass(frozen=True, eq=False)
class NormalRows(Source):
    """Their covariance is root root'."""

    root: np.ndarray
    coef: np.ndarray
    intercept: float

    @classmethod
    def of(cls, n: int, root: np.ndarray, coef: np.ndarray, intercept: float) -> Self:
        p = len(coef)
        variance = float(((coef @ root) ** 2).sum())
        units = sizes.column_units(root.T)
        if units is not None:
            root = root / units[:, None]
            coef = coef * units
        terms = Terms.numbered(p)
        return cls(
            n,
            terms,
            np.zeros((1, p)),
            intercept,
            variance,
            coef != 0,
            root,
            coef,
            intercept,
            column_units=units,
        )

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {"cov": self.root.T, "coef": self.coef[None], "intercept": np.array([self.intercept])}

    def draw(self, keys: np.ndarray, n: int) -> tuple[Rows, Array]:
        centred, mean = normal_rows(keys, self.root, self.coef, self.intercept, n=n)
        return Rows(self.origin, given_centred=centred), mean

    def population(self, key: np.ndarray, compressed: bool, size: int | None) -> Population:
        """Their factor is known exactly."""
        if not compressed:
            return super().population(key, compressed, size)
        p = len(self.coef)
        R = np.zeros((p + 1, p + 2))
        R[0, 0] = 1
        R[0, -1] = self.intercept
        R[1:, 1:-1] = self.root.T
        R[1:, -1] = self.root.T @ self.coef
        return Population.of_factor(R, self.origin)


@kernel(resident=True, shared_loops=True)
def normal_rows(
    xp: Module,
    keys: Annotated[Array, "G"],
    root: Annotated[Array, "p p"],
    coef: Annotated[Array, "p"],
    intercept: Array,
    *,
    n: int,
) -> tuple[CentredRows, Responses]:
    """With their means."""
    p = len(root)
    Z = random.normal(xp, keys, n * p).reshape(-1, p)
    if p > _WORTH_A_BRANCH:  # uncorrelated columns, which are the default, need no product
        X = either(xp, xp.tril(root, -1).any(), lambda: Z @ root.T, lambda: Z * root.diagonal())
    else:
        X = Z @ root.T
    X = X.reshape(len(keys), n, p)
    return with_ones(xp, X), X @ coef[:, None] + intercept
