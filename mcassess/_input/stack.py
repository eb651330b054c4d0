"""Many data sets of one shape, given as arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._blocks.block import Block, Sample
from .._blocks.terms import Terms
from . import sizes
from .arrays import checked_weights, floats
from .design import Design
from .missing import Missing
from .prepare import prepare


@dataclass(frozen=True, eq=False)
class Stack:
    """R data sets that share their number of rows and their weights."""

    X: np.ndarray  # (R, n, p)
    y: np.ndarray
    sample: Sample
    complete: np.ndarray | None  # (R, n), if any row is not
    missing: dict[str, int]  # by column

    @staticmethod
    def recognises(X: Any) -> bool:
        return getattr(X, "ndim", 0) == 3 or (
            isinstance(X, list | tuple) and len(X) > 0 and np.ndim(X[0]) == 2
        )

    @classmethod
    def of(cls, X: Any, y: Any, intercept: bool, weights: Any, sigma2: float | None) -> Self:
        X = floats("X", X)
        y = floats("y", y)
        if y.shape != X.shape[:2] or not y.size:
            raise ValueError(
                f"X has shape {X.shape} and y {y.shape}. For a stack, give (R, n, p) and (R, n), with rows."
            )
        weights = checked_weights(weights, X.shape[1])
        terms = Terms.numbered(X.shape[2])
        complete = None
        missing = Missing(int((weights > 0).sum()) * len(y))
        if not (weights > 0).all():
            X = X[:, weights > 0]
            y = y[:, weights > 0]
            weights = weights[weights > 0]
        if not np.isfinite(np.einsum("rnp->", X) + y.sum()):
            infinite = np.isinf(X).any(2) | np.isinf(y)
            if infinite.any():
                dataset, row = np.argwhere(infinite)[0]
                raise ValueError(
                    f"Data set {dataset} is infinite in row {row} (from 0). Correct the value, "
                    f"or set it to NaN."
                )
            missing.note_columns(terms.columns, np.isnan(X).reshape(y.size, -1))
            missing.note("y", np.isnan(y).ravel())
            complete = ~missing.rows.reshape(y.shape)
            if not complete.any(1).all():
                raise ValueError(
                    f"Data set {complete.any(1).argmin()} has no complete rows. Take it out of the stack."
                )
            missing.warn()
        sigma2 = None if sigma2 is None else checks.number("sigma2", sigma2)
        sample = Sample(terms, checks.flag("intercept", intercept), weights, None, sigma2)
        sizes.require_ordinary("y", y.T)
        return cls(X, y, sample, complete, missing.by_column)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_dropped(self) -> int:
        return 0 if self.complete is None else int((~self.complete).sum())

    def block(self, span: slice) -> Block:
        X = self.X[span]
        y = self.y[span]
        counts = None
        if self.complete is not None:  # a dropped row counts 0 times, and stands in as a complete one
            counts = self.complete[span, :, None]
            first_complete = np.arange(len(y)), counts[..., 0].argmax(1)
            X = np.where(counts, X, X[first_complete][:, None])
            y = np.where(counts[..., 0], y, y[first_complete][:, None])
        if (units := sizes.column_units(X)) is not None:  # which no RSS depends on
            X = X / units[:, None]
        return replace(Block.of_data(self.sample, X, y), counts=counts)

    def design(self, index: int) -> Design:
        rows = slice(None) if self.complete is None else self.complete[index]
        sample = self.sample
        return prepare(
            self.X[index, rows],
            self.y[index, rows],
            intercept=sample.intercept,
            weights=sample.weights[rows],
            sigma2=sample.sigma2,
            may_hold_response=True,
        )
