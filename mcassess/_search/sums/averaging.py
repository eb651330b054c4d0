"""The average of the least-squares fits of every subset, weighted by a criterion."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..._basics import tolerances
from ..._basics.shapes import Array
from ..._blocks.block import Block
from ..._engine.tracing import array_module, at_hand, exceptions
from ..._linear.criteria import Criterion
from ..._linear.factor import Factor, factors_of
from ..._linear.fits import from_zero
from ..._linear.least_squares import problem_origins
from ..._linear.moments import moments_of
from ..._linear.solve import with_origin
from ..forms import condition_of, forms_of
from ..space import Space
from .bottom import NO_WEIGHT, Scale, Sums
from .heads import Heads
from .lanes import lanes_in_a_tile, whole_tail
from .mixture import Mixture, Pool
from .split import Split, Survey, TreeCost
from .tail import Tail, columns_in_order
from .weighing import weigh_subsets

WITH_VARIANCES = TreeCost(seconds=8e-8, speedup=6, compile_seconds=2.2, task_subsets=1 << 21)
MEANS_ALONE = TreeCost(seconds=5e-8, speedup=5, compile_seconds=1.1, task_subsets=1 << 19)
_LEAST_RSS = 1e-290  # for a response that is all 0


def trusted_condition(rows: int) -> float:
    limit = tolerances.WEIGHT_CONDITION_TIMES_ROWS / rows
    return min(max(limit, tolerances.LEAST_WEIGHT_CONDITION), tolerances.ENUMERATION_TRUSTED_CONDITION)


@dataclass(frozen=True)
class Weights:
    """The log weights of one problem's models, up to a constant."""

    criterion: Criterion
    scale: Scale

    @classmethod
    def of(cls, factor: Factor, criterion: Criterion) -> Self:
        least = np.maximum(factor.negligible, _LEAST_RSS)
        return cls(
            criterion, Scale(criterion.criteria.n, 1 / np.maximum(factor.squares[:, -1], least), least)
        )

    def __call__(self, rss: np.ndarray, rank: np.ndarray) -> np.ndarray:
        return np.maximum(self.scale.log_likelihood(np, rss) + self.criterion.log_prior(rank), NO_WEIGHT)


@dataclass(frozen=True)
class Averaging:
    """Of one problem."""

    factor: Factor
    origin: np.ndarray  # (1, p)
    weights: Weights
    space: Space  # of the models whose weight can matter
    candidates: np.ndarray  # for the tail
    with_variances: bool

    @classmethod
    def of(
        cls, factor: Factor, origin: np.ndarray, space: Space, criterion: Criterion, with_variances: bool
    ) -> Self:
        weights = Weights.of(factor, criterion)
        survey = Survey.of(factor, space)
        narrowed = space.holding(_certain_terms(factor, space, survey, weights))
        survey = survey.among(~narrowed.forced[space.free])
        candidates = survey.sound_terms(narrowed, trusted_condition(int(criterion.criteria.n[0])))
        return cls(factor, origin, weights, narrowed, candidates, with_variances)

    def split(self) -> Split:
        """For the present target."""
        cost = WITH_VARIANCES if self.with_variances else MEANS_ALONE
        return Split.of(self.space, self.candidates, self.factor.R.shape[1], cost)

    def run(self) -> Mixture:
        """One set, for the response from its origin."""
        split = self.split()
        pool = Pool(self.origin)
        split.run(_Task(self, split), pool.add)
        return pool.whole()


