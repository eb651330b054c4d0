"""The F-test between two nested least-squares models."""

from typing import Any, NamedTuple, Self

import numpy as np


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
        df = abs(next_rank - rank)
        residual_df = n - np.maximum(rank, next_rank)
        with np.errstate(all="ignore"):
            statistic = abs(rss - next_rss) / df / (np.minimum(rss, next_rss) / residual_df)
        defined = (df > 0) & (residual_df > 0) & (statistic > 0)
        return cls(np.where(defined, statistic, 0), df, residual_df)

    @property
    def pvalue(self) -> np.ndarray:
        from scipy.special import fdtrc

        return fdtrc(np.maximum(self.df, 1), np.maximum(self.residual_df, 1), self.statistic)
