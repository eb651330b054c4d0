"""Ridge regression."""

from typing import NamedTuple

import numpy as np

from .._blocks.block import Block
from .._engine.batches import chunks
from .._engine.run import checkpoint
from .._engine.target import RunsOn, running_on
from .._input.given import GivenRows
from .._linear import solve as linear
from .base import Fits
from .penalised import Penalised
from .standardise import ScaledMoments, Scaling, scaled_factors, scaled_moments, scaled_rows

_WORST_CONDITION = 1e7


class _Spectrum(NamedTuple):
    """The r eigenvalues of each problem's scaled X'WX that need not be 0, with their vectors."""

    values: np.ndarray  # (N, r)
    vectors: np.ndarray  # (N or 1, p, r)
    rotated: np.ndarray  # (N, r): X'Wy in that basis
    scaling: Scaling


class Ridge(Penalised):
    """Minimises RSS + alpha |b|^2, as scikit-learn's Ridge. k is the trace of the hat matrix.

    Args:
        alpha: A penalty, or a list to choose from.
        n_alphas: Instead, that many (50), from 1000 down to 0.0001 times a column's mean sum of squares,
            or further down where the best penalty may lie there.
        select: Among several: a criterion, "cv", "cv1se", "validation", or None for them all.
        standardize: Whether to scale the columns to unit variance, in each refit anew.
        folds: For "cv" and "cv1se".
    """

    _usual_ratio = 1e-7
    _stretch = 1e-3
    _sound_when_wide = ("aicc", "gcv")

    def _prepare(self, rows: GivenRows) -> None:
        if isinstance(self.select, int):
            raise ValueError(
                f'select={self.select} is a size, but ridge keeps every term. Give "cv" or a criterion.'
            )
        super()._prepare(rows)
        self.adapts = not (self._single or self.select is None)

    @property
    def shortcut(self) -> bool:
        """Standardising again without a row would change the penalty."""
        return self._single and not self.standardize

    @property
    def _is_wide(self) -> bool:
        return self.sample.p > self.sample.n

    @property
    def values(self) -> int:
        if not self._is_wide:
            return super().values
        return max(self.sample.n, self.width) * self.sample.p

    @property
    def _path_seconds(self) -> float:
        if not self._is_wide:
            return super()._path_seconds
        n = self.sample.n
        return 1e-9 * n * (self.sample.p * (10 + 0.1 * (2 * n + self.width)) + n * (100 + n))

    def _largest_penalty(self, block: Block) -> np.ndarray:
        if self._is_wide:
            X = scaled_rows(block, self.standardize).X
            squares = np.broadcast_to(np.einsum("lnp,lnp->l", X, X), block.size)
        else:
            moments = scaled_moments(block, self.standardize).moments
            squares = np.einsum("ppn->n", moments[:-1, :-1]) * block.totals[1]
        return 1e3 * squares / max(1, self.sample.p)

    def _spectrum(self, block: Block, least: np.ndarray) -> _Spectrum:
        """Accurate enough for penalties down to `least`."""
        return (_from_rows if self._is_wide else _from_moments)(block, self.standardize, least)

    def _fits_at(self, block: Block, alphas: np.ndarray) -> Fits:
        if self._single and block.counts is not None and not self._is_wide:  # a refit's k is never asked for
            data = scaled_moments(block, self.standardize)
            slopes, safe = _by_elimination(block, data, alphas[0])
            if safe[block.live].all():
                return Fits(data.scaling.coefficients(slopes[None]), np.nan * alphas, None, {"alpha": alphas})
        spectrum = self._spectrum(block, alphas.min(0))
        shrinkage = _inverse(spectrum.values[..., None] + alphas.T[:, None])
        slopes = (spectrum.vectors @ (spectrum.rotated[..., None] * shrinkage)).transpose(2, 1, 0)
        k = np.einsum("nr,nra->an", spectrum.values, shrinkage) + self.sample.intercept
        return Fits(spectrum.scaling.coefficients(slopes), k, None, {"alpha": alphas})

    def leverage(self, block: Block, fits: Fits) -> np.ndarray:
        alpha = fits.tuning["alpha"][0]
        spectrum = self._spectrum(block, alpha)
        first = slice(None, None, block.keys.shape[1])  # problem of each design
        X = np.asarray(block.rows.centred)[..., 1:] - spectrum.scaling.centre.T[first, None, :-1]
        X /= spectrum.scaling.scale.T[first, None]
        shrinkage = _inverse(spectrum.values + alpha[:, None])[first]
        spread = np.einsum("gnr,gr->gn", (X @ spectrum.vectors[first]) ** 2, shrinkage)
        return self.sample.weights * (spread + self.sample.intercept / self.sample.total)


