"""Stepwise paths, which give an exact search its first limits and the order of its terms."""

from dataclasses import replace

import numpy as np

from .._blocks.block import Block
from .._linear.factor import Factor
from .objective import Models
from .space import Space
from .stepwise.rules import ByTest
from .stepwise.walk import Walk, walk
from .stepwise.walkers import FactorForward


def forward(block: Block, space: Space, factor: Factor, problems: np.ndarray, steps: int) -> Walk:
    """`steps` of forward selection on the factors of those problems."""
    space = replace(space, max_size=space.min_size + steps)
    rule = ByTest.of(block, space).take(problems)
    return walk(FactorForward.of(space, factor), rule, active=np.ones(len(problems), bool))


def models_along(path: Walk, problems: np.ndarray) -> Models:
    """Every model that was visited. `problems` numbers the searches."""
    codes = path.codes()
    problem = np.tile(problems, len(codes))
    return Models(problem, codes.reshape(len(problem), -1), path.rss.ravel(), path.rank.ravel())