def _certain_terms(factor: Factor, space: Space, survey: Survey, weights: Weights) -> np.ndarray:
    """(T,) flags for the terms without which all models together have a negligible weight.

    No model without a term fits better than the model of all the others. Its weight is set against that
    of a good model: the best of those that hold the strongest term, the strongest two, and so on.
    """
    certain = np.zeros(len(space.terms), bool)
    if not survey.rss_without.any():
        return certain
    strongest_first = space.free[np.argsort(-survey.rss_without, kind="stable")]
    models = np.tile(space.forced, (len(strongest_first) + 1, 1))
    models[:, strongest_first] = np.tri(len(models), len(strongest_first), -1, bool)
    models |= space.terms.needed_by(models)
    fits = Heads.fit(factor, models[models.sum(1) <= space.max_size][:, space.terms.owner])
    good = weights(fits.rss, fits.rank).max()
    at_most = weights(survey.rss_without, fits.rank[:1]) + len(space.free) * np.log(2)
    # A model adds its squared distance to a variance, and that may be as great as n times the ratio of RSS.
    distance = np.log(
        weights.scale.rows / (weights.scale.per_unit * np.maximum(survey.rss, weights.scale.least))
    )
    certain[space.free] = at_most + distance < good + tolerances.NEGLIGIBLE_LOG_WEIGHT
    return certain


@dataclass(frozen=True)
class _Task:
    """Gives the mixture of all the models below some heads."""

    job: Averaging
    split: Split

    def __call__(self, terms: np.ndarray) -> Mixture:
        with np.errstate(all="ignore"):
            heads = Heads.fit(self.job.factor, terms[:, self.split.space.terms.owner], self.split.columns)
            if not len(self.split.terms):
                return self._as_they_are(heads, terms).pooled(self.job.origin)
            moments = heads.moments()
            limit = trusted_condition(int(self.job.weights.scale.rows[0]))
            safe = condition_of(moments, np.zeros(len(moments))) < limit
            parts = [self._with_tails(heads, terms, moments).take(safe)]
            parts += [self._from_rows(head) for head in terms[~safe]]
            return Mixture.of_all(parts, self.job.origin)

    def _as_they_are(self, heads: Heads, terms: np.ndarray) -> Mixture:
        rss = heads.rss
        variance = None
        if self.job.with_variances:
            noise = rss * _inverse_df(self.job.weights.scale.rows, heads.rank)
            variance = noise[:, None] * heads.unit_variances()
        return Mixture(self.job.weights(rss, heads.rank), heads.coef()[:, 0], terms, heads.rank, variance)

    def _from_rows(self, head: np.ndarray) -> Mixture:
        """For a head below which some model fits too well for moments."""
        space = replace(self.split.space, forced=head, free=np.sort(self.split.terms))
        return replace(self.job, space=space, candidates=np.empty(0, int)).run()

    def _with_tails(self, heads: Heads, terms: np.ndarray, moments: np.ndarray) -> Mixture:
        split = self.split
        tail = split.tail
        sums = self._sums(heads.rank, terms.sum(1), moments)
        total = sums.held[-1]
        held = terms.astype(float)
        held[:, split.terms] = (sums.held[:-1] / total).T
        rank = heads.rank + held[:, split.terms] @ tail.widths

        # Every coefficient is linear in v: the head's through their fits to the targets, the tail's as -v.
        by_target = heads.coef()
        by_target[:, np.arange(len(split.columns)), 1 + split.columns] = -1
        v = ((sums.first if sums.second is None else sums.second[-1]) / total).T
        coef = np.einsum("lt,ltq->lq", v, by_target)
        variance = None
        if self.job.with_variances:
            covariance = (sums.second / total).transpose(2, 0, 1) - v[:, :, None] * v[:, None]
            at_zero = from_zero(by_target, self.job.origin)[:, :-1]
            variance = np.einsum("ltq,ltq->lq", covariance[:, :-1, :-1] @ at_zero, at_zero)
            variance += (sums.noise / total)[:, None] * heads.unit_variances()
        return Mixture(sums.log_scale + np.log(total), coef, held, rank, variance)

    def _sums(self, rank: np.ndarray, size: np.ndarray, moments: np.ndarray) -> Sums:
        split = self.split
        weights = self.job.weights
        priors = _Priors.of(
            split.tail, weights.criterion, split.padded(rank), split.space.max_size - split.padded(size)
        )
        lanes = priors.log_prior.shape[1]
        sums = weigh_subsets(
            split.padded(moments),
            priors.log_prior,
            _inverse_df(weights.scale.rows, priors.rank) if self.job.with_variances else None,
            Scale(*(part.repeat(lanes) for part in weights.scale)),
            tail=split.tail,
            n_forced=0,
            tile=lanes,
        )
        return Sums(*(None if part is None else part[..., : len(rank)] for part in sums))


