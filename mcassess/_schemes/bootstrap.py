"""The bootstrap: as many rows, or groups, as there are, drawn with replacement."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from .._basics.shapes import Array, Counts, Keys, Module
from .._blocks.block import Block, Sample
from .._engine import random
from .._engine.batches import Batch
from .._engine.control_flow import barrier, histogram, in_one_loop
from .._engine.kernel import kernel
from .base import Resampling

_COMPARISON_LIMIT = 40  # up to here, n^2 one-byte comparisons beat n scattered additions under XLA


@dataclass(frozen=True)
class Bootstrap(Resampling):
    """Its counts are drawn on the device."""

    traceable = True

    def counts(self, sample: Sample, keys: Keys, batch: Batch) -> Counts:
        return bootstrap_counts(keys, sample.units, n_units=sample.n_units)


@dataclass(frozen=True)
class SecondBootstrap(Bootstrap):
    """For a block that the bootstrap has made: resamples of the rows that each of its problems drew."""

    def resampled(self, block: Block, batch: Batch) -> Block:
        copies = block.copies("second resample", batch)
        sample = block.sample
        return replace(
            copies, counts=_second_counts(block.keys, copies.keys, sample.units, n_units=sample.n_units)
        )


@kernel(resident=True, shared_loops=True)
def bootstrap_counts(xp: Module, keys: Keys, units: Annotated[Array, "n"] | None, *, n_units: int) -> Counts:
    """How often each row is drawn, when `units` gives the group that it is drawn with."""
    return _counted(xp, random.integers(xp, keys, n_units), units)


@kernel(resident=True, shared_loops=True)
def _second_counts(
    xp: Module,
    first_keys: Annotated[Array, "G _"],
    keys: Keys,
    units: Annotated[Array, "n"] | None,
    *,
    n_units: int,
) -> Counts:
    G, C = first_keys.shape
    (first,) = barrier(xp, random.integers(xp, first_keys, n_units))
    places = random.integers(xp, keys, n_units).reshape(G, n_units, C, -1)
    drawn = xp.take_along_axis(first[..., None], places, 1)
    return _counted(xp, drawn.reshape(G, n_units, -1), units)


def _counted(xp: Module, drawn: Array, units: Array | None) -> Counts:
    n_units = drawn.shape[1]
    by_comparing = xp is not np and n_units <= _COMPARISON_LIMIT
    counts = _count_by_comparing(xp, drawn) if by_comparing else _count_by_adding(xp, drawn)
    if units is not None:
        counts = counts[:, units]
    if xp is np:
        return counts
    return in_one_loop(xp, [counts[None].astype(float)])[0]  # or each use would count again


def _count_by_comparing(xp: Module, drawn: Array) -> Array:
    (drawn,) = barrier(xp, drawn.astype(np.int8))
    n = drawn.shape[1]
    every = np.arange(n, dtype=np.int8)[:, None]
    return sum((drawn[:, j, None] == every).astype(np.int8) for j in range(n))


def _count_by_adding(xp: Module, drawn: Array) -> Array:
    G, n, C = drawn.shape
    first_row = xp.arange(G, dtype=np.int32)[:, None, None] * n
    cells = ((first_row + drawn) * C + xp.arange(C, dtype=np.int32)).ravel()
    return histogram(xp, cells, drawn.size).reshape(drawn.shape)
