"""A user's fit and predict functions, mapped over a block."""

from collections.abc import Callable
from typing import Any

from .._basics.shapes import Array, Module
from .._engine.kernel import kernel


@kernel(resident=True, users_code=True)
def fit(
    xp: Module,
    X: Array,
    y: Array,
    level: Array,
    counts: Array | None,
    weights: Array,
    *,
    function: Callable,
    in_turn: bool,
) -> Any:
    """Parameters with leading axes (G, C). Fitted `in_turn`, a large problem stays in a CPU's cache."""
    import jax

    y, weights = xp.broadcast_arrays(y + level, weights[:, None] * (1 if counts is None else counts))
    if counts is not None:  # so that no fit, however it is written, sees the responses of rows left out
        first_kept = (weights > 0).argmax(1, keepdims=True)
        y = xp.where(weights > 0, y, xp.take_along_axis(y, first_kept, 1))

    def of_design(X: Array, y: Array, weights: Array) -> Any:
        if in_turn:
            return jax.lax.map(lambda columns: function(X, *columns), (y.T, weights.T))
        return jax.vmap(function, (None, 1, 1))(X, y, weights)

    return jax.vmap(of_design)(X, y, weights)


@kernel(resident=True, users_code=True)
def predict(xp: Module, params: Any, X: Array, level: Array, *, function: Callable, flat: bool) -> Array:
    """(1, G, n, C) predictions or, if `flat`, (1, 1, n, N); all NaN for a fit if any is not finite."""
    import jax

    def one(params: Any, X: Array) -> Array:
        predicted = xp.asarray(function(params, X), float)
        return xp.broadcast_to(predicted.reshape(-1), (len(X),))

    per_design = jax.vmap(one, (0, None), 1)
    if len(X) == 1:
        predicted = jax.vmap(per_design, (0, None))(params, X[0])
    else:
        predicted = jax.vmap(per_design)(params, X)
    if flat:
        predicted = predicted.swapaxes(0, 1).reshape(1, X.shape[1], -1)
    return xp.where(xp.isfinite(predicted).all(1, keepdims=True), predicted - level, xp.nan)[None]
