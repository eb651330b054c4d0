"""The last few levels of `weighing.py`'s tree, where most of the work is, entry by entry in one loop."""

import functools
from typing import NamedTuple

from ..._basics.shapes import Array, Module
from ..._engine import special
from ..._engine.control_flow import in_one_loop
from ..elimination import Lower, Unrolled

NO_WEIGHT = -1e300  # as a log weight: unlike minus infinity, it can be subtracted from itself


class Scale(NamedTuple):
    """Turns an RSS into a log likelihood, up to a constant. (L,) each."""

    rows: Array
    per_unit: Array  # the inverse of any RSS of the right size, which keeps the logs small
    least: Array  # models that fit better than this fit perfectly, and so equally well

    def log_likelihood(self, xp: Module, rss: Array) -> Array:
        return -0.5 * self.rows * special.log(xp, xp.maximum(rss, self.least) * self.per_unit)


class Sums(NamedTuple):
    """Over the leaves below each of L nodes, with their weights divided by exp(`log_scale`)."""

    log_scale: Array  # (L,)
    held: Array  # (terms + 1, L): the weight of those that hold each term, and of all
    first: Array = None  # (m, L) of v, unless `second` is there, whose last row is the same
    second: Array = None  # (m, m, L) of vv' + Var(b)
    noise: Array = None  # (L,) of s2


class _Entries(NamedTuple):
    """`Sums`, entry by entry. Without variances, `second` has its last row alone."""

    held: list[Array]
    second: Lower
    noise: Array


def bottom_sums(xp: Module, nodes: Array, tables: list[Array], scale: Scale, widths: tuple[int, ...]) -> Sums:
    """From (m, m, L) moments. Each leaf's table has its log prior, and for variances its 1/df."""
    scale = Scale(*(part[None] for part in scale))
    moments = [Unrolled.of(nodes)]
    levels = []
    for width in widths:
        steps = [_each_step(node, width) for node in moments]
        levels.append([own[:-1] for own in steps])
        moments = [node.skip(width) for node in moments] + [own[-1] for own in steps]

    rss = [leaf.score for leaf in moments]
    log_weights = [scale.log_likelihood(xp, own) + table[:1] for own, table in zip(rss, tables, strict=True)]
    log_scale = functools.reduce(xp.maximum, log_weights)
    sums = []
    for own, log_weight, table in zip(rss, log_weights, tables, strict=True):
        weight = special.exp_of_negative(xp, log_weight - log_scale)
        noise = weight * xp.where(own > scale.least, own, 0) * table[1:] if len(table) > 1 else None
        sums.append(_Entries([weight], [[weight]], noise))

    for level in reversed(levels):
        sums = list(map(_of_parent, sums[: len(level)], sums[len(level) :], level, strict=True))
    return _stacked(xp, log_scale, sums[0])


def _each_step(node: Unrolled, width: int) -> list[Unrolled]:
    """Its moments before each of a term's columns enters, and after the last."""
    steps = [node]
    for _ in range(width):
        steps.append(steps[-1].include())
    return steps


def _of_parent(without: _Entries, taken: _Entries, steps: list[Unrolled]) -> _Entries:
    second = taken.second
    for moments in reversed(steps):
        second = _before(second, taken.noise, moments)
    n_new_rows = len(second) - len(without.second)
    second = second[:n_new_rows] + [
        row[: len(steps)] + _added(row[len(steps) :], lacking)
        for row, lacking in zip(second[n_new_rows:], without.second, strict=True)
    ]
    noise = None if taken.noise is None else without.noise + taken.noise
    return _Entries([taken.held[-1], *_added(without.held, taken.held)], second, noise)


def _before(second: Lower, noise: Array, moments: Unrolled) -> Lower:
    """With the entries of the first column of those moments."""
    inverse = 1 / moments.train[0][0]
    slopes = [-row[0] * inverse for row in moments.train[1:]]
    if noise is None:
        return [[_dot(slopes, second[0]), *second[0]]]
    rows = [second[i] + [row[i] for row in second[i + 1 :]] for i in range(len(second))]
    cross = [_dot(slopes, row) for row in rows]
    square = noise * inverse + _dot(slopes, cross)
    return [[square], *([entry, *row] for entry, row in zip(cross, second, strict=True))]


def _added(left: list[Array], right: list[Array]) -> list[Array]:
    return [a + b for a, b in zip(left, right, strict=True)]


def _dot(left: list[Array], right: list[Array]) -> Array:
    return total([a * b for a, b in zip(left, right, strict=True)])


def total(arrays: list[Array]) -> Array:
    """Unlike `sum`, it adds no 0."""
    return sum(arrays[1:], arrays[0])


def _stacked(xp: Module, log_scale: Array, entries: _Entries) -> Sums:
    noise = [] if entries.noise is None else [entries.noise]
    flat = [entry for row in entries.second for entry in row]
    found = iter(in_one_loop(xp, [log_scale, *entries.held, *flat, *noise]))
    log_scale = next(found)
    held = xp.stack([next(found) for _ in entries.held])
    lower = [[next(found) for _ in row] for row in entries.second]
    if not noise:
        return Sums(log_scale, held, first=xp.stack(lower[0]))
    m = len(lower)
    second = xp.stack([lower[max(i, j)][min(i, j)] for i in range(m) for j in range(m)])
    return Sums(log_scale, held, second=second.reshape(m, m, -1), noise=next(found))
