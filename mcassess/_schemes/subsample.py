"""Resamples without replacement."""

from dataclasses import dataclass

from .._basics.shapes import Counts, Keys
from .._blocks.block import Sample
from .._engine import random
from .._engine.batches import Batch
from .base import Resampling


@dataclass(frozen=True)
class Subsample(Resampling):
    """So many of the rows, or of the groups."""

    traceable = True
    kept: int

    def counts(self, sample: Sample, keys: Keys, batch: Batch) -> Counts:
        return sample.by_row(random.shuffled_ranks(keys, sample.n_units) < self.kept)
