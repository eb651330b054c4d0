"""Fit every subset."""

import numpy as np

from ..._blocks.block import Block, Sample
from ..._engine.limits import NO_DEADLINE, Deadline
from ..._glm.careful import Maxima
from ..._glm.fits import start_for
from ..._glm.models import maximum_likelihood
from ..._linear.least_squares import with_intercept
from .. import bitsets, records
from ..objective import Models, Objective
from ..space import Space

AT_ONCE = 1 << 13  # fits


def fit_listed(block: Block, problems: np.ndarray, terms: np.ndarray, start: np.ndarray) -> Maxima:
    """From (L, T) flags and (q, L) coefficients."""
    return maximum_likelihood(block, problems, columns_of(block.sample, terms), start)


def columns_of(sample: Sample, terms: np.ndarray) -> np.ndarray:
    """(q, L) flags from (L, T) ones."""
    return np.ascontiguousarray(with_intercept(sample, terms[:, sample.terms.owner]).T)


def offer(objective: Objective, problems: np.ndarray, terms: np.ndarray, fitted: Maxima) -> None:
    """Those that were fitted, and are whole models."""
    models = Models(problems, bitsets.pack(terms), fitted.deviance, fitted.rank)
    objective.offer(records.take(models, ~np.isnan(fitted.deviance) & ~objective.space.terms.lacking(terms)))


def offer_every_subset(
    block: Block, space: Space, objective: Objective, deadline: Deadline = NO_DEADLINE
) -> bool:
    """Whether there was time for them all."""
    live = np.flatnonzero(block.live)
    start = start_for(block, space.allowed[space.terms.owner])
    for index, subsets in enumerate(space.listed(max(1, AT_ONCE // len(live)))):
        if index and deadline.passed:
            return False
        problems = live.repeat(len(subsets))
        terms = np.tile(subsets, (len(live), 1))
        offer(objective, problems, terms, fit_listed(block, problems, terms, start[:, problems]))
    return True
