"""Cross-validate a path of models within each of a block's problems.

The squared errors of many models come from the moments of each fold's own rows. Where that is slower, or
loses digits, they come from held-out predictions.
"""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .._basics.means import mean_and_error
from .._basics.shapes import Array
from .._blocks.block import Block
from .._blocks.fits import Cost
from .._engine.batches import Batch, Pace
from .._engine.control_flow import histogram
from .._engine.draws import each_batch
from .._engine.tracing import any_exception, array_module, at_hand
from .._linear.fits import LinearFits
from .._linear.moments import moments_of
from .._linear.squares import RoughSquares, moments_repay, rough_squares
from .._metrics.deviance import usual_loss
from .._metrics.scoring import score
from .._metrics.squared import SQUARED_ERROR
from .._schemes.base import Folds
from .._schemes.held_out import Refit, held_out, sorts_rows
from .._schemes.splits import Division, Splits
from .path import ModelPath, Tuning

type _Solver = Callable[[Block], Refit]


class InnerErrors(NamedTuple):
    """(S, N) losses, and a way to have one step's by fold."""

    mean: Array
    by_fold: Callable[[Array], Array]  # from (N,) steps to (N, K) means, with NaN for a fold that has no rows

    def standard_error(self, step: Array) -> Array:
        """(N,) of one step's mean, from its spread over the folds."""
        xp = array_module()
        with np.errstate(all="ignore"):
            return xp.nan_to_num(mean_and_error(self.by_fold(step), xp)[1])


def inner_errors(path: ModelPath, block: Block, fits: LinearFits, folds: Folds) -> InnerErrors:
    solve = functools.partial(_inner_fits, path, fits.tuning, block.size)
    division = folds.divide(block)
    if _suits_moments(block, division.splits, path.cost):
        found = _from_moments(block, solve, division, path.cost)
        if found is not None:
            return found
    return _from_predictions(block, solve, division, path.cost)


def _suits_moments(block: Block, splits: Splits, cost: Cost) -> bool:
    sample = block.sample
    is_squared = usual_loss(sample.family) == SQUARED_ERROR
    return is_squared and moments_repay(sample, cost.models) and not sorts_rows(block, splits, cost)


def _inner_fits(path: ModelPath, tuning: Tuning, problems: int, inner: Block) -> Refit:
    times = inner.size // problems
    return Refit(path.fits(inner, {name: value.repeat(times, 1) for name, value in tuning.items()}))


class _Tested(NamedTuple):
    """For each problem and fold."""

    squares: RoughSquares
    weight: Array


def _from_moments(block: Block, solve: _Solver, division: Division, cost: Cost) -> InnerErrors | None:
    """None if that is unsafe for any problem."""
    xp = array_module()
    parts: list[_Tested] = []
    sample = block.sample
    n_fits = division.splits.n_fits
    values = max(sample.n, (sample.p + 2) * max(sample.p + 2, cost.models))
    pace = Pace(values, cost.seconds, block.size, most=n_fits, remote=False)
    work = functools.partial(_test_folds, block, solve, division)
    each_batch(work, n_fits, lambda _, part: parts.append(part), pace, "Folds")

    def by_fold(arrays: Iterable[Array]) -> Array:
        return xp.concatenate([array.reshape(*array.shape[:-1], block.size, -1) for array in arrays], -1)

    rss = by_fold(part.squares.rss for part in parts)
    weight = by_fold(part.weight for part in parts)
    whole = RoughSquares(rss.sum(2), by_fold(part.squares.scale for part in parts).sum(2))
    if any_exception(whole.unsafe & block.live):
        return None
    return InnerErrors(whole.rss / weight.sum(1), lambda step: rss[step, np.arange(block.size)] / weight)


def _test_folds(block: Block, solve: _Solver, division: Division, batch: Batch) -> _Tested:
    labels, splits = division
    copies = block.copies("fold", batch)
    fits = solve(copies.reweighted(splits.counts(batch.ids, labels))).fits
    tested = copies.reweighted(splits.tested(batch.ids, labels))
    return _Tested(rough_squares(tested, fits), at_hand(moments_of(tested))[0, 0])


def _from_predictions(block: Block, solve: _Solver, division: Division, cost: Cost) -> InnerErrors:
    xp = array_module()
    (found,) = held_out(block, [solve], division, cost, linear=True)
    tests = division.tests(block, found.predicted)
    metric = usual_loss(block.sample.family)

    def by_fold(step: Array) -> Array:
        problem = np.arange(block.size)
        predicted = tests.predicted.swapaxes(2, 3).reshape(len(tests.predicted), block.size, -1)[
            step, problem
        ]
        weights = xp.broadcast_to(at_hand(tests.weights), predicted.shape)
        if tests.counts is not None:
            weights = weights * block.by_problem(tests.counts)
        losses = weights * metric.loss(xp, block.by_problem(tests.y), predicted)
        width = division.splits.n_fits + 1  # the first is for the rows that are not tested
        cells = (block.by_problem(division.tested_by) + 1 + width * problem[:, None]).ravel()
        length = block.size * width
        means = histogram(xp, cells, length, losses.ravel()) / histogram(xp, cells, length, weights.ravel())
        return means.reshape(block.size, -1)[:, 1:]

    return InnerErrors(score(*tests, metric=metric), by_fold)
