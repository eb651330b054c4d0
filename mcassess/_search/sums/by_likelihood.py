"""The average of every subset's fit by maximum likelihood. Each model is fitted, on its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._blocks.block import Block
from ..._engine.batches import chunks
from ..._engine.run import run
from ..._glm import careful
from ..._glm.fits import start_for
from ..._linear.criteria import Criterion
from ..._linear.factor import Factor
from ..._linear.moments import origin_of
from ..likelihood import listing
from ..objective import Objective
from ..space import Space
from .bottom import NO_WEIGHT
from .heads import Heads
from .mixture import Mixture, Pool

_FITS_IN_A_TASK = 1 << 11


class LikelihoodAverages(NamedTuple):
    """For the live problems of a block."""

    mixture: Mixture  # one set of each: (1, N, ...)
    n_separated: np.ndarray  # (N,) models that have some weight, and no finite maximum


def log_weights(criterion: Criterion, deviance: np.ndarray, rank: np.ndarray) -> np.ndarray:
    return np.maximum(criterion.log_prior(rank) - 0.5 * deviance, NO_WEIGHT)


def averages(
    block: Block, space: Space, criterion: Criterion, report: Objective | None = None
) -> LikelihoodAverages:
    """To `report` one problem is to offer it each model, and to give variances too."""
    live = np.flatnonzero(block.live)
    start = np.asarray(start_for(block, space.allowed[space.terms.owner]))
    pool = Pool(block.rows.origin)
    n_separated = np.zeros(len(live), int)

    def collect(_: np.ndarray, part: LikelihoodAverages) -> None:
        pool.add(part.mixture)
        np.add(n_separated, part.n_separated, out=n_separated)

    count = space.count()
    at_once = max(1, _FITS_IN_A_TASK // len(live))
    tasks: Iterator | list = space.listed(at_once)
    run(
        _Task(block, criterion, live, start, report),
        list(tasks) if count <= at_once else tasks,
        collect,
        label="Subsets",
        share=lambda subsets: len(subsets) / count,
    )
    return LikelihoodAverages(pool.whole(), n_separated)


@dataclass(frozen=True)
class _Task:
    """Fits some subsets to every live problem."""

    block: Block
    criterion: Criterion
    live: np.ndarray
    start: np.ndarray  # (q, N)
    report: Objective | None

    def __call__(self, subsets: np.ndarray) -> LikelihoodAverages:
        block = self.block
        shape = len(subsets), len(self.live)
        problems = np.tile(self.live, len(subsets))
        terms = subsets.repeat(len(self.live), 0)
        fitted = listing.fit_listed(block, problems, terms, self.start[:, problems])
        log_weight = log_weights(self.criterion.take(problems), fitted.deviance, fitted.rank)

        # As in a fit of that model alone: its weight is by the deviance that it approaches.
        coef = np.array(fitted.coef)
        separated = fitted.separated & (log_weight > NO_WEIGHT)
        if separated.any():
            used = listing.columns_of(block.sample, terms[separated])
            coef[:, separated] = careful.firth(block, problems[separated], used).coef
        variance = None
        if self.report is not None:
            listing.offer(self.report, problems, terms, fitted)
            variance = self._variances(coef, terms)[:, None]
        by_model = (
            values.reshape(*shape, *values.shape[1:]) for values in (log_weight, coef.T, terms, fitted.rank)
        )
        mixture = Mixture(*by_model)._replace(variance=variance)
        return LikelihoodAverages(mixture.pooled(block.rows.origin), separated.reshape(shape).sum(0))

    def _variances(self, coef: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """(L, q): those of least squares with the rows' working weights."""
        block = self.block
        sample = block.sample
        y = np.asarray(block.y)[0, :, 0]
        offset = 0 if block.rows.offset is None else np.asarray(block.rows.offset)[0, :, 0]
        variances = np.empty(coef.T.shape)
        for span in chunks(len(terms), sample.n * (sample.p + 2)):
            linear = coef[:, span].T @ np.asarray(block.rows.centred)[0].T + offset
            with np.errstate(all="ignore"):
                _, working = sample.family.derivatives(np, y, linear)
                factor = Factor.of(
                    np.asarray(block.rows.raw),
                    np.zeros(linear.shape),
                    sample.weights * working,
                    origin_of(block),
                    sample.intercept,
                )
                heads = Heads.fit(factor, terms[span][:, sample.terms.owner], problems=np.arange(len(linear)))
                variances[span] = heads.unit_variances()
        return variances
