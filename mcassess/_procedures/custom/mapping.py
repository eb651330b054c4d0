"""A user's fit and predict functions, mapped over a block."""

from collections.abc import Callable
from typing import Annotated, Any

lazy import jax

from ..._basics.shapes import Array, Counts, Module, Predictions, Responses, RowWeights
from ..._engine.kernel import kernel


@kernel(resident=True, users_code=True)
def fit_each(
    xp: Module,
    X: Annotated[Array, "G n p"],
    y: Responses,
    counts: Counts | None,
    weights: RowWeights,
    *,
    function: Callable,
    at_once: int,
) -> Any:
    """Parameters with leading axes (G, C), from so many of a design's problems `at_once`."""
    y, weights = xp.broadcast_arrays(y, weights[:, None] if counts is None else weights[:, None] * counts)
    if counts is not None:  # so that no fit, however it is written, sees the responses of rows left out
        first_kept = (weights > 0).argmax(1, keepdims=True)
        y = xp.where(weights > 0, y, xp.take_along_axis(y, first_kept, 1))

    def of_design(X: Array, y: Array, weights: Array) -> Any:
        return jax.lax.map(lambda columns: function(X, *columns), (y.T, weights.T), batch_size=at_once)

    return jax.vmap(of_design)(X, y, weights)


@kernel(resident=True, users_code=True)
def predict_each(xp: Module, params: Any, X: Annotated[Array, "G n p"], *, function: Callable) -> Predictions:
    """All NaN for a fit if any of its predictions is not finite."""

    def of_problem(params: Any, X: Array) -> Array:
        predicted = xp.asarray(function(params, X), float)
        return xp.broadcast_to(predicted.reshape(-1), (len(X),))

    of_design = jax.vmap(of_problem, (0, None), 1)
    if len(X) == 1:
        by_design = jax.vmap(of_design, (0, None))(params, X[0])
        predicted = by_design.swapaxes(0, 1).reshape(1, X.shape[1], -1)
    else:
        predicted = jax.vmap(of_design)(params, X)
    return xp.where(xp.isfinite(predicted).all(1, keepdims=True), predicted, xp.nan)[None]
