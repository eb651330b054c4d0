"""An orthonormal basis of some columns of one design, in which its resamples are near the identity."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._basics.caching import remembered
from .._basics.shapes import Array
from .._blocks.block import Block, Rows, Sample
from .._engine.batches import chunks
from .._engine.constant import Constant
from .factor import Factor, own_factor


@dataclass(eq=False)
class Basis:
    """The basis is `centred @ transform`."""

    centred: Array  # (1, n, q)
    weights: np.ndarray
    transform: np.ndarray  # (q, k)

    @property
    def rank(self) -> int:
        return self.transform.shape[1]

    def _vectors(self, rows: slice = slice(None)) -> np.ndarray:
        return np.asarray(self.centred)[0, rows] @ self.transform

    @cached_property
    def operator(self) -> Constant:
        """(q, n), from a response to its coefficients."""
        vectors = self._vectors()
        weighted = vectors.T * self.weights
        return Constant(self.transform @ np.linalg.inv(weighted @ vectors) @ weighted)

    @cached_property
    def leverage(self) -> np.ndarray:
        parts = map(self._vectors, chunks(len(self.weights), len(self.transform)))
        return self.weights * np.concatenate([np.einsum("nk,nk->n", part, part) for part in parts])


def basis_of(block: Block, columns: np.ndarray) -> Basis:
    """For a block with one design, and (p,) flags."""
    if block.ancestor.is_plain:  # whose fit has factorised the rows already
        return _of_data(block.ancestor, columns)
    return _of_rows(block.rows, block.sample, columns)


@remembered
def _of_data(block: Block, columns: np.ndarray) -> Basis:
    return _from_factor(own_factor(block), block.rows, block.sample, columns)


@remembered
def _of_rows(rows: Rows, sample: Sample, columns: np.ndarray) -> Basis:
    return _from_factor(_factor_without_response(rows, sample), rows, sample, columns)


@remembered
def _factor_without_response(rows: Rows, sample: Sample) -> Factor:
    origin = np.append(rows.origin, 0)[None]
    y = np.zeros((1, sample.n))
    return Factor.of(np.asarray(rows.raw), y, sample.weights[None], origin, sample.intercept)


def _from_factor(factor: Factor, rows: Rows, sample: Sample, columns: np.ndarray) -> Basis:
    model = factor.triangle(np.flatnonzero(columns))
    transform = np.zeros((sample.p + 1, 1 + len(model.columns)))
    transform[0, 0] = sample.total_weight**-0.5
    transform[0, 1:] = -factor.centre[0, model.columns] @ model.inverse
    transform[1 + model.columns, 1:] = model.inverse
    return Basis(rows.centred, sample.weights, transform if sample.intercept else transform[:, 1:])
