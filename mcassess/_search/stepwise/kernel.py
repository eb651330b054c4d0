"""One step of a stepwise search, on either of the `SearchForms`."""

from typing import Annotated, NamedTuple

from ..._basics.shapes import Array, Module, MomentMatrices
from ..._engine.control_flow import barrier, loop
from ..._engine.kernel import kernel
from ..elimination import eliminated


class Stepped(NamedTuple):
    """The matrices after a step, and what eliminating each term next would do to them."""

    form: MomentMatrices
    corner: Annotated[Array, "T N"]
    least_pivot: Annotated[Array, "T N"]  # relative to its scale


@kernel(resident=True, large=True)
def step(
    xp: Module,
    form: MomentMatrices,
    scale: Annotated[Array, "m N"],
    chosen: Annotated[Array, "widest N"],
    slots: Annotated[Array, "T widest"],
) -> Stepped:
    """Eliminate each problem's `chosen` columns, then try each term's `slots`. -1 pads both."""

    def eliminate(j: Array, form: Array) -> Array:
        place = chosen[j] % len(form)
        (column,) = barrier(xp, xp.take_along_axis(form, place[None, None], 0)[0])
        pivot = xp.take_along_axis(column, place[None], 0)
        (slope,) = barrier(xp, xp.where(chosen[j] >= 0, column / pivot, 0))
        return eliminated(form, column, slope)

    (form,) = barrier(xp, loop(xp, 0, len(chosen), eliminate, form))
    return Stepped(form, *_try_each_term(xp, form, scale, slots))


def _try_each_term(xp: Module, form: Array, scale: Array, slots: Array) -> tuple[Array, Array]:
    """A term's own columns and the response are all that its corner depends on."""
    response = xp.full_like(slots[:, :1], -1)
    index = xp.concatenate([slots, response], 1).T

    def eliminate(j: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        part, least = state
        is_column = (index[j] >= 0)[:, None]
        pivot = part[j, j]
        least = xp.where(is_column, xp.minimum(least, pivot / scale[index[j]]), least)
        slope = xp.where(is_column, part[j] / pivot, 0)
        return eliminated(part, part[j], slope), least

    parts = form[index[:, None], index[None]]
    least = xp.ones((len(slots), form.shape[2]))
    parts, least = loop(xp, 0, slots.shape[1], eliminate, (parts, least))
    return parts[-1, -1], least
