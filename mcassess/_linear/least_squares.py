"""Least squares on a block: by moments where they are safe, else from each problem's rows."""

from dataclasses import dataclass

import numpy as np

from .._basics.lazy import cached_property
from .._basics.shapes import Array
from .._blocks.block import Block, Rows, Sample
from .._engine.batches import chunks
from .._engine.constant import Constant
from .._engine.target import RunsOn, running_on
from . import solve as linear

HIGH_LEVERAGE = 1 - 1e-5  # beyond it, a row is left out by refitting


@dataclass(eq=False)
class Basis:
    """An orthonormal basis of some columns of one design, in which resamples are near the identity."""

    centred: Array  # not the Rows, which remember their bases: the cycle would keep them in memory
    sample: Sample
    transform: np.ndarray  # (q, k): the basis is centred @ transform

    def _vectors(self, rows: slice = slice(None)) -> np.ndarray:
        return np.asarray(self.centred)[0, rows] @ self.transform

    @cached_property
    def operator(self) -> Constant:
        """(q, n), from a response to its coefficients."""
        vectors = self._vectors()
        weighted = vectors.T * self.sample.weights
        return Constant(self.transform @ np.linalg.inv(weighted @ vectors) @ weighted)

    @cached_property
    def leverage(self) -> np.ndarray:
        parts = map(self._vectors, chunks(self.sample.n, len(self.transform)))
        return self.sample.weights * np.concatenate([np.einsum("nk,nk->n", z, z) for z in parts])


def basis(block: Block, columns: np.ndarray) -> Basis:
    """For a block with one design, and (p,) flags."""
    rows, sample = block.rows, block.sample

    def compute() -> Basis:
        plain = block if block.shares_moments else Block.of_data(sample, rows, np.zeros((1, sample.n)))
        factor = rows.remember("factor", lambda: plain.own_factor)
        found = factor.triangle(np.flatnonzero(columns))
        transform = np.zeros((sample.p + 1, 1 + len(found.columns)))
        transform[0] = [sample.total**-0.5, *(-factor.centre[0, found.columns] @ found.inverse)]
        transform[1 + found.columns, 1:] = found.inverse
        return Basis(rows.centred, sample, transform[:, int(not sample.intercept) :])

    return rows.remember(("basis", columns.tobytes()), compute)


def predict(block: Block, coef: np.ndarray, rows: Rows | None = None) -> Array:
    return linear.predict((rows or block.rows).centred, coef, designs=block.designs)


def _with_intercept(block: Block, columns: np.ndarray) -> np.ndarray:
    return np.concatenate([np.full((*columns.shape[:-1], 1), block.sample.intercept), columns], -1)


def _refit(block: Block, masks: np.ndarray, unsafe: np.ndarray, coef: np.ndarray, rank: np.ndarray) -> None:
    """Replace the (S, N) `unsafe` entries of (S, q, N) `coef` and of `rank`."""
    problems = np.flatnonzero(unsafe.any(0) & block.live)
    for part in chunks(len(problems), (block.sample.p + 1) ** 2 // 4):
        chosen = problems[part]
        step, index = np.nonzero(unsafe[:, chosen])
        found = block.factor(chosen).solve_masks(index, masks[step, chosen[index]])
        coef[step, :, chosen[index]], rank[step, chosen[index]] = found.coef, found.rank


def fit_columns(block: Block, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients (1, q, N) and ranks (1, N), with the same (p,) columns in every problem."""
    return block.remember(("fit", columns.tobytes()), lambda: _fit_columns(block, columns))


def remember_fit(block: Block, columns: np.ndarray, coef: np.ndarray, rank: np.ndarray) -> None:
    block.remember(("fit", columns.tobytes()), lambda: (coef, rank))


def _fit_columns(block: Block, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sample = block.sample
    if block.is_plain:
        factor, coef = block.own_factor, np.zeros(sample.p + 1)
        solved = factor.triangle(np.flatnonzero(columns))
        coef[1 + solved.columns] = solved.slopes
        coef[0] = factor.centre[0, -1] - factor.centre[0, :-1] @ coef[1:]
        return coef[None, :, None], np.array([[len(solved.columns) + sample.intercept]])
    if block.rows.are_fixed:
        found = basis(block, columns)
        transform, floor = found.transform, np.ones(found.transform.shape[1])
    else:
        used = _with_intercept(block, columns)
        transform, floor = np.eye(sample.p + 1)[:, used], block.floor[:-1][used]
    rank = np.full((1, block.size), transform.shape[1])
    if block.shares_moments and block.rows.are_fixed:
        return linear.apply(found.operator, block.y)[None], rank
    whole = not block.rows.are_fixed and transform.shape[1] == sample.p + 1
    M = block.moments if whole else block.moments_in(transform)
    with running_on(RunsOn.BLAS if transform.shape[1] > linear.SWEEP_LIMIT else RunsOn.KERNELS):
        coef, safe = linear.solve_in_basis(M, transform, floor)
    coef = coef[None]
    if not safe.all():
        coef = coef.copy()
        _refit(block, np.broadcast_to(columns, (1, block.size, sample.p)), ~safe[None], coef, rank)
    return coef, rank


def by_moments(block: Block, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients (q, N) on each problem's (N, p) columns, and where they are safe."""
    M = block.moments
    with running_on(RunsOn.BLAS if block.sample.p >= linear.SWEEP_LIMIT else RunsOn.KERNELS):
        return linear.solve_subset(M, block.floor[:, None], _with_intercept(block, masks).T)


def fit_subsets(block: Block, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients (S, q, N) and ranks (S, N), with (S, N, p) columns of each problem's own."""
    coef, rank = (
        np.zeros((len(masks), block.sample.p + 1, block.size)),
        masks.sum(2) + block.sample.intercept,
    )
    safe = np.zeros(rank.shape, bool)
    if block.size > 1:
        for step, flags in enumerate(masks):
            coef[step], safe[step] = by_moments(block, flags)
    _refit(block, masks, ~safe, coef, rank)
    return coef, rank


def leading_fits(block: Block, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (c + 1, N) RSS and ranks of the models on the first 0, 1, ..., c of the listed columns."""
    first = int(block.sample.intercept)
    index = np.array([0] * first + [*(1 + columns), -1])
    M = np.asarray(block.moments)[index[:, None], index]
    L = linear.cholesky(M)
    rss = M[-1, -1] - np.vstack([0 * M[:1, 0], L[:, -1, :-1].T ** 2]).cumsum(0)[first:]
    pivots = np.vstack([np.einsum("nii->in", L)[:-1] ** 2, rss[-1:]])
    safe = (pivots > 100 * linear.SMALL_PIVOT * (linear.diagonal(M) + block.floor[index, None])).all(0)
    rank, again = (
        np.tile(first + np.arange(len(rss))[:, None], block.size),
        np.flatnonzero(~safe & block.live),
    )
    if len(again):
        found = block.factor(again).solve(np.arange(len(again)), np.tile(columns, (len(again), 1)))
        rss[:, again], rank[:, again] = found.rss.T, found.rank.T
    return rss, rank


def leverage(block: Block, columns: np.ndarray) -> np.ndarray:
    """(G, n) hat values of a block without counts; 1 wherever only a refit can tell."""
    if block.designs == 1:
        return basis(block, columns).leverage[None]
    used = _with_intercept(block, columns)
    return linear.leverage(
        block.rows.centred, np.flatnonzero(used), block.sample.row_weights, block.floor[:-1][used]
    )
