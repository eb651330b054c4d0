"""Least squares on a fixed set of terms."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._basics import checks
from ..._basics.shapes import Array
from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._blocks.terms import Terms
from ..._engine.tracing import is_tracing
from ..._input.given import GivenRows
from ..._linear.basis import basis_of
from ..._linear.fits import LinearFits
from ..._linear.least_squares import least_squares, least_squares_in, leverage_of
from ..base import Fitter, Procedure, Traits, factorising, require_gaussian
from ..fused import FusedReplicates, ReplicatesRequest
from .fused_replicates import FixedModels


class OnFixedTerms(Procedure):
    """The argument of a procedure that selects nothing."""

    def __init__(self, terms: Iterable[str | int] | str | None = None) -> None:
        self.terms = None if terms is None else tuple(checks.listed(terms))

    def _chosen_among(self, terms: Terms) -> np.ndarray:
        return np.ones(len(terms), bool) if self.terms is None else terms.mask("terms", self.terms)

    def companions(self, terms: Terms) -> np.ndarray:
        chosen = self._chosen_among(terms)
        return chosen | ~chosen[:, None]


class OLS(OnFixedTerms):
    """The procedure of ordinary least squares, on terms that are fixed beforehand.

    Give it as the `procedure` of `fit`, `assess` and the like. A column that depends on earlier ones gets
    coefficient 0, as in R's `lm`.

    Args:
        terms: Names or 0-based positions of the terms to use. By default, all of them.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> mca.fit(X, y, mca.OLS(["x1", "x2"])).coef.round(2).to_dict()
        {'Intercept': -0.09, 'x1': 1.99, 'x2': -0.93, 'x3': 0.0, 'x4': 0.0, 'x5': 0.0, 'x6': 0.0}
    """

    def bind(self, sample: Sample, given: GivenRows) -> Fitter:
        require_gaussian(self, sample)
        return FixedTerms(sample, self._chosen_among(sample.terms))


@dataclass(eq=False)
class FixedTerms(Fitter):
    """Least squares on the terms that (T,) flags mark."""

    chosen: np.ndarray
    basis: Array = None  # of those columns, where the rows are fixed and the refits are to be traced

    @cached_property
    def columns(self) -> np.ndarray:
        return self.chosen[self.sample.terms.owner]

    @cached_property
    def traits(self) -> Traits:
        width = int(self.columns.sum())
        return Traits(
            linear=True, adapts=False, terms=self.chosen, unpenalised_columns=width, exact_leverage=True
        )

    @cached_property
    def cost(self) -> Cost:
        return Cost.of_least_squares(self.sample, factorising(int(self.columns.sum())))

    def solve(self, block: Block) -> LinearFits:
        if self.basis is not None and is_tracing():
            return least_squares_in(block, self.columns, self.basis)
        return least_squares(block, self.columns)

    def rank(self, block: Block, fits: LinearFits) -> np.ndarray:
        return fits.k[0]

    def leverage(self, block: Block, fits: LinearFits) -> np.ndarray:
        return leverage_of(block, self.columns)

    @property
    def traceable(self) -> bool:
        return self.columns.sum() < self.sample.n

    def for_tracing(self, block: Block) -> Fitter:
        return replace(self, basis=basis_of(block, self.columns).transform) if block.rows.are_fixed else self

    def fused_replicates(self, block: Block, request: ReplicatesRequest) -> FusedReplicates | None:
        if not all(type(fitter) is FixedTerms for fitter in request.fitters):
            return None
        return FixedModels.of(block, [fitter.columns for fitter in request.fitters], request)
