"""The moments that searches start from."""

import numpy as np

from .._basics.caching import remembered
from .._basics.shapes import Array
from .._blocks.block import Block
from .._linear.moments import moments_of, pivot_floor
from .._linear.sweep import SearchForms, search_forms
from .space import Space


def forms_of(block: Block, space: Space, invert: bool, problems: np.ndarray | None = None) -> SearchForms:
    """Without `invert`, `inverse` means nothing and `condition` covers the forced columns alone."""
    if problems is None:
        return _of_every_problem(block, space, invert)
    return _from_moments(np.asarray(moments_of(block)).take(problems, 2), block, space, invert)


@remembered
def _of_every_problem(block: Block, space: Space, invert: bool) -> SearchForms:
    return _from_moments(moments_of(block), block, space, invert)


def _from_moments(moments: Array, block: Block, space: Space, invert: bool) -> SearchForms:
    forced = list(1 + space.forced_columns)
    if block.sample.intercept:
        forced.insert(0, 0)
    order = np.array([*forced, *(1 + space.free_columns), block.sample.p + 1])
    return search_forms(moments, pivot_floor(block), order, n_forced=len(forced), invert=invert)


def condition_of(moments: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """That of (m, m, N) moments on the host."""
    with np.errstate(all="ignore"):
        return search_forms.function(
            np, moments, floor, np.arange(len(moments)), n_forced=0, invert=True
        ).condition
