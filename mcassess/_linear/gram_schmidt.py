"""Least squares by orthogonalising columns: slower than moments, but right at any condition.

This is modified Gram-Schmidt, and the one place that decides rank for a batch. It runs under
NumPy alone, since the number of problems that need it changes from block to block.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._basics import tolerances


@dataclass(frozen=True)
class Orthogonalised:
    """The undecided columns of N models, the response last, each fitted to K sets of rows.

    A column stacks its training rows, its test rows and a register, and all three undergo the same
    column operations. The register thus holds the column's coefficients on those included so far,
    in units of their norms, and the rank rule needs no more than that.
    """

    columns: np.ndarray  # (N, K, m, training rows + test rows + register)
    norms: np.ndarray  # (N, K, m), before centring
    rank: np.ndarray  # (N, K), which is also the next free place in the register
    negligible: np.ndarray  # (N, K): an RSS no greater is rounding error
    n_train: int
    full_rank: int  # at which the fit passes through every row
    n_test: int = 0
    slack: np.ndarray | None = None  # (N, K, n): 1 - leverage, to score by leave-one-out error
    variances: np.ndarray | None = None  # (N, K, register): of the coefficients there, for s = 1

    @property
    def values_per_column(self) -> int:
        return self.columns.shape[1] * self.columns.shape[3]

    @property
    def values_per_node(self) -> int:
        return self.columns.shape[2] * self.values_per_column

    def include(self) -> Self:
        """Add the first column to each model."""
        rest = self.skip(1)
        return rest._project(self.columns[:, :, 0].copy(), self.norms[:, :, 0])

    def include_at(self, column: np.ndarray) -> Self:
        """Add one column (N,) to each model, or none for -1, and keep the columns' places."""
        nodes = np.arange(len(column))
        pivot = self.columns[nodes, :, column]
        pivot[column < 0] = 0
        return self._project(pivot, self.norms[nodes, :, column])

    def _project(self, pivot: np.ndarray, norm: np.ndarray) -> Self:
        r = self.n_train
        register = pivot[..., r + self.n_test :]
        squared = np.einsum("nkr,nkr->nk", pivot[..., :r], pivot[..., :r])
        independent = np.sqrt(squared) > tolerances.ALIASED * (norm + abs(register).sum(-1))
        place = np.minimum(self.rank, register.shape[-1] - 1)
        np.put_along_axis(register, place[..., None], norm[..., None], -1)
        inverse = 1 / np.where(independent, squared, np.inf)
        slope = np.einsum("nkmr,nkr->nkm", self.columns[..., :r], pivot[..., :r]) * inverse[..., None]
        columns = slope[..., None] * pivot[:, :, None]
        np.subtract(self.columns, columns, out=columns)
        slack = None if self.slack is None else self.slack - pivot[..., :r] ** 2 * inverse[..., None]
        variances = None if self.variances is None else self.variances + register**2 * inverse[..., None]
        return replace(self, columns=columns, rank=self.rank + independent, slack=slack, variances=variances)

    def skip(self, count: int) -> Self:
        return replace(self, columns=self.columns[:, :, count:], norms=self.norms[:, :, count:])

    def select(self, nodes: np.ndarray | slice) -> Self:
        return self._with_nodes(nodes, self.columns[nodes], self.norms[nodes])

    def _with_nodes(self, nodes: np.ndarray | slice, columns: np.ndarray, norms: np.ndarray) -> Self:
        slack = None if self.slack is None else self.slack[nodes]
        rank = self.rank[nodes]
        negligible = self.negligible[nodes]
        return replace(self, columns=columns, norms=norms, rank=rank, negligible=negligible, slack=slack)

    def gather(self, nodes: np.ndarray, columns: np.ndarray) -> Self:
        """Those (L,) nodes, cut down to those (L, c) columns and the response; -1 pads."""
        index = np.column_stack([columns, np.full(len(nodes), -1)])
        picked = self.columns[nodes[:, None], :, index]
        picked[:, :-1][columns < 0] = 0
        norms = self.norms[nodes[:, None], :, index]
        return self._with_nodes(nodes, picked.swapaxes(1, 2), norms.swapaxes(1, 2))

    def fan(self, columns: np.ndarray) -> Self:
        """Every node with each of the (L, c) lists of columns; the nodes vary fastest."""
        count = len(self.rank)
        return self.gather(np.tile(np.arange(count), len(columns)), columns.repeat(count, 0))

    def join(self, other: Self) -> Self:
        names = ["columns", "norms", "rank", "negligible"]
        if self.slack is not None:
            names.append("slack")
        joined: dict = {n: np.concatenate([getattr(self, n), getattr(other, n)]) for n in names}
        return replace(self, **joined)

    def register(self) -> np.ndarray:
        """Minus the response's coefficients times their columns' norms, in order of entry."""
        return self.columns[:, :, -1, self.n_train + self.n_test :]

    def score(self) -> np.ndarray:
        """The (N,) sums of squares of test errors, leave-one-out errors or else residuals."""
        errors = self.columns[:, :, -1, : self.n_train]
        if self.n_test:
            errors = self.columns[:, :, -1, self.n_train : self.n_train + self.n_test]
        elif self.slack is not None:
            errors = errors / self.slack
        else:
            errors = np.where((self.rank < self.full_rank)[..., None], errors, 0)
        squares = np.einsum("nkr,nkr->nk", errors, errors)
        return np.where(squares > self.negligible, squares, 0).sum(1)
