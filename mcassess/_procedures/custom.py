"""A user's own model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._basics.shapes import Array
from .._blocks.block import Block, Rows, Sample
from .._engine.fork import survives_fork
from .._engine.job import job
from .._engine.target import RunsOn, present_target
from .._input.given import GivenRows
from .._user_code.functions import Program, UserFunction, example
from . import custom_kernels as custom
from .base import Fits, Procedure

_FILLS_A_CACHE = 50_000  # values
_TYPICAL_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class CustomFits(Fits):
    """A user's parameters for each problem, and the function that predicts from them."""

    params: Any
    function: Program
    sample: Sample

    def _predict(self, X: Array, level: Any, flat: bool) -> Array:
        return custom.predict(self.params, self.sample.as_given(X), level, function=self.function, flat=flat)

    def predict(self, block: Block, rows: Rows | None = None) -> Array:
        rows = rows or block.rows
        return self._predict(rows.raw, rows.level, flat=False)

    def predict_flat(self, rows: Rows) -> Array:
        return self._predict(rows.raw, rows.level, flat=True)

    def on_host(self) -> "CustomFits":
        import jax

        return replace(self, params=jax.tree.map(np.asarray, self.params))

    def first_params(self) -> Any:
        import jax

        return jax.tree.map(lambda leaf: leaf[0, 0], self.params)

    @survives_fork
    def at(self, X: np.ndarray) -> np.ndarray:
        """The first problem's predictions, as the user's function gives them."""
        with job(runs_on=RunsOn.JAX):
            return np.asarray(self._predict(X[None], 0.0, flat=False))[0, 0, :, 0]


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

    def _prepare(self, rows: GivenRows) -> None:
        X = example(self.sample.n, self.sample.p)
        by_row = example(self.sample.n)
        self._fit = self.fit.now(X, by_row, by_row)
        self._predict = self.predict.now(self._fit.trace.results, X)

    @property
    def programs(self) -> tuple[Program, ...]:
        return self._fit, self._predict

    def solve(self, block: Block) -> CustomFits:
        in_turn = (
            block.designs == 1 < block.size
            and self.values > _FILLS_A_CACHE
            and not present_target().accelerator
        )
        return self._fitted(block, self.sample.row_weights, in_turn)

    def _fitted(self, block: Block, weights: Array, in_turn: bool) -> CustomFits:
        X = self.sample.as_given(block.rows.raw)
        params = custom.fit(
            X, block.y, block.rows.level, block.counts, weights, function=self._fit, in_turn=in_turn
        )
        coef = np.broadcast_to(np.nan, (1, self.sample.p + 1, block.size))
        return CustomFits(coef, coef[:, 0], params=params, function=self._predict, sample=self.sample)

    @property
    def values(self) -> int:
        """Most fits weight X, which makes a copy of it for each problem."""
        return max(super().values, self.sample.n * self.sample.p)

    def check_refits(self, block: Block) -> None:
        """A fit that responds to rows of weight 0 would see the rows that it is tested on."""
        X = np.asarray(block.rows.raw)[0]
        y = np.asarray(block.y)[0, :, 0]
        rows = block.rows.like(X)

        def predictions(X: np.ndarray, y: np.ndarray, left_out: np.ndarray) -> np.ndarray:
            one = Block(self.sample, rows.like(X), y[None, :, None], block.keys[:1, :1], np.ones(1, bool))
            fits = self._fitted(one, np.where(left_out, 0, self.sample.weights), in_turn=False)
            return np.asarray(fits.predict(one, rows))

        # Half the rows sway a mean or a median most, but may leave too few for a fit. A range or a
        # maximum is swayed only if the other rows are drawn in.
        typical = np.quantile(X[:_TYPICAL_ROWS], 0.5, 0, method="lower")
        disguises = list(_disguises(X, y, typical))
        for every, kept_X in ((2, X), (10, typical + (X - typical) / 10)):
            left_out = np.arange(len(y)) % every == 0
            first, *others = (
                predictions(
                    np.where(left_out[:, None], row, kept_X), np.where(left_out, response, y), left_out
                )
                for row, response in disguises
            )
            if (abs(first - others) > 1e-6 * (y.std() or 1)).any():
                raise ValueError(
                    "Custom's fit depends on rows whose weight is 0, so held-out rows would leak into "
                    "it. Weight every sum over the rows by `weights`, in screening and scaling too."
                )

    def leverage(self, block: Block, fits: Fits) -> np.ndarray:
        return np.full((block.designs, self.sample.n), np.nan)


def _disguises(X: np.ndarray, y: np.ndarray, typical: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Rows and responses to put in the place of those left out. Any screen favours the extreme columns.

    The values stay within each column's range, where a sound fit can compute with them.
    """
    even = np.arange(X.shape[1]) % 2 == 0
    highest = X.max(0)
    yield np.where(even, highest, typical), y.max()
    yield np.where(even, typical, highest), y.max()
    yield np.where(even, typical, X.min(0)), y.min()
