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


def independent_parts(space: Space, factor: Factor, most: float) -> list[Space] | None:
    """Spaces that hold each model once. None if there is no dependency, or over `most` would be needed."""
    if space.terms.hierarchical:
        return None
    dependencies = _dependencies(space, factor)
    expected = math.prod(len(_free_terms(space, columns)) + 1 for columns in dependencies)
    if not dependencies or expected > most:
        return None

    parts: list[Space] = []
    waiting = [space]
    while waiting:
        checkpoint()
        part = waiting.pop()
        if part.room < 0:
            continue
        dependencies = _dependencies(part, factor)
        if not dependencies:
            parts.append(part)
            continue
        idle = _aliased(dependencies[0], factor)
        if not len(idle) or len(parts) + len(waiting) > 2 * most:
            return None
        waiting += _split(part, dependencies[0], idle)
    return parts[::-1]


def _split(space: Space, dependency: np.ndarray, idle: np.ndarray) -> list[Space]:
    """The models that first lack each term of a dependency; and those with them all, less `idle` columns."""
    parts = []
    for term in _free_terms(space, dependency):
        lacking = replace(space, free=space.free[space.free != term])
        parts.append(lacking)
        forced = space.forced.copy()
        forced[term] = True
        space = replace(lacking, forced=forced)
    parts.append(replace(space, idle=(*space.idle, *idle.tolist())))
    return parts


def _dependencies(space: Space, factor: Factor) -> list[np.ndarray]:
    """For each aliased column, the columns that it is a combination of, and itself."""
    columns = np.sort(np.concatenate([space.forced_columns, space.free_columns]))
    aliased = _aliased(columns, factor)
    if not len(aliased):
        return []
    independent = np.setdiff1d(columns, aliased)
    triangle = factor.R[0]
    norms = factor.norms[0]
    spread = np.sqrt(factor.squares[0, independent])
    coefficients = np.linalg.lstsq(triangle[:, independent] / spread, triangle[:, aliased])[0]
    shares = abs(coefficients.T)
    rounding = tolerances.NEGLIGIBLE_SHARE * (norms[aliased] + shares @ (norms[independent] / spread))
    takes_part = shares > rounding[:, None]
    return [np.union1d(independent[flags], [own]) for own, flags in zip(aliased, takes_part, strict=True)]


def _aliased(columns: np.ndarray, factor: Factor) -> np.ndarray:
    """Those that the columns before them span."""
    return np.setdiff1d(columns, factor.triangle(columns).columns)


def _free_terms(space: Space, columns: np.ndarray) -> np.ndarray:
    return np.intersect1d(space.terms.owner[columns], space.free)
