"""What a way of resampling, and a way of splitting into folds, provide."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from .._basics.shapes import Counts, Keys
from .._blocks.block import Block, Sample
from .._engine.batches import Batch
from .._engine.random import for_draws
from .._engine.tracing import array_module


class Resampling(ABC):
    """Says how often each row is in a resample. The rows that it leaves out are out of bag."""

    traceable: ClassVar[bool] = False  # see _engine/tracing.py

    @abstractmethod
    def counts(self, sample: Sample, keys: Keys, batch: Batch) -> Counts:
        """(G, n, C) whole numbers, each problem's from its own key alone. A group's rows go together."""

    def resampled(self, block: Block, batch: Batch) -> Block:
        """Each problem's resample for each draw."""
        copies = block.copies(_PURPOSE, batch)
        return copies.reweighted(self.counts(block.sample, copies.keys, batch))

    def rows(self, sample: Sample, key: np.ndarray, index: int) -> np.ndarray:
        """Those of one resample of one data set, each as often as it was drawn."""
        batch = Batch.single(index)
        counts = np.asarray(self.counts(sample, resample_keys(key, batch), batch))
        return np.repeat(np.arange(sample.n), counts[0, :, 0])


_PURPOSE = "resample"


def resample_keys(keys: np.ndarray, batch: Batch) -> np.ndarray:
    return for_draws(keys, _PURPOSE, batch.ids)


class Splitting(ABC):
    """Labels the rows. Fold k is tested on those labelled k, and fitted to those that it `trains` on.

    Attributes:
        count: The number of folds.
        spare_labels: How many more labels there are, from `count` on, for rows that are never tested.
    """

    count: int
    spare_labels = 0
    traceable: ClassVar[bool] = False

    @abstractmethod
    def labels(self, block: Block) -> np.ndarray:
        """Whole numbers that broadcast to (G, n, C). A group's rows go together."""

    def trains(self, fold: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Whether that fold is fitted to rows of that label, elementwise. By default, all but its own."""
        return fold != label

    def is_random(self, sample: Sample) -> bool:
        """Whether the labels depend on the block's keys, so that repeating them is of use."""
        return False

    def obstacle(self, sample: Sample) -> ValueError | None:
        """The refusal, if these rows cannot be split so."""
        if self.count <= sample.n_units:
            return None
        unit = "rows" if sample.units is None else "groups"
        return ValueError(
            f"folds={self.count} exceeds the {sample.n_units} {unit}. Give from 2 to {sample.n_units}."
        )

    def require_enough(self, sample: Sample) -> None:
        if refusal := self.obstacle(sample):
            raise refusal

    def labelled(self, block: Block) -> np.ndarray:
        """The (G, n, C) labels."""
        return array_module().broadcast_to(
            self.labels(block), (block.designs, block.sample.n, block.per_design)
        )

    @property
    def trains_on_the_rest(self) -> bool:
        return type(self).trains is Splitting.trains

    def require_partition(self) -> None:
        """For what takes each fold to be fitted to all the other rows."""
        if self.trains_on_the_rest and not self.spare_labels:
            return
        every = np.arange(self.count)
        if self.spare_labels or (self.trains(every, every[:, None]) != (every != every[:, None])).any():
            raise ValueError(
                "folds does not partition the rows. "
                "Give folds that test each row once, and train on all the rest."
            )
