"""What every procedure provides.

A `Procedure` holds the user's arguments. Bound to a sample it gives a `Fitter`, which solves blocks.
"""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._basics import checks
from .._blocks.block import Block, Sample
from .._blocks.fits import Cost, Fits
from .._blocks.terms import Terms
from .._engine.target import RunsOn, present_target, running_on
from .._families.gaussian import Gaussian
from .._input.given import GivenRows
from .._input.sizes import EXTREME_COLUMN
from .._linear.moments import is_tall, is_wide
from .._user_code.functions import Program
from .failures import FailureLog
from .fused import FusedReplicates, ReplicatesRequest

_signature: Callable = functools.cache(inspect.signature)


@dataclass(frozen=True, eq=False)
class Traits:
    """What the methods may assume of a fitter. The defaults assume nothing.

    Attributes:
        linear: Its fits are `LinearFits`, whose `k` counts their parameters.
        adapts: It adapts to the response in a way that `k` does not count.
        random: Its fit to given rows depends on the block's keys.
        selects: Its fits say which terms are `selected`.
        steps: (S,) different whole numbers that label its models, if it gives a whole path of them.
        terms: (T,) flags, if it never uses the other terms.
        unpenalised_columns: The most that a model has, if it fits its terms without shrinking them.
        exact_leverage: e/(1 - h) is exactly the error of leaving a row out.
        needs_validation: It reads `block.validation`.
        resamples_by_default: Whether it is quick enough to refit very often, and safe with copies of a row.
        programs: The user's JAX functions that it runs.
    """

    linear: bool = False
    adapts: bool = True
    random: bool = False
    selects: bool = False
    steps: np.ndarray | None = None
    terms: np.ndarray | None = None
    unpenalised_columns: int | None = None
    exact_leverage: bool = False
    needs_validation: bool = False
    resamples_by_default: bool = True
    programs: tuple[Program, ...] = ()

    @property
    def n_steps(self) -> int:
        return 1 if self.steps is None else len(self.steps)


@dataclass(eq=False)
class Fitter(ABC):
    """The part of your own procedure that does the fitting, as `Procedure.bind` returns it.

    Only `solve` must be written. Set `traits` to say what the methods may assume, and `cost` if a fit takes
    far longer than least squares.

    Args:
        sample: The `Sample` that `bind` was given, which all its blocks share.
    """

    sample: Sample

    @abstractmethod
    def solve(self, block: Block) -> Fits:
        """Fit every problem, from its own weighted rows alone. Several threads may call this at once."""

    @property
    def traits(self) -> Traits:
        """What the methods may assume of it. By default, nothing."""
        return Traits()

    @property
    def cost(self) -> Cost:
        """What one fit costs. By default, as much as least squares."""
        return Cost.of_least_squares(self.sample)

    @property
    def failures(self) -> FailureLog | None:
        """Where its fits may raise errors, which it catches."""
        return None

    def check(self, block: Block) -> None:  # noqa: B027
        """Refuse data that it cannot start from."""

    def check_refits(self, block: Block) -> None:  # noqa: B027
        """Refuse to be resampled, if that would be unsound."""

    @property
    def along_its_path(self) -> Fitter | None:
        """If it finds its model without fitting the others: one that fits them, and so gives a `curve`."""
        return None

    def rank(self, block: Block, fits: Any) -> np.ndarray | None:
        """(N,) the rank of the columns that it draws on, where losing rank would affect it."""
        return None

    def leverage(self, block: Block, fits: Any) -> np.ndarray:
        """(G, n) derivatives of the fitted values by their responses, for a block without counts."""
        return np.full((block.designs, self.sample.n), np.nan)

    @property
    def traceable(self) -> bool:
        """Whether its refits can be traced into one compiled kernel."""
        return False

    @property
    def traceable_on_own_rows(self) -> bool:
        """The same for problems that each have a design of their own, and are fitted only once."""
        return self.traceable

    def for_tracing(self, block: Block) -> Fitter:
        """The same with whatever the host can work out beforehand, for copies of this block."""
        return self

    def fused_replicates(self, block: Block, request: ReplicatesRequest) -> FusedReplicates | None:
        """A quicker way to measure replicates of a fixed X, of which this block holds the first."""
        return None


