"""Model selection criteria.

Models are ranked by a + b RSS, where a and b depend on the rank. That puts them in the criterion's
order, and makes a tie a relative difference in RSS, whatever the response's scale or the R2.
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from .._basics import tolerances
from .._blocks.block import Block
from .._engine.target import RunsOn, running_on
from . import least_squares
from .factor import negligible_rss

CRITERIA = ("r2", "adj_r2", "aic", "aicc", "bic", "gcv", "cp", "mallows_cp")
NEED_S2 = ("cp", "mallows_cp")
_LOGGED = ("aic", "aicc", "bic")
_KNOWN_BIC = "bic with a known variance"
_WITH_KNOWN_VARIANCE = {"aic": "cp", "bic": _KNOWN_BIC}


def direction(score: str) -> int:
    """Multiply by this to make lower better."""
    return -1 if score in ("r2", "adj_r2") else 1


def with_ties(best: Any) -> np.ndarray:
    """The greatest value that ties with this one."""
    return best + tolerances.TIE * abs(np.where(np.isfinite(best), best, 0))


def first_best(values: np.ndarray) -> np.ndarray:
    """Along axis 0, the first of the values that tie for least. NaN never wins."""
    values = np.where(np.isnan(values), np.inf, values)
    return (values <= with_ties(values.min(0))).argmax(0)


def no_s2(what: str, n: float) -> ValueError:
    return ValueError(
        f"{what} needs the noise variance, but the model with all candidates fits all {n:.0f} rows "
        "and leaves no residual degrees of freedom. Give sigma2, or use cross-validation."
    )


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


def _response_moments(block: Block) -> np.ndarray:
    """Of the constant, first, and the response, last. A wide block's other moments may never be needed."""
    if block.sample.p <= block.sample.n:
        return np.asarray(block.moments)
    with running_on(RunsOn.NUMPY):
        return block.moments_in(np.eye(block.sample.p + 1, 1))


