"""Predict rows from fits that went without them.

There are two routes. In general each fit predicts every row, and the held-out ones are picked out. For
large problems with coefficients, the rows are sorted by label: one pass then gives the moments of all
the fits, and another all the predictions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from .._basics.shapes import Array, Module
from .._blocks.block import Block, Rows
from .._blocks.fits import Cost, Fits
from .._blocks.sorted_rows import SortedRows, Unions
from .._engine.batches import Batch, Batches, batch_size
from .._engine.constant import aligned_empty
from .._engine.kernel import kernel
from .._engine.run import run
from .._engine.target import present_target
from .._linear.fits import LinearFits
from .._linear.moments import is_wide
from .base import Splitting

_WORTH_SORTING = 400_000  # products saved for each label, to repay Python's time over it
_MOST_SORTED_VALUES = 1 << 24
_MOST_SORTED_LABELS = np.iinfo(np.int16).max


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


class Refit(NamedTuple):
    """Fits to a block of folds, and how many of them lost rank."""

    fits: Any
    lost_rank: int = 0


class HeldOut(NamedTuple):
    """(S, G, n, C R) predictions, which mean nothing for rows that are not tested."""

    predicted: np.ndarray
    lost_rank: int


class _Part(NamedTuple):
    """What a route keeps of one batch of fits."""

    values: np.ndarray
    lost_rank: int


def held_out(
    block: Block,
    solvers: Sequence[Callable[[Block], Refit]],
    labels: np.ndarray,
    splits: Splits,
    cost: Cost,
    linear: bool,
) -> list[HeldOut]:
    """For each solver, on the same folds, by (G, n, C) labels. If `linear`, all give `LinearFits`."""
    route = _route(block, splits, cost, linear).of(block, labels, splits)
    merged: dict[int, np.ndarray] = {}
    lost_rank = [0] * len(solvers)

    def work(fits: Batch) -> list[_Part]:
        kept = splits.kept(fits.ids)
        counts = kept.take(labels, 0).reshape(*labels.shape[:2], -1)
        folds = block.copies("fold", fits).reweighted(counts, route.unions(kept))
        refits = (solve(folds) for solve in solvers)
        return [_Part(route.part(refit.fits, fits), refit.lost_rank) for refit in refits]

    def collect(_: Batch, parts: list[_Part]) -> None:
        for place, part in enumerate(parts):
            merged[place] = route.merge(merged[place], part.values) if place in merged else part.values
            lost_rank[place] += part.lost_rank

    size = batch_size(cost.values, cost.seconds, block.size, most=splits.n_fits)
    run(work, Batches(splits.n_fits, size), collect, label="Folds", values=cost.values * size * block.size)
    predictions = (route.predictions(values) for values in merged.values())
    return [
        HeldOut(predicted.reshape(*predicted.shape[:3], -1), lost)
        for predicted, lost in zip(predictions, lost_rank, strict=True)
    ]


def _route(block: Block, splits: Splits, cost: Cost, linear: bool) -> "type[_FromAllRows | _FromSortedRows]":
    m = block.sample.p + 2
    n_labels = splits.n_labels
    too_large = n_labels * m * m * block.size > _MOST_SORTED_VALUES or n_labels > _MOST_SORTED_LABELS
    if not linear or too_large or present_target().accelerator:
        return _FromAllRows
    each_fit = block.sample.n * m * m + (2 * m + 60) * cost.values  # its moments, and its stored predictions
    repays = each_fit * splits.n_fits >= _WORTH_SORTING * (n_labels + 1) ** 2
    return _FromSortedRows if repays or is_wide(block.sample.p) else _FromAllRows


@dataclass(frozen=True)
class _FromAllRows:
    """Its parts are (S, G, n, C, R) predictions, with 0 for those that other batches make."""

    rows: Rows
    serving: np.ndarray  # (G, n, C, R) the fits that predict each row

    @classmethod
    def of(cls, block: Block, labels: np.ndarray, splits: Splits) -> Self:
        return cls(block.rows, splits.serving.astype(np.int32)[labels])

    def unions(self, kept: np.ndarray) -> None:
        return None

    def part(self, fits: Fits, batch: Batch) -> np.ndarray:
        return _pick(fits.predict(self.rows), self.serving, batch.start, batch.count)

    def merge(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        # What comes from a device cannot be written to.
        return np.add(earlier, later, out=earlier if earlier.flags.writeable else None)

    def predictions(self, merged: np.ndarray) -> np.ndarray:
        return merged


@kernel()
def _pick(
    xp: Module,
    predicted: Annotated[Array, "S G n _"],
    serving: Annotated[Array, "G n C R"],
    first: Array,
    count: Array,
) -> Annotated[Array, "S G n C R"]:
    index = serving[None] - first
    in_batch = (index >= 0) & (index < count)
    by_fit = predicted.reshape(len(predicted), *serving.shape[:3], -1)
    return xp.where(in_batch, xp.take_along_axis(by_fit, xp.where(in_batch, index, 0), -1), 0)


@dataclass(frozen=True)
class _FromSortedRows:
    """Its parts are (S, q, G, C, fits) coefficients."""

    block: Block
    sorted_rows: SortedRows
    serving: np.ndarray  # (labels, R)

    @classmethod
    def of(cls, block: Block, labels: np.ndarray, splits: Splits) -> Self:
        live = block.live.reshape(block.keys.shape)
        return cls(block, SortedRows(labels, splits.n_labels, live), splits.serving)

    def unions(self, kept: np.ndarray) -> Unions:
        return Unions(self.sorted_rows, kept.T)

    def part(self, fits: LinearFits, batch: Batch) -> np.ndarray:
        coef = np.asarray(fits.coef)
        return coef.reshape(*coef.shape[:2], *self.block.keys.shape, -1)[..., : batch.count]

    def merge(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        return np.concatenate([earlier, later], -1)

    def predictions(self, merged: np.ndarray) -> np.ndarray:
        S, q, G, C, _ = merged.shape
        R = self.serving.shape[1]
        X = np.asarray(self.block.rows.centred)
        linear = aligned_empty((S, G, self.block.sample.n, C, R))
        linear.swapaxes(2, 3)[:, ~self.sorted_rows.live] = 0
        for design, column, label, rows in self.sorted_rows.pieces(max(q, S * R)):
            coef = merged[:, :, design, column, self.serving[label]]
            flat = X[design].take(rows, 0) @ coef.swapaxes(0, 1).reshape(q, -1)
            linear[:, design, :, column][:, rows] = flat.reshape(len(rows), S, R).swapaxes(0, 1)
        with np.errstate(all="ignore"):
            return self.block.sample.family.mean(np, linear)
