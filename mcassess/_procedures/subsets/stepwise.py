"""Forward selection and backward elimination."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..._basics import checks
from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._engine.target import RunsOn
from ..._glm.criteria import DevianceCriteria, RatioTests
from ..._linear.criteria import CRITERIA, Criteria
from ..._linear.f_tests import FTests
from ..._linear.fits import LinearFits
from ..._linear.moments import is_wide
from ..._linear.squares import full_rank
from ..._search.likelihood import stepwise as by_deviance
from ..._search.space import Space
from ..._search.stepwise import walk
from ..._search.stepwise.walk import Walk
from ..glm.cost import cost_of_fits
from ..selection import Select, Selection
from .base import Search, SubsetProcedure, fit_terms

_USUAL_P_VALUE = 0.05


class Stepwise(SubsetProcedure):
    """The arguments of a stepwise search. Subclasses say in which direction."""

    _other_selects = ("f",)
    _backward: ClassVar[bool]

    def __init__(
        self,
        select: str | int | None = "bic",
        *,
        include: Iterable[str | int] = (),
        exclude: Iterable[str | int] = (),
        max_size: int | None = None,
        folds: Any = 10,
        level: float = _USUAL_P_VALUE,
    ) -> None:
        super().__init__(select, include=include, exclude=exclude, max_size=max_size, folds=folds)
        self.level = checks.number("level", level, 0, 1)
        if level != _USUAL_P_VALUE and select != "f":
            raise ValueError(f'level={level!r} has no effect with select={select!r}. Give select="f".')

    def _search(self, space: Space, sample: Sample) -> Search:
        return _StepwiseSearch(space, self._backward, self.level if self.select == "f" else None)


class Forward(Stepwise):
    """The procedure of forward stepwise selection, which adds one term at a time.

    Give it as the `procedure` of `fit`, `assess` and the like. A criterion stops the search at the first step
    that does not improve it, as R's `step`. With `select="f"`, a size or a whole path, the next term is that
    with the least p-value in an F-test; or for families other than the Gaussian, in a likelihood-ratio test.

    The criteria are "aic", "aicc" and "bic"; and for least squares also "cp", "mallows_cp", "gcv", "adj_r2"
    and "r2".

    Args:
        select: Where to stop. Give a criterion; "f" for the test; "cv" for the least cross-validated error,
            or "cv1se" for the smallest model within one standard error of that; "validation" for a
            simulation's validation set; a number of terms; or None to keep a model of every size.
        include: Terms that are in every model, by name or 0-based position.
        exclude: Terms that are in none.
        max_size: The most terms in a model, included ones counted.
        folds: For "cv" and "cv1se": a count, a label for each row, or a splitter.
        level: For "f": a term enters while its p-value is below this.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> mca.fit(X, y, mca.Forward("f", level=0.01)).selected
        ('x1', 'x2')
        >>> mca.fit(X, y, mca.Forward(1)).selected
        ('x1',)
    """

    _backward = False


class Backward(Stepwise):
    """The procedure of backward elimination, which drops one term at a time from the model with them all.

    Give it as the `procedure` of `fit`, `assess` and the like. It needs more rows than coefficients. A
    criterion stops the search at the first step that does not improve it, as R's `step`. With `select="f"`, a
    size or a whole path, the next term to go is that with the greatest p-value in an F-test; or for families
    other than the Gaussian, in a likelihood-ratio test.

    The criteria are "aic", "aicc" and "bic"; and for least squares also "cp", "mallows_cp", "gcv", "adj_r2"
    and "r2".

    Args:
        select: Where to stop. Give a criterion; "f" for the test; "cv" for the least cross-validated error,
            or "cv1se" for the smallest model within one standard error of that; "validation" for a
            simulation's validation set; a number of terms; or None to keep a model of every size.
        include: Terms that are in every model, by name or 0-based position.
        exclude: Terms that are in none.
        max_size: The most terms in a model, included ones counted.
        folds: For "cv" and "cv1se": a count, a label for each row, or a splitter.
        level: For "f": a term leaves while its p-value is above this.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> mca.fit(X, y, mca.Backward("bic")).selected
        ('x1', 'x2')
    """

    _backward = True


@dataclass(frozen=True)
class _StepwiseSearch(Search):
    """With a `p_value`, a test stops it."""

    backward: bool
    p_value: float | None

    def one_model(self, block: Block, selection: Selection) -> LinearFits:
        found = self._walk(block, selection.criterion, self.p_value)
        steps = self._steps_by_size(found)[-1] if isinstance(selection.select, int) else len(found.moved)
        return fit_terms(block, found.terms_after(np.array([steps])), StepTrace(found, selection.select))

    def each_size(self, block: Block) -> LinearFits:
        found = self._walk(block, None, None)
        return fit_terms(block, found.terms_after(self._steps_by_size(found)), StepTrace(found, None))

    def _walk(self, block: Block, criterion: str | None, p_value: float | None) -> Walk:
        search = walk.search if block.sample.is_gaussian else by_deviance.search
        return search(block, self.space, self.backward, criterion, p_value)

    def _steps_by_size(self, found: Walk) -> np.ndarray:
        steps = np.arange(len(found.moved) + 1)
        return (steps[::-1] if self.backward else steps)[: len(self.sizes)]

    @property
    def inverts(self) -> bool:
        return self.backward

    def cost(self, sample: Sample, models: int) -> Cost:
        q = sample.p + 1
        fitting = Cost.of_least_squares(sample, RunsOn.KERNELS, models)
        # A forward search for one model usually stops after a few steps.
        steps = len(self.sizes) if self.backward or models > 1 else min(len(self.sizes), 5)
        if not sample.is_gaussian:
            return cost_of_fits(sample, models + steps * (1 if self.backward else 3), models, kernels=3)
        seconds = 1e-9 * q * q * ((110 if self.backward else 57) + 3 * steps)
        if is_wide(sample.p):  # only the steps are then compiled, and they wait for memory
            fitting = replace(fitting, compile_seconds=0)
            return fitting.plus(seconds, speedup=2.4 if self.backward else 1, compile_seconds=0.4)
        return fitting.plus(seconds, speedup=6, compile_seconds=0.8)

    def check(self, block: Block) -> None:
        n = block.sample.n
        columns = len(self.space.forced_columns) + len(self.space.free_columns) + block.sample.intercept
        if self.backward and columns >= n and (full_rank(block) >= n).any():
            raise ValueError(
                f"Backward starts from {columns} columns on {n} rows, which leaves no residual degrees "
                "of freedom. Use Forward or Lasso, or exclude terms."
            )


@dataclass(frozen=True)
class StepTrace:
    """The moves of a search, and the criterion or size that it went by."""

    moves: Walk
    select: Select

    def table(self, criteria: Criteria) -> pd.DataFrame:
        """The first problem's steps, after a row for the model that it starts from."""
        moves = self.moves
        space = moves.space
        first_size = space.min_size + len(space.free) if moves.backward else space.min_size
        count = abs(first_size - self.select) if isinstance(self.select, int) else moves.length[0]
        rss = moves.rss[: count + 1, 0]
        rank = moves.rank[: count + 1, 0]
        by_ratio = isinstance(criteria, DevianceCriteria)
        tests: Any = (RatioTests if by_ratio else FTests).of_steps(
            criteria.n, rss[:-1], rank[:-1], rss[1:], rank[1:]
        )
        taken = np.arange(count + 1)
        columns = {
            "action": ["start", *["drop" if moves.backward else "add"] * count],
            "term": ["", *(space.terms.names[term] for term in space.free[moves.moved[:count, 0]])],
            "size": first_size - taken if moves.backward else first_size + taken,
            criteria.misfit: rss,
            "lr" if by_ratio else "f": np.append(
                np.nan, tests.statistic * tests.df if by_ratio else tests.statistic
            ),
            "pvalue": np.append(np.nan, tests.pvalue),
        }
        if isinstance(self.select, str) and self.select in CRITERIA:
            columns[self.select] = criteria.value(self.select, rss, rank)
        return pd.DataFrame(columns)
