"""Ridge regression."""

import numpy as np

from .._data.block import Block
from .._engine.budget import chunks
from .._kernels import linear
from .._kernels.backend import numpy_if
from .base import Fits
from .penalised import Penalised, Standardised, standardised

_WORST_CONDITION = 1e7


class Ridge(Penalised):
    """Minimises RSS + alpha |b|^2, as scikit-learn's Ridge. k is the trace of the hat matrix.

    Args:
        alpha: A penalty, or a list to choose from.
        n_alphas: Instead, that many (50), from 1000 down to 0.0001 times a column's mean sum of squares.
        select: Among several: a criterion, "cv", "cv1se", "validation", or None for them all.
        standardize: Whether to scale the columns to unit variance, in each refit anew.
        folds: For "cv" and "cv1se".
    """

    def _prepare(self, rows: np.ndarray, n_given: int) -> None:
        if isinstance(self.select, int):
            raise ValueError(
                f'select={self.select} is a size, but ridge keeps every term. Give "cv" or a criterion.'
            )
        super()._prepare(rows, n_given)
        self.adapts = not (self._single or self.select is None)

    @property
    def shortcut(self) -> bool:
        """Standardising again without a row would change the penalty."""
        return self._single and not self.standardize

    @staticmethod
    def _spectrum(
        block: Block, data: Standardised, least: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Eigenvalues (N, p) and vectors of the scaled X'WX, and X'Wy in that basis."""
        M, total = data.moments.transpose(2, 0, 1), block.totals[1][:, None]
        values, vectors = np.linalg.eigh(np.nan_to_num(M[: 1 if block.shares_moments else None, :-1, :-1]))
        values, vectors = values * total, np.broadcast_to(vectors, M[:, :-1, :-1].shape).copy()
        rotated = np.einsum("npr,np->nr", vectors, M[:, -1, :-1] * total)
        unsafe = np.flatnonzero(
            (values[:, -1:] > _WORST_CONDITION * (values[:, :1] + least[:, None])).any(1) & block.live
        )
        for part in chunks(len(unsafe), M.shape[1] ** 2):
            again = unsafe[part]
            R = block.factor(again).R
            R = np.pad(R, ((0, 0), (0, R.shape[2] - R.shape[1]), (0, 0)))
            left, singular, right = np.linalg.svd(
                R[..., :-1] / data.scale.T[again, None], full_matrices=False
            )
            singular *= singular > 1e-15 * len(M.T) * singular[:, :1]
            values[again], vectors[again] = singular**2, right.swapaxes(1, 2)
            rotated[again] = singular * np.einsum("nir,ni->nr", left, R[..., -1])
        return values, vectors, rotated

    @staticmethod
    def _by_elimination(block: Block, data: Standardised, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        M, index = data.moments.copy("K"), np.arange(block.setting.p)
        M[index, index] += alpha / block.totals[1]
        with numpy_if(len(index) > linear.SWEEP_LIMIT):
            return linear.solve_in_basis(M, np.eye(len(index)), np.zeros(len(index)))

    def path(self, block: Block, tuning: dict[str, np.ndarray]) -> Fits:
        data = standardised(block, self.standardize)
        typical = np.einsum("ppn->n", data.moments[:-1, :-1]) / max(1, self.setting.p) * block.totals[1]
        alphas = self._grid(tuning, 1e3 * typical, 1e-7)
        if self._single and block.counts is not None:  # a refit's k is never asked for
            slopes, safe = self._by_elimination(block, data, alphas[0])
            if safe[block.live].all():
                return Fits(data.coefficients(slopes[None]), np.nan * alphas, None, {"alpha": alphas})
        values, vectors, rotated = self._spectrum(block, data, alphas.min(0))
        shrinkage = _inverse(values[..., None] + alphas.T[:, None])
        slopes = (vectors @ (rotated[..., None] * shrinkage)).transpose(2, 1, 0)
        k = np.einsum("nr,nra->an", values, shrinkage) + self.setting.intercept
        return Fits(data.coefficients(slopes), k, None, {"alpha": alphas})

    def leverage(self, block: Block, fits: Fits) -> np.ndarray:
        data, first = standardised(block, self.standardize), slice(None, None, block.keys.shape[1])
        alpha = fits.tuning["alpha"][0]
        values, vectors, _ = self._spectrum(block, data, alpha)
        X = (np.asarray(block.rows.centred)[..., 1:] - data.centre.T[first, None, :-1]) / data.scale.T[
            first, None
        ]
        spread = np.einsum("gnr,gr->gn", (X @ vectors[first]) ** 2, _inverse(values + alpha[:, None])[first])
        return self.setting.weights * (spread + self.setting.intercept / self.setting.total)


def _inverse(values: np.ndarray) -> np.ndarray:
    return 1 / np.where(values > 0, values, np.inf)
