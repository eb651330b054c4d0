"""Split a search among dependent columns into searches among independent ones.

Take the terms of one linear dependency in order. Every model either first lacks the i-th of them,
which breaks the dependency, or has them all, and then one column adds nothing and can be ignored.
"""

import math
from dataclasses import replace

import numpy as np

from ..._basics import tolerances
from ..._engine.run import checkpoint
from ..._linear.factor import Factor
from ..space import Space


def _dependencies(space: Space, factor: Factor) -> list[np.ndarray]:
    """For each aliased column, the columns that it is a combination of, and itself."""
    columns = np.sort(np.concatenate([space.forced_columns, space.free_columns]))
    independent = factor.triangle(columns).columns
    aliased = np.setdiff1d(columns, independent)
    if not len(aliased):
        return []
    R, norms, spread = factor.R[0], factor.norms[0], np.sqrt(factor.squares[0, independent])
    shares = abs(np.linalg.lstsq(R[:, independent] / spread, R[:, aliased])[0].T)
    rounding = tolerances.NEGLIGIBLE_SHARE * (norms[aliased] + shares @ (norms[independent] / spread))
    return [
        np.union1d(independent[row], [j]) for j, row in zip(aliased, shares > rounding[:, None], strict=True)
    ]


def _free_terms(space: Space, columns: np.ndarray) -> np.ndarray:
    return np.intersect1d(space.terms.owner[columns], space.free)


def independent_parts(space: Space, factor: Factor, most: float) -> list[Space] | None:
    """Spaces that hold each model once. None if there is no dependency, or over `most` would be needed."""
    dependencies = [] if space.terms.hierarchical else _dependencies(space, factor)
    if not dependencies or math.prod(len(_free_terms(space, d)) + 1 for d in dependencies) > most:
        return None
    parts, waiting = [], [space]
    while waiting:
        checkpoint()
        space = waiting.pop()
        if space.min_size > space.max_size:
            continue
        if not (dependencies := _dependencies(space, factor)):
            parts.append(space)
            continue
        columns = dependencies[0]
        idle = np.setdiff1d(columns, factor.triangle(columns).columns)
        if not len(idle) or len(parts) + len(waiting) > 2 * most:
            return None
        for term in _free_terms(space, columns):
            waiting.append(space := replace(space, free=space.free[space.free != term]))
            space = replace(space, forced=space.forced | (np.arange(len(space.forced)) == term))
        waiting.append(replace(space, idle=(*space.idle, *idle.tolist())))
    return parts[::-1]
