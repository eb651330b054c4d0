"""A user's own model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.arrays import UserFunction
from .._data.block import Block, Rows
from .._engine.run import job
from .._kernels import custom
from .._kernels.backend import Array, accelerated
from .base import Fits, Procedure

_FILLS_A_CACHE = 50_000  # values


@dataclass(frozen=True, kw_only=True)
class CustomFits(Fits):
    params: Any
    function: UserFunction

    def predict(self, block: Block, rows: Rows | None = None) -> Array:
        rows = rows or block.rows
        return custom.predict(self.params, rows.raw, rows.level, function=self.function, flat=False)

    def predict_flat(self, rows: Rows) -> Array:
        return custom.predict(self.params, rows.raw, rows.level, function=self.function, flat=True)

    def on_host(self) -> "CustomFits":
        import jax

        return replace(self, params=jax.tree.map(np.asarray, self.params))

    def first_params(self) -> Any:
        import jax

        return jax.tree.map(lambda leaf: leaf[0, 0], self.params)

    def at(self, X: np.ndarray) -> np.ndarray:
        """The first problem's predictions, as the user's function gives them."""
        with job(0, needs_jax=True):
            return np.asarray(custom.predict(self.params, X[None], 0.0, function=self.function, flat=False))[
                0, 0, :, 0
            ]


class Custom(Procedure):
    """Any model written as two JAX functions, which are run under `vmap`.

    Args:
        fit: `fit(X, y, weights)` gives parameters, as any pytree of arrays. X has no column of
            ones. Resamples and folds arrive as weights, so a row of weight 0 must have no effect.
        predict: `predict(params, X)` gives a prediction for each row.
    """

    adapts = needs_jax = True
    linear = False

    def __init__(self, fit: Callable, predict: Callable) -> None:
        self.fit, self.predict = UserFunction("fit", fit), UserFunction("predict", predict)

    def solve(self, block: Block) -> CustomFits:
        rows = block.rows
        arrays = rows.raw, block.y, rows.level, block.counts, self.setting.row_weights
        in_turn = block.designs == 1 < block.size and self.values > _FILLS_A_CACHE and not accelerated()
        params = custom.fit(*arrays, function=self.fit, in_turn=in_turn)
        coef = np.broadcast_to(np.nan, (1, self.setting.p + 1, block.size))
        return CustomFits(coef, coef[:, 0], params=params, function=self.predict)

    @property
    def values(self) -> int:
        """Most fits weight X, which makes a copy of it for each problem."""
        return max(super().values, self.setting.n * self.setting.p)

    def check_refits(self, block: Block) -> None:
        """A fit that ignored its weights would see the rows that it is tested on."""
        y = np.asarray(block.y)[:1, :, :1]
        left_out = np.arange(self.setting.n)[None, :, None] % 10 == 0
        rows = block.rows.like(np.asarray(block.rows.raw)[0])
        changed = np.concatenate([y, y + left_out * 3 * (y.std() or 1)], 2)
        pair = Block(
            self.setting, rows, changed, np.zeros((1, 2), np.uint64), np.ones(2, bool), ~left_out.repeat(2, 2)
        )
        same, other = np.asarray(self.solve(pair).predict(pair))[0, 0].T
        if (abs(same - other) > 1e-6 * (y.std() or 1)).any():
            raise ValueError(
                "Custom's fit depends on the responses of rows whose weight is 0, so held-out rows "
                "would leak into it. Weight every sum over the rows by `weights`."
            )

    def leverage(self, block: Block, fits: Fits) -> np.ndarray:
        return np.full((block.designs, self.setting.n), np.nan)
