"""Maxima in bases that are orthonormal on their own rows, where rank and conditioning are no concern."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._blocks.block import Block
from .._families.base import Derivatives, Family
from .._linear.factor import factors_of, listing, upper_triangle


@dataclass(frozen=True)
class Orthonormal:
    """L models, of up to k columns each. The columns that a model lacks are 0, as are the rows."""

    family: Family
    Z: np.ndarray  # (L, n, k)
    transform: np.ndarray  # (L, q, k) from these coefficients to those of the centred columns
    y: np.ndarray  # (L, n)
    weights: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, block: Block, problems: np.ndarray, used: np.ndarray) -> Self:
        """On (q, L) columns, less those that least squares would find aliased."""
        transform = _transform(block, problems, used[1:].T)
        weights = block.weights_of(problems)
        counts = weights > 0
        Z = block.by_design(np.asarray(block.rows.centred), problems) @ transform
        Z *= counts[..., None]
        offset = 0.0 if block.rows.offset is None else np.asarray(block.rows.offset)[..., 0]
        return cls(
            block.sample.family, Z, transform, block.by_problem(block.y, problems), weights, offset * counts
        )

    def take(self, models: np.ndarray) -> Self:
        arrays = self.Z, self.transform, self.y, self.weights, self.offset
        return type(self)(self.family, *(array[models] for array in arrays))

    @property
    def present(self) -> np.ndarray:
        """(L, k) flags."""
        return self.transform.any(1)

    @property
    def mean_weight(self) -> np.ndarray:
        return self.weights.sum(1) / np.maximum(1, np.count_nonzero(self.weights, axis=1))

    def moves(self, step: np.ndarray) -> np.ndarray:
        """(L, n) changes of the predictors."""
        return (self.Z @ step[..., None])[..., 0]

    def linear(self, coef: np.ndarray) -> np.ndarray:
        return self.moves(coef) + self.offset

    def deviance(self, coef: np.ndarray) -> np.ndarray:
        return (self.weights * self.family.deviance(np, self.y, self.linear(coef))).sum(1)

    def derivatives(self, coef: np.ndarray) -> Derivatives:
        score, weight = self.family.derivatives(np, self.y, self.linear(coef))
        return Derivatives(score * self.weights, weight * self.weights)

    def sums(self, by_row: np.ndarray) -> np.ndarray:
        """(L, k)."""
        return (by_row[:, None] @ self.Z)[:, 0]

    def products(self, by_row: np.ndarray) -> np.ndarray:
        """(L, k, k), with 1 on the diagonal of an absent column."""
        absent = np.eye(self.Z.shape[2]) * ~self.present[:, None]
        return (self.Z * by_row[..., None]).swapaxes(1, 2) @ self.Z + absent

    def start(self) -> np.ndarray:
        """The nearest to a constant predictor, at the mean with half an event more."""
        rows = self.weights.sum(1) / self.mean_weight
        mean = ((self.weights * self.y).sum(1) / self.mean_weight + 0.5) / (rows + 1)
        return self.sums(self.weights * (self.family.link(np, mean)[:, None] - self.offset))

    def centred_coefficients(self, coef: np.ndarray) -> np.ndarray:
        """(q, L)."""
        return (self.transform @ coef[..., None])[..., 0].T


def _transform(block: Block, problems: np.ndarray, masks: np.ndarray) -> np.ndarray:
    distinct, place = np.unique(problems, return_inverse=True)
    factor = factors_of(block, distinct)
    candidates = listing(masks)
    model, position = np.nonzero(np.diff(factor.solve(place, candidates).rank))
    kept = np.zeros(masks.shape, bool)
    kept[model, candidates[model, position]] = True

    columns = listing(kept)
    L, k = columns.shape
    is_real = columns >= 0
    R = np.take_along_axis(factor.R[place], np.maximum(columns, 0)[:, None], 2) * is_real[:, None]
    inverse = np.linalg.inv(upper_triangle(np.concatenate([R, np.eye(k) * ~is_real[:, None]], 1)))
    transform = np.zeros((L, masks.shape[1] + 1, k + 1))
    model, position = np.nonzero(is_real)
    transform[model, 1 + columns[model, position], 1:] = (inverse * is_real[:, None])[model, position]
    if block.sample.intercept:
        total = factor.total[place]
        transform[:, 0] = -(factor.centre[place, None, :-1] @ transform[:, 1:])[:, 0]
        transform[:, 0, 0] = np.where(total > 0, total, np.inf) ** -0.5
    return transform
