"""The scores that a call for subsets asks for."""

from typing import Any

import numpy as np

from .._basics import checks
from .._blocks.block import Block
from .._engine.batches import Batch
from .._engine.target import RunsOn, running_on
from .._input.arrays import as_frame
from .._input.design import Design
from .._input.prepare import prepare
from .._linear.criteria import CRITERIA, NEED_S2, Criteria
from .._linear.factor import own_factor
from .._linear.squares import no_s2
from .._schemes.arguments import chosen_folds
from .._schemes.base import Splitting
from .._search.enumeration.scorers import MEASURED, Tracks
from .._search.space import Space


def searched_design(X: Any, y: Any, include: Any, exclude: Any, **options: Any) -> Design:
    """Coded so that each subset is the model that its terms name."""
    return prepare(X, y, companions=lambda terms: Space.of(terms, include, exclude).companions(), **options)


class Scoring:
    """Which scores are measured for each subset, and which are shown."""

    def __init__(self, scores: Any, by: str | None, test: Any) -> None:
        known, self._test = (*MEASURED, *CRITERIA), test
        self.by = "rss" if by is None else checks.one_of("by", by, known)
        self.named = (
            () if scores is None else tuple(checks.one_of("scores", s, known) for s in checks.listed(scores))
        )
        self._wanted, self._usual = (*self.named, self.by, *["test_mse"] * (test is not None)), scores is None
        if "test_mse" in self._wanted and test is None:
            raise ValueError("test_mse needs a test set. Give test=(X_test, y_test).")
        self.measured = [name for name in MEASURED if name in ("rss", *self._wanted)]

    def columns(self, criteria: Criteria) -> tuple[str, ...]:
        has_s2 = not np.isnan(criteria.s2).any()
        for name in set(self._wanted) & set(NEED_S2):
            if not has_s2:
                raise no_s2(name, criteria.n.min())
        usual = [name for name in CRITERIA if self._usual and (has_s2 or name not in NEED_S2)]
        return tuple(name for name in dict.fromkeys([*usual, *self._wanted]) if name != "rss")

    def folds(self, design: Design, folds: Any) -> Splitting:
        split = chosen_folds(folds, design.sample, design.given)
        if "kfold" in self.measured:
            split.require_enough(design.sample)
            split.require_partition()
        return split

    def tracks(self, design: Design, block: Block, space: Space, split: Splitting) -> Tracks:
        with running_on(RunsOn.NUMPY):
            return _tracks(design, block, space, self.measured, self._test, split)


def _holds_rows(test: Any) -> bool:
    """Whether it is (X, y) or (X, y, weights), rather than a list of new responses."""
    if isinstance(test, tuple) and len(test) == 2:
        return True
    return isinstance(test, tuple | list) and len(test) in (2, 3) and np.ndim(test[0]) == 2


def _tracks(
    design: Design, block: Block, space: Space, measured: list[str], test: Any, split: Splitting
) -> Tracks:
    tracks, sample = Tracks.of_factor(own_factor(block), space), design.sample
    if "test_mse" in measured:
        if _holds_rows(test) or as_frame(test) is not None:
            tracks.add_test(block, *design.test_set(test, space.allowed))
        else:
            Y = design.new_responses("test", test)
            tracks.add_test(
                block, design.X, Y.mean(0), sample.weights, Y.var(0) @ sample.weights / sample.total_weight
            )
    if "kfold" in measured:  # the folds that `assess` draws from the same seed
        tracks.add_folds(
            "kfold", block, split.labelled(block.copies("repeat", Batch.single()))[0, :, 0], split.count
        )
    if "loocv" in measured and sample.units is not None:
        tracks.add_folds("loocv", block, sample.units, sample.n_units)
    elif "loocv" in measured:
        tracks.add_leave_one_out(block)
    return tracks