def _inverse(values: np.ndarray) -> np.ndarray:
    return 1 / np.where(values > 0, values, np.inf)


def _by_elimination(block: Block, data: ScaledMoments, alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    M = data.moments.copy("K")
    index = np.arange(block.sample.p)
    M[index, index] += alpha / block.totals[1]
    with running_on(RunsOn.BLAS if len(index) > linear.SWEEP_LIMIT else RunsOn.KERNELS):
        return linear.solve_in_basis(M, np.eye(len(index)), np.zeros(len(index)))


def _too_coarse(values: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Cross-products give eigenvalues, here ascending, only to within rounding of the largest."""
    return (values[:, -1:] > _WORST_CONDITION * (values[:, :1] + least[:, None])).any(1)


def _singular(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Left vectors, eigenvalues of X'X, and right vectors. Values within rounding of 0 are 0."""
    left, singular, right = np.linalg.svd(X, full_matrices=False)
    singular[singular <= 1e-15 * (X.shape[2] + 1) * singular[:, :1]] = 0
    return left, singular**2, right.swapaxes(1, 2)


def _from_moments(block: Block, standardize: bool, least: np.ndarray) -> _Spectrum:
    data = scaled_moments(block, standardize)
    M = data.moments.transpose(2, 0, 1)
    total = block.totals[1][:, None]
    values, vectors = np.linalg.eigh(np.nan_to_num(M[: 1 if block.shares_moments else None, :-1, :-1]))
    values = values * total
    vectors = np.broadcast_to(vectors, M[:, :-1, :-1].shape).copy()
    rotated = np.einsum("npr,np->nr", vectors, M[:, -1, :-1] * total)
    unsafe = np.flatnonzero(_too_coarse(values, least) & block.live)
    for part in chunks(len(unsafe), M.shape[1] ** 2):
        checkpoint()
        again = unsafe[part]
        R = scaled_factors(block, again, data.scaling)
        R = np.pad(R, ((0, 0), (0, R.shape[2] - R.shape[1]), (0, 0)))
        left, values[again], vectors[again] = _singular(R[..., :-1])
        rotated[again] = np.sqrt(values[again]) * np.einsum("nir,ni->nr", left, R[..., -1])
    return _Spectrum(values, vectors, rotated, data.scaling)


def _from_rows(block: Block, standardize: bool, least: np.ndarray) -> _Spectrum:
    """XX' has the eigenvalues of X'X. If u is a vector of the one, X'u/|X'u| is one of the other."""
    X, y, scaling = scaled_rows(block, standardize)
    checkpoint()
    values, left = np.linalg.eigh(np.nan_to_num(X @ X.swapaxes(1, 2)))
    values = np.maximum(values, 0)
    vectors = X.swapaxes(1, 2) @ (left * np.sqrt(_inverse(values))[:, None])
    for problem in np.flatnonzero(_too_coarse(values, least.reshape(len(X), -1).min(1)))[:, None]:
        checkpoint()
        left[problem], values[problem], vectors[problem] = _singular(X[problem])
    rotated = np.sqrt(values) * (y[:, None] @ left)[:, 0]
    return _Spectrum(np.broadcast_to(values, rotated.shape), vectors, rotated, scaling)
