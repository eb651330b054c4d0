"""The predictors of a block's designs."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from .._basics.lazy import cached_property
from .._basics.shapes import Array, CentredRows, Module
from .._engine.batches import chunks
from .._engine.constant import Constant, aligned_empty
from .._engine.kernel import kernel
from .._engine.run import gather
from .memory import Remembering


@dataclass(eq=False)
class Rows(Remembering):
    """G designs, as they are (`raw`) and from an origin near their means (`centred`).

    Either form may be given, and the other is made when it is asked for.
    """

    origin: np.ndarray  # (G or 1, p); 0 without an intercept
    given_raw: Array = None
    given_centred: Array = None  # alone only where the origin is 0, or where nothing reads `raw`

    @property
    def are_fixed(self) -> bool:
        """Whether they are one design that was given rather than drawn, which repays a factorisation."""
        return self.given_centred is None and len(self.origin) == self.given_raw.shape[0] == 1

    @cached_property
    def raw(self) -> Array:
        """(G, n, p)."""
        return _without_ones(self.centred) if self.given_raw is None else self.given_raw

    @cached_property
    def centred(self) -> Array:
        """(G, n, q): a column of ones, then the others from the origin."""
        if self.given_centred is not None:
            return self.given_centred
        G, n, p = self.raw.shape
        centred = aligned_empty((G, n, p + 1))
        raw = np.asarray(self.raw)

        def fill(rows: slice) -> None:
            centred[:, rows, 0] = 1
            np.subtract(raw[:, rows], self.origin[:, None], out=centred[:, rows, 1:])

        gather(fill, list(chunks(n, G * p // 4)))
        return Constant(centred)

    def like(self, X: np.ndarray) -> "Rows":
        """Other (t, p) rows, for the same coefficients."""
        return Rows(self.origin, Constant(X[None]))


@kernel(resident=True)
def _without_ones(xp: Module, X: CentredRows) -> Annotated[Array, "G n p"]:
    return X[..., 1:]
