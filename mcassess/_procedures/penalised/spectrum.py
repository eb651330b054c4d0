"""The eigenvalues and vectors of each problem's scaled X'WX."""

from typing import NamedTuple

import numpy as np

from ..._basics import tolerances
from ..._blocks.block import Block, Sample
from ..._engine.batches import chunks
from ..._engine.control_flow import by_lapack
from ..._engine.run import checkpoint
from ..._engine.tracing import array_module, exceptions
from ..._linear.sweep import diagonal
from .standardise import Scaling, scaled_factors, scaled_moments, scaled_rows


class Spectrum(NamedTuple):
    """The r eigenvalues that need not be 0, with their vectors."""

    values: np.ndarray  # (N, r)
    vectors: np.ndarray  # (N or 1, p, r)
    rotated: np.ndarray  # (N, r): X'Wy in that basis
    scaling: Scaling


def has_more_columns_than_rows(sample: Sample) -> bool:
    """Then XX' is the smaller matrix, and moments are never formed."""
    return sample.p > sample.n


def spectrum_of(block: Block, standardize: bool, least: np.ndarray) -> Spectrum:
    """Accurate enough for (N,) penalties down to `least`."""
    route = _from_rows if has_more_columns_than_rows(block.sample) else _from_moments
    return route(block, standardize, least)


def sum_of_eigenvalues(block: Block, standardize: bool) -> np.ndarray:
    if has_more_columns_than_rows(block.sample):
        X = scaled_rows(block, standardize).X
        return np.broadcast_to(np.einsum("lnp,lnp->l", X, X), block.size)
    return diagonal(scaled_moments(block, standardize).moments)[:-1].sum(0) * block.totals.weight


def inverse_or_zero(values: np.ndarray) -> np.ndarray:
    return 1 / array_module().where(values > 0, values, np.inf)


def _too_coarse(values: np.ndarray, least: np.ndarray) -> np.ndarray:
    """For ascending eigenvalues that came from cross-products."""
    return (values[:, -1:] > tolerances.RIDGE_CONDITION * (values[:, :1] + least[:, None])).any(1)


def _singular(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Left vectors, eigenvalues of X'X, and right vectors. Values within rounding of 0 are 0."""
    left, singular, right = np.linalg.svd(X, full_matrices=False)
    singular[singular <= tolerances.NEGLIGIBLE_SINGULAR_VALUE * (X.shape[2] + 1) * singular[:, :1]] = 0
    return left, singular**2, right.swapaxes(1, 2)


def _from_moments(block: Block, standardize: bool, least: np.ndarray) -> Spectrum:
    xp = array_module()
    data = scaled_moments(block, standardize)
    M = data.moments.transpose(2, 0, 1)
    total = block.totals.weight[:, None]
    distinct = M[:1] if block.shares_rows else M
    values, vectors = by_lapack(xp, xp.linalg.eigh, xp.nan_to_num(distinct[:, :-1, :-1]))
    values = values * total
    vectors = xp.broadcast_to(vectors, M[:, :-1, :-1].shape).copy()
    rotated = xp.einsum("npr,np->nr", vectors, M[:, -1, :-1] * total)
    unsafe = exceptions(_too_coarse(values, least) & block.live)
    for part in chunks(len(unsafe), M.shape[1] ** 2):
        checkpoint()
        again = unsafe[part]
        R = scaled_factors(block, again, data.scaling)
        R = np.pad(R, ((0, 0), (0, R.shape[2] - R.shape[1]), (0, 0)))
        left, values[again], vectors[again] = _singular(R[..., :-1])
        rotated[again] = xp.sqrt(values[again]) * xp.einsum("nir,ni->nr", left, R[..., -1])
    return Spectrum(values, vectors, rotated, data.scaling)


def _from_rows(block: Block, standardize: bool, least: np.ndarray) -> Spectrum:
    """XX' has the eigenvalues of X'X. If u is a vector of the one, X'u/|X'u| is one of the other."""
    X, y, scaling = scaled_rows(block, standardize)
    checkpoint()
    values, left = np.linalg.eigh(np.nan_to_num(X @ X.swapaxes(1, 2)))
    values = np.maximum(values, 0)
    vectors = X.swapaxes(1, 2) @ (left * np.sqrt(inverse_or_zero(values))[:, None])
    for problem in np.flatnonzero(_too_coarse(values, least.reshape(len(X), -1).min(1)))[:, None]:
        checkpoint()
        left[problem], values[problem], vectors[problem] = _singular(X[problem])
    rotated = np.sqrt(values) * (y[:, None] @ left)[:, 0]
    return Spectrum(np.broadcast_to(values, rotated.shape), vectors, rotated, scaling)
