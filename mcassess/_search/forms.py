"""The moments that searches start from."""

from typing import NamedTuple, Self

import numpy as np

from .._basics.shapes import Array
from .._blocks.block import Block
from .._engine.target import RunsOn, running_on
from .._linear import solve
from .space import Space


class Forms(NamedTuple):
    """Two matrices over the free columns and the response, for each of N problems.

    Eliminating a column from the first adds it to the model, and from the second drops it. The corner
    is then the new model's RSS in the first, and minus that in the second.
    """

    forward: Array  # (m, m, N) moments, given the forced columns
    inverse: Array  # (m, m, N) [[V, -b], [-b', -rss]] of the model with every column
    scale: Array  # (m, N), against which pivots are judged
    condition: Array  # (N,) bounds the relative error of an RSS, in units of rounding

    @classmethod
    def of(cls, block: Block, space: Space, invert: bool, problems: np.ndarray | None = None) -> Self:
        """Without `invert`, `inverse` means nothing and `condition` covers the forced columns alone."""
        moments = block.moments
        if problems is not None:
            moments = np.asarray(moments).take(problems, 2)
        forced = list(1 + space.forced_columns)
        if block.sample.intercept:
            forced.insert(0, 0)
        order = np.array([*forced, *(1 + space.free_columns), block.sample.p + 1])
        return cls(*solve.search_forms(moments, block.floor, order, n_forced=len(forced), invert=invert))


def condition_of(moments: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """`Forms.condition` of (m, m, N) moments on the host."""
    with running_on(RunsOn.NUMPY):
        forms = solve.search_forms(moments, floor, np.arange(len(moments)), n_forced=0, invert=True)
    return Forms(*forms).condition
