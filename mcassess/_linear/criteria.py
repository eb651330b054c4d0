"""Model selection criteria.

Models are ranked by a + b RSS, where a and b depend on the rank. That puts them in the criterion's
order, and makes a tie a relative difference in RSS, whatever the response's scale or the R2.
"""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array, Module
from .._blocks.block import Block, Sample
from .._engine.target import RunsOn, running_on
from .._engine.tracing import any_exception, array_module
from .squares import FullModel, full_rank, noise_variance, required_noise_variance, response_squares

CRITERIA = ("r2", "adj_r2", "aic", "aicc", "bic", "gcv", "cp", "mallows_cp")
NEED_S2 = ("cp", "mallows_cp")
LOGGED = ("aic", "aicc", "bic")  # those that are -2 log likelihood plus a penalty
_KNOWN_BIC = "bic with a known variance"
_WITH_KNOWN_VARIANCE = {"aic": "cp", "bic": _KNOWN_BIC}


def direction(score: str) -> int:
    """Multiply by this to make lower better."""
    return -1 if score in ("r2", "adj_r2") else 1


def with_known_variance(name: str) -> str:
    """The form of a criterion that takes s2 as given, rather than from each model's own RSS."""
    return _WITH_KNOWN_VARIANCE.get(name, name)


def require_known_variance(name: str, n: float) -> None:
    """For a choice among models that reach every row. Their RSS falls to 0, which outweighs any penalty."""
    if name not in (*NEED_S2, _KNOWN_BIC):
        raise ValueError(
            f"The candidates can fit all {n:.0f} rows exactly, so {name!r} would choose nearly as many terms "
            'as rows. Select by "cv"; or give a max_size; or give sigma2 and select by "aic", "bic" or "cp".'
        )


@dataclass(frozen=True)
class Criteria:
    """What the criteria need to know of N problems, which lie in the last axis."""

    names: ClassVar[tuple[str, ...]] = CRITERIA
    misfit: ClassVar[str] = "rss"  # what they are functions of

    n: np.ndarray
    total: np.ndarray  # of the weights
    log_weights: np.ndarray
    tss: np.ndarray
    s2: np.ndarray
    null_rank: np.ndarray
    most_rank: np.ndarray  # that a search may choose

    @classmethod
    def of(cls, block: Block, names: tuple[str, ...]) -> Self:
        """Enough for those criteria. Refuses one that needs an s2 that cannot be had."""
        s2 = tss = np.full(block.size, np.nan)
        needing_s2 = [name for name in (*NEED_S2, _KNOWN_BIC) if name in names]
        if needing_s2:
            s2 = required_noise_variance(block, needing_s2[0])
        if {"r2", "adj_r2"} & set(names):
            tss = response_squares(block).total
        return cls(*block.totals, tss, s2, _null_rank(block), _most_rank(block, None))

    @classmethod
    def for_a_result(cls, block: Block, full: FullModel | None = None) -> Self:
        """For any criterion; one that cannot be computed is NaN. The caller may know the `full` model."""
        with running_on(RunsOn.NUMPY):  # one fit of each data set is not worth compiling
            tss = response_squares(block).total
            if full is None or block.sample.sigma2 is not None:
                s2 = noise_variance(block)
            else:
                s2 = full.noise_variance(block.totals.rows)
            return cls(*block.totals, tss, s2, _null_rank(block), _most_rank(block, full))

    @classmethod
    def of_whole_samples(cls, sample: Sample, s2: np.ndarray) -> Self:
        """Enough for Cp and GCV, where every problem has each row once."""
        shared = sample.n, sample.total_weight, sample.total_log_weight, np.nan, sample.intercept, np.inf
        full = array_module().full
        n, total, log_weights, tss, null_rank, most_rank = (full(len(s2), value) for value in shared)
        return cls(n, total, log_weights, tss, s2, null_rank, most_rank)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def take(self, problems: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[problems] for field in fields(self)))

    def _penalty(self, name: str, k: np.ndarray) -> np.ndarray:
        """What aic, aicc or bic adds to -2 log likelihood. The variance is a parameter too."""
        xp = array_module()
        count = k + 1
        if name == "bic":
            return xp.log(self.n) * count
        if name == "aic":
            return 2 * count
        return xp.where(self.n > k + 2, 2 * count + 2 * count * (count + 1) / (self.n - k - 2), np.inf)

    def log_prior(self, name: str, k: np.ndarray) -> np.ndarray:
        """What a model's log weight has besides its log likelihood. Minus infinity if it is barred."""
        with np.errstate(all="ignore"):
            return array_module().where(k > self.most_rank, -np.inf, -0.5 * self._penalty(name, k))

    def _ranking_line(self, name: str, k: np.ndarray) -> tuple[Any, Any]:
        """a and b. An infinite a marks a rank at which the criterion is not defined."""
        xp = array_module()
        if name in NEED_S2:  # Cp ranks models as Mallows's form does, and is still defined when s2 is 0
            return 2 * k * self.s2 / self.total, 1 / self.total
        if name == _KNOWN_BIC:
            return xp.log(self.n) * k * self.s2, 1
        if name in LOGGED:
            slope = xp.exp(self._penalty(name, k) / self.n)
        elif name == "gcv":
            slope = xp.where(k < self.n, 1 / (self.total * (1 - k / self.n) ** 2), np.inf)
        elif name == "adj_r2":
            slope = xp.where(k < self.n, 1 / (self.n - k), np.inf)
        else:
            return 0, 1
        return xp.where(xp.isinf(slope), np.inf, 0), xp.where(xp.isinf(slope), 1, slope)

    def ranking(self, name: str, rss: np.ndarray, k: np.ndarray) -> np.ndarray:
        """Lower is better."""
        with np.errstate(all="ignore"):
            offset, slope = self._ranking_line(name, k)
            return offset + slope * rss

    def value(self, name: str, rss: np.ndarray, k: np.ndarray) -> np.ndarray:
        """As it is reported."""
        xp = array_module()
        n = self.n
        with np.errstate(all="ignore"):
            if name in LOGGED:
                penalty = self._penalty(name, k)
                deviance = n * (xp.log(2 * np.pi / n) + 1 + xp.log(rss)) - self.log_weights
                return xp.where(xp.isposinf(penalty), np.inf, deviance + penalty)
            if name == "mallows_cp":
                return rss / self.s2 - n + 2 * k
            if name in ("r2", "adj_r2"):
                unexplained = xp.where(k == self.null_rank, self.tss, rss) / self.tss  # whatever the rounding
                if name == "adj_r2":
                    unexplained = unexplained * xp.where(k < n, (n - self.null_rank) / (n - k), np.nan)
                return 1 - unexplained
        return self.ranking(name, rss, k)

    def badness(self, name: str, rss: np.ndarray, k: np.ndarray) -> np.ndarray:
        """The ranking, but infinite for a model that may not be chosen."""
        xp = array_module()
        ranking = self.ranking(name, rss, k)
        return xp.where((k > self.most_rank) | xp.isnan(ranking), np.inf, ranking)

    def badness_line(self, name: str, k: np.ndarray) -> tuple[Array, Array]:
        """The same as a and b, in the shape of k and the problems."""
        xp = array_module()
        with np.errstate(all="ignore"):
            offset, slope = self._ranking_line(name, k)
        offset = xp.where(k > self.most_rank, np.inf, offset)
        return offset, xp.broadcast_to(xp.asarray(slope, float), offset.shape)

    def rss_at(self, name: str, badness: np.ndarray, k: np.ndarray) -> np.ndarray:
        """The RSS at which a model of rank k is that bad."""
        with np.errstate(all="ignore"):
            offset, slope = self._ranking_line(name, k)
            rss = (badness - offset) / slope
        return np.where((k > self.most_rank) | np.isnan(rss) | np.isposinf(offset), -np.inf, rss)