class _Priors(NamedTuple):
    """(kinds, N) for the subsets of a tail."""

    rank: Array
    log_prior: Array

    @classmethod
    def of(cls, tail: Tail, criterion: Criterion, rank: Array, room: Array) -> Self:
        """Below heads of that rank, with room for so many terms."""
        xp = array_module()
        rank = rank + tail.kinds.columns[:, None].astype(float)
        log_prior = xp.maximum(criterion.log_prior(rank), NO_WEIGHT)
        return cls(rank, xp.where(tail.kinds.size[:, None] <= room, log_prior, NO_WEIGHT))


def _inverse_df(rows: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """A model without residual degrees of freedom has no weight, so any finite value will do for it."""
    return 1 / np.maximum(rows - rank, 1)


class Averages(NamedTuple):
    """Of N problems."""

    coef: Array  # (q, N)
    rank: Array  # (N,)


def averages(block: Block, space: Space, criterion: Criterion) -> Averages:
    """With few terms the problems are the lanes of one tree. Otherwise, or where unsafe, each goes alone."""
    xp = array_module()
    terms = whole_tail(space)
    if terms is None or block.is_alone:
        found = Averages(np.zeros((block.sample.p + 1, block.size)), np.zeros(block.size))
        problems = np.flatnonzero(block.live)
    else:
        found = _in_lanes(block, space, criterion, terms)
        problems = exceptions(~is_safe(block, space) & block.live)
    if len(problems):
        found = Averages(*map(np.array, found))
    for problem in problems:
        listed = np.array([problem])
        origin = block.by_design(block.rows.origin, listed)
        job = Averaging.of(factors_of(block, listed), origin, space, criterion.take(listed), False)
        mixture = job.run()
        found.coef[:, problem] = mixture.coef_if_any[0]
        found.rank[problem] = mixture.rank[0]
    return Averages(with_origin(xp, found.coef, problem_origins(block)), found.rank)


def is_safe(block: Block, space: Space) -> Array:
    """(N,) flags for the problems whose moments can be trusted."""
    return at_hand(forms_of(block, space, invert=True).condition) < trusted_condition(block.sample.n)


def _in_lanes(block: Block, space: Space, criterion: Criterion, terms: np.ndarray) -> Averages:
    xp = array_module()
    sample = block.sample
    tail = Tail.of(space, terms)
    forced = np.append(np.arange(int(sample.intercept)), 1 + space.forced_columns)
    order = np.concatenate([forced, 1 + columns_in_order(space, terms), [sample.p + 1]])
    moments = at_hand(moments_of(block))[order[:, None], order]
    priors = _Priors.of(tail, criterion, xp.full(block.size, float(len(forced))), space.room)
    per_unit = 1 / xp.maximum(moments[-1, -1], _LEAST_RSS)
    sums = weigh_subsets(
        moments,
        priors.log_prior,
        None,
        Scale(criterion.criteria.n, per_unit=per_unit, least=xp.full(block.size, _LEAST_RSS)),
        tail=tail,
        n_forced=len(forced),
        tile=lanes_in_a_tile(tail, block.size),
    )
    with np.errstate(all="ignore"):
        total = xp.where(sums.log_scale > NO_WEIGHT / 2, sums.held[-1], np.nan)
        place = np.full(sample.p + 1, len(order) - 1)
        place[order[:-1]] = np.arange(len(order) - 1)
        coef = xp.concatenate([-sums.first[:-1] / total, xp.zeros((1, block.size))])[place]
        return Averages(coef, len(forced) + np.array(tail.widths, float) @ sums.held[:-1] / total)
