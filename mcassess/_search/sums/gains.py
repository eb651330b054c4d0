"""Sums of the RSS of every subset of a tail, times a factor for the subset's size."""

from typing import Annotated, NamedTuple

import numpy as np

from ..._basics.shapes import Array, Module, MomentMatrices
from ..._engine.control_flow import by_tiles, in_one_loop
from ..._engine.kernel import kernel
from ..elimination import Unrolled
from .bottom import total
from .tail import Layout, Tail, descended, held_above

_CPU = Layout(leaves_at_once=1 << 17, most_unrolled=6)


class Gains(NamedTuple):
    """Of N lanes."""

    of_holders: Array  # (terms + 1, N): over the subsets that hold each term, and over them all
    of_all: Array  # (N,) by the other factors


@kernel(shared_loops=True, small_sums=True)
def sum_by_size(
    xp: Module, moments: MomentMatrices, factors: Annotated[Array, "2 sizes N"], *, tail: Tail, tile: int
) -> Gains:
    """`factors` has those of `Gains.of_holders`, and then those of `Gains.of_all`."""

    def of_some_lanes(roots: Array, factors: Array) -> dict[str, Array]:
        lanes = roots.shape[-1]
        upper, middle, bottom = tail.levels(lanes, _CPU)

        def below(nodes: Array, factors: Array) -> dict[str, Array]:
            nodes, _ = descended(xp, nodes, middle)
            sums = _unrolled(xp, nodes, _for_nodes(factors, len(middle)), bottom)
            return {"sums": held_above(xp, sums, len(middle))}

        nodes, _ = descended(xp, roots, upper)
        sums = by_tiles(xp, below, (nodes, _for_nodes(factors, len(upper))), lanes)["sums"]
        return {"sums": held_above(xp, sums, len(upper))}

    sums = by_tiles(xp, of_some_lanes, (moments, factors), tile)["sums"]
    return Gains(xp.concatenate([sums[:-2], sums[-1:]]), sums[-2])


def _for_nodes(factors: Array, depth: int) -> Array:
    """(2, sizes, L) factors for the nodes so many levels down, by the number of terms added later."""
    size = np.bitwise_count(np.arange(1 << depth)).astype(int)
    added = np.arange(factors.shape[1] - depth)
    return factors[:, added[:, None] + size].reshape(2, len(added), -1)


def _unrolled(xp: Module, nodes: Array, factors: Array, widths: tuple[int, ...]) -> Array:
    """(terms + 2, L) sums: of each term's holders; of all by the second factors; of all by the first."""
    leaves = Unrolled.of(nodes).leaves(widths)
    by_size = [
        factors[1, size][None]
        * total([rss for number, rss in enumerate(leaves) if number.bit_count() == size])
        for size in range(len(widths) + 1)
    ]
    parts = [rss * factors[0, number.bit_count()][None] for number, rss in enumerate(leaves)]
    of_holders = []
    while len(parts) > 1:  # the first term has the highest bit
        middle = len(parts) // 2
        of_holders.append(total(parts[middle:]))
        parts = [without + taken for without, taken in zip(parts[:middle], parts[middle:], strict=True)]
    return xp.stack(in_one_loop(xp, [*of_holders, total(by_size), parts[0]]))
