"""What a node carries in order to score the subsets below it: moments if they are safe, or else rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._basics import tolerances
from ..._linear.gram_schmidt import Orthogonalised
from ..elimination import Lower, Unrolled, without_first
from ..forms import condition_of


@dataclass(frozen=True)
class Moments:
    """The undecided columns of N models, with the methods of `Orthogonalised`, at constant cost a subset."""

    train: np.ndarray  # (m, m, N, K)
    test: np.ndarray | None  # the same; without them the score is the RSS
    rank: np.ndarray  # (N, 1)
    condition: float  # the worst that any subset can have

    @classmethod
    def if_safe(cls, rows: Orthogonalised) -> Self | None:
        """The moments of one node, unless some subset's could not be trusted or its score needs rows."""
        m = rows.columns.shape[2]
        if rows.slack is not None or m > rows.n_train:
            return None
        train = _cross_products(rows.columns[0, ..., : rows.n_train])
        floor = tolerances.OFFSET_FLOOR * (rows.norms[0] ** 2).max(0)
        condition = condition_of(train, floor).max()
        if not condition < tolerances.ENUMERATION_CONDITION:
            return None
        if not rows.n_test:
            return cls(train[:, :, None], None, rows.rank[:, :1], condition)
        test = _cross_products(rows.columns[0, ..., rows.n_train : rows.n_train + rows.n_test])
        return cls(train[:, :, None], test[:, :, None], rows.rank[:, :1], condition)

    @property
    def n_folds(self) -> int:
        return self.train.shape[3]

    @property
    def values_per_column(self) -> int:
        return 3 * self.n_folds

    @property
    def values_per_node(self) -> int:
        return len(self.train) ** 2 * self.n_folds

    def _map(self, function: Callable[[np.ndarray], np.ndarray], rank: np.ndarray) -> Self:
        test = None if self.test is None else function(self.test)
        return type(self)(function(self.train), test, rank, self.condition)

    def include(self, where: np.ndarray | None = None) -> Self:
        """Add the first column to each model, or to those for which `where` is 1 and not 0."""
        take = 1 if where is None else where[:, None]
        train, test = without_first(self.train, self.test, take)
        return type(self)(train, test, self.rank + take, self.condition)

    def skip(self, count: int) -> Self:
        return self._map(lambda matrix: matrix[count:, count:], self.rank)

    def select(self, nodes: np.ndarray | slice) -> Self:
        if isinstance(nodes, slice):
            return self._map(lambda matrix: matrix[:, :, nodes], self.rank[nodes])
        return self._map(lambda matrix: matrix.take(nodes, 2), self.rank[nodes])

    def fan(self, columns: np.ndarray) -> Self:
        """Every node with each of the (L, c) lists of columns; the nodes vary fastest."""
        m = len(self.train)
        index = np.vstack([columns.T, np.full(len(columns), m - 1)])
        entries = index[:, None] * m + index

        def picked(matrix: np.ndarray) -> np.ndarray:
            return (
                matrix.reshape(m * m, -1).take(entries, 0).reshape(len(index), len(index), -1, self.n_folds)
            )

        return self._map(picked, np.tile(self.rank, (len(columns), 1)))

    def join(self, other: Self) -> Self:
        train = np.concatenate([self.train, other.train], 2)
        test = None
        if self.test is not None and other.test is not None:
            test = np.concatenate([self.test, other.test], 2)
        return type(self)(train, test, np.concatenate([self.rank, other.rank]), self.condition)

    def score(self) -> np.ndarray:
        scored = self.train if self.test is None else self.test
        return np.einsum("nk->n", scored[-1, -1])

    def box_scores(self, spans: list[slice]) -> np.ndarray:
        """(last span, ..., first span, N), for adding one column from each. A repeated column gives junk."""
        test = None if self.test is None else _box_entries(self.test, spans)
        moments = Unrolled(_box_entries(self.train, spans), test)
        for _ in spans:
            moments = moments.include()
        return moments.score[..., 0] if self.n_folds == 1 else moments.score.sum(-1)


type State = Orthogonalised | Moments


def included(state: State, count: int) -> State:
    """With its first `count` columns added."""
    for _ in range(count):
        state = state.include()
    return state


def _cross_products(columns: np.ndarray) -> np.ndarray:
    """(K, m, rows) columns give (m, m, K) moments."""
    return (columns @ columns.swapaxes(1, 2)).transpose(1, 2, 0)


def _box_entries(matrix: np.ndarray, spans: list[slice]) -> Lower:
    """The moments of one column from each span and the response. Each span has an axis of its own."""
    count = len(spans)
    spans = [*spans, slice(-1, None)]

    def entry(i: int, j: int) -> np.ndarray:
        part = matrix[spans[i], spans[j]]
        shape = [1] * (count + 1)
        shape[count - i] = part.shape[0]
        shape[count - j] = part.shape[1]
        if i == j:
            part = np.einsum("iink->ink", part)
        return part.reshape(*shape[1:], *matrix.shape[2:])

    return [[entry(i, j) for j in range(i + 1)] for i in range(count + 1)]
