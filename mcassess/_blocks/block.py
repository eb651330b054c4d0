"""A block of problems, as data alone: G designs, each with C responses or vectors of row counts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from .._basics.caching import Remembering
from .._basics.shapes import Array, CentredRows, Counts, Module, Responses
from .._engine.batches import Batch, chunks
from .._engine.constant import Constant, aligned_empty
from .._engine.kernel import kernel
from .._engine.random import for_draws
from .._engine.run import gather
from .._engine.tracing import array_module, at_hand, constant, is_tracing
from .._families.base import Family
from .._families.gaussian import GAUSSIAN, Gaussian
from .sorted_rows import Unions
from .terms import Terms


@dataclass(frozen=True, eq=False)
class Sample:
    """What all the problems of a call share: the shape of the data, and how they are to be modelled.

    `Procedure.bind` is given one, and every `Block` has it. There are `n` rows and `p` columns.

    Attributes:
        terms: The candidates for selection, and their columns.
        intercept: Whether the models have one.
        weights: (n,) positive precision weights.
        units: (n,) each row's group, from 0, where groups are resampled whole. Else None.
        sigma2: The noise variance, if the user gave it.
        column_units: (p,) powers of two by which columns of extreme size have been divided. Else None.
        family: The response's `Family`.
        has_offset: Whether the rows have an offset.
    """

    terms: Terms
    intercept: bool
    weights: np.ndarray
    units: np.ndarray | None = None
    sigma2: float | None = None
    column_units: np.ndarray | None = None
    family: Family = GAUSSIAN
    has_offset: bool = False

    @property
    def is_gaussian(self) -> bool:
        return isinstance(self.family, Gaussian)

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
    def total_weight(self) -> float:
        return self.weights.sum()

    @cached_property
    def total_log_weight(self) -> float:
        return array_module().log(self.weights).sum()

    @cached_property
    def row_weights(self) -> Array:
        """The weights, for kernels."""
        return constant(self.weights)

    def by_row(self, by_unit: np.ndarray) -> np.ndarray:
        """(G, n, C) values from (G, units, C) ones."""
        return by_unit if self.units is None else by_unit[:, self.units]

    def as_given(self, X: Array) -> Array:
        """(..., p) columns in the user's units."""
        return X if self.column_units is None else np.asarray(X) * self.column_units

    def coef_as_given(self, coef: np.ndarray) -> np.ndarray:
        """(..., q) coefficients of such columns, or their standard errors."""
        return coef if self.column_units is None else coef / np.append(1, self.column_units)


