"""When the problems of a block can be the lanes of one tree, which then has all the free terms."""

from dataclasses import replace

import numpy as np

from ..._blocks.block import Sample
from ..._blocks.fits import Cost
from ..._engine.batches import cache_tile
from ..._engine.target import RunsOn
from ..space import Space
from .split import TreeCost, at_best
from .tail import Tail, widest_first

_MOST_TERMS = 16
_MOST_VALUES = 1 << 20  # in one problem's tree. Beyond them it costs little more to take each alone.
_MOST_FORCED = 32  # columns, each of which is a step to compile
_SETTING_OUT = 2e-3  # seconds, for a problem that goes alone


def whole_tail(space: Space) -> np.ndarray | None:
    """The terms in their order, or None if the tree would be too large."""
    if not 0 < len(space.free) <= _MOST_TERMS or len(space.forced_columns) > _MOST_FORCED:
        return None
    terms = widest_first(space, space.free)
    return terms if Tail.of(space, terms).values <= _MOST_VALUES else None


def lanes_in_a_tile(tail: Tail, count: int) -> int:
    return cache_tile(count, 1 << len(tail))


def cost_of(sample: Sample, space: Space, tree: TreeCost) -> Cost:
    """Of one problem among many, with its moments."""
    fitting = Cost.of_least_squares(sample, RunsOn.KERNELS)
    terms = whole_tail(space)
    if terms is not None:
        return fitting.plus(tree.seconds_for(Tail.of(space, terms)), tree.speedup, tree.compile_seconds)
    alone = at_best(space, sample.n, tree).workload
    cost = fitting.plus(_SETTING_OUT, 1, 0).plus(alone.seconds, alone.speedup, alone.compile_seconds)
    return replace(cost, alone_seconds=alone.seconds)
