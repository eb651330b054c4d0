"""Least squares on a block: by moments where they are safe, else from each problem's rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np

from .._basics import tolerances
from .._basics.caching import remembered
from .._basics.shapes import Array, CentredRows, Coefficients, Module, RowWeights
from .._blocks.block import Block, Sample
from .._engine.batches import chunks
from .._engine.constant import read_only
from .._engine.control_flow import loop, with_entry
from .._engine.kernel import kernel
from .._engine.tracing import array_module, exceptions, is_tracing
from .._families.gaussian import GAUSSIAN
from .basis import basis_of
from .factor import factors_of, own_factor
from .fits import LinearFits
from .moments import moments_in, moments_of, pivot_floor
from .solve import Solution, nested_rss, solve, solve_subsets, with_origin
from .sweep import diagonal, sweep_range


def problem_origins(block: Block) -> np.ndarray:
    """(N or 1,) the responses' origins."""
    return block.y_origin if len(block.y_origin) == 1 else block.y_origin.repeat(block.per_design)


def with_intercept(sample: Sample, columns: np.ndarray) -> np.ndarray:
    """(..., q) flags from (..., p) ones."""
    xp = np if isinstance(columns, np.ndarray) else array_module()
    return xp.concatenate([np.full((*columns.shape[:-1], 1), sample.intercept), columns], -1)


def least_squares(block: Block, columns: np.ndarray | None = None) -> LinearFits:
    """Fit every problem of a block by least squares, as a step in your own `Fitter.solve`.

    A column that depends on earlier ones gets coefficient 0.

    Args:
        block: The `Block` of data sets.
        columns: (p,) flags for the columns to use. By default, all.

    Returns:
        `LinearFits`, whose `k` is the rank. The arrays are shared with other callers, and so cannot be
        changed.
    """
    return _fit_columns(block, np.ones(block.sample.p, bool) if columns is None else columns)


@remembered
def _fit_columns(block: Block, columns: np.ndarray) -> LinearFits:
    fits = _route(block)(block, columns)
    coef = read_only(fits.coef) if isinstance(fits.coef, np.ndarray) else fits.coef
    return LinearFits(coef, read_only(fits.k), GAUSSIAN)


def _route(block: Block) -> Callable[[Block, np.ndarray], LinearFits]:
    if block.is_plain:
        return _by_qr
    if block.shares_rows and block.rows.are_fixed:
        return _by_operator
    return _by_moments


def _by_qr(block: Block, columns: np.ndarray) -> LinearFits:
    factor = own_factor(block)
    model = factor.triangle(np.flatnonzero(columns))
    coef = np.zeros(block.sample.p + 1)
    coef[1 + model.columns] = model.slopes
    coef[0] = factor.centre[0, -1] - factor.centre[0, :-1] @ coef[1:] + block.y_origin[0]
    rank = len(model.columns) + block.sample.intercept
    return LinearFits(coef[None, :, None], np.array([[rank]]), GAUSSIAN)


def _by_operator(block: Block, columns: np.ndarray) -> LinearFits:
    basis = basis_of(block, columns)
    coef = apply_operator(basis.operator, block.y, block.y_origin)
    return LinearFits(coef, np.full((1, block.size), basis.rank), GAUSSIAN)


@kernel(resident=True)
def apply_operator(
    xp: Module, operator: Annotated[Array, "q n"], y: Annotated[Array, "1 n N"], y_origin: Array
) -> Coefficients:
    return with_origin(xp, operator @ (y - y_origin), y_origin)


def _by_moments(block: Block, columns: np.ndarray) -> LinearFits:
    if block.rows.are_fixed:
        return least_squares_in(block, columns, basis_of(block, columns).transform)
    used = with_intercept(block.sample, columns)
    transform = np.eye(len(used))[:, used]
    M = moments_of(block) if used.all() else moments_in(block, transform)
    return _solved(block, columns, M, transform, pivot_floor(block)[:-1][used])


def least_squares_in(block: Block, columns: np.ndarray, basis: Array) -> LinearFits:
    """With a (q, k) transform that makes those columns of the block's one design orthonormal."""
    return _solved(block, columns, moments_in(block, basis), basis, np.ones(basis.shape[1]))


def _solved(block: Block, columns: np.ndarray, M: Array, transform: Array, floor: Array) -> LinearFits:
    coef, safe = solve(M, transform, floor, problem_origins(block))
    fits = LinearFits(coef, np.full((1, block.size), transform.shape[1]), GAUSSIAN)
    masks = np.broadcast_to(columns, (1, block.size, len(columns)))
    return _with_unsafe_refitted(fits, block, masks, safe[None])


