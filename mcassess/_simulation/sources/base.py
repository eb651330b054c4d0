"""What a source of rows provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ..._basics import tolerances
from ..._basics.shapes import Array
from ..._blocks.block import Rows
from ..._blocks.terms import Terms
from ..._engine.batches import ceil_div
from ..._engine.random import for_draws, root_key
from ..._engine.run import gather
from ..._engine.target import RunsOn
from ..._families.base import Family
from ..._linear.factor import Factor
from ..._user_code.functions import Program
from ..population import PARTS, Population

_ROWS_TO_COMPRESS = 200_000  # only their triangular factor is kept, however many they are
_PILOT_ROWS = 100_000
_ROWS_TO_KEEP = 5_000


def pilot_keys(n: int) -> np.ndarray:
    return for_draws(root_key(0), "pilot", np.arange(max(2, ceil_div(_PILOT_ROWS, n))))[0]


def linked(family: Family, mean: np.ndarray) -> np.ndarray:
    """From finite means."""
    with np.errstate(all="ignore"):
        linear = np.asarray(family.link(np, mean))
    impossible = mean[~np.isfinite(linear)]
    if len(impossible):
        raise ValueError(
            f"mean holds {impossible[0]:g}, which no {family.name} mean can be. Give it on the response's "
            "scale."
        )
    return linear


class Drawn(NamedTuple):
    """G designs, or one for all."""

    rows: Rows
    mean: Array  # (G, n, 1)
    spread: Array = None  # (G, n, 1): multiplies sigma, where the noise depends on the rows that were drawn


def exact_coefficients(X: np.ndarray, mean: np.ndarray) -> np.ndarray | None:
    """(q,), if the mean is a linear function of the columns, and only one."""
    if len(X) <= X.shape[1] + 1:
        return None
    origin = np.append(X.mean(0), mean.mean())[None]
    factor = Factor.of(X[None], mean[None] - origin[0, -1], np.ones((1, len(X))), origin, intercept=True)
    model = factor.triangle(np.arange(X.shape[1]))
    noticeable = tolerances.LINEAR_TRUTH * factor.norms[0, -1]
    if len(model.columns) < X.shape[1] or model.rss**0.5 > noticeable:
        return None
    coef = np.append(origin[0, -1] - origin[0, :-1] @ model.slopes, model.slopes)
    return np.where(abs(coef) * np.append(len(X) ** 0.5, factor.norms[0, :-1]) > noticeable, coef, 0)


@dataclass(frozen=True, eq=False)
class Source(ABC):
    """A truth's rows and their means, which are on the scale of its link.

    Columns of extreme size are divided by their `column_units`.
    """

    n: int
    terms: Terms
    origin: np.ndarray  # (1, p) near the means of X
    y_origin: float  # and of y
    signal_variance: float
    support: np.ndarray | None  # (T,) the terms in the true model, where that is linear
    column_units: np.ndarray | None = field(default=None, kw_only=True)
    true_coef: np.ndarray | None = field(default=None, kw_only=True)  # (q,) in those units; NaN if unknown
    mean_square_spread: float = field(default=1.0, kw_only=True)

    fixed: ClassVar[bool] = False
    is_sampled: ClassVar[bool] = True  # whether its population may be a sample

    @abstractmethod
    def draw(self, keys: np.ndarray, n: int) -> Drawn:
        """A design for each of (G,) keys, or one for all."""

    def as_given(self, keys: np.ndarray, n: int) -> Any:
        """The design of one key, as the user would have it."""
        X = np.array(self.draw(keys, n).rows.raw)[0]
        return X if self.column_units is None else X * self.column_units

    @property
    def traceable(self) -> bool:
        return not self.programs

    @property
    def seconds_a_row(self) -> float:
        """To draw it and its response, under NumPy."""
        return 1e-8 * (3 + 2.7 * len(self.terms.columns))

    @property
    def shared(self) -> dict[str, Any]:
        """The fields that every source has, for another that is built on this one."""
        return {one.name: getattr(self, one.name) for one in fields(Source)}

    @property
    def runs_on(self) -> RunsOn:
        return RunsOn.JAX if self.programs else RunsOn.NUMPY

    def pilot(self) -> Drawn:
        """Many rows, which no seed changes."""
        return self.draw(pilot_keys(self.n), self.n)

    def for_tracing(self) -> Self:
        """Without what no kernel reads, so that another value of it compiles nothing."""
        return replace(self, support=None)

    def now(self) -> Self:
        """With any variables that a user's functions read at their present values."""
        return self

    @property
    def programs(self) -> tuple[Program, ...]:
        return ()

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """The numbers that, with the programs, decide its draws."""
        return {}

    def for_model(self, intercept: bool) -> Self:
        """Without an intercept, nothing may be measured from its mean."""
        if intercept:
            return replace(self)
        return replace(self, origin=np.zeros_like(self.origin), y_origin=0.0)

    def population(self, key: np.ndarray, compressed: bool, size: int | None) -> Population:
        """Of at least `size` rows, where it is a sample."""
        size = size or (_ROWS_TO_COMPRESS if compressed else _ROWS_TO_KEEP)
        sets = np.arange(ceil_div(size, PARTS * self.n))
        keys = for_draws(for_draws(key, "population", np.arange(PARTS)), "set", sets).reshape(PARTS, -1)
        values = len(sets) * self.n * (self.origin.size + 1)
        parts = gather(lambda part: self._population_of(part, compressed), list(keys), values=values)
        return Population.joined(parts, keys.size * self.n, compressed)

    def _population_of(self, keys: np.ndarray, compressed: bool) -> Population:
        return self._population_from(self.draw(keys, self.n), compressed)

    def _population_from(self, drawn: Drawn, compressed: bool) -> Population:
        rows, mean, spread = drawn
        found = (
            Population.compressed(rows, mean, self.y_origin) if compressed else Population.of_rows(rows, mean)
        )
        return found if spread is None else found.with_spread(np.asarray(spread).reshape(-1, 1), compressed)
