"""What every procedure provides, and the fits that it returns."""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._basics.shapes import Array
from .._blocks.block import Block, Rows, Sample
from .._blocks.terms import Terms
from .._input.given import GivenRows
from .._linear import least_squares, moments
from .._linear import solve as linear
from .._user_code.functions import Program

_SHARE_FOR_AN_ACCELERATOR = 0.02  # only a long job is worth importing JAX for, to see if it has one
_signature: Callable = functools.cache(inspect.signature)


@dataclass(frozen=True)
class Fits:
    """S models for each of a block's N problems. One that failed has NaN coefficients."""

    coef: np.ndarray  # (S, q, N), from the rows' origin
    k: np.ndarray  # (S, N)
    selected: np.ndarray | None = None  # (S, N, T), where the procedure selects
    tuning: dict[str, np.ndarray] = field(default_factory=dict)  # (S, N) each
    trace: Any = None  # the Walk of a stepwise search

    def predict(self, block: Block, rows: Rows | None = None) -> Array:
        """(S, G, n, C) at the block's rows, or at others of the same designs."""
        return least_squares.predict(block, self.coef, rows)

    def predict_flat(self, rows: Rows) -> Array:
        """(S, 1, t, N) at rows common to all problems."""
        return linear.predict(rows.centred, self.coef, designs=1)

    def pick(self, step: np.ndarray, failed: np.ndarray | None = None) -> "Fits":
        """One step (N,) of each problem."""
        index = step, np.arange(len(step))
        coef = self.coef[step, :, index[1]].T
        return Fits(
            (coef if failed is None else np.where(failed, np.nan, coef))[None],
            self.k[index][None],
            None if self.selected is None else self.selected[index][None],
            {name: values[index][None] for name, values in self.tuning.items()},
            self.trace,
        )


class Procedure:
    """A way to get a model from rows. Subclasses keep each argument as an attribute of its name."""

    selects = False  # terms, so that its fits have `selected`
    adapts = False  # to the response, in a way that k does not count
    linear = True  # in the columns, so that its fits have `coef`
    least_squares = False  # its coefficients are those of least squares on the selected terms
    needs_jax = False
    needs_validation = False
    random = False  # its fit to given rows depends on the seed
    factorises = False  # a refit is little more than its moments and their factorisation, or its updates

    sample: Sample
    steps: np.ndarray | None = None  # their labels, if the whole path is returned
    fixed_columns: np.ndarray | None = None  # (p,) flags, if it is least squares on just those
    most_columns = 0  # in a model fitted by least squares
    width = 1  # the most models that it holds at once for a problem

    def companions(self, terms: Terms) -> np.ndarray:
        """(T, T): every model of this procedure that holds the row's term also holds the column's."""
        return np.broadcast_to(True, (len(terms), len(terms)))

    def prepared(self, sample: Sample, rows: GivenRows) -> Self:
        """A copy that has been checked against the data."""
        bound = copy.copy(self)
        bound.sample = sample
        bound._prepare(rows)
        return bound

    def _prepare(self, rows: GivenRows) -> None:
        pass

    def check(self, block: Block) -> None:
        """Refuse data that the procedure cannot start from."""

    def check_refits(self, block: Block) -> None:
        """Refuse to be resampled, if that would be unsound."""

    def solve(self, block: Block) -> Fits:
        raise NotImplementedError

    def rank(self, block: Block, fits: Fits) -> np.ndarray | None:
        """(N,) the rank of the columns that it draws on, where losing rank would affect it."""
        return None

    def leverage(self, block: Block, fits: Fits) -> np.ndarray:
        """(G, n) derivatives of the fitted values by their responses, for a block without counts."""
        assert fits.selected is not None
        return least_squares.leverage(block, fits.selected[0, 0][self.sample.terms.owner])

    @property
    def programs(self) -> tuple[Program, ...]:
        """The user's functions that it runs."""
        return ()

    @property
    def shortcut(self) -> bool:
        """Whether e/(1 - h) is exactly the error of leaving a row out."""
        return False

    @property
    def suits_numpy(self) -> bool:
        """Whether on a CPU its time goes on BLAS and LAPACK, so that compiling would only add padding."""
        return self.factorises and (self.most_columns or self.sample.p) > moments.WIDE

    @property
    def seconds(self) -> float:
        """A rough cost of one problem under NumPy."""
        n, q = self.sample.n, self.sample.p + 1
        return 1e-9 * (n * (20 + 0.1 * q * q + self.width * (4 + 0.1 * q)) + self.width * q**3)

    @property
    def alone_seconds(self) -> float:
        """The part of one fit that compiling could speed up: LAPACK does a single factorisation."""
        return 0.0

    def compilable_seconds(self, refits: int = 0) -> float:
        """What compiling could save of one fit and so many refits."""
        seconds = self.alone_seconds + refits * self.seconds
        return seconds * (_SHARE_FOR_AN_ACCELERATOR if self.suits_numpy else 1)

    @property
    def values(self) -> int:
        """The size of its largest array, for one problem."""
        return max(self.sample.n * self.width, (self.sample.p + 2) ** 2)

    def arguments(self) -> dict[str, Any]:
        """Those that differ from their defaults, and what a search selects by."""
        parameters = _signature(type(self)).parameters.values()
        found = {p.name: (getattr(self, p.name), p.default) for p in parameters}
        return {
            name: value
            for name, (value, default) in found.items()
            if not _same(value, default) or (name == "select" and default != "cv")
        }

    def __repr__(self) -> str:
        arguments = (f"{name}={_shown(value)}" for name, value in self.arguments().items())
        return f"{type(self).__name__}({', '.join(arguments)})"


def _shown(value: Any) -> str:
    return (
        f"[{np.size(value)} values]"
        if np.size(value) > 6
        else checks.brief(np.asarray(value).tolist() if isinstance(value, np.ndarray) else value)
    )


def _same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default


def checked(procedure: Any, argument: str = "procedure") -> Procedure:
    if not isinstance(procedure, Procedure):
        raise ValueError(
            f"{argument}={checks.brief(procedure)} is not allowed: give an instance such as "
            'mca.OLS() or mca.BestSubset("bic").'
        )
    return procedure
