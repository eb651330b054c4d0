"""Triangular factors of [X y], for the problems that moments cannot be trusted with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self, cast

import numpy as np

from .._basics.lazy import cached_property
from .._basics.tolerances import ALIASED
from .._engine.batches import chunks
from .._engine.run import checkpoint, run
from .gram_schmidt import Orthogonalised

_CHUNK_VALUES = 1 << 17
_EPSILON = np.finfo(float).eps


def negligible_rss(centred: np.ndarray, uncentred: np.ndarray) -> np.ndarray:
    """From the response's sums of squares: an RSS below this is rounding, and counts as 0."""
    return (1e-13 * np.sqrt(centred) + 2 * _EPSILON * np.sqrt(uncentred)) ** 2


def upper_triangle(rows: np.ndarray) -> np.ndarray:
    """R of the QR factorisation."""
    return cast(np.ndarray, np.linalg.qr(rows, "r"))


def by_chunks_of_rows(rows_at: Callable[[slice], np.ndarray], n: int, width: int) -> np.ndarray:
    """The same for (N, n, about `width`) matrices that are made a chunk at a time."""
    size = max(8 * width, _CHUNK_VALUES // width)
    if n <= size:
        return upper_triangle(rows_at(slice(0, n)))
    parts: list[np.ndarray] = []
    spans = [slice(start, min(n, start + size)) for start in range(0, n, size)]
    run(lambda span: upper_triangle(rows_at(span)), spans, lambda _, part: parts.append(part))
    return upper_triangle(np.concatenate(parts, 1))


class Triangle(NamedTuple):
    """One model of one problem."""

    columns: np.ndarray  # those that are not aliased
    inverse: np.ndarray  # of their triangular factor
    slopes: np.ndarray
    rss: float


class Solutions(NamedTuple):
    coef: np.ndarray  # (L, q)
    rss: np.ndarray  # (L, c + 1), of the first 0, 1, ..., c columns listed
    rank: np.ndarray  # the same


@dataclass(frozen=True)
class Factor:
    """N problems with the intercept, if any, already eliminated. The response is the last column."""

    R: np.ndarray  # (N, r, m)
    means: np.ndarray  # (N, m); 0 without an intercept
    centre: np.ndarray  # (N, m): the means, to full precision, from the origin that rows use
    total: np.ndarray  # (N,) sum of weights
    intercept: bool

    @classmethod
    def of(
        cls, X: np.ndarray, y: np.ndarray, weights: np.ndarray, origin: np.ndarray, intercept: bool
    ) -> Self:
        """From (N or 1, n, p) columns as given, (N, n) responses from their origin, and weights."""
        N, n, m, first = *y.shape, X.shape[2] + 1, int(intercept)
        total, means = weights.sum(1), np.zeros((N, m))
        if intercept:
            sums = np.column_stack([(weights[:, None] @ X)[:, 0], (weights * y).sum(1)])
            means = sums / np.where(total > 0, total, 1)[:, None]

        def weighted(rows: slice) -> np.ndarray:
            part = np.ones((N, first + m, rows.stop - rows.start))
            np.subtract(X[:, rows].swapaxes(1, 2), means[:, :-1, None], out=part[:, first:-1])
            np.subtract(y[:, rows], means[:, -1:], out=part[:, -1])
            part *= np.sqrt(weights[:, None, rows])
            return part.swapaxes(1, 2)

        R = by_chunks_of_rows(weighted, n, m)
        # Subtracting a rounded mean leaves a small one, which the column of ones has picked up.
        drift = R[:, 0, 1:] / np.where(total > 0, R[:, 0, 0], 1)[:, None] if intercept else 0
        centre = np.column_stack([means[:, :-1] - origin[:, :-1], means[:, -1]]) + drift
        means[:, -1] += origin[:, -1]
        return cls(R[:, first:, first:], means, centre, total, intercept)

    @classmethod
    def joined(cls, factors: list[Self]) -> Self:
        fields = zip(*((f.R, f.means, f.centre, f.total) for f in factors), strict=True)
        R, means, centre, total = map(np.concatenate, fields)
        return cls(R, means, centre, total, factors[0].intercept)

    @cached_property
    def squares(self) -> np.ndarray:
        return np.einsum("nrm,nrm->nm", self.R, self.R)

    @cached_property
    def norms(self) -> np.ndarray:
        return np.sqrt(self.squares + self.total[:, None] * self.means**2)

    @cached_property
    def negligible(self) -> np.ndarray:
        return negligible_rss(self.squares[:, -1], self.norms[:, -1] ** 2)

    def tableau(
        self, most: int, train: np.ndarray | None = None, test: np.ndarray | None = None
    ) -> Orthogonalised:
        """For models of up to `most` columns; `train` rows may stand in for the factor's."""
        train = self.R if train is None else train
        N, r, m = train.shape
        register = np.zeros((N, min(most, r) + 2, m))
        register[:, 0] = -np.sqrt(self.total)[:, None] * self.means
        rows = [train, register] if test is None else [train, test, register]
        columns = np.ascontiguousarray(np.concatenate(rows, 1).swapaxes(1, 2))[:, None]
        rank, n_test = np.full((N, 1), int(self.intercept)), 0 if test is None else test.shape[1]
        return Orthogonalised(
            columns, self.norms[:, None], rank, self.negligible[:, None], r, r + self.intercept, n_test
        )

    def solve(self, problems: np.ndarray, columns: np.ndarray) -> Solutions:
        """Fit each of L problems on its (L, c) list of columns, padded with -1, in that order."""
        L, c = columns.shape
        root, norms, first = self.tableau(c), self.norms, int(self.intercept)
        found = Solutions(np.zeros((L, self.R.shape[2] + 1)), np.empty((L, c + 1)), np.empty((L, c + 1), int))
        for part in chunks(L, 4 * (c + 1) * root.values_per_column):
            checkpoint()
            tableau = root.gather(problems[part], columns[part])
            for j in range(c + 1):
                found.rss[part, j], found.rank[part, j] = tableau.score(), tableau.rank[:, 0]
                if j == c or (tableau.rank - first == root.n_train).all():  # no room for another column
                    found.rss[part, j:], found.rank[part, j:] = found.rss[part, j, None], tableau.rank
                    break
                tableau = tableau.include()
            model, place = np.nonzero(np.diff(found.rank[part]))
            column, scaled = columns[part][model, place], tableau.register()[:, 0]
            found.coef[part][model, 1 + column] = (
                -scaled[model, found.rank[part][model, place]] / norms[problems[part][model], column]
            )
        coef, centre = found.coef[:, :-1], self.centre[problems]
        coef[:, 0] = first * (centre[:, -1] - (coef[:, 1:] * centre[:, :-1]).sum(1))
        return found._replace(coef=coef)

    def solve_masks(self, problems: np.ndarray, masks: np.ndarray) -> Solutions:
        """The same for (L, p) flags; `rss` and `rank` are (L,), of the whole model."""
        coef, rss, rank = self.solve(problems, listing(masks))
        return Solutions(coef, rss[:, -1], rank[:, -1])

    @cached_property
    def independent(self) -> bool:
        """Whether the first problem has more rows than columns and none aliased, so that no subset has."""
        p = self.R.shape[2] - 1
        found = self._unaliased_triangle(np.arange(p)) if self.R.shape[1] > p else None
        return found is not None and len(found.columns) == p

    def subset_rss(self, masks: np.ndarray) -> np.ndarray:
        """For (L, p) flags of `independent` columns, by LAPACK."""
        rss, sizes = np.empty(len(masks)), masks.sum(1)
        for part in chunks(len(masks), (sizes.max(initial=0) + 1) * self.R.shape[1]):
            checkpoint()
            columns = listing(masks[part])  # whose padding stands for the response
            columns = np.column_stack([columns, np.full(len(columns), -1)])
            reflected = np.linalg.qr(self.R[0].T[columns].swapaxes(1, 2), "raw")[0]
            rss[part] = reflected[np.arange(len(columns)), sizes[part], sizes[part]] ** 2
        return np.where(rss > self.negligible[0], rss, 0)

    def triangle(self, columns: np.ndarray) -> Triangle:
        """The first problem on those columns, by LAPACK unless one of them is aliased."""
        key = columns.tobytes()
        if self._unaliased_triangle(columns) is None:
            independent = np.diff(self.solve(np.zeros(1, int), columns[None]).rank[0]) > 0
            self._triangles[key] = self._triangle(columns[independent])
        return cast(Triangle, self._triangles[key])

    @cached_property
    def _triangles(self) -> dict[bytes, Triangle | None]:
        return {}

    def _unaliased_triangle(self, columns: np.ndarray) -> Triangle | None:
        """None if a column is aliased, until `triangle` has found out which."""
        key = columns.tobytes()
        if key not in self._triangles:
            found = self._triangle(columns) if len(columns) <= self.R.shape[1] else None
            if found is not None:
                norms, means = self.norms[0, columns], self.means[0, columns] * np.sqrt(self.total[0])
                if not (norms @ abs(found.inverse) + abs(means @ found.inverse) < 1 / ALIASED).all():
                    found = None
            self._triangles.setdefault(key, found)
        return self._triangles[key]

    def _triangle(self, columns: np.ndarray) -> Triangle | None:
        k = len(columns)
        R = self.R[0] if k + 1 == self.R.shape[2] else upper_triangle(self.R[0][:, [*columns, -1]])
        if not R[:k, :k].diagonal().all():
            return None
        with np.errstate(all="ignore"):
            solved = np.linalg.solve(R[:k, :k], np.column_stack([np.eye(k), R[:k, k]]))
        rss = float((R[k:, k] ** 2).sum())
        return Triangle(columns, solved[:, :k], solved[:, k], rss if rss > self.negligible[0] else 0.0)


def listing(masks: np.ndarray) -> np.ndarray:
    """(L, p) flags as lists of positions, padded with -1."""
    counts = masks.sum(1)
    width = counts.max(initial=0)
    return np.where(np.arange(width) < counts[:, None], np.argsort(~masks, 1, kind="stable")[:, :width], -1)
