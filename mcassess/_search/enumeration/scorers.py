"""What must be carried through an enumeration to score each subset."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..._basics import tolerances
from ..._blocks.block import Block
from ..._engine.batches import Batch, chunks
from ..._engine.run import checkpoint
from ..._engine.target import RunsOn, running_on
from ..._linear.factor import Factor, listing, own_factor, upper_triangle
from ..._linear.gram_schmidt import Orthogonalised
from ..._linear.least_squares import leverage_of
from ..._linear.moments import origin_of
from ..._schemes.base import Folds
from .. import bitsets
from ..objective import Found
from ..space import Space
from .states import Moments, State, included

HELD_OUT = ("test_mse", "kfold", "loocv")
MEASURED = ("rss", *HELD_OUT)  # the other scores are criteria, which follow from the RSS


@dataclass(frozen=True)
class Scorer:
    """A set of training rows, or K of them, with the rows that test each."""

    name: str  # of the score that it adds to
    root: Orthogonalised  # the model with no columns, and every column undecided
    offset: float = 0  # what it adds whatever the model


@dataclass(frozen=True)
class Scorers:
    """All that score the subsets of one data set. A score is the sum of one scorer or more."""

    space: Space
    factor: Factor  # of all the rows
    members: tuple[Scorer, ...]  # a subset's rank is that in the first

    @classmethod
    def of_rss(cls, space: Space, factor: Factor, others: tuple[Scorer, ...] = ()) -> Self:
        rss = Scorer("rss", factor.orthogonalised(space.most_columns))
        return cls(space, factor, (rss, *others))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(scorer.name for scorer in self.members))

    def only(self, name: str) -> Self:
        return replace(self, members=tuple(scorer for scorer in self.members if scorer.name == name))

    def states(self) -> list[State]:
        """Each scorer's, with the forced columns in and the free ones undecided."""
        forced = self.space.forced_columns
        columns = np.concatenate([forced, self.space.free_columns])
        states = []
        for scorer in self.members:
            rows = scorer.root.fan(columns[None])
            states.append(included(Moments.if_safe(rows) or rows, len(forced)))
        return states

    def totals(self, parts: list[np.ndarray]) -> dict[str, np.ndarray]:
        """The scores, from what each scorer's state gives."""
        scores: dict[str, np.ndarray] = {}
        for scorer, part in zip(self.members, parts, strict=True):
            if scorer.offset:
                part = part + scorer.offset
            if scorer.name in scores:
                part = part + scores[scorer.name]
            scores[scorer.name] = part
        return scores

    def refit(self, codes: np.ndarray, proven: bool = True) -> Found:
        """The rank and every score of (L, W) subsets, each fitted on its own, from rows."""
        masks = bitsets.unpack(codes, len(self.space.terms))[:, self.space.terms.owner]
        fits = [self._fit(scorer, masks) for scorer in self.members]
        _, rank = fits[0]
        return Found.of_one_problem(codes, rank, self.totals([part for part, _ in fits]), proven)

    def _fit(self, scorer: Scorer, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One scorer's part and rank, for (L, p) flags."""
        part = np.empty(len(masks))
        rank = np.empty(len(masks), int)
        for span in chunks(len(masks), 4 * (self.space.most_columns + 1) * scorer.root.values_per_column):
            checkpoint()
            columns = listing(masks[span])
            fitted = included(scorer.root.fan(columns), columns.shape[1])
            part[span] = fitted.score()
            rank[span] = fitted.rank[:, 0]
        return part, rank


class TestRows(NamedTuple):
    """A test set, as given."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    spread: float = 0  # where y is the mean of several responses, their mean squared distance from it


def scorers_for(block: Block, space: Space, names: list[str], test: TestRows | None, folds: Folds) -> Scorers:
    """Of the RSS, of the error on any test rows, and of "kfold" and "loocv" if they are named."""
    with running_on(RunsOn.NUMPY):  # a few fits are not worth compiling
        factor = own_factor(block)
        return Scorers.of_rss(space, factor, _held_out(block, space, factor, names, test, folds))


def _held_out(
    block: Block, space: Space, factor: Factor, names: list[str], test: TestRows | None, folds: Folds
) -> tuple[Scorer, ...]:
    sample = block.sample
    scorers = []
    if test is not None:
        scorers.append(_on_test_rows(block, space, factor, test))
    if "kfold" in names:  # the folds that `assess` draws from the same seed
        labels = folds.divide(block.copies("repeat", Batch.single())).labels[0, :, 0]
        scorers.append(_on_folds("kfold", block, space, labels, folds.count))
    if "loocv" in names and sample.units is not None:
        scorers.append(_on_folds("loocv", block, space, sample.units, sample.n_units))
    elif "loocv" in names:
        scorers += _on_single_rows(block, space, factor)
    return tuple(scorers)


def _on_test_rows(block: Block, space: Space, factor: Factor, test: TestRows) -> Scorer:
    total = test.weights.sum()
    rows = np.column_stack([test.X, test.y]) - origin_of(block) - factor.centre
    weighted = rows * np.sqrt(test.weights / total)[:, None]
    root = factor.orthogonalised(space.most_columns, test=upper_triangle(weighted)[None])
    return Scorer("test_mse", _for_means(root, total), test.spread)


def _on_folds(name: str, block: Block, space: Space, labels: np.ndarray, count: int) -> Scorer:
    """Rows labelled outside the `count` are never held out."""
    sample = block.sample
    rows = _own_rows(block)
    scale = np.sqrt(sample.weights / sample.total_weight)[:, None]
    factors = []
    tests = []
    for fold in range(count):
        checkpoint()
        held = labels == fold
        training = block.copies("fold", Batch.single(fold)).reweighted(~held[None, :, None])
        factor = own_factor(training)
        factors.append(factor)
        tests.append(upper_triangle((rows[held] - factor.centre) * scale[held]))

    most_rows = max(map(len, tests))
    test = np.stack([np.pad(part, ((0, most_rows - len(part)), (0, 0))) for part in tests])
    by_fold = Factor.joined(factors).orthogonalised(space.most_columns, test=test)
    return Scorer(name, _for_means(_as_one_node(by_fold), sample.total_weight))


def _on_single_rows(block: Block, space: Space, factor: Factor) -> list[Scorer]:
    """No subset has more leverage than the full model, which shows the rows that must be folds."""
    leverage = leverage_of(block, np.ones(block.sample.p, bool))[0]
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
    share = sample.weights / sample.total_weight
    rows = (_own_rows(block) - factor.centre) * np.sqrt(share)[:, None]
    root = factor.orthogonalised(space.most_columns, train=rows[None])

    # The rows are weighted by shares. The norms and the register's first entry must be so too.
    scale = sample.total_weight**-0.5
    columns = root.columns.copy()
    columns[..., sample.n] *= scale
    slack = 1 - share if sample.intercept else np.ones(sample.n)
    slack[skipped] = np.inf
    root = replace(root, columns=columns, norms=root.norms * scale, slack=slack[None, None])
    return Scorer("loocv", _for_means(root, sample.total_weight))


def _own_rows(block: Block) -> np.ndarray:
    """(n, p + 1): the columns and the response, from their origin."""
    return np.column_stack(
        [np.asarray(block.rows.centred)[0, :, 1:], np.asarray(block.y)[0] - block.y_origin]
    )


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
