"""Build the scorers of errors on rows that a fit has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._basics import tolerances
from ..._blocks.block import Block
from ..._engine.batches import Batch
from ..._engine.run import checkpoint
from ..._engine.target import RunsOn, running_on
from ..._linear import least_squares
from ..._linear.factor import Factor, upper_triangle
from ..._linear.gram_schmidt import Orthogonalised
from ..._schemes.arguments import Folds
from ..space import Space
from .scorers import Scorer, Scorers


class TestRows(NamedTuple):
    """A test set, as given."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    spread: float = 0  # where y is the mean of several responses, their mean squared distance from it


def scorers_for(block: Block, space: Space, names: list[str], test: TestRows | None, folds: Folds) -> Scorers:
    """Of the RSS, of the error on any test rows, and of "kfold" and "loocv" if they are named."""
    with running_on(RunsOn.NUMPY):  # a few fits are not worth compiling
        factor = block.own_factor
        return Scorers.of_rss(space, factor, _held_out(block, space, factor, names, test, folds))


def _held_out(
    block: Block, space: Space, factor: Factor, names: list[str], test: TestRows | None, folds: Folds
) -> tuple[Scorer, ...]:
    sample = block.sample
    scorers = []
    if test is not None:
        scorers.append(_on_test_rows(block, space, factor, test))
    if "kfold" in names:  # the folds that `assess` draws from the same seed
        labels = folds.labels(block.draws("repeat", Batch.single()))[0, :, 0]
        scorers.append(_on_folds("kfold", block, space, labels, folds.count))
    if "loocv" in names and sample.units is not None:
        scorers.append(_on_folds("loocv", block, space, sample.units, sample.n_units))
    elif "loocv" in names:
        scorers += _on_single_rows(block, space, factor)
    return tuple(scorers)


def _on_test_rows(block: Block, space: Space, factor: Factor, test: TestRows) -> Scorer:
    total = test.weights.sum()
    rows = np.column_stack([test.X, test.y]) - block.rows.origin - factor.centre
    weighted = rows * np.sqrt(test.weights / total)[:, None]
    root = factor.tableau(space.most_columns, test=upper_triangle(weighted)[None])
    return Scorer("test_mse", _for_means(root, total), test.spread)


def _on_folds(name: str, block: Block, space: Space, labels: np.ndarray, count: int) -> Scorer:
    """Rows labelled outside the `count` are never held out."""
    sample = block.sample
    rows = _own_rows(block)
    scale = np.sqrt(sample.weights / sample.total)[:, None]
    factors = []
    tests = []
    for fold in range(count):
        checkpoint()
        held = labels == fold
        training = block.draws("fold", Batch.single(fold)).reweighted(~held[None, :, None])
        factor = training.own_factor
        factors.append(factor)
        tests.append(upper_triangle((rows[held] - factor.centre) * scale[held]))

    most_rows = max(map(len, tests))
    test = np.stack([np.pad(part, ((0, most_rows - len(part)), (0, 0))) for part in tests])
    by_fold = Factor.joined(factors).tableau(space.most_columns, test=test)
    return Scorer(name, _for_means(_as_one_node(by_fold), sample.total))


def _on_single_rows(block: Block, space: Space, factor: Factor) -> list[Scorer]:
    """No subset has more leverage than the full model, which shows the rows that must be folds."""
    leverage = least_squares.leverage(block, np.ones(block.sample.p, bool))[0]
    is_fold = leverage > tolerances.HIGH_LEVERAGE
    scorers = []
    if is_fold.any():
        labels = np.where(is_fold, is_fold.cumsum() - 1, -1)
        scorers.append(_on_folds("loocv", block, space, labels, is_fold.sum()))
    if not is_fold.all():
        scorers.append(_by_leverage(block, space, factor, skipped=is_fold))
    return scorers


def _by_leverage(block: Block, space: Space, factor: Factor, skipped: np.ndarray) -> Scorer:
    """Leave-one-out errors are e/(1 - h). An infinite 1 - h leaves a row out of their sum."""
    sample = block.sample
    share = sample.weights / sample.total
    rows = (_own_rows(block) - factor.centre) * np.sqrt(share)[:, None]
    root = factor.tableau(space.most_columns, train=rows[None])

    # The rows are weighted by shares. The norms and the register's first entry must be so too.
    scale = sample.total**-0.5
    columns = root.columns.copy()
    columns[..., sample.n] *= scale
    slack = 1 - share if sample.intercept else np.ones(sample.n)
    slack[skipped] = np.inf
    root = replace(root, columns=columns, norms=root.norms * scale, slack=slack[None, None])
    return Scorer("loocv", _for_means(root, sample.total))


def _own_rows(block: Block) -> np.ndarray:
    """(n, p + 1): the columns and the response, from their origin."""
    return np.column_stack([np.asarray(block.rows.centred)[0, :, 1:], np.asarray(block.y)[0]])


def _for_means(root: Orthogonalised, total_weight: float) -> Orthogonalised:
    """What is negligible in a mean of squares is that much less than in their sum."""
    return replace(root, negligible=root.negligible / total_weight)


def _as_one_node(folds: Orthogonalised) -> Orthogonalised:
    """K nodes with one set of rows each, as one node with K sets."""
    return replace(
        folds,
        columns=folds.columns.swapaxes(0, 1),
        norms=folds.norms.swapaxes(0, 1),
        rank=folds.rank.swapaxes(0, 1),
        negligible=folds.negligible.swapaxes(0, 1),
    )
