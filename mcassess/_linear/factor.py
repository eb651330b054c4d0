"""Triangular factors of [X y], for the problems that moments cannot be trusted with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np

from .._basics import tolerances
from .._basics.caching import Remembering, remembered
from .._blocks.block import Block
from .._engine.batches import chunks, spans
from .._engine.run import checkpoint, gather
from .._engine.tracing import array_module
from .gram_schmidt import Orthogonalised
from .moments import origin_of

_CHUNK_VALUES = 1 << 17


def negligible_rss(centred: np.ndarray, uncentred: np.ndarray) -> np.ndarray:
    """From the response's sums of squares: an RSS below this is rounding, and counts as 0."""
    xp = array_module()
    return (tolerances.ALIASED * xp.sqrt(centred) + 2 * tolerances.EPSILON * xp.sqrt(uncentred)) ** 2


def upper_triangle(rows: np.ndarray) -> np.ndarray:
    """R of the QR factorisation."""
    return cast(np.ndarray, np.linalg.qr(rows, "r"))


def by_chunks_of_rows(rows_at: Callable[[slice], np.ndarray], n: int, width: int) -> np.ndarray:
    """The same for (N, n, about `width`) matrices that are made a chunk at a time."""
    size = max(8 * width, _CHUNK_VALUES // width)
    if n <= size:
        return upper_triangle(rows_at(slice(0, n)))
    parts = gather(lambda span: upper_triangle(rows_at(span)), list(spans(n, size)))
    return upper_triangle(np.concatenate(parts, 1))


class Triangle(NamedTuple):
    """One model of one problem."""

    columns: np.ndarray  # those that are not aliased
    inverse: np.ndarray  # of their triangular factor
    slopes: np.ndarray
    rss: float


class Solutions(NamedTuple):
    """L models, each built up a column at a time."""

    coef: np.ndarray  # (L, q), for y less its origin
    rss: np.ndarray  # (L, c + 1), of the first 0, 1, ..., c columns listed
    rank: np.ndarray  # the same


@dataclass(frozen=True)
class Factor(Remembering):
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
        N, n = y.shape
        m = X.shape[2] + 1
        first = int(intercept)
        total = weights.sum(1)
        means = np.zeros((N, m))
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

    def orthogonalised(
        self, most: int, train: np.ndarray | None = None, test: np.ndarray | None = None
    ) -> Orthogonalised:
        """Ready for models of up to `most` columns; `train` rows may stand in for the factor's."""
        train = self.R if train is None else train
        N, r, m = train.shape
        register = np.zeros((N, min(most, r) + 2, m))
        register[:, 0] = -np.sqrt(self.total)[:, None] * self.means
        rows = [train, register] if test is None else [train, test, register]
        return Orthogonalised(
            columns=np.ascontiguousarray(np.concatenate(rows, 1).swapaxes(1, 2))[:, None],
            norms=self.norms[:, None],
            rank=np.full((N, 1), int(self.intercept)),
            negligible=self.negligible[:, None],
            n_train=r,
            full_rank=r + self.intercept,
            n_test=0 if test is None else test.shape[1],
        )

    def solve(self, problems: np.ndarray, columns: np.ndarray) -> Solutions:
        """Fit each of L problems on its (L, c) list of columns, padded with -1, in that order."""
        L, c = columns.shape
        root = self.orthogonalised(c)
        coef = np.empty((L, self.R.shape[2]))
        rss = np.empty((L, c + 1))
        rank = np.empty((L, c + 1), int)
        for part in chunks(L, 4 * (c + 1) * root.values_per_column):
            checkpoint()
            coef[part], rss[part], rank[part] = self._solve_together(root, problems[part], columns[part])
        return Solutions(coef, rss, rank)

    def _solve_together(self, root: Orthogonalised, problems: np.ndarray, columns: np.ndarray) -> Solutions:
        L, c = columns.shape
        rss = np.empty((L, c + 1))
        rank = np.empty((L, c + 1), int)
        models = root.gather(problems, columns)
        for j in range(c + 1):
            is_last = j == c or (models.rank == models.full_rank).all()  # no room for another column
            steps = slice(j, None if is_last else j + 1)
            rss[:, steps] = models.score()[:, None]
            rank[:, steps] = models.rank
            if is_last:
                break
            models = models.include()

        # A column that raised the rank has its coefficient at the register's next place.
        model, place = np.nonzero(np.diff(rank))
        column = columns[model, place]
        scaled = models.register()[model, 0, rank[model, place]]
        coef = np.zeros((L, self.R.shape[2]))
        coef[model, 1 + column] = -scaled / self.norms[problems[model], column]
        if self.intercept:
            centre = self.centre[problems]
            coef[:, 0] = centre[:, -1] - (coef[:, 1:] * centre[:, :-1]).sum(1)
        return Solutions(coef, rss, rank)

    def solve_masks(self, problems: np.ndarray, masks: np.ndarray) -> Solutions:
        """The same for (L, p) flags; `rss` and `rank` are (L,), of the whole model."""
        coef, rss, rank = self.solve(problems, listing(masks))
        return Solutions(coef, rss[:, -1], rank[:, -1])

    @cached_property
    def independent(self) -> bool:
        """Whether the first problem has more rows than columns and none aliased, so that no subset has."""
        p = self.R.shape[2] - 1
        return self.R.shape[1] > p and self._unaliased_triangle(np.arange(p)) is not None

    def triangle(self, columns: np.ndarray) -> Triangle:
        """The first problem on those columns, by LAPACK once Gram-Schmidt has dropped any aliased ones."""
        return self._unaliased_triangle(columns) or self._triangle_less_aliased(columns)

    @remembered
    def _unaliased_triangle(self, columns: np.ndarray) -> Triangle | None:
        """None if any column may be aliased, by a bound on Gram-Schmidt's rule."""
        model = self._triangle(columns) if len(columns) <= self.R.shape[1] else None
        if model is None:
            return None
        offsets = self.means[0, columns] * np.sqrt(self.total[0])
        subtracted = self.norms[0, columns] @ abs(model.inverse) + abs(offsets @ model.inverse)
        return model if (subtracted < 1 / tolerances.ALIASED).all() else None

    @remembered
    def _triangle_less_aliased(self, columns: np.ndarray) -> Triangle:
        raises_rank = np.diff(self.solve(np.zeros(1, int), columns[None]).rank[0]) > 0
        return cast(Triangle, self._triangle(columns[raises_rank]))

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


@remembered
def own_factor(block: Block) -> Factor:
    """The first problem's."""
    return _factor(block, np.zeros(1, int))


def factors_of(block: Block, problems: np.ndarray) -> Factor:
    if block.size == 1:
        return own_factor(block)
    values_each = block.sample.n * (block.sample.p + 2)
    return Factor.joined([_factor(block, problems[part]) for part in chunks(len(problems), values_each)])


def _factor(block: Block, problems: np.ndarray) -> Factor:
    X = block.by_design(np.asarray(block.rows.raw), problems)
    origin = block.by_design(origin_of(block), problems)
    if block.size == 1:
        y = np.asarray(block.y)[..., 0] - origin[:, -1:]
    else:
        y = block.by_problem(block.y, problems) - origin[:, -1:]
    return Factor.of(X, y, block.weights_of(problems), origin, block.sample.intercept)