def subsets_by_moments(block: Block, masks: np.ndarray) -> Solution:
    """On each problem's (N, p) columns, for y less its origin."""
    return solve_subsets(moments_of(block), pivot_floor(block), with_intercept(block.sample, masks).T)


def fit_subsets(block: Block, masks: np.ndarray) -> LinearFits:
    """With (S, N, p) columns of each problem's own."""
    xp = array_module()
    rank = masks.sum(2) + block.sample.intercept
    coef = xp.zeros((len(masks), block.sample.p + 1, block.size))
    safe = xp.zeros(rank.shape, bool)
    if not block.is_alone:
        coef, safe = _each_step(block, with_intercept(block.sample, xp.asarray(masks)), Solution(coef, safe))
        coef = with_origin(xp, coef, problem_origins(block))
    return _with_unsafe_refitted(LinearFits(coef, rank, GAUSSIAN), block, masks, safe)


def _each_step(block: Block, used: Array, room: Solution) -> Solution:
    xp = array_module()
    M = moments_of(block)
    floor = pivot_floor(block)

    def solve_step(step: Array, found: Solution) -> Solution:
        coef, safe = solve_subsets(M, floor, used[step].T)
        return Solution(with_entry(xp, found.coef, step, coef), with_entry(xp, found.safe, step, safe))

    return loop(xp, 0, len(used), solve_step, room)


def _with_unsafe_refitted(fits: LinearFits, block: Block, masks: np.ndarray, safe: np.ndarray) -> LinearFits:
    """The models that are not (S, N) `safe` are fitted again, from their rows."""
    problems = exceptions(~safe.all(0) & block.live)
    if not len(problems):
        return fits
    coef = np.array(fits.coef)
    rank = fits.k.copy()
    origins = np.broadcast_to(problem_origins(block), block.size)
    for part in chunks(len(problems), (block.sample.p + 1) ** 2 // 4):
        step, place = np.nonzero(~safe[:, problems[part]])
        problem = problems[part][place]
        found = factors_of(block, problems[part]).solve_masks(place, masks[step, problem])
        coef[step, :, problem] = found.coef
        coef[step, 0, problem] += origins[problem]
        rank[step, problem] = found.rank
    return replace(fits, coef=coef, k=rank)


def nested_models(block: Block, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (k + 1, N) RSS and ranks of the models on the first 0, 1, ..., k of the listed columns."""
    first = int(block.sample.intercept)
    order = np.append(np.arange(first), 1 + columns)
    rss, safe = nested_rss(moments_of(block), pivot_floor(block), order)
    rss = rss[first:].copy()
    rank = np.tile(first + np.arange(len(rss))[:, None], block.size)
    again = exceptions(~safe & block.live)
    if len(again):
        found = factors_of(block, again).solve(np.arange(len(again)), np.tile(columns, (len(again), 1)))
        rss[:, again] = found.rss.T
        rank[:, again] = found.rank.T
    return rss, rank


def leverage_of(block: Block, columns: np.ndarray) -> np.ndarray:
    """(G, n) hat values for (p,) flags and a block without counts; 1 wherever only a refit can tell."""
    if block.designs == 1 and not is_tracing():
        return basis_of(block, columns).leverage[None]
    used = with_intercept(block.sample, columns)
    floor = pivot_floor(block)[:-1][used]
    return _leverage_of_many_designs(
        block.rows.centred, np.flatnonzero(used), block.sample.row_weights, floor
    )


@kernel(large=True)
def _leverage_of_many_designs(
    xp: Module,
    X: CentredRows,
    columns: Annotated[Array, "k"],
    weights: RowWeights,
    floor: Annotated[Array, "k"],
) -> Annotated[Array, "G n"]:
    X = X[:, :, columns]
    M = ((X * weights[:, None]).swapaxes(1, 2) @ X).transpose(1, 2, 0)
    negated_inverse, inverse_pivots = sweep_range(xp, M, 0, len(M))
    safe = (inverse_pivots * (diagonal(M) + floor[:, None])).sum(0) < 1 / tolerances.SMALL_PIVOT
    return xp.where(safe[:, None], -weights * (X @ negated_inverse.transpose(2, 0, 1) * X).sum(2), 1)
