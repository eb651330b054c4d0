"""A block of problems: G designs, each with C responses or vectors of row counts."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from .._basics.lazy import cached_property
from .._basics.shapes import Array
from .._engine.batches import Batch, chunks
from .._engine.constant import Constant, aligned_empty
from .._engine.keys import for_draws
from .._engine.run import run
from .._engine.target import RunsOn, present_target, running_on
from .._linear import moments
from .._linear import solve as linear
from .._linear.factor import Factor
from .._metrics import scoring as losses
from .terms import Terms

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Sample:
    """What all the problems of a job share."""

    terms: Terms
    intercept: bool
    weights: np.ndarray
    units: np.ndarray | None = None  # each row's group, where groups are resampled
    sigma2: float | None = None
    column_units: np.ndarray | None = None  # (p,) by which columns of extreme size have been divided

    def as_given(self, X: Array) -> Array:
        """(..., p) columns in the user's units."""
        return X if self.column_units is None else np.asarray(X) * self.column_units

    def coef_as_given(self, coef: np.ndarray) -> np.ndarray:
        """(..., q) coefficients of such columns, or their standard errors."""
        return coef if self.column_units is None else coef / np.append(1, self.column_units)

    @property
    def n(self) -> int:
        return len(self.weights)

    @property
    def p(self) -> int:
        return len(self.terms.columns)

    @cached_property
    def n_units(self) -> int:
        return self.n if self.units is None else int(self.units.max()) + 1

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def total_log(self) -> float:
        return float(np.log(self.weights).sum())

    @cached_property
    def row_weights(self) -> Constant:
        return Constant(self.weights)


class Memo:
    """A dataclass that remembers results, but sends another process its fields alone."""

    def __getstate__(self) -> dict:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}  # type: ignore[attr-defined]

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        known: dict = self.__dict__.setdefault("_known", {})
        if key not in known:
            known[key] = compute()
        return known[key]