@dataclass(eq=False)
class Rows(Remembering):
    """The predictors of a `Block`, or those to predict from: G designs of n rows and p columns.

    `raw` is (G, n, p), as they are. `centred` is (G, n, p + 1): a column of ones, then the columns from an
    origin near their means. Either form may be given, and the other is made when it is asked for.

    Attributes:
        origin: What is taken from each column to centre it.
        given_raw, given_centred: The form that was given, and otherwise None.
        table: The rows as the user gave them, for an `Estimator`; or None.
        offset: A known part of each row's linear predictor, or None.
    """

    origin: np.ndarray  # (G or 1, p); 0 without an intercept
    given_raw: Array = None
    given_centred: Array = None  # alone only where the origin is 0, or where nothing reads `raw`
    table: Any = None  # one design's columns as the user gave them, for a procedure that takes those
    offset: Array = None  # (1, n, 1), added to the linear predictor

    @property
    def are_fixed(self) -> bool:
        """Whether they are one design that was given rather than drawn, for the host to factorise."""
        is_given = self.given_centred is None and len(self.origin) == self.given_raw.shape[0] == 1
        return is_given and not is_tracing()

    @cached_property
    def raw(self) -> Array:
        """(G, n, p)."""
        return _without_ones(self.centred) if self.given_raw is None else self.given_raw

    @cached_property
    def centred(self) -> Array:
        """(G, n, q): a column of ones, then the others from the origin."""
        if self.given_centred is not None:
            return self.given_centred
        if is_tracing():
            return with_ones(array_module(), self.raw - self.origin[:, None])
        G, n, p = self.raw.shape
        centred = aligned_empty((G, n, p + 1))
        raw = np.asarray(self.raw)

        def fill(rows: slice) -> None:
            centred[:, rows, 0] = 1
            np.subtract(raw[:, rows], self.origin[:, None], out=centred[:, rows, 1:])

        gather(fill, list(chunks(n, G * p // 4)))
        return Constant(centred)

    def like(self, X: np.ndarray, table: Any = None, offset: np.ndarray | None = None) -> Rows:
        """Other (t, p) rows, for the same coefficients."""
        return Rows(self.origin, Constant(X[None]), table=table, offset=as_column(offset))


def as_column(values: np.ndarray | None) -> Constant | None:
    """(n,) as (1, n, 1)."""
    return None if values is None else Constant(values[None, :, None])


def with_ones(xp: Module, X: Array) -> CentredRows:
    return xp.concatenate([xp.ones_like(X, shape=(*X.shape[:2], 1)), X], 2)


@kernel(resident=True)
def _without_ones(xp: Module, X: CentredRows) -> Annotated[Array, "G n p"]:
    return X[..., 1:]


class Totals(NamedTuple):
    """(N,) sums over each problem's rows, each as often as it is counted."""

    rows: np.ndarray
    weight: np.ndarray
    log_weight: np.ndarray


@dataclass(eq=False)
class Block(Remembering):
    """N data sets to fit at once, as `Fitter.solve` is given them.

    They are G designs of n rows, with C problems on each. A resample, a fold and a left-out row are all
    counts of the rows, and `weights_of` gives the weights to fit with. Its arrays may be on a device:
    `np.asarray` gives NumPy's.

    Attributes:
        sample: The `Sample`: what all the problems have in common.
        rows: The predictors, as `Rows`.
        y: (G, n, C or 1) responses, on their own scale.
        y_origin: (G or 1,) a value near their mean, from which to take differences; 0 without an intercept.
        keys: (G, C) for whatever each problem goes on to draw.
        live: (N,) False for padding, on which nothing costly need be done.
        counts: (G, n, C) how often each row counts, or None for every row once.
        validation: Other rows and responses of the same problems, where a simulation draws them.
        parent: The block of which these are `copies`.
        unions: Where the counts are folds of the parent's sorted rows.
        scored: Gives (G, n, C) flags, where only some rows' predictions will be used.
    """

    sample: Sample
    rows: Rows
    y: Array
    y_origin: np.ndarray
    keys: np.ndarray
    live: np.ndarray
    counts: Array = None
    validation: Block | None = None
    parent: Block | None = None
    unions: Unions | None = None
    scored: Callable[[], Array] | None = None

    @classmethod
    def of_data(
        cls,
        sample: Sample,
        X: np.ndarray,
        y: np.ndarray,
        keys: np.ndarray | None = None,
        table: Any = None,
        offset: np.ndarray | None = None,
    ) -> Self:
        """From (G, n, p) columns and (G, n) responses."""
        sums = np.column_stack([sample.weights @ X, y @ sample.weights])
        origin = sums / sample.total_weight if sample.intercept else np.zeros(sums.shape)
        if keys is None:
            keys = np.zeros((len(y), 1), np.uint64)
        rows = Rows(origin[:, :-1], Constant(X), table=table, offset=as_column(offset))
        return cls(sample, rows, Constant(y[..., None]), origin[:, -1], keys, np.ones(len(y), bool))

    @property
    def designs(self) -> int:
        """The number of designs, G."""
        return len(self.keys)

    @property
    def per_design(self) -> int:
        """The number of problems that share each design, C."""
        return self.keys.shape[1]

    @property
    def size(self) -> int:
        """The number of problems, N."""
        return self.keys.size

    @property
    def shape(self) -> tuple[int, int, int]:
        """(G, n, C)."""
        return self.designs, self.sample.n, self.per_design

    @property
    def shares_rows(self) -> bool:
        """Whether the problems differ in their responses alone."""
        return self.designs == 1 and self.counts is None

    @property
    def is_alone(self) -> bool:
        """Whether it is one problem, which the host factorises rather than forming its moments."""
        return self.size == 1 and not is_tracing()

    @property
    def is_plain(self) -> bool:
        """Whether it is one given data set, with every row once."""
        return self.size == 1 and self.counts is None and self.rows.are_fixed

    @property
    def ancestor(self) -> Block:
        return self if self.parent is None else self.parent.ancestor

    @cached_property
    def totals(self) -> Totals:
        xp = array_module()
        sample = self.sample
        if self.counts is None:
            whole = sample.n, sample.total_weight, sample.total_log_weight
            return Totals(*(xp.full(self.size, total, float) for total in whole))
        by_row = xp.stack([xp.ones(sample.n), sample.weights, xp.log(sample.weights)])
        return Totals(*_counted_sums(by_row, self.counts))

    def copies(self, purpose: str, batch: Batch) -> Block:
        """Each problem once for each draw, with a key of its own; to be `reweighted`."""
        times = batch.padded
        counts = None
        if self.counts is not None:
            counts = _repeated(self.counts, np.ones(1, np.int32), problems=self.per_design, times=times)
        return Block(
            self.sample,
            self.rows,
            y=self.repeat(self.y, times),
            y_origin=self.y_origin,
            keys=for_draws(self.keys, purpose, batch.ids),
            live=(self.live[:, None] & batch.live).ravel(),
            counts=counts,
            validation=self.validation and self.validation.copies(purpose, batch),
            parent=self,
        )

    def reweighted(self, counts: Array, unions: Unions | None = None) -> Self:
        """With its present counts times these."""
        if self.counts is not None:
            counts = _repeated(self.counts, counts, problems=self.per_design, times=1)
        return replace(self, counts=counts, unions=unions)

    def scored_on(self, flags: Callable[[], Array]) -> Self:
        return replace(self, scored=flags)

    def with_responses(self, y: Array) -> Self:
        return replace(self, y=y, unions=None)

    def repeat(self, array: Array, times: int) -> Array:
        """A (G, n, C or 1) array for a block that has `times` problems for each of these."""
        if times == 1 or array.shape[2] == 1:
            return array
        return _repeated(array, None, problems=self.per_design, times=times)

    def by_problem(self, array: Array, problems: np.ndarray | None = None) -> np.ndarray:
        """The (N, n) columns of a (G, n, C or 1) array, or the (L, n) columns of some problems."""
        if problems is None:
            problems = np.arange(self.size)
        design, column = np.divmod(problems, self.per_design)
        return at_hand(array)[design, :, column % array.shape[2]]

    def by_design(self, array: np.ndarray, problems: np.ndarray) -> np.ndarray:
        """The entries of a (G or 1, ...) array that belong to those problems; or the one that they share."""
        return array if len(array) == 1 else array[problems // self.per_design]

    def weights_of(self, problems: np.ndarray | None = None) -> np.ndarray:
        """(N or L, n): the rows' weights times their counts. A row of weight 0 is not in that problem."""
        if self.counts is not None:
            return self.sample.weights * self.by_problem(self.counts, problems)
        count = self.size if problems is None else len(problems)
        return array_module().broadcast_to(self.sample.weights, (count, self.sample.n))


@kernel()
def _counted_sums(xp: Module, values: Annotated[Array, "V n"], counts: Counts) -> Annotated[Array, "V N"]:
    return (values @ counts.astype(float)).swapaxes(0, 1).reshape(len(values), -1)


@kernel(resident=True)
def _repeated(xp: Module, array: Responses, factor: Array | None, *, problems: int, times: int) -> Array:
    """Repeat each problem's column, and multiply by `factor`."""
    G, n, _ = array.shape
    repeated = xp.broadcast_to(array[..., None], (G, n, problems, times)).reshape(G, n, -1)
    return repeated if factor is None else repeated * factor