def _null_rank(block: Block) -> np.ndarray:
    return np.full(block.size, int(block.sample.intercept))


def _most_rank(block: Block, full: FullModel | None) -> np.ndarray:
    """Where the columns can fit every row, a search must leave two residual degrees of freedom."""
    n = block.totals.rows
    if not any_exception(n <= block.sample.p + block.sample.intercept):
        return np.full(block.size, np.inf)
    if block.sample.p >= 2 * n.max():  # so many could hardly all lie in a smaller space than the rows'
        return n - 2
    rank = full_rank(block) if full is None else full.rank
    return np.where(rank >= n, n - 2, np.inf)


def with_ties(best: Any, xp: Module = None) -> np.ndarray:
    """The greatest value that ties with this one. A kernel gives its own `xp`."""
    xp = xp or array_module()
    return best + tolerances.TIE * abs(xp.where(xp.isfinite(best), best, 0))


def first_best(values: np.ndarray, margin: Any = 0.0) -> np.ndarray:
    """Along axis 0, the first of the values that tie for least, or are within `margin`. NaN never wins."""
    xp = array_module()
    values = xp.where(xp.isnan(values), np.inf, values)
    return (values <= with_ties(values.min(0)) + margin).argmax(0)


@dataclass(frozen=True)
class Criterion:
    """One criterion, with what it needs to know of each problem."""

    name: str
    criteria: Criteria

    @classmethod
    def of(cls, block: Block, name: str) -> Self:
        return cls(name, Criteria.of(block, (name,)))

    def take(self, problems: np.ndarray) -> Self:
        return type(self)(self.name, self.criteria.take(problems))

    def badness(self, rss: np.ndarray, rank: np.ndarray) -> np.ndarray:
        return self.criteria.badness(self.name, rss, rank)

    def badness_line(self, rank: np.ndarray) -> tuple[Array, Array]:
        return self.criteria.badness_line(self.name, rank)

    def log_prior(self, rank: np.ndarray) -> np.ndarray:
        return self.criteria.log_prior(self.name, rank)

    def rss_at(self, badness: np.ndarray, rank: np.ndarray) -> np.ndarray:
        return self.criteria.rss_at(self.name, badness, rank)
