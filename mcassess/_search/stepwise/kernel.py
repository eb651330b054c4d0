"""One step of a stepwise search, on either of the forms that `linear.search_forms` gives."""

from ..._basics.shapes import Array, Module
from ..._engine.control_flow import barrier, loop
from ..._engine.kernel import kernel


@kernel(resident=True, outer_products=True)
def step(xp: Module, M: Array, scale: Array, chosen: Array, slots: Array) -> tuple[Array, Array, Array]:
    """Eliminate each problem's `chosen` (w, N) columns, then try every term.

    `slots` (T, w) lists each term's columns; -1 pads both. Returns the new matrices, the (T, N)
    corner that eliminating each term would leave, and its least pivot relative to `scale`.
    """

    def eliminate(j: Array, M: Array) -> Array:
        (column,) = barrier(xp, xp.take_along_axis(M, chosen[j][None, None] % len(M), 0)[0])
        pivot = xp.take_along_axis(column, chosen[j][None] % len(M), 0)
        (slope,) = barrier(xp, xp.where(chosen[j] >= 0, column / pivot, 0))
        return M - slope[:, None] * column

    (M,) = barrier(xp, loop(xp, 0, len(chosen), eliminate, M))
    index = xp.concatenate([slots, xp.full_like(slots[:, :1], -1)], 1).T

    def attempt(j: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        part, least = state
        real, pivot = (index[j] >= 0)[:, None], part[j, j]
        least = xp.where(real, xp.minimum(least, pivot / scale[index[j]]), least)
        return part - xp.where(real, part[j] / pivot, 0)[:, None] * part[j], least

    start = M[index[:, None], index[None]], xp.ones((len(slots), M.shape[2]))
    part, least = loop(xp, 0, slots.shape[1], attempt, start)
    return M, part[-1, -1], least
