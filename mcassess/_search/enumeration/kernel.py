"""Scores of all the subsets of a few columns, from moments. These kernels run under XLA alone.

A subset's number has a bit for each column, and column 0 is the highest. The first columns are decided
on stored matrices, and the last in one vector loop.
"""

import functools
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
lazy import jax

from ..._basics.shapes import Array, Module
from ..._engine.control_flow import barrier, in_one_loop, loop
from ..._engine.kernel import kernel
from ..elimination import Lower, Unrolled, without_first

SCREEN_TAIL = 6  # columns unrolled into scalars, where only a minimum leaves the loop
LEAF_TAIL = 5  # and where every leaf does
# The narrowest moments that are stored. Columns between these and the tail are worked out again for
# each of their subsets, which costs less than storing them; any more, and LLVM stops vectorising.
STORED_WIDTH = 8


class Margins(NamedTuple):
    """The least of score - limit, in each run of 2^SCREEN_TAIL subsets and in all those of each node."""

    of_runs: Annotated[Array, "runs N"]
    of_nodes: Annotated[Array, "N"]


@kernel(shared_loops=True)
def all_leaves(
    xp: Module,
    train: Annotated[Array, "m m K N"],
    test: Annotated[Array, "m m K N"] | None,
    picked: Annotated[Array, "subsets"] | None,
    *,
    breadth_first: bool,
) -> Annotated[Array, "N subsets"]:
    """The score of every subset, summed over the folds: by number, or in the order `picked`."""
    m, _, n_folds, n_nodes = train.shape

    def scores_of(subsets: _Subsets) -> Array:
        leaves = in_one_loop(xp, _last_columns(subsets, LEAF_TAIL))
        by_fold = barrier(xp, xp.stack(leaves, 2))[0].reshape(-1, n_folds, n_nodes)
        return functools.reduce(xp.add, (by_fold[:, fold] for fold in range(n_folds)))

    empty = xp.zeros((2 ** (m - 1), n_nodes))
    scores = _descend(xp, _empty_subset(xp, train, test), scores_of, empty, breadth_first)
    if picked is not None:
        scores = scores[picked]
    return scores.T


@kernel(resident=True, large=True)
def screen(
    xp: Module,
    train: Annotated[Array, "m m 1 N"],
    test: Annotated[Array, "m m 1 N"] | None,
    limits: Annotated[Array, "m N"],
    *,
    breadth_first: bool,
) -> Margins:
    """`limits` goes by the number of columns added."""
    m, _, _, n_nodes = train.shape

    def margins_of(subsets: _Subsets) -> Array:
        n_between = len(subsets.train) - 1 - SCREEN_TAIL
        added_between = np.bitwise_count(np.arange(2**n_between)).astype(int)
        added_in_tail = np.arange(SCREEN_TAIL + 1)[:, None, None]
        (limit,) = barrier(xp, limits[added_in_tail + subsets.size[:, None] + added_between])
        leaves = _last_columns(subsets, SCREEN_TAIL)
        margins = (leaf - limit[number.bit_count()] for number, leaf in enumerate(leaves))
        return functools.reduce(xp.minimum, margins)

    empty = xp.zeros((2 ** (m - 1 - SCREEN_TAIL), n_nodes))
    margins = _descend(xp, _empty_subset(xp, train, test), margins_of, empty, breadth_first)
    return Margins(margins, margins.min(0))


class _Subsets(NamedTuple):
    """B consecutive subsets of the columns decided so far, with the moments of the others."""

    train: Array  # (m, m, B, lanes): a lane for each fold of each node
    test: Array | None
    size: Array  # (B,)
    place: Array  # among the batches of B


def _empty_subset(xp: Module, train: Array, test: Array | None) -> _Subsets:
    shape = len(train), len(train), 1, -1
    test = None if test is None else test.reshape(shape)
    return _Subsets(train.reshape(shape), test, size=xp.zeros(1, int), place=0)


def _descend(
    xp: Module, subsets: _Subsets, finish: Callable[[_Subsets], Array], results: Array, breadth_first: bool
) -> Array:
    """`results`, with the rows that `finish` makes of each batch of the narrowest moments below these.

    Depth first, B is 1 and the moments stay in a CPU's cache. Breadth first, B doubles with each
    column, which fills a GPU.
    """
    if len(subsets.train) <= STORED_WIDTH:
        rows = finish(subsets).reshape(-1, results.shape[1])
        return jax.lax.dynamic_update_slice_in_dim(results, rows, subsets.place * len(rows), 0)

    def below(take: Array, results: Array) -> Array:
        return _descend(xp, _children(xp, subsets, xp.atleast_1d(take)), finish, results, breadth_first)

    if breadth_first:
        return below(xp.arange(2), results)
    return loop(xp, 0, 2, below, results)


def _children(xp: Module, subsets: _Subsets, take: Array) -> _Subsets:
    """Each subset without the next column for a 0 in `take`, and with it for a 1."""
    test = None if subsets.test is None else subsets.test[:, :, :, None]
    train, test = without_first(subsets.train[:, :, :, None], test, take[:, None])
    shape = len(train), len(train), -1, train.shape[-1]
    train, test = barrier(xp, train.reshape(shape), None if test is None else test.reshape(shape))
    size = (subsets.size[:, None] + take).ravel()
    return _Subsets(train, test, size, place=2 * subsets.place + take[0])


def _last_columns(subsets: _Subsets, tail: int) -> list[Array]:
    """2^tail arrays of scores, each (1, B, subsets of the columns before the tail, lanes)."""
    moments = Unrolled(_entries(subsets.train), None if subsets.test is None else _entries(subsets.test))
    n_between = moments.width - 1 - tail
    numbers = np.arange(2**n_between)[:, None]
    for bit in reversed(range(n_between)):
        moments = moments.include(((numbers >> bit) & 1).astype(float))
    return moments.leaves()


def _entries(matrix: Array) -> Lower:
    return [[matrix[None, i, j, :, None] for j in range(i + 1)] for i in range(len(matrix))]
