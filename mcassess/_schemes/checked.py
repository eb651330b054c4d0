"""Schemes that arrive as objects, and so may be a user's. Whatever they give is checked."""

from dataclasses import dataclass

import numpy as np

from .._basics import checks
from .._basics.shapes import Counts, Keys
from .._blocks.block import Block, Sample
from .._engine.batches import Batch
from .base import Resampling, Splitting


def splits_a_group(by_row: np.ndarray, sample: Sample) -> bool:
    """Whether (..., n, C) labels or counts differ within a group."""
    if sample.units is None:
        return False
    _, first_rows = np.unique(sample.units, return_index=True)
    return bool((by_row != by_row[..., first_rows[sample.units], :]).any())


@dataclass(frozen=True)
class CheckedResamples(Resampling):
    """Its counts must be whole numbers of the block's shape."""

    scheme: Resampling

    def counts(self, sample: Sample, keys: Keys, batch: Batch) -> Counts:
        name = f"resamples={type(self.scheme).__name__}"
        counts = np.asarray(self.scheme.counts(sample, keys, batch))
        shape = len(keys), sample.n, keys.shape[1]
        if counts.shape != shape or counts.dtype.kind not in "biu" or counts.min() < 0:
            raise ValueError(
                f"{name} gave {counts.dtype} counts of shape {counts.shape}. "
                f"Give whole numbers of 0 or more, of shape (G, n, C), which here is {shape}."
            )
        if splits_a_group(counts, sample):
            raise ValueError(f"{name} splits one of the groups. Draw for each group, and use sample.by_row.")
        return counts


@dataclass(frozen=True)
class CheckedFolds(Splitting):
    """Its labels must be in range, and no fold may train on its own."""

    scheme: Splitting

    @property
    def count(self) -> int:  # type: ignore[override]
        return checks.whole_number(f"{type(self.scheme).__name__}.count", self.scheme.count)

    @property
    def spare_labels(self) -> int:  # type: ignore[override]
        return self.scheme.spare_labels

    def labels(self, block: Block) -> np.ndarray:
        name = f"folds={type(self.scheme).__name__}"
        labels = np.asarray(self.scheme.labels(block))
        shape = block.shape
        sizes = zip(labels.shape[::-1], shape[::-1], strict=False)
        broadcasts = labels.ndim in (2, 3) and all(size in (1, wanted) for size, wanted in sizes)
        if not (broadcasts and labels.shape[-2] == block.sample.n and labels.dtype.kind in "iu"):
            raise ValueError(
                f"{name} gave {labels.dtype} labels of shape {labels.shape}. "
                f"Give whole numbers of shape (n, 1) or (G, n, C), which here is {shape}."
            )
        last = self.count + self.spare_labels - 1
        if labels.min() < 0 or labels.max() > last:
            raise ValueError(
                f"{name} gave labels from {labels.min()} to {labels.max()}, but has only 0 to {last}. "
                "Set its spare_labels to the number of those that are never tested."
            )
        if splits_a_group(labels, block.sample):
            raise ValueError(f"{name} splits one of the groups. Label each group, and use sample.by_row.")
        self._require_training_rows(name, np.unique(labels))
        return labels

    def _require_training_rows(self, name: str, present: np.ndarray) -> None:
        for fold in present[present < self.count]:
            if not self.trains(fold, present).any():
                raise ValueError(
                    f"{name} leaves fold {fold} no rows to fit to. Make trains({fold}, label) True for "
                    "a label that some rows have; or give its rows a spare label, which is never tested."
                )

    def trains(self, fold: np.ndarray, label: np.ndarray) -> np.ndarray:
        trains = np.asarray(self.scheme.trains(fold, label), bool)
        if (trains & (fold == label)).any():
            raise ValueError(
                f"folds={type(self.scheme).__name__} trains a fold on the rows that test it. "
                "Make trains(k, k) False."
            )
        return trains

    def is_random(self, sample: Sample) -> bool:
        return self.scheme.is_random(sample)

    def obstacle(self, sample: Sample) -> ValueError | None:
        return super().obstacle(sample) or self.scheme.obstacle(sample)
