"""The criteria of R's `glm`: the deviance plus a penalty. No variance is estimated, so none is counted."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._blocks.block import Block
from .._engine.special import chi_squared_tail
from .._engine.tracing import array_module
from .._families.base import Family
from .._linear.criteria import LOGGED, Criteria


@dataclass(frozen=True)
class DevianceCriteria(Criteria):
    """Where `Criteria` takes an RSS, it takes a deviance."""

    names = LOGGED
    misfit = "deviance"

    saturated: np.ndarray  # -2 log likelihood at a deviance of 0, which only a result needs

    @classmethod
    def of(cls, block: Block, names: tuple[str, ...] = ()) -> Self:
        unknown = np.full(block.size, np.nan)
        no_limit = np.full(block.size, np.inf)
        null_rank = np.full(block.size, int(block.sample.intercept))
        saturated = np.zeros(block.size)
        if block.is_plain:
            by_row = block.sample.family.saturated_log_likelihood(np.asarray(block.y).ravel())
            saturated[:] = -2 * block.sample.weights @ by_row
        return cls(*block.totals, unknown, unknown, null_rank, no_limit, saturated)

    def _penalty(self, name: str, k: np.ndarray) -> np.ndarray:
        return super()._penalty(name, k - 1)

    def _ranking_line(self, name: str, k: np.ndarray) -> tuple[Any, Any]:
        return self._penalty(name, k), 1

    def value(self, name: str, rss: np.ndarray, k: np.ndarray) -> np.ndarray:
        return self.saturated + self.ranking(name, rss, k)


def checked_criterion(argument: str, name: str, family: Family) -> str:
    if name not in DevianceCriteria.names:
        raise ValueError(
            f"{argument}={name!r} is for least squares, not family={family.name!r}. "
            'Give "aic", "aicc" or "bic"; or cross-validate.'
        )
    return name


def criteria_of(block: Block, names: tuple[str, ...]) -> Criteria:
    """For any family."""
    return (Criteria if block.sample.is_gaussian else DevianceCriteria).of(block, names)


class RatioTests(NamedTuple):
    """Likelihood-ratio tests, in the form of `FTests`: the `statistic` is the deviance for each degree."""

    statistic: np.ndarray
    df: np.ndarray

    @classmethod
    def of_steps(
        cls, n: Any, deviance: np.ndarray, rank: np.ndarray, next_deviance: np.ndarray, next_rank: np.ndarray
    ) -> Self:
        xp = array_module()
        df = abs(next_rank - rank)
        return cls(xp.where(df > 0, abs(deviance - next_deviance) / xp.maximum(df, 1), 0), df)

    @property
    def pvalue(self) -> np.ndarray:
        xp = array_module()
        return chi_squared_tail(xp, xp.maximum(self.df, 1), self.statistic * self.df)
