"""Predict rows from fits that went without them.

There are two routes. In general each fit predicts every row, and the held-out ones are picked out. For
large problems with coefficients, the rows are sorted by label: one pass then gives the moments of all
the fits, and another all the predictions.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from .._basics.shapes import Array, Module
from .._blocks.block import Block
from .._blocks.fits import Cost, Fits
from .._blocks.sorted_rows import SortedRows, Unions
from .._engine.batches import Batch, Pace
from .._engine.constant import aligned_empty
from .._engine.draws import each_batch
from .._engine.kernel import kernel
from .._engine.results import Sum, Summed
from .._engine.target import present_target
from .._engine.tracing import at_hand, constant, is_tracing
from .._linear.fits import LinearFits
from .._linear.moments import is_wide
from .splits import Division, Splits

_WORTH_SORTING = 400_000  # products saved for each label, to repay Python's time over it
_MOST_SORTED_VALUES = 1 << 24
_MOST_SORTED_LABELS = np.iinfo(np.int16).max


class Troubles(NamedTuple):
    """How many refits had lower rank than the fit to all the rows, and how many were separated."""

    lost_rank: int = 0
    separated: int = 0

    def plus(self, other: Troubles) -> Troubles:
        return Troubles(self.lost_rank + other.lost_rank, self.separated + other.separated)


class Refit(NamedTuple):
    """Fits to a block of folds, and what befell them."""

    fits: Any
    troubles: Troubles = Troubles()


class HeldOut(NamedTuple):
    """(S, G, n, C R) linear predictors, which mean nothing for rows that are not tested."""

    predicted: np.ndarray
    troubles: Troubles


class _Part(NamedTuple):
    """What a route keeps of one batch of fits."""

    values: Any
    troubles: Troubles


def held_out(
    block: Block,
    solvers: Sequence[Callable[[Block], Refit]],
    division: Division,
    cost: Cost,
    linear: bool,
    traceable: bool = False,
) -> list[HeldOut]:
    """For each solver, on the same folds. If `linear`, all give `LinearFits`."""
    labels, splits = division
    pace = Pace(cost.values, cost.seconds, block.size, traceable=traceable, most=splits.n_fits, remote=False)
    sorts = linear and not pace.fuses and sorts_rows(block, splits, cost)
    route = (_FromSortedRows if sorts else _FromAllRows).of(block, labels, splits)
    merged: dict[int, Array] = {}
    troubles = [Troubles()] * len(solvers)

    def collect(_: Batch, parts: list[_Part]) -> None:
        for place, part in enumerate(parts):
            merged[place] = route.merge(merged.get(place), part.values)
            troubles[place] = troubles[place].plus(part.troubles)

    each_batch(functools.partial(_fit_folds, route, list(solvers)), splits.n_fits, collect, pace, "Folds")
    predictions = (route.predictions(values) for values in merged.values())
    return [
        HeldOut(predicted.reshape(*predicted.shape[:3], -1), own)
        for predicted, own in zip(predictions, troubles, strict=True)
    ]


def _fit_folds(
    route: _FromAllRows | _FromSortedRows, solvers: list[Callable[[Block], Refit]], fits: Batch
) -> list[_Part]:
    counts = route.splits.counts(fits.ids, at_hand(route.labels))
    folds = route.block.copies("fold", fits).reweighted(counts, route.unions(fits))
    folds = folds.scored_on(lambda: route.splits.tested(fits.ids, at_hand(route.labels)))
    refits = (solve(folds) for solve in solvers)
    return [_Part(route.part(refit.fits, fits), refit.troubles) for refit in refits]


def sorts_rows(block: Block, splits: Splits, cost: Cost) -> bool:
    """Whether that is the route for models with coefficients."""
    m = block.sample.p + 2
    n_labels = splits.n_labels
    too_large = n_labels * m * m * block.size > _MOST_SORTED_VALUES or n_labels > _MOST_SORTED_LABELS
    if too_large or present_target().accelerator or is_tracing():
        return False
    each_fit = block.sample.n * m * m + (2 * m + 60) * cost.values  # its moments, and its stored predictions
    repays = each_fit * splits.n_fits >= _WORTH_SORTING * (n_labels + 1) ** 2
    return repays or is_wide(block.sample.p)


@dataclass(frozen=True)
class _FromAllRows:
    """Its parts are (S, G, n, C, R) predictions, with 0 for those that other batches make."""

    block: Block
    labels: Array
    splits: Splits

    @classmethod
    def of(cls, block: Block, labels: Array, splits: Splits) -> Self:
        return cls(block, constant(labels), splits)

    def unions(self, fits: Batch) -> None:
        return None

    def part(self, fits: Fits, batch: Batch) -> Summed:
        predicted = fits.linear_predictor(self.block.rows, self.block.sample.family)
        serves = self.splits.serving[..., None] == batch.ids
        return Summed(lambda counted: _pick(predicted, self.labels, serves & counted))

    def merge(self, earlier: Array | None, later: Sum) -> Array:
        return later.value if earlier is None else earlier + later.value

    def predictions(self, merged: Array) -> Array:
        return merged


@kernel()
def _pick(
    xp: Module,
    predicted: Annotated[Array, "S G n _"],
    labels: Annotated[Array, "G n C"],
    serves: Annotated[Array, "labels R B"],
) -> Annotated[Array, "S G n C R"]:
    place = xp.where(serves.any(2), serves.argmax(2), -1).astype(np.int32)[labels][None]
    by_fit = predicted.reshape(len(predicted), *labels.shape, -1)
    return xp.where(place >= 0, xp.take_along_axis(by_fit, xp.maximum(place, 0), -1), 0)


@dataclass(frozen=True)
class _FromSortedRows:
    """Its parts are (S, q, G, C, fits) coefficients."""

    block: Block
    labels: np.ndarray
    splits: Splits
    sorted_rows: SortedRows

    @classmethod
    def of(cls, block: Block, labels: np.ndarray, splits: Splits) -> Self:
        live = block.live.reshape(block.keys.shape)
        return cls(block, labels, splits, SortedRows(labels, splits.n_labels, live))

    def unions(self, fits: Batch) -> Unions:
        return Unions(self.sorted_rows, self.splits.kept(fits.ids).T)

    def part(self, fits: LinearFits, batch: Batch) -> Array:
        return fits.coef

    def merge(self, earlier: np.ndarray | None, later: np.ndarray) -> np.ndarray:
        later = later.reshape(*later.shape[:2], *self.block.keys.shape, -1)
        return later if earlier is None else np.concatenate([earlier, later], -1)

    def predictions(self, merged: np.ndarray) -> np.ndarray:
        S, q, G, C, _ = merged.shape
        serving = self.splits.serving
        R = serving.shape[1]
        X = np.asarray(self.block.rows.centred)
        linear = aligned_empty((S, G, self.block.sample.n, C, R))
        linear.swapaxes(2, 3)[:, ~self.sorted_rows.live] = 0
        for design, column, label, rows in self.sorted_rows.pieces(max(q, S * R)):
            coef = merged[:, :, design, column, serving[label]]
            flat = X[design].take(rows, 0) @ coef.swapaxes(0, 1).reshape(q, -1)
            linear[:, design, :, column][:, rows] = flat.reshape(len(rows), S, R).swapaxes(0, 1)
        if self.block.rows.offset is not None:
            linear += np.asarray(self.block.rows.offset)[..., None]
        return linear
