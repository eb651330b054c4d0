"""Partitions of the rows: at random, or by given labels."""

from dataclasses import dataclass

import numpy as np

from .._blocks.block import Block, Sample
from .._engine import random
from .._engine.random import for_purpose
from .._engine.tracing import at_hand
from .base import Splitting


@dataclass(frozen=True)
class RandomFolds(Splitting):
    """Of equal numbers of rows or groups, and of each class of the response, as near as can be."""

    traceable = True
    count: int

    def is_random(self, sample: Sample) -> bool:
        return self.count < sample.n_units

    def labels(self, block: Block) -> np.ndarray:
        """Only the units that a problem has are dealt out, so copies of a row share a fold."""
        keys = for_purpose(block.keys, "folds")
        ranks = random.shuffled_ranks(keys, block.sample.n_units, present_units(block), _events(block))
        return block.sample.by_row(ranks % self.count)


def present_units(block: Block) -> np.ndarray | None:
    """(G, units, C) flags, or None if every problem has them all."""
    if block.counts is None:
        return None
    present = at_hand(block.counts) > 0
    return _by_unit(present, block.sample)


def _events(block: Block) -> np.ndarray | None:
    """(G, units, C or 1) flags. A group goes by its first row."""
    return _by_unit(at_hand(block.y) > 0, block.sample) if block.sample.family.has_classes else None


def _by_unit(by_row: np.ndarray, sample: Sample) -> np.ndarray:
    if sample.units is None:
        return by_row
    _, first_rows = np.unique(sample.units, return_index=True)
    return by_row[:, first_rows]


@dataclass(frozen=True, eq=False)
class GivenFolds(Splitting):
    """The same ones for every problem."""

    traceable = True
    count: int
    by_row: np.ndarray  # (n,) labels

    def labels(self, block: Block) -> np.ndarray:
        return self.by_row[:, None]


def single_units(sample: Sample) -> GivenFolds:
    """Leave out one row, or one group, at a time."""
    return GivenFolds(sample.n_units, np.arange(sample.n) if sample.units is None else sample.units)
