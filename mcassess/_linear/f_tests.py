"""The F-test between two nested least-squares models."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._engine.special import f_tail
from .._engine.tracing import array_module


class FTests(NamedTuple):
    """Statistics with their degrees of freedom."""

    statistic: np.ndarray
    df: np.ndarray
    residual_df: np.ndarray

    @classmethod
    def of_steps(
        cls, n: Any, rss: np.ndarray, rank: np.ndarray, next_rss: np.ndarray, next_rank: np.ndarray
    ) -> Self:
        """In either direction. The statistic is 0 where a step adds nothing, or leaves no residual."""
        xp = array_module()
        df = abs(next_rank - rank)
        residual_df = n - xp.maximum(rank, next_rank)
        with np.errstate(all="ignore"):
            statistic = abs(rss - next_rss) / df / (xp.minimum(rss, next_rss) / residual_df)
        defined = (df > 0) & (residual_df > 0) & (statistic > 0)
        return cls(xp.where(defined, statistic, 0), df, residual_df)

    @property
    def pvalue(self) -> np.ndarray:
        xp = array_module()
        return f_tail(xp, xp.maximum(self.df, 1), xp.maximum(self.residual_df, 1), self.statistic)
