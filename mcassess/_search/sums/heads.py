"""Models fitted from their rows, each with what is then left of a tail's columns and of the response."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._linear.factor import Factor, listing
from ..._linear.gram_schmidt import Orthogonalised

NO_COLUMNS = np.empty(0, int)


@dataclass(frozen=True)
class Heads:
    """L models. The t columns of the tail and the response are their t + 1 *targets*."""

    factor: Factor
    problems: np.ndarray  # (L,) of the factor
    targets: np.ndarray  # (t + 1,) columns of the factor
    fitted: Orthogonalised
    owners: np.ndarray  # (L, register): each place's coefficient, from 1; 0 for the intercept's or none's

    @classmethod
    def fit(
        cls,
        factor: Factor,
        masks: np.ndarray,
        tail: np.ndarray = NO_COLUMNS,
        problems: np.ndarray | None = None,
    ) -> Self:
        """To (L, p) columns, of the first problem unless others are named."""
        L = len(masks)
        problems = np.zeros(L, int) if problems is None else problems
        columns = listing(masks)
        root = factor.orthogonalised(columns.shape[1])
        fitted = root.gather(problems, np.column_stack([columns, np.tile(tail, (L, 1))]))
        fitted = replace(fitted, variances=np.zeros(fitted.register().shape))
        owners = np.zeros(fitted.register()[:, 0].shape, int)
        for column in columns.T:
            place = fitted.rank[:, 0]
            fitted = fitted.include()
            entered = fitted.rank[:, 0] > place
            owners[entered, place[entered]] = 1 + column[entered]
        return cls(factor, problems, np.append(tail, -1), fitted, owners)

    @property
    def rank(self) -> np.ndarray:
        return self.fitted.rank[:, 0]

    @property
    def rss(self) -> np.ndarray:
        return self.fitted.score()

    def moments(self) -> np.ndarray:
        """(t + 1, t + 1, L), of the targets' residuals."""
        residuals = self.fitted.columns[:, 0, :, : self.fitted.n_train]
        return np.ascontiguousarray((residuals @ residuals.swapaxes(1, 2)).transpose(1, 2, 0))

    def coef(self) -> np.ndarray:
        """(L, t + 1, q): each target's, for columns and targets from their origins."""
        registers = self.fitted.columns[:, 0, :, self.fitted.n_train :]
        coef = self._by_coefficient(-registers / self._norms()[:, None])
        centre = self.factor.centre[self.problems]
        coef[..., 0] = centre[:, self.targets] - np.einsum("ltp,lp->lt", coef[..., 1:], centre[:, :-1])
        return coef

    def unit_variances(self) -> np.ndarray:
        """(L, q) for s = 1. The intercept's is that of its value at 0."""
        assert self.fitted.variances is not None
        variances = self._by_coefficient(self.fitted.variances / self._norms()[:, None] ** 2)[:, 0]
        variances[:, 0] = 0
        if self.factor.intercept:  # whose norm is the root of the total weight
            variances[:, 0] = (1 + self.fitted.variances[:, 0, 0]) / self.factor.total[self.problems]
        return variances

    def _norms(self) -> np.ndarray:
        """(L, register): the units of each place."""
        return np.where(self.owners > 0, self.factor.norms[self.problems[:, None], self.owners - 1], 1)

    def _by_coefficient(self, by_place: np.ndarray) -> np.ndarray:
        """(L, ., register) as (L, ., q). The intercept's entry means nothing."""
        spread = np.zeros((*by_place.shape[:2], self.factor.R.shape[2]))
        np.put_along_axis(spread, self.owners[:, None], by_place, 2)
        return spread
