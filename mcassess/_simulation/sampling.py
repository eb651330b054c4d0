"""Draw data sets from a truth, and measure fits against it."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .._basics.shapes import Array, Module
from .._engine import random
from .._engine.batches import by_group
from .._engine.control_flow import barrier, loop
from .._engine.kernel import kernel
from .._metrics.scoring import Loss, over_rows, pointwise

Noise: TypeAlias = str | float | Callable  # "normal", "laplace", a t's degrees of freedom, a function


def _unit_noise(xp: Module, keys: Array, n: int, noise: Noise) -> Array:
    if callable(noise):
        import jax

        draws = jax.vmap(lambda key: noise(key, (n,)))(random.jax_keys(keys.ravel()))
        return draws.astype(float).reshape(*keys.shape, n).swapaxes(1, 2)
    if isinstance(noise, str):
        return (random.normal if noise == "normal" else random.laplace)(xp, keys, n)
    return random.student(xp, keys, n, noise)


@kernel(resident=True, shared_loops=True)
def responses(xp: Module, keys: Array, mean: Array, sigma: Array, *, noise: Noise) -> Array:
    return mean + sigma * _unit_noise(xp, keys, mean.shape[1], noise)


def _with_ones(xp: Module, X: Array) -> Array:
    return xp.concatenate([xp.ones_like(X, shape=(*X.shape[:2], 1)), X], 2)


@kernel(resident=True, shared_loops=True)
def gaussian_rows(
    xp: Module, keys: Array, root: Array, coef: Array, offset: Array, *, n: int
) -> tuple[Array, Array]:
    """A column of ones and rows of covariance root root', and their means."""
    X = random.normal(xp, keys, n * len(root)).reshape(-1, len(root))
    X = X @ root.T
    X = X.reshape(len(keys), n, -1)
    return _with_ones(xp, X), X @ coef[:, None] + offset


@kernel(resident=True, users_code=True)
def user_rows(
    xp: Module, keys: Array, shift: Array, level: Array, *, n: int, draw_x: Callable, mean: Callable
) -> tuple[Array, Array, Array]:
    """A user's rows; and the same as above, centred at `shift` and `level`."""
    import jax

    X = jax.vmap(lambda key: draw_x(key, n))(random.jax_keys(keys)).astype(float).reshape(len(keys), n, -1)
    (X,) = barrier(xp, X)
    return X, _with_ones(xp, X - shift), jax.vmap(mean)(X).reshape(len(keys), n, 1) - level


@kernel()
def squared_risk(
    xp: Module, predicted: Array, mean: Array, scale: Array, live: Array, *, parts: int
) -> tuple[Array, Array]:
    """For (S, 1, t, N) predictions: squared error by part, and errors summed by jackknife group."""
    errors = (predicted - mean) * scale[:, None]
    S, _, t, N = errors.shape
    risk = over_rows(xp, (errors**2).reshape(S, parts, 1, t // parts, N))
    return risk, by_group(xp.where(live[:, None] & ~xp.isnan(errors[:, 0]), errors[:, 0], 0))


@kernel(shared_loops=True)
def expected_loss(
    xp: Module,
    keys: Array,
    predicted: Array,
    mean: Array,
    sigma: Array,
    level: Array,
    *,
    loss: Loss,
    noise: Noise,
    draws: int,
    parts: int,
) -> Array:
    """The mean loss (S, parts, N) on new responses: exact, or from `draws` of them for each row."""
    S, G, n, C = predicted.shape
    if loss == "squared":
        losses = (predicted - mean) ** 2 + sigma**2
    elif loss == "absolute" and noise == "normal":
        if xp is np:
            from scipy.special import erf
        else:
            from jax.lax import erf
        z = (predicted - mean) / (sigma * math.sqrt(2))
        losses = sigma * math.sqrt(2) * (z * erf(z) + xp.exp(-z * z) / math.sqrt(math.pi))
    elif loss == "absolute" and noise == "laplace":
        error, b = abs(predicted - mean), sigma / math.sqrt(2)
        losses = error + b * xp.exp(-error / b)
    else:

        def add(draw: Array, total: Array) -> Array:
            fresh = _unit_noise(xp, random.fold(keys, xp.asarray(draw, np.uint64)), n, noise)
            return total + pointwise(xp, mean + sigma * fresh, predicted, level, loss) / draws

        losses = loop(xp, 0, draws, add, xp.zeros(predicted.shape))
    return over_rows(xp, losses.reshape(S, G, parts, -1, C).swapaxes(1, 2)) / (n // parts)
