"""Which labels each of some fits trains on, and which it predicts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .base import Splitting


@dataclass(frozen=True, eq=False)
class Splits:
    """F fits to rows that have labels."""

    n_fits: int
    trains: Callable[[np.ndarray, np.ndarray], np.ndarray]  # whether a fit has a label's rows, elementwise
    serving: np.ndarray  # (labels, R) the fits that predict each label's rows; -1 for none

    @classmethod
    def of_folds(cls, count: int, spare_labels: int = 0, trains: Callable = np.not_equal) -> Self:
        return cls(count, trains, np.append(np.arange(count), np.full(spare_labels, -1))[:, None])

    @classmethod
    def of(cls, folds: Splitting) -> Self:
        return cls.of_folds(folds.count, folds.spare_labels, folds.trains)

    @classmethod
    def of_nested_folds(cls, count: int, outer: np.ndarray) -> Self:
        """Without each fold and each of the R `outer` ones. Both orders of a pair share a fit."""
        inner = np.arange(count)[:, None]
        pairs = np.minimum(inner, outer) * count + np.maximum(inner, outer)
        pairs, serving = np.unique(pairs, return_inverse=True)
        first, second = np.divmod(pairs, count)

        def trains(fit: np.ndarray, label: np.ndarray) -> np.ndarray:
            return (label != first[fit]) & (label != second[fit])

        return cls(len(pairs), trains, serving.reshape(count, len(outer)))

    @property
    def n_labels(self) -> int:
        return len(self.serving)

    def kept(self, fits: np.ndarray) -> np.ndarray:
        """(labels, B) flags for what each of those fits trains on."""
        return np.broadcast_to(
            self.trains(fits, np.arange(self.n_labels)[:, None]), (self.n_labels, len(fits))
        )

    def tested(self, labels: np.ndarray) -> np.ndarray | None:
        """Flags for the rows that some fit predicts, or None if all are."""
        has_fit = self.serving[:, 0] >= 0
        return None if has_fit.all() else has_fit[labels]
