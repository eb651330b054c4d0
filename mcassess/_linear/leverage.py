"""The diagonal of the hat matrix."""

from typing import Annotated

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array, CentredRows, Module, RowWeights
from .._blocks.block import Block
from .._engine.kernel import kernel
from .basis import basis_of
from .least_squares import with_intercept
from .moments import pivot_floor
from .sweep import diagonal, sweep_range


def leverage_of(block: Block, columns: np.ndarray) -> np.ndarray:
    """(G, n) for (p,) flags and a block without counts; 1 wherever only a refit can tell."""
    if block.designs == 1:
        return basis_of(block, columns).leverage[None]
    used = with_intercept(block.sample, columns)
    floor = pivot_floor(block)[:-1][used]
    return _of_many_designs(block.rows.centred, np.flatnonzero(used), block.sample.row_weights, floor)


@kernel(outer_products=True)
def _of_many_designs(
    xp: Module,
    X: CentredRows,
    columns: Annotated[Array, "k"],
    weights: RowWeights,
    floor: Annotated[Array, "k"],
) -> Annotated[Array, "G n"]:
    X = X[:, :, columns]
    M = ((X * weights[:, None]).swapaxes(1, 2) @ X).transpose(1, 2, 0)
    negated_inverse, inverse_pivots = sweep_range(xp, M, 0, len(M))
    safe = (inverse_pivots * (diagonal(M) + floor[:, None])).sum(0) < 1 / tolerances.SMALL_PIVOT
    return xp.where(safe[:, None], -weights * (X @ negated_inverse.transpose(2, 0, 1) * X).sum(2), 1)
