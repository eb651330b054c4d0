"""Check the data and the scores that a call for subsets asks for."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._blocks.block import Sample
from .._blocks.terms import Terms
from .._glm.criteria import DevianceCriteria
from .._input.arrays import as_frame
from .._input.design import Design
from .._input.prepare import prepare
from .._linear.criteria import NEED_S2, Criteria
from .._linear.squares import no_s2
from .._methods.subset_errors import MEASURED_BY_DEVIANCE
from .._schemes.arguments import chosen_folds
from .._schemes.base import Folds
from .._search.enumeration.scorers import MEASURED, TestRows
from .._search.space import Space


def searched_design(X: Any, y: Any, include: Any, exclude: Any, **options: Any) -> Design:
    """Coded so that each subset is the model that its terms name."""

    def companions(terms: Terms) -> np.ndarray:
        return Space.of(terms, include, exclude).companions()

    return prepare(X, y, companions=companions, **options)


@dataclass(frozen=True)
class Scoring:
    """Which scores are measured for each subset, and which are shown."""

    by: str  # the one that ranks them
    named: tuple[str, ...]  # by the user
    wanted: tuple[str, ...]  # those, `by`, and that of any test set
    shows_criteria: bool
    measurable: tuple[str, ...]  # the RSS or deviance, and the errors on other rows

    @classmethod
    def of(cls, scores: Any, by: str | None, has_test: bool, sample: Sample) -> Self:
        kind = Criteria if sample.is_gaussian else DevianceCriteria
        measurable = MEASURED if sample.is_gaussian else MEASURED_BY_DEVIANCE
        misfit, of_test, *_ = measurable
        known = (*measurable, *kind.names)
        by = misfit if by is None else checks.one_of("by", by, known)
        listed = () if scores is None else checks.listed(scores)
        named = tuple(checks.one_of("scores", name, known) for name in listed)
        wanted = (*named, by)
        if has_test:
            wanted += (of_test,)
        elif of_test in wanted:
            raise ValueError(f"{of_test} needs a test set. Give test=(X_test, y_test).")
        return cls(by, named, wanted, scores is None, measurable)

    @property
    def measured(self) -> list[str]:
        misfit, *held_out = self.measurable
        return [misfit, *(name for name in held_out if name in self.wanted)]

    def columns(self, criteria: Criteria) -> tuple[str, ...]:
        """The scores to show after the RSS or deviance."""
        unknown = NEED_S2 if np.isnan(criteria.s2).any() else ()
        for name in self.wanted:
            if name in unknown:
                raise no_s2(name, criteria.n.min())
        usual = criteria.names if self.shows_criteria else ()
        return tuple(
            name for name in dict.fromkeys([*usual, *self.wanted]) if name not in (criteria.misfit, *unknown)
        )

    def folds(self, design: Design, folds: Any) -> Folds:
        split = chosen_folds(folds, design.sample, design.given)
        if "kfold" in self.measured:
            split.require_enough(design.sample)
            if not split.is_partition:
                raise ValueError(
                    "folds does not partition the rows, as scoring every subset needs. Give folds that test "
                    "each row once, and train on all the rest; or give them to assess."
                )
        return split


def checked_test(test: Any, design: Design, space: Space) -> TestRows | None:
    if test is None:
        return None
    if _holds_rows(test) or as_frame(test) is not None:
        rows = design.test_set(test, space.allowed)
        return TestRows(rows.X, rows.y, rows.weights)
    sample = design.sample
    responses = design.new_responses("test", test)
    spread = responses.var(0) @ sample.weights / sample.total_weight
    return TestRows(design.X, responses.mean(0), sample.weights, spread)


def _holds_rows(test: Any) -> bool:
    """Whether it is (X, y) or (X, y, weights), rather than a list of new responses."""
    if isinstance(test, tuple) and len(test) == 2:
        return True
    return isinstance(test, tuple | list) and len(test) in (2, 3, 4) and np.ndim(test[0]) == 2
