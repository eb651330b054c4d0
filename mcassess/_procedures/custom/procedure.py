"""A user's own model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy import jax

from ..._basics.shapes import Array, Predictions
from ..._blocks.block import Block, Rows, Sample
from ..._blocks.fits import Cost, Fits
from ..._engine.batches import fills_a_cache
from ..._engine.target import RunsOn
from ..._input.given import GivenRows
from ..._user_code.functions import Program, UserFunction, example
from ..base import Fitter, Procedure, Traits
from .leaks import require_no_leak
from .mapping import fit_each, predict_each


class Custom(Procedure):
    """A procedure made of any model that is written as two JAX functions, which are run under `vmap`.

    Give it as the `procedure` of `fit`, `assess` and the like.

    Args:
        fit: `fit(X, y, weights)` gives parameters, as any pytree of arrays. X has no column of ones.
            Resamples and folds arrive as weights, so a row of weight 0 must have no effect.
        predict: `predict(params, X)` gives a prediction for each row.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> def fit(X, y, weights):  # a line through the origin, on the first column
        ...     return (weights * X[:, 0] * y).sum() / (weights * X[:, 0] ** 2).sum()
        >>> def predict(slope, X):
        ...     return slope * X[:, 0]
        >>> round(float(mca.fit(X, y, mca.Custom(fit, predict)).params), 2)
        2.02
    """

    def __init__(self, fit: Callable, predict: Callable) -> None:
        self.fit = UserFunction("fit", fit)
        self.predict = UserFunction("predict", predict)

    def bind(self, sample: Sample, given: GivenRows) -> Fitter:
        X = example(sample.n, sample.p)
        by_row = example(sample.n)
        fit = self.fit.now(X, by_row, by_row)
        return _CustomFitter(sample, fit, self.predict.now(fit.trace.results, X))


@dataclass(eq=False)
class _CustomFitter(Fitter):
    """The two functions, as they were when the call started."""

    fit: Program
    predict: Program

    @cached_property
    def traits(self) -> Traits:
        return Traits(programs=(self.fit, self.predict))

    @cached_property
    def cost(self) -> Cost:
        """Most fits weight X, which makes a copy of it for each problem."""
        cost = Cost.of_least_squares(self.sample, RunsOn.JAX)
        return replace(cost, values=max(cost.values, self.sample.n * self.sample.p))

    def solve(self, block: Block) -> Fits:
        return self._fitted(block.rows, block.y, block.counts, self.sample.row_weights)

    def _fitted(self, rows: Rows, y: Array, counts: Array | None, weights: Array) -> Fits:
        X = self.sample.as_given(rows.raw)
        problems = max(y.shape[2], 1 if counts is None else counts.shape[2])
        at_once = 1 if fills_a_cache(self.cost.values) else problems
        by_problem = fit_each(X, y, counts, weights, function=self.fit, at_once=at_once)
        return _CustomFits(by_problem, self.predict, self.sample)

    def check_refits(self, block: Block) -> None:
        X = np.asarray(block.rows.raw)[0]
        rows = block.rows.like(X)

        def predictions(X: np.ndarray, y: np.ndarray, left_out: np.ndarray) -> np.ndarray:
            weights = np.where(left_out, 0, self.sample.weights)
            return np.asarray(self._fitted(rows.like(X), y[None, :, None], None, weights).predict(rows))

        require_no_leak(predictions, X, np.asarray(block.y)[0, :, 0])


@dataclass(frozen=True)
class _CustomFits(Fits):
    """The user's parameters, with leading axes (G, C), and the function that predicts from them."""

    by_problem: Any
    function: Program
    sample: Sample

    def predict(self, rows: Rows) -> Predictions:
        return predict_each(self.by_problem, self.sample.as_given(rows.raw), function=self.function)

    def on_host(self) -> Self:
        return replace(self, by_problem=jax.tree.map(np.asarray, self.by_problem))

    @property
    def params(self) -> Any:
        return jax.tree.map(lambda leaf: np.asarray(leaf)[0, 0], self.by_problem)
