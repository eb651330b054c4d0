"""Resamples and folds, as row counts for a block."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._basics.shapes import Array
from .._blocks.block import Block, Sample
from .._engine import random
from .._engine.batches import Batch
from .._engine.keys import for_draws, for_purpose
from .._engine.target import RunsOn, running_on
from .._input.given import GivenRows
from .splitters import is_splitter, labels_of_splits, splits_of

_RESAMPLE = "resample"


@dataclass(frozen=True)
class Resamples:
    """Bootstrap resamples: random, given, or subsamples of `kept` units."""

    count: int
    given: np.ndarray | None = None  # (B, any) rows in use; n stands for a dropped row
    kept: int | None = None

    @classmethod
    def of(cls, count: Any, given: Any, given_rows: GivenRows) -> Self:
        if given is None:
            return cls(checks.whole_number("n_resamples", count))
        rows = given_rows.used
        n_given = given_rows.count
        try:
            array = np.asarray(given)
        except ValueError:
            array = np.empty(0)
        if array.ndim != 2 or not len(array) or array.shape[1] not in (n_given, len(rows)):
            raise ValueError(
                f"resamples has shape {array.shape}. Give (B, {n_given}) row numbers, a resample a row."
            )
        if array.dtype.kind not in "iuf" or (array != array // 1).any():
            raise ValueError(
                f"resamples holds {array.dtype} values that are not row numbers. Give whole numbers."
            )
        if array.min() < 0 or array.max() >= n_given:
            raise ValueError(
                f"resamples runs from {array.min():g} to {array.max():g}. Give row numbers from 0 to "
                f"{n_given - 1}; subtract 1 from R's."
            )
        place = np.full(n_given, len(rows), np.int32)
        place[rows] = np.arange(len(rows))
        placed = place[array.astype(np.intp)]
        dropped = placed == len(rows)
        if dropped.all(1).any() or (dropped.any() and array.shape[1] != n_given):
            raise ValueError(
                f"resamples names row {array[dropped][0]:g}, which was dropped. Number the rows as given, "
                "or drop incomplete rows before drawing the resamples."
            )
        return cls(len(array), placed)

    def _counts(self, sample: Sample, keys: np.ndarray, draws: Batch) -> Array:
        if self.given is not None:
            width = sample.n + 1
            cells = self.given[draws.ids] + width * np.arange(draws.padded)[:, None]
            counts = np.bincount(cells.ravel(), minlength=width * draws.padded).astype(np.int32)
            return np.tile(counts.reshape(-1, width).T[:-1], (len(keys), 1, keys.shape[1] // draws.padded))
        if self.kept is None:
            return random.bootstrap_counts(keys, sample.units, n_units=sample.n_units)
        return _by_row(sample, random.shuffled_ranks(keys, sample.n_units) < self.kept)

    def keys(self, block: Block, draws: Batch) -> np.ndarray:
        return for_draws(block.keys, _RESAMPLE, draws.ids)

    def of_block(self, block: Block, draws: Batch) -> Block:
        copies = block.draws(_RESAMPLE, draws)
        return copies.reweighted(self._counts(block.sample, copies.keys, draws))

    def rows(self, sample: Sample, keys: np.ndarray, index: int) -> np.ndarray:
        if self.given is not None:
            return self.given[index][self.given[index] < sample.n]
        draws = Batch.single(index)
        with running_on(RunsOn.NUMPY):
            counts = self._counts(sample, for_draws(keys, _RESAMPLE, draws.ids), draws)
        return np.repeat(np.arange(sample.n), counts[0, :, 0])


def _by_row(sample: Sample, by_unit: np.ndarray) -> np.ndarray:
    return by_unit if sample.units is None else by_unit[:, sample.units]


@dataclass(frozen=True)
class Folds:
    """A partition of the rows: random, or by given labels."""

    count: int
    given: np.ndarray | None = None  # (n,) labels from 0

    @classmethod
    def of(cls, folds: Any, sample: Sample, rows: GivenRows) -> Self:
        """From a count, a label for each row as given, a scikit-learn splitter or the splits of one."""
        if isinstance(folds, Iterator):
            folds = list(folds)
        if is_splitter(folds):
            labels = labels_of_splits(splits_of(folds, rows), type(folds).__name__, rows)
        elif isinstance(folds, list | tuple) and folds and isinstance(folds[0], list | tuple):
            labels = labels_of_splits(folds, "[(train, test), ...]", rows)
        elif np.ndim(folds) == 0:
            return cls(checks.whole_number("folds", folds, 2))
        else:
            labels = rows.codes("folds", folds)
        if not labels.any():
            raise ValueError(
                "folds has one label only. Give at least two, so that each fold has rows to fit to."
            )
        if sample.units is not None and len(np.unique(sample.units * len(labels) + labels)) > sample.n_units:
            raise ValueError(
                "folds splits one of the groups. Give a group's rows one label, or give a count."
            )
        return cls(int(labels.max()) + 1, labels)

    def require_enough(self, sample: Sample) -> None:
        if self.count > sample.n_units:
            unit = "rows" if sample.units is None else "groups"
            raise ValueError(
                f"folds={self.count} exceeds the {sample.n_units} {unit}. Give from 2 to {sample.n_units}."
            )

    def is_random(self, sample: Sample) -> bool:
        return self.given is None and self.count < sample.n_units

    def labels(self, block: Block) -> np.ndarray:
        """(G, n, C). Only the units that a problem has are dealt out, so copies share a fold."""
        sample, (G, C) = block.sample, block.keys.shape
        if self.given is not None:
            return np.broadcast_to(self.given[:, None], (G, sample.n, C))
        present = None if block.counts is None else np.asarray(block.counts) > 0
        if present is not None and sample.units is not None:
            by_unit = np.zeros((G, sample.n_units, C), bool)
            design, row, problem = np.nonzero(present)
            by_unit[design, sample.units[row], problem] = True
            present = by_unit
        ranks = random.shuffled_ranks(for_purpose(block.keys, "folds"), sample.n_units, present)
        return _by_row(sample, ranks % self.count)
