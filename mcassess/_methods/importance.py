"""Shapley shares of R2, in the data and in their resamples."""

import functools

import numpy as np

from .._basics.shapes import Array
from .._blocks.block import Block
from .._engine.batches import Batch, Pace
from .._engine.draws import each_batch
from .._engine.limits import require_memory, require_time
from .._engine.target import job, running_on
from .._engine.tracing import array_module
from .._linear.squares import response_squares
from .._procedures.base import keeps_its_rank
from .._schemes.base import Resampling
from .._search.space import Space
from .._search.sums import lanes, shapley
from .._search.sums.split import REMEDY


def require_feasible(block: Block, space: Space, count: int) -> None:
    cost = lanes.cost_of(block.sample, space, shapley.COST)
    what = f"Sharing R2 among {len(space.free)} terms in {count:,} resamples"
    require_memory(8 * count * len(space.free), what, "Lower n_resamples.")
    require_time(count * cost.seconds / cost.speedup, what, f"Lower n_resamples. {REMEDY}")


def shares_in_resamples(block: Block, space: Space, scheme: Resampling, count: int) -> np.ndarray:
    """(B, F). They are NaN for a resample in which the response does not vary."""
    sample = block.sample
    cost = lanes.cost_of(sample, space, shapley.COST)
    traceable = scheme.traceable and lanes.whole_tail(space) is not None and keeps_its_rank(sample)
    parts: list[np.ndarray] = []
    with (
        job(cost.workload(count * cost.seconds, cost.compile_seconds), columns=sample.p),
        running_on(cost.runs_on),
    ):
        pace = Pace(cost.values, cost.seconds, traceable=traceable, kept=len(space.free))
        work = functools.partial(_in_a_batch, block, space, scheme)
        each_batch(work, count, lambda _, part: parts.append(part), pace, "Resampling")
    return np.concatenate(parts, 1).T


def _in_a_batch(block: Block, space: Space, scheme: Resampling, batch: Batch) -> Array:
    resampled = scheme.resampled(block, batch)
    total = response_squares(resampled).total
    return shapley.shares(resampled, space) / array_module().where(total > 0, total, np.nan)
