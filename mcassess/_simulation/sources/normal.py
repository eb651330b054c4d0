"""Normal rows of mean 0, and a linear mean."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated, Self

import numpy as np

from ..._basics.shapes import Array, CentredRows, Module, Responses
from ..._blocks.block import Rows, with_ones
from ..._blocks.terms import Terms
from ..._engine import random
from ..._engine.control_flow import either
from ..._engine.kernel import kernel
from ..._engine.tracing import array_module, at_hand
from ..._input import sizes
from ..population import Population
from .base import Drawn, Source

_WORTH_A_BRANCH = 48  # columns
_ANGLES = 96


@dataclass(frozen=True, eq=False)
class NormalRows(Source):
    """Their covariance is root root'. A column with a cut is 1 where it exceeds that, and otherwise 0."""

    root: np.ndarray
    coef: np.ndarray
    intercept: float
    cuts: np.ndarray | None = None  # (p,), NaN for a column that stays normal

    @classmethod
    def of(
        cls, n: int, root: np.ndarray, coef: np.ndarray, intercept: float, shares: np.ndarray | None = None
    ) -> Self:
        """`shares` of ones make some columns binary, and are NaN for the others."""
        cuts = None
        if shares is not None:
            root = root / np.where(np.isnan(shares), 1, np.linalg.norm(root, axis=1))[:, None]
            cuts = np.array([np.nan if np.isnan(share) else -NormalDist().inv_cdf(share) for share in shares])
        support = coef != 0
        units = sizes.column_units(root.T)
        if units is not None:
            root = root / units[:, None]
            coef = coef * units
        means, spread = _moments(root, cuts)
        return cls(
            n=n,
            terms=Terms.numbered(len(coef)),
            origin=means[None],
            y_origin=intercept + float(means @ coef),
            signal_variance=float(((coef @ spread) ** 2).sum()),
            support=support,
            root=root,
            coef=coef,
            intercept=intercept,
            cuts=cuts,
            column_units=units,
            true_coef=np.append(intercept, coef),
        )

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        found = {"cov": self.root.T, "coef": self.coef[None], "intercept": np.array([self.intercept])}
        return found if self.cuts is None else found | {"cuts": np.nan_to_num(self.cuts, nan=99)[None]}

    def draw(self, keys: np.ndarray, n: int) -> Drawn:
        rows, mean = normal_rows(keys, self.root, self.coef, self.intercept, self.cuts, n=n)
        if self.cuts is None:
            return Drawn(Rows(self.origin, given_centred=rows), mean)
        rows = at_hand(rows)
        return Drawn(Rows(self.origin, rows[..., 1:], rows - array_module().append(0, self.origin)), mean)

    def population(self, key: np.ndarray, compressed: bool, size: int | None) -> Population:
        """Their factor is known exactly."""
        if not compressed:
            return super().population(key, compressed, size)
        means, spread = _moments(self.root, self.cuts)
        p = len(self.coef)
        R = np.zeros((p + 1, p + 2))
        R[0, 0] = 1
        R[0, 1:-1] = means - self.origin[0]
        R[0, -1] = self.intercept + means @ self.coef
        R[1:, 1:-1] = spread.T
        R[1:, -1] = spread.T @ self.coef
        return Population.of_factor(R, self.origin)


def _moments(root: np.ndarray, cuts: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The columns' means, and a root of their covariance."""
    if cuts is None:
        return np.zeros(len(root)), root
    binary = np.flatnonzero(~np.isnan(cuts))
    a = cuts[binary]
    shares = np.array([NormalDist().cdf(-cut) for cut in a])
    latent = root @ root.T
    # By Stein's lemma, a step at a has the covariance of its normal, times the density there.
    density = np.where(np.isnan(cuts), 1, np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi))
    cov = latent * np.outer(density, density)
    # That of two steps is the bivariate density's integral over the correlation (Plackett), by its angle.
    nodes, weights = np.polynomial.legendre.leggauss(_ANGLES)
    top = np.arcsin(np.clip(latent[np.ix_(binary, binary)], -1, 1))
    between = np.zeros(top.shape)
    for node, weight in zip(nodes, weights, strict=True):
        angle = top * (node + 1) / 2
        exponent = (a[:, None] ** 2 + a**2 - 2 * np.outer(a, a) * np.sin(angle)) / (2 * np.cos(angle) ** 2)
        between += weight * top * np.exp(-exponent) / (4 * np.pi)
    np.fill_diagonal(between, shares * (1 - shares))
    cov[np.ix_(binary, binary)] = between
    means = np.zeros(len(root))
    means[binary] = shares
    return means, np.linalg.cholesky(cov)


@kernel(resident=True, shared_loops=True)
def normal_rows(
    xp: Module,
    keys: Annotated[Array, "G"],
    root: Annotated[Array, "p p"],
    coef: Annotated[Array, "p"],
    intercept: Array,
    cuts: Annotated[Array, "p"] | None,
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
    if cuts is not None:
        X = xp.where(xp.isnan(cuts), X, (cuts < X).astype(float))
    X = X.reshape(len(keys), n, p)
    return with_ones(xp, X), X @ coef[:, None] + intercept
