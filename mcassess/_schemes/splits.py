"""Which rows each of several fits trains on, and which it is tested on, by the rows' labels."""

import enum
import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._basics.shapes import Array, Counts, Predictions, Responses, RowWeights
from .._blocks.block import Block
from .._engine.tracing import array_module, at_hand, is_tracing


class Role(enum.IntEnum):
    """Of a row in one split."""

    UNUSED = 0
    TRAINS = 1
    TESTS = 2


@dataclass(frozen=True, eq=False)
class Splits:
    """F fits to rows that have labels."""

    n_fits: int
    trains: Callable[[np.ndarray, np.ndarray], np.ndarray]  # whether a fit has a label's rows, elementwise
    serving: np.ndarray  # (labels, R) the fits that predict each label's rows; -1 for none

    @classmethod
    def of_folds(cls, count: int, spare_labels: int = 0, trains: Callable = operator.ne) -> Self:
        return cls(count, trains, np.append(np.arange(count), np.full(spare_labels, -1))[:, None])

    @classmethod
    def of_roles(cls, roles: np.ndarray) -> Self:
        """From (F, labels) roles."""
        tests = roles.T == Role.TESTS
        most_tests = max(1, tests.sum(1).max())
        fits = np.argsort(~tests, axis=1, kind="stable")[:, :most_tests]
        serving = np.where(np.take_along_axis(tests, fits, 1), fits, -1)
        return cls(len(roles), functools.partial(_looked_up, roles == Role.TRAINS), serving)

    @classmethod
    def of_nested_folds(cls, count: int, outer: np.ndarray) -> Self:
        """Without each fold and each of the R `outer` ones. Both orders of a pair share a fit."""
        inner = np.arange(count)[:, None]
        pairs = np.minimum(inner, outer) * count + np.maximum(inner, outer)
        pairs, serving = np.unique(pairs, return_inverse=True)
        first, second = np.divmod(pairs, count)

        def trains(fit: np.ndarray, label: np.ndarray) -> np.ndarray:
            return (label != at_hand(first)[fit]) & (label != at_hand(second)[fit])

        return cls(len(pairs), trains, serving.reshape(count, len(outer)))

    @property
    def traceable(self) -> bool:
        return self.trains is operator.ne

    @property
    def n_labels(self) -> int:
        return len(self.serving)

    def kept(self, fits: np.ndarray) -> np.ndarray:
        """(labels, B) flags for what each of those fits trains on."""
        return np.broadcast_to(
            self.trains(fits, np.arange(self.n_labels)[:, None]), (self.n_labels, len(fits))
        )

    def counts(self, fits: Array, labels: Array) -> Array:
        """(G, n, C B) flags for the rows that each trains on."""
        flags = self.trains(fits, labels[..., None]) if is_tracing() else self.kept(fits).take(labels, 0)
        return flags.reshape(*labels.shape[:2], -1)

    def tested(self, fits: Array, labels: Array) -> Array:
        """(G, n, C B) flags for the rows that each is tested on."""
        serving = at_hand(self.serving)[labels]
        flags = serving[..., 0, None] == fits
        for test in range(1, serving.shape[-1]):
            flags = flags | (serving[..., test, None] == fits)
        return flags.reshape(*labels.shape[:2], -1)


class Tests(NamedTuple):
    """Held-out predictions with a row for each test: the rows' first tests, then their second, and so on."""

    y: Responses
    predicted: Predictions
    counts: Counts | None
    weights: RowWeights


class Division(NamedTuple):
    """A block's rows, divided."""

    labels: Array  # (G, n, C)
    splits: Splits

    @classmethod
    def of_roles(cls, block: Block, roles: np.ndarray) -> Self:
        """From (K, G or 1, n, C or 1) roles. Rows share a label if they have the same role in every split."""
        by_split = roles.reshape(len(roles), -1)
        labels = np.zeros(by_split.shape[1], int)
        for role in by_split:
            labels, _ = pd.factorize(len(Role) * labels + role)
        _, first_rows = np.unique(labels, return_index=True)
        labels = np.broadcast_to(labels.reshape(roles.shape[1:]), block.shape)
        return cls(labels, Splits.of_roles(by_split[:, first_rows]))

    @property
    def tested_by(self) -> Array:
        """(G, R n, C): the fit that makes each test, or -1."""
        return _one_after_another(at_hand(self.splits.serving)[self.labels])

    def tests(self, block: Block, predicted: Predictions) -> Tests:
        """From (S, G, n, C R) predictions. A test counts as often as the block counts its row."""
        times = self.splits.serving.shape[1]
        y = block.y
        counts = block.counts
        weights = block.sample.row_weights
        if times > 1:
            y = np.tile(y, (1, times, 1))
            counts = None if counts is None else np.tile(counts, (1, times, 1))
            weights = np.tile(weights, times)
            predicted = _one_after_another(predicted.reshape(*predicted.shape[:3], -1, times))
        if (self.splits.serving < 0).any():
            tested = self.tested_by >= 0
            counts = tested if counts is None else array_module().where(tested, at_hand(counts), 0)
        return Tests(y, predicted, counts, weights)


def _one_after_another(array: Array) -> Array:
    """(..., n, C, R) as (..., R n, C)."""
    moved = array_module().moveaxis(array, -1, -3)
    return moved.reshape(*moved.shape[:-3], -1, moved.shape[-1])


def _looked_up(table: np.ndarray, fit: np.ndarray, label: np.ndarray) -> np.ndarray:
    return table[fit, label]