def response_squares(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Each problem's total sum of squares, and the RSS that counts as 0."""

    def compute() -> tuple[np.ndarray, np.ndarray]:
        if block.size == 1:
            factor = block.own_factor
            tss, negligible = factor.squares[:, -1], factor.negligible
        else:
            M = _response_moments(block)
            tss = np.maximum(M[-1, -1] - block.sample.intercept * M[0, -1] ** 2 / M[0, 0], 0)
            level = block.rows.level.repeat(block.size // len(block.rows.level))
            negligible = negligible_rss(M[-1, -1], M[-1, -1] + M[0, 0] * level**2)
        return np.where(tss > negligible, tss, 0), negligible

    return block.remember("squares", compute)


def residual_squares(block: Block, coef: np.ndarray) -> np.ndarray:
    rss = block.loss_sum(least_squares.predict(block, coef))
    return np.where(rss <= response_squares(block)[1], 0, rss)


def full_rank(block: Block) -> np.ndarray:
    return block.remember("full rank", lambda: _full_model(block)[1][0])


def _full_model(block: Block) -> tuple[np.ndarray, np.ndarray]:
    return least_squares.fit_columns(block, np.ones(block.sample.p, bool))


def _full_rss(block: Block) -> np.ndarray:
    if block.is_plain:
        return np.array([block.own_factor.triangle(np.arange(block.sample.p)).rss])
    return block.loss_sum(least_squares.predict(block, _full_model(block)[0]))[0]


def remember_full_model(block: Block, rss: np.ndarray, rank: np.ndarray) -> None:
    block.remember("full rss", lambda: rss)
    block.remember("full rank", lambda: rank)


def noise_variance(block: Block) -> np.ndarray:
    """s2, which is NaN without residual degrees of freedom."""
    if block.sample.sigma2 is not None:
        return np.full(block.size, block.sample.sigma2)
    df = block.totals[0] - full_rank(block)
    return block.remember("full rss", lambda: _full_rss(block)) / np.where(df > 0, df, np.nan)


def required_noise_variance(block: Block, what: str) -> np.ndarray:
    s2 = noise_variance(block)
    unknown = np.isnan(s2) & block.live
    if unknown.any():
        raise no_s2(what, block.totals[0][unknown][0])
    return s2


@dataclass(frozen=True)
class Criteria:
    """What the criteria need to know of N problems, which lie in the last axis."""

    n: np.ndarray
    total: np.ndarray  # of the weights
    log_weights: np.ndarray
    tss: np.ndarray
    s2: np.ndarray
    null_rank: np.ndarray
    most_rank: np.ndarray  # that a search may choose

    @classmethod
    def of(cls, block: Block, names: tuple[str, ...] = CRITERIA, required: bool = True) -> Self:
        """Enough for those criteria. If not `required`, one that cannot be computed is NaN."""
        n, total, log_weights = block.totals
        s2, most = np.full(block.size, np.nan), np.full(block.size, np.inf)
        for name in (name for name in (*NEED_S2, _KNOWN_BIC) if name in names):
            s2 = required_noise_variance(block, name) if required else noise_variance(block)
        tss = response_squares(block)[0] if {"r2", "adj_r2"} & set(names) else np.full(block.size, np.nan)
        if (n <= block.sample.p + block.sample.intercept).any():
            # Columns far beyond the first n could hardly all lie in a smaller space than the rows'.
            wide = block.sample.p >= 2 * n.max()
            most = np.where(wide or full_rank(block) >= n, n - 2, np.inf)
        null_rank = np.full(block.size, int(block.sample.intercept))
        return cls(n, total, log_weights, tss, s2, null_rank, most)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def take(self, problems: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[problems] for field in fields(self)))

    def _penalty(self, name: str, k: np.ndarray) -> np.ndarray:
        """What aic, aicc or bic adds to -2 log likelihood. The variance is a parameter too."""
        count = k + 1
        if name == "bic":
            return np.log(self.n) * count
        if name == "aic":
            return 2 * count
        return np.where(self.n > k + 2, 2 * count + 2 * count * (count + 1) / (self.n - k - 2), np.inf)

    def _ranking_line(self, name: str, k: np.ndarray) -> tuple[Any, Any]:
        """a and b. An infinite a marks a rank at which the criterion is not defined."""
        if name in NEED_S2:  # Cp ranks models as Mallows's form does, and is still defined when s2 is 0
            return 2 * k * self.s2 / self.total, 1 / self.total
        if name == _KNOWN_BIC:
            return np.log(self.n) * k * self.s2, 1
        if name in _LOGGED:
            slope = np.exp(self._penalty(name, k) / self.n)
        elif name == "gcv":
            slope = np.where(k < self.n, 1 / (self.total * (1 - k / self.n) ** 2), np.inf)
        elif name == "adj_r2":
            slope = np.where(k < self.n, 1 / (self.n - k), np.inf)
        else:
            return 0, 1
        return np.where(np.isinf(slope), np.inf, 0), np.where(np.isinf(slope), 1, slope)

    def ranking(self, name: str, rss: np.ndarray, k: np.ndarray) -> np.ndarray:
        """Lower is better."""
        with np.errstate(all="ignore"):
            offset, slope = self._ranking_line(name, k)
            return offset + slope * rss

    def value(self, name: str, rss: np.ndarray, k: np.ndarray) -> np.ndarray:
        """As it is reported."""
        n = self.n
        with np.errstate(all="ignore"):
            if name in _LOGGED:
                penalty = self._penalty(name, k)
                deviance = n * (np.log(2 * np.pi / n) + 1 + np.log(rss)) - self.log_weights
                return np.where(np.isposinf(penalty), np.inf, deviance + penalty)
            if name == "mallows_cp":
                return rss / self.s2 - n + 2 * k
            if name in ("r2", "adj_r2"):
                unexplained = np.where(k == self.null_rank, self.tss, rss) / self.tss  # whatever the rounding
                if name == "adj_r2":
                    unexplained = unexplained * np.where(k < n, (n - self.null_rank) / (n - k), np.nan)
                return 1 - unexplained
        return self.ranking(name, rss, k)

    def badness(self, name: str, rss: np.ndarray, k: np.ndarray) -> np.ndarray:
        """The ranking, but infinite for a model that may not be chosen."""
        ranking = self.ranking(name, rss, k)
        return np.where((k > self.most_rank) | np.isnan(ranking), np.inf, ranking)

    def rss_at(self, name: str, badness: np.ndarray, k: np.ndarray) -> np.ndarray:
        """The RSS at which a model of rank k is that bad."""
        with np.errstate(all="ignore"):
            offset, slope = self._ranking_line(name, k)
            rss = (badness - offset) / slope
        return np.where((k > self.most_rank) | np.isnan(rss) | np.isposinf(offset), -np.inf, rss)
