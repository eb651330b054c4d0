"""Least squares on a fixed set of terms."""

from collections.abc import Iterable

import numpy as np

from .._basics import checks
from .._blocks.block import Block
from .._blocks.terms import Terms
from .._input.given import GivenRows
from .._linear import least_squares
from .base import Fits, Procedure


class OLS(Procedure):
    """Least squares. A column that depends on earlier ones gets coefficient 0, as in R's `lm`.

    Args:
        terms: Names or 0-based positions of the candidates to use. By default, all of them.
    """

    least_squares = factorises = True
    fixed_columns: np.ndarray

    def __init__(self, terms: Iterable[str | int] | str | None = None) -> None:
        self.terms = None if terms is None else tuple(checks.listed(terms))

    def _chosen_among(self, terms: Terms) -> np.ndarray:
        return np.ones(len(terms), bool) if self.terms is None else terms.mask("terms", self.terms)

    def companions(self, terms: Terms) -> np.ndarray:
        chosen = self._chosen_among(terms)
        return chosen | ~chosen[:, None]

    def _prepare(self, rows: GivenRows) -> None:
        terms = self.sample.terms
        self.chosen = self._chosen_among(terms)
        self.fixed_columns = self.chosen[terms.owner]
        self.most_columns = int(self.fixed_columns.sum())

    def solve(self, block: Block) -> Fits:
        return Fits(*least_squares.fit_columns(block, self.fixed_columns))

    def rank(self, block: Block, fits: Fits) -> np.ndarray:
        return fits.k[0]

    def leverage(self, block: Block, fits: Fits) -> np.ndarray:
        return least_squares.leverage(block, self.fixed_columns)

    @property
    def shortcut(self) -> bool:
        return True
