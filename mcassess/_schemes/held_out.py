"""Predict rows from fits that went without them."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._blocks.block import Block
from .._engine.batches import Batch, Batches, batch_size, chunks
from .._engine.constant import aligned_empty
from .._engine.run import checkpoint, run
from .._engine.target import present_target
from .._linear import moments
from .._metrics import scoring as losses

_WORTH_SORTING = 400_000  # products saved for each label, to repay Python's time over it
_MOST_SORTED_VALUES = 1 << 24


@dataclass(frozen=True)
class Omissions:
    """The labels that each of F fits goes without, and which fits predict the rows of each label."""

    without: np.ndarray  # (F, 1 or 2)
    serving: np.ndarray  # (labels + 1, R); -1 in the last row, for rows that are never held out

    @classmethod
    def of_folds(cls, count: int) -> Self:
        return cls(np.arange(count)[:, None], np.append(np.arange(count), -1)[:, None])

    @classmethod
    def of_nested_folds(cls, count: int, outer: np.ndarray) -> Self:
        """Each fold together with each of the R `outer` ones. Both orders of a pair share a fit."""
        inner = np.arange(count)[:, None]
        pairs = np.minimum(inner, outer) * count + np.maximum(inner, outer)
        pairs, serving = np.unique(pairs, return_inverse=True)
        return cls(np.column_stack(np.divmod(pairs, count)), np.vstack([serving, np.full(len(outer), -1)]))

    def keeps(self, labels: np.ndarray, fits: np.ndarray) -> np.ndarray:
        """Whether each of those fits, along a new last axis, has the rows with these labels."""
        every = np.arange(len(self.serving))[:, None]
        return (every != self.without[fits].T[:, None]).all(0).take(labels, 0)


class _SortedRows:
    """A block's rows by label. One pass then gives the moments of all fits, and another all predictions."""

    def __init__(self, block: Block, labels: np.ndarray, omissions: Omissions) -> None:
        self._block, self._labels, self._omissions = block, labels, omissions
        self._by_basis: dict[bytes, np.ndarray] = {}
        self._lock = threading.Lock()

    def _pieces(self, values_each: int) -> Iterator[tuple[int, int, int, np.ndarray]]:
        """A design, one of its problems, a label, and rows that have it and lie close together."""
        count, G, C = len(self._omissions.serving), *self._block.keys.shape
        for design, column in zip(*np.nonzero(self._block.live.reshape(G, C)), strict=True):
            for part in chunks(self._block.sample.n, min(values_each // 4, 64)):
                checkpoint()
                labels = (self._labels[design, part, column] % count).astype(np.int16)
                rows, ends = part.start + labels.argsort(kind="stable"), np.bincount(labels).cumsum()
                for label, alike in enumerate(np.split(rows, ends[:-1])):
                    yield design, column, label, alike

    def _by_label(self, basis: np.ndarray | None) -> np.ndarray:
        block = self._block
        X, y, weights = np.asarray(block.rows.centred), np.asarray(block.y), block.sample.weights
        counts, m = (
            None if block.counts is None else np.asarray(block.counts),
            1 + (X if basis is None else basis).shape[-1],
        )
        found = np.zeros((*block.keys.shape, len(self._omissions.serving), m, m))
        found[~block.live.reshape(block.keys.shape)] = np.eye(m)
        for design, column, label, rows in self._pieces(m):
            Z = X[design].take(rows, 0)
            found[design, column, label] += moments.of_rows(
                np.column_stack([Z if basis is None else Z @ basis, y[design, rows, column % y.shape[2]]]),
                weights[rows] * (1 if counts is None else counts[design, rows, column]),
            )
        return found.reshape(block.size, -1, m, m)

    def moments(self, fits: np.ndarray, basis: np.ndarray | None) -> np.ndarray:
        """Sums of the labels that are kept. Subtracting the others would lose digits to a wild row."""
        key = b"" if basis is None else basis.tobytes()
        with self._lock:
            if key not in self._by_basis:
                self._by_basis[key] = self._by_label(basis)
        N, count, m, _ = (by_label := self._by_basis[key]).shape
        kept = self._omissions.keeps(np.arange(count), fits).T.astype(float)
        return (kept @ by_label.reshape(N, count, -1)).reshape(-1, m, m).transpose(1, 2, 0)

    def predictions(self, coef: np.ndarray) -> np.ndarray:
        """(S, G, n, C, R) from (S, q, G, C, F) coefficients."""
        (S, q, G, C, _), serving = coef.shape, self._omissions.serving
        X, found = (
            np.asarray(self._block.rows.centred),
            aligned_empty((S, G, self._block.sample.n, C, serving.shape[1])),
        )
        found.swapaxes(2, 3)[:, ~self._block.live.reshape(G, C)] = 0
        for design, column, label, rows in self._pieces(max(q, S * serving.shape[1])):
            own = np.where(serving[label] >= 0, coef[:, :, design, column, serving[label]], 0)
            flat = X[design].take(rows, 0) @ own.swapaxes(0, 1).reshape(q, -1)
            found[:, design, :, column][:, rows] = flat.reshape(len(rows), S, own.shape[2]).swapaxes(0, 1)
        return found


def _worth_sorting(block: Block, omissions: Omissions, values: int) -> bool:
    count, m = len(omissions.serving), block.sample.p + 2
    if present_target().accelerator or count * m * m * block.size > _MOST_SORTED_VALUES or count >= 1 << 15:
        return False
    each_fit = block.sample.n * m * m + (2 * m + 60) * values  # its moments, and its stored predictions
    saved = each_fit * len(omissions.without) / count
    return saved >= _WORTH_SORTING * count or block.sample.p > moments.WIDE


def held_out(
    block: Block,
    solve: Callable[[Block, int], Any],
    labels: np.ndarray,
    omissions: Omissions,
    *,
    linear: bool,
    values: int,
    seconds: float,
) -> np.ndarray:
    """(S, G, n, C R) predictions for rows with (G, n, C) labels; 0 for the label -1.

    `solve` takes a block, and how many of its problems stem from each of this block's, and gives fits.
    """
    count, (G, n, _) = len(omissions.without), labels.shape
    by_label = (
        _SortedRows(block, labels, omissions) if linear and _worth_sorting(block, omissions, values) else None
    )
    serving = None if by_label else omissions.serving.astype(np.int32)[labels]
    parts: list[np.ndarray] = []

    def work(fits: Batch) -> np.ndarray:
        inner = block.draws("fold", fits).reweighted(omissions.keeps(labels, fits.ids).reshape(G, n, -1))
        if by_label is None:
            predicted = solve(inner, fits.padded).predict(inner)
            return losses.pick_held_out(predicted, serving, fits.start, fits.count)
        inner.given_moments = lambda basis: by_label.moments(fits.ids, basis)
        coef = solve(inner, fits.padded).coef
        return coef.reshape(*coef.shape[:2], *block.keys.shape, -1)[..., : fits.count]

    def collect(_: Batch, part: np.ndarray) -> None:
        parts.append(part if by_label or not parts else parts.pop() + part)

    size = batch_size(values, seconds, block.size, most=count)
    run(work, Batches(count, size), collect, label="Folds", values=values * size * block.size)
    found = by_label.predictions(np.concatenate(parts, -1)) if by_label else parts[0]
    return found.reshape(*found.shape[:3], -1)
