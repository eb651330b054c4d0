"""Model averaging as a procedure."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._basics import checks
from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._blocks.terms import Terms
from ..._engine.limits import COMPILED_SPEEDUP, in_words, require_time
from ..._engine.tracing import any_exception
from ..._glm.criteria import criteria_of
from ..._input.given import GivenRows
from ..._linear.criteria import LOGGED, Criterion
from ..._linear.fits import LinearFits
from ..._linear.squares import full_rank
from ..._search.enumeration.driver import COUNTLESS
from ..._search.space import Space
from ..._search.sums import averaging, by_likelihood, lanes
from ..._search.sums.split import REMEDY, at_best
from ..base import Fitter, Procedure, Traits, keeps_its_rank
from ..glm.cost import cost_of_fits


class Average(Procedure):
    """The procedure that averages the coefficients of every subset's fit, with more weight on better models.

    Give it as the `procedure` of `assess`, `compare` and the like, to learn how well averaging predicts. For
    the weights and standard errors on one data set, call `average`.

    Args:
        by: "aicc", "aic" or "bic". A model's weight is in proportion to exp(-criterion/2).
        include: Terms that are in every model, by name or 0-based position.
        exclude: Terms that are in none.
        max_size: The most terms in a model, included ones counted.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> mca.fit(X, y, mca.Average("bic")).coef.round(2).to_dict()  # the idle terms are shrunk towards 0
        {'Intercept': -0.09, 'x1': 1.99, 'x2': -0.93, 'x3': -0.01, 'x4': 0.0, 'x5': -0.02, 'x6': 0.01}
    """

    def __init__(
        self,
        by: str = "aicc",
        *,
        include: Iterable[str | int] = (),
        exclude: Iterable[str | int] = (),
        max_size: int | None = None,
    ) -> None:
        self.by = checks.one_of("by", by, LOGGED)
        self.include = tuple(checks.listed(include))
        self.exclude = tuple(checks.listed(exclude))
        self.max_size = None if max_size is None else checks.whole_number("max_size", max_size, 0)

    def companions(self, terms: Terms) -> np.ndarray:
        return Space.of(terms, self.include, self.exclude).companions()

    def bind(self, sample: Sample, given: GivenRows) -> Averaged:
        space = Space.of(sample.terms, self.include, self.exclude, self.max_size)
        fitter = Averaged(sample, space, self.by)
        if sample.is_gaussian:
            at_best(space, sample.n, averaging.MEANS_ALONE).require_feasible("Averaging")
        else:
            job = f"Fitting {in_words(space.count())} subsets of {len(space.free)} terms"
            require_time(fitter.cost.seconds / COMPILED_SPEEDUP, job, REMEDY)
        return fitter


@dataclass(eq=False)
class Averaged(Fitter):
    """Its `k` is the weighted mean of the models' ranks."""

    space: Space
    by: str

    @cached_property
    def traits(self) -> Traits:
        return Traits(linear=True, terms=self.space.allowed)

    @cached_property
    def cost(self) -> Cost:
        if not self.sample.is_gaussian:
            cost = cost_of_fits(self.sample, min(self.space.count(), COUNTLESS), kernels=2)
            return replace(cost, alone_seconds=cost.seconds)
        return lanes.cost_of(self.sample, self.space, averaging.MEANS_ALONE)

    @property
    def traceable(self) -> bool:
        has_lanes = lanes.whole_tail(self.space) is not None
        return self.sample.is_gaussian and has_lanes and keeps_its_rank(self.sample)

    def criterion(self, block: Block) -> Criterion:
        return Criterion(self.by, criteria_of(block, (self.by,)))

    def check(self, block: Block) -> None:
        sample = self.sample
        criterion = self.criterion(block)
        largest = self.space.most_columns + sample.intercept
        if (largest > criterion.criteria.most_rank).any():
            raise ValueError(
                f"The candidates together can fit all {sample.n} rows, and a model that comes near that "
                f"has no sound weight. Give a max_size that allows at most {sample.n - 2} coefficients."
            )
        smallest = len(self.space.forced_columns) + sample.intercept
        if np.isneginf(criterion.log_prior(np.array([smallest]))).any():
            raise ValueError(
                f"by={self.by!r} is not defined for any model: {sample.n} rows are too few even for the "
                'smallest. Give by="aic", or include fewer terms.'
            )

    def solve(self, block: Block) -> LinearFits:
        criterion = self.criterion(block)
        if self.sample.is_gaussian:
            coef, rank = averaging.averages(block, self.space, criterion)
            return LinearFits(coef[None], rank[None], self.sample.family)
        mixture, n_separated = by_likelihood.averages(block, self.space, criterion)

        def with_padding(by_live_problem: np.ndarray) -> np.ndarray:
            spread = np.zeros((*by_live_problem.shape[:-1], block.size), by_live_problem.dtype)
            spread[..., block.live] = by_live_problem
            return spread

        coef = with_padding(mixture.coef_if_any.swapaxes(1, 2))
        separated = with_padding(n_separated[None] > 0)
        return LinearFits(coef, with_padding(mixture.rank), self.sample.family, separated=separated)

    def rank(self, block: Block, fits: LinearFits) -> np.ndarray | None:
        sample = self.sample
        if sample.p >= sample.n:
            return None
        has_forms = self.traceable and self.space.allowed.all() and not block.is_alone
        if has_forms and not any_exception(~averaging.is_safe(block, self.space) & block.live):
            return np.full(block.size, sample.p + sample.intercept)
        return full_rank(block)
