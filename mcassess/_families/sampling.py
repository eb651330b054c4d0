"""Draw responses of any family."""

from .._basics.shapes import Array, Keys, Module, Responses
from .._engine.kernel import kernel
from .base import Family


@kernel(resident=True, shared_loops=True)
def draw_responses(xp: Module, keys: Keys, mean: Responses, sigma: Array, *, family: Family) -> Responses:
    return family.draw(xp, keys, mean, sigma)
