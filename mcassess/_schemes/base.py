"""What a way of resampling, and a way of splitting into folds, provide."""

import operator
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from .._basics.shapes import Counts, Keys
from .._blocks.block import Block, Sample
from .._engine.batches import Batch
from .._engine.random import for_draws
from .._engine.tracing import array_module
from .splits import Division, Splits


class Resampling(ABC):
    """A way to draw resamples. Pass an instance of your subclass as `resamples=`.

    Write `counts`, which says how often each row is in a resample. The rows that it leaves out are out of
    bag.
    """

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


class Folds(ABC):
    """Any splits of the rows into those that train and those that test.

    Attributes:
        count: The number of folds.
    """

    count: int
    traceable: ClassVar[bool] = False

    @abstractmethod
    def divide(self, block: Block) -> Division: ...

    @property
    def is_partition(self) -> bool:
        """Whether each row is tested once, by a fit to all the other folds."""
        return False

    def is_random(self, sample: Sample) -> bool:
        """Whether the splits depend on the block's keys, so that repeating them is of use."""
        return False

    def obstacle(self, sample: Sample) -> ValueError | None:
        """The refusal, if these rows cannot be split so."""
        return None

    def require_enough(self, sample: Sample) -> None:
        if refusal := self.obstacle(sample):
            raise refusal


class Splitting(Folds):
    """A way to cut the rows into folds. Pass an instance of your subclass as `folds=`.

    Set `count`, and write `labels`. Fold k is tested on the rows labelled k, and fitted to those that it
    `trains` on.

    Attributes:
        count: The number of folds.
        spare_labels: How many more labels there are, from `count` on, for rows that are never tested.
    """

    spare_labels = 0

    @abstractmethod
    def labels(self, block: Block) -> np.ndarray:
        """Whole numbers that broadcast to (G, n, C). A group's rows go together."""

    def trains(self, fold: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Whether that fold is fitted to rows of that label, elementwise. By default, all but its own."""
        return fold != label

    def obstacle(self, sample: Sample) -> ValueError | None:
        if self.count <= sample.n_units:
            return None
        unit = "rows" if sample.units is None else "groups"
        return ValueError(
            f"folds={self.count} exceeds the {sample.n_units} {unit}. Give from 2 to {sample.n_units}."
        )

    def divide(self, block: Block) -> Division:
        labels = array_module().broadcast_to(self.labels(block), block.shape)
        trains = operator.ne if self._trains_on_the_rest else self.trains
        return Division(labels, Splits.of_folds(self.count, self.spare_labels, trains))

    @property
    def _trains_on_the_rest(self) -> bool:
        return type(self).trains is Splitting.trains

    @property
    def is_partition(self) -> bool:
        if self.spare_labels:
            return False
        if self._trains_on_the_rest:
            return True
        every = np.arange(self.count)
        return bool((self.trains(every, every[:, None]) == (every != every[:, None])).all())
