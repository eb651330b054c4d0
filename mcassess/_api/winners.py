"""How a `Subsets` result turns a winner into a `Fit`, when it is asked to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._input.design import Design
from .._input.stack import Stack
from .._procedures.glm.procedure import Likelihood
from .._procedures.ols.procedure import FixedTerms
from .._procedures.subsets.best_subset import BestSubset
from .._results.fit import Fit
from .._results.inference import FitReporter
from .._search.space import Space
from .common import Prepared
from .fit import fit_prepared


@dataclass(frozen=True)
class Winners:
    """The data that were searched, and the limits of the search."""

    designs: Design | Callable[[int], Design]
    space: Space

    @classmethod
    def of(cls, data: Design | Stack, space: Space) -> Self:
        """Copies one data set, which the user may go on to change. A stack may be too large."""
        return cls(data.design if isinstance(data, Stack) else data.copied(), space)

    def _design(self, dataset: int) -> Design:
        return self.designs if isinstance(self.designs, Design) else self.designs(dataset)

    def refit(self, terms: np.ndarray, dataset: int) -> Fit:
        """It is reported as a selected model, without standard errors."""
        design = self._design(dataset)
        block = design.block()
        fitter = (FixedTerms if design.sample.is_gaussian else Likelihood)(design.sample, terms)
        fits = replace(fitter.solve(block), selected=terms[None, None])
        return FitReporter(design, block, fitter, "Best subset").one(fits)

    def search(self, criterion: str, dataset: int) -> Fit:
        """For when the best of each size need not hold the winner, as with terms of unequal width."""
        space = self.space
        barred = np.flatnonzero(~space.allowed)
        procedure = BestSubset(
            criterion,
            include=np.flatnonzero(space.forced).tolist(),
            exclude=barred.tolist(),
            max_size=space.max_size,
        )
        return fit_prepared(Prepared.of_design(self._design(dataset), procedure))