class Procedure(ABC):
    """A way to get a model from rows. Pass an instance of your subclass as `procedure=`.

    Write `bind`, which returns the `Fitter` that does the work. Keep each argument as an attribute of its
    name, and never change it.
    """

    @abstractmethod
    def bind(self, sample: Sample, given: GivenRows) -> Fitter:
        """Check the arguments against the data. `given` is for those that refer to the rows as given."""

    def companions(self, terms: Terms) -> np.ndarray:
        """(T, T): every model of this procedure that holds the row's term also holds the column's."""
        return np.broadcast_to(True, (len(terms), len(terms)))

    def __repr__(self) -> str:
        arguments = (f"{name}={_shown(value)}" for name, value in arguments_of(self).items())
        return f"{type(self).__name__}({', '.join(arguments)})"


def arguments_of(procedure: Procedure) -> dict[str, Any]:
    """Those that differ from their defaults, and what a search selects by."""
    arguments = {}
    for name, parameter in _signature(type(procedure)).parameters.items():
        if not hasattr(procedure, name):
            raise ValueError(
                f"{type(procedure).__name__} takes the argument {name!r}, but has no such attribute. "
                "Keep each argument under its own name, so that results and studies can describe it."
            )
        value = getattr(procedure, name)
        is_default = type(value) is type(parameter.default) and value == parameter.default
        if not is_default or (name in ("select", "by") and parameter.default != "cv"):
            arguments[name] = value
    return arguments


def _shown(value: Any) -> str:
    if np.size(value) > 6:
        return f"[{np.size(value)} values]"
    return checks.brief(value.tolist() if isinstance(value, np.ndarray) else value)


def require_gaussian(procedure: Procedure, sample: Sample) -> None:
    if not isinstance(sample.family, Gaussian):
        raise ValueError(
            f"{procedure!r} fits by least squares, so family={sample.family.name!r} does not suit it. "
            "Give mca.GLM(), or omit family."
        )


def require_no_offset(name: str, sample: Sample) -> None:
    if sample.has_offset:
        raise ValueError(
            f"{name} has no coefficients to which an offset could be added. Omit offset, and give it the "
            "exposure as a predictor."
        )


def require_ordinary_columns(sample: Sample, problem: str, remedy: str) -> None:
    """For a fit that would change if a column were divided by its unit."""
    if sample.column_units is not None:
        name = sample.terms.columns[np.flatnonzero(sample.column_units != 1)[0]]
        raise ValueError(
            f"{problem} the column {name!r}, whose size is not between "
            f"{1 / EXTREME_COLUMN:g} and {EXTREME_COLUMN:g}. {remedy}"
        )


def solved(fitter: Fitter, block: Block) -> Any:
    """Its fits, from the back end that it asks for."""
    with running_on(fitter.cost.runs_on):
        return fitter.solve(block)


def factorising(columns: int) -> RunsOn:
    """For a refit that is little more than its moments and their factorisation, or its updates."""
    return RunsOn.BLAS if is_wide(columns) else RunsOn.KERNELS


_MOST_COLUMNS_A_ROW = 0.55  # a bootstrap resample holds 0.63 of the rows


def keeps_its_rank(sample: Sample) -> bool:
    """Whether refits have rows enough that those which lose rank are exceptions."""
    return sample.p + 1 <= _MOST_COLUMNS_A_ROW * sample.n


def suit_one_kernel(fitters: Iterable[Fitter], own_rows: bool = False) -> bool:
    """Whether their refits should be traced together. A CPU has better routes for wide or tall problems."""
    for fitter in fitters:
        is_large = is_wide(fitter.sample.p) or is_tall(fitter.sample.n)
        traceable = fitter.traceable_on_own_rows if own_rows else fitter.traceable
        if not traceable or (is_large and not present_target().accelerator):
            return False
    return True
