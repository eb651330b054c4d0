"""The two commonest jobs, each as one kernel, so that a tile of draws never leaves the cache.

They only compose other kernels, and give what those would.
"""

from .._basics.shapes import Array, Module
from .._engine import random
from .._engine.control_flow import barrier, in_one_loop, in_tiles
from .._engine.kernel import kernel
from .._linear import moments
from .._linear import solve as linear
from .._metrics import scoring as losses
from .._simulation import sampling as truth


@kernel(shared_loops=True, small_sums=True)
def bootstrap_least_squares(
    xp: Module,
    keys: Array,
    count: Array,
    units: Array | None,
    X: Array,
    basis: Array,
    y: Array,
    weights: Array,
    level: Array,
    *,
    n_units: int,
    loss: losses.Loss,
    optimism: bool,
    tile: int,
) -> dict[str, Array]:
    """`resample_losses` of one data set's first `count` resamples, and which are `safe`."""

    def one_tile(keys: Array) -> dict[str, Array]:
        counts = random.bootstrap_counts.function(xp, keys, units, n_units=n_units)
        (counts,) = in_one_loop(xp, [counts[None].astype(float)])  # or each use would count again
        M = moments.cross_products.function(xp, X, basis, y, counts, weights)
        coef, safe = linear.solve_in_basis.function(xp, M, basis, xp.ones(basis.shape[1]))
        predicted = linear.predict.function(xp, X, coef[None], designs=1)
        score = losses.resample_losses.function
        return score(
            xp, y, predicted, counts, weights, level, None, loss=loss, optimism=optimism, groups=0
        ) | {"safe": safe}

    return in_tiles(xp, one_tile, (keys,), count, tile, -1)


@kernel(shared_loops=True, small_sums=True)
def replicate_least_squares(
    xp: Module,
    keys: Array,
    count: Array,
    mean: Array,
    sigma: Array,
    X: Array,
    operators: Array,
    inflations: Array | None,
    *,
    noise: truth.Noise,
    tile: int,
) -> list[dict[str, Array]]:
    """For each (q, n) operator of a fixed X: coefficients, RSS, df and leave-one-out error."""
    ones = xp.ones(X.shape[1])

    def one_model(y: Array, index: int) -> dict[str, Array]:
        coef = linear.apply.function(xp, operators[index], y)[None]
        fitted = linear.predict.function(xp, X, coef, designs=1)
        found = {
            "coef": coef,
            "rss": losses.loss_sum.function(xp, y, fitted, None, ones, 0, loss="squared"),
            "df": losses.covariance_sum.function(xp, y, fitted, mean, mean, sigma[:, 0] ** -2),
        }
        if inflations is not None:
            found["loocv"] = losses.left_out_loss.function(
                xp, y, fitted, inflations[index], ones, 0, loss="squared"
            )
        return found

    def one_tile(keys: Array) -> list[dict[str, Array]]:
        (y,) = barrier(xp, truth.responses.function(xp, keys, mean, sigma, noise=noise))
        return [one_model(y, index) for index in range(len(operators))]

    return in_tiles(xp, one_tile, (keys,), count, tile, -1)
