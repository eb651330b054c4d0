"""Triangular factors of a block's problems."""

import numpy as np

from .._blocks.block import Block
from .._blocks.memory import remembered
from .._engine.batches import chunks
from .factor import Factor
from .moments import origin_of


@remembered
def own_factor(block: Block) -> Factor:
    """The first problem's."""
    return _factor(block, np.zeros(1, int))


def factors_of(block: Block, problems: np.ndarray) -> Factor:
    if block.size == 1:
        return own_factor(block)
    values_each = block.sample.n * (block.sample.p + 2)
    return Factor.joined([_factor(block, problems[part]) for part in chunks(len(problems), values_each)])


def _factor(block: Block, problems: np.ndarray) -> Factor:
    X = block.by_design(np.asarray(block.rows.raw), problems)
    origin = block.by_design(origin_of(block), problems)
    if block.size == 1:
        y = np.asarray(block.y)[..., 0] - origin[:, -1:]
    else:
        y = block.by_problem(block.y, problems) - origin[:, -1:]
    return Factor.of(X, y, block.weights_of(problems), origin, block.sample.intercept)