@dataclass(eq=False)
class Rows(Memo):
    """G designs. Coefficients and responses are measured from an origin near the means."""

    given_raw: Array  # None where the origin is 0, and `given_centred` has them
    origin: np.ndarray  # (G or 1, p + 1), the response's last; 0 without an intercept
    given_centred: Array = None

    @classmethod
    def about_means(cls, X: np.ndarray, y: np.ndarray, sample: Sample) -> Self:
        sums = np.column_stack([sample.weights @ X, y @ sample.weights])
        return cls(Constant(X), sums / sample.total * sample.intercept)

    @property
    def are_fixed(self) -> bool:
        """Whether they are one design that was given rather than drawn, which repays a factorisation."""
        return self.given_centred is None and len(self.origin) == self.given_raw.shape[0] == 1

    @cached_property
    def raw(self) -> Array:
        """(G, n, p)."""
        return linear.without_ones(self.centred) if self.given_raw is None else self.given_raw

    def like(self, X: np.ndarray) -> "Rows":
        """Other rows, for the same coefficients."""
        return Rows(Constant(X[None]), self.origin)

    @cached_property
    def centred(self) -> Array:
        """(G, n, q): a column of ones, then the others from the origin."""
        if self.given_centred is not None:
            return self.given_centred
        G, n, p = self.raw.shape
        centred = aligned_empty((G, n, p + 1))
        raw = np.asarray(self.raw)

        def fill(rows: slice) -> None:
            centred[:, rows, 0] = 1
            np.subtract(raw[:, rows], self.origin[:, None, :-1], out=centred[:, rows, 1:])

        run(fill, list(chunks(n, G * p // 4)), lambda *_: None)
        return Constant(centred)

    @cached_property
    def level(self) -> np.ndarray:
        return self.origin[:, -1, None, None]

    @cached_property
    def floor(self) -> np.ndarray:
        """Per unit of weight. It makes a column that barely varies about its offset unsafe."""
        return np.concatenate([[0], 1e-14 * (self.origin**2).max(0)])

    def original(self, coef: np.ndarray, levels: int = 1) -> np.ndarray:
        """(..., q) coefficients with the intercept at 0 rather than at the origin.

        `levels` is 0 for differences between coefficients, which the response's origin drops out of.
        """
        intercept = coef[..., 0] + levels * self.origin[0, -1] - coef[..., 1:] @ self.origin[0, :-1]
        return np.concatenate([intercept[..., None], coef[..., 1:]], -1)


@dataclass(eq=False)
class Block(Memo):
    sample: Sample
    rows: Rows
    y: Array  # (G, n, C or 1), from the origin
    keys: np.ndarray  # (G, C), for whatever each problem goes on to draw
    live: np.ndarray  # (N,): False for padding, on which nothing costly need be done
    counts: Array = None  # (G, n, C), or None for every row once
    validation: tuple[Rows, Array] | None = field(default=None, repr=False)
    given_moments: Callable | None = field(default=None, init=False)  # a quicker `moments_in`

    @classmethod
    def of_data(cls, sample: Sample, rows: Rows, y: np.ndarray, keys: np.ndarray | None = None) -> Self:
        """From (G, n) responses as given."""
        keys = np.zeros((len(y), 1), np.uint64) if keys is None else keys
        return cls(sample, rows, Constant(y[..., None] - rows.level), keys, np.ones(len(y), bool))

    @property
    def designs(self) -> int:
        return len(self.keys)

    @property
    def size(self) -> int:
        return self.keys.size

    @property
    def shares_moments(self) -> bool:
        """Whether the problems differ in their responses alone."""
        return self.designs == 1 and self.counts is None

    @property
    def is_plain(self) -> bool:
        """Whether it is one given data set, with every row once."""
        return self.size == 1 and self.counts is None and self.rows.are_fixed

    @property
    def floor(self) -> np.ndarray:
        return self.rows.floor * self.sample.total

    def repeat(self, array: Array, times: int, factor: Array = None) -> Array:
        """A (G, n, C or 1) array for a block that has `times` problems for each of these."""
        if factor is None and (times == 1 or array.shape[2] == 1):
            return array
        return moments.copies(array, factor, problems=self.keys.shape[1], times=times)

    def draws(self, purpose: str, draws: Batch) -> Self:
        """Each problem once for each draw, with a key of its own; to be `reweighted`."""
        keys, live = for_draws(self.keys, purpose, draws.ids), (self.live[:, None] & draws.live).ravel()
        counts = None if self.counts is None else self.repeat(self.counts, draws.padded, np.ones(1, np.int32))
        validation = self.validation and (self.validation[0], self.repeat(self.validation[1], draws.padded))
        return type(self)(
            self.sample, self.rows, self.repeat(self.y, draws.padded), keys, live, counts, validation
        )

    def reweighted(self, counts: Array) -> Self:
        return replace(self, counts=counts if self.counts is None else self.repeat(self.counts, 1, counts))

    def coef_as_given(self, coef: np.ndarray) -> np.ndarray:
        """(..., q) coefficients for the columns as the user gave them."""
        return self.sample.coef_as_given(self.rows.original(coef))

    def with_responses(self, y: Array) -> Self:
        return replace(self, y=y)

    def of_problems(self, array: Array, problems: np.ndarray) -> np.ndarray:
        """The (L, n) columns of a (G, n, C or 1) array that belong to those problems."""
        design, column = np.divmod(problems, self.keys.shape[1])
        return np.asarray(array)[design, :, column % array.shape[2]]

    def loss_sum(self, predicted: Array, loss: Any = "squared") -> np.ndarray:
        """(S, N), over each problem's own rows."""
        return losses.loss_sum(
            self.y, predicted, self.counts, self.sample.row_weights, self.rows.level, loss=loss
        )

    @cached_property
    def moments(self) -> Array:
        """(q + 1, q + 1, N)."""
        return self.moments_in(None)

    def moments_in(self, basis: np.ndarray | None) -> Array:
        if self.given_moments is not None:
            return self.given_moments(basis)
        arrays = self.rows.centred, basis, self.y, self.counts, self.sample.row_weights
        wide = (self.sample.p if basis is None else basis.shape[1]) > moments.WIDE
        if self.shares_moments and self.size > 1:
            with running_on(RunsOn.BLAS if wide else RunsOn.KERNELS):
                return moments.cross_products(*arrays)
        singly = wide or (self.size == self.designs and self.sample.n >= moments.TALL)
        return (
            moments.one_by_one if singly and not present_target().accelerator else moments.cross_products
        )(*arrays)

    @cached_property
    def totals(self) -> np.ndarray:
        """(3, N): each problem's number of rows, sum of weights and sum of log weights."""
        sample, weights = self.sample, self.sample.weights
        if self.counts is None:
            return np.array([[sample.n], [sample.total], [sample.total_log]]).repeat(self.size, 1)
        return moments.counted_sums(np.stack([np.ones_like(weights), weights, np.log(weights)]), self.counts)

    @property
    def own_factor(self) -> Factor:
        """The first problem's."""
        factor = self.remember("factor", lambda: self._factor(np.zeros(1, int)))
        if self.is_plain:
            self.rows.remember("factor", lambda: factor)
        return factor

    def factor(self, problems: np.ndarray) -> Factor:
        if self.size == 1:
            return self.own_factor
        values = self.sample.n * (self.sample.p + 2)
        return Factor.joined([self._factor(problems[part]) for part in chunks(len(problems), values)])

    def _factor(self, problems: np.ndarray) -> Factor:
        sample, X, origin = self.sample, np.asarray(self.rows.raw), self.rows.origin
        if self.is_plain:
            return Factor.of(X, np.asarray(self.y)[..., 0], sample.weights[None], origin, sample.intercept)
        design = problems // self.keys.shape[1]
        y = self.of_problems(self.y, problems)
        weights = sample.weights * (1 if self.counts is None else self.of_problems(self.counts, problems))
        X, origin = (array if len(array) == 1 else array[design] for array in (X, origin))
        return Factor.of(X, y, np.broadcast_to(weights, y.shape), origin, sample.intercept)
