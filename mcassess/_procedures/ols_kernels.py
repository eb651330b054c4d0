"""The two commonest jobs, each as one kernel, so that a tile of draws never leaves the cache.

They only compose other kernels, and give what those would.
"""

from .._engine import random
from .._engine.kernel import Array, Module, barrier, in_one_loop, in_tiles, inline, kernel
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
        counts = inline(random.bootstrap_counts)(xp, keys, units, n_units=n_units)
        (counts,) = in_one_loop(xp, [counts[None].astype(float)])  # or each use would count again
        M = inline(moments.cross_products)(xp, X, basis, y, counts, weights)
        coef, safe = inline(linear.solve_in_basis)(xp, M, basis, xp.ones(basis.shape[1]))
        predicted = inline(linear.predict)(xp, X, coef[None], designs=1)
        score = inline(losses.resample_losses)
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
        coef = inline(linear.apply)(xp, operators[index], y)[None]
        fitted = inline(linear.predict)(xp, X, coef, designs=1)
        found = {
            "coef": coef,
            "rss": inline(losses.loss_sum)(xp, y, fitted, None, ones, 0, loss="squared"),
            "df": inline(losses.covariance_sum)(xp, y, fitted, mean, mean, sigma[:, 0] ** -2),
        }
        if inflations is not None:
            found["loocv"] = inline(losses.left_out_loss)(
                xp, y, fitted, inflations[index], ones, 0, loss="squared"
            )
        return found

    def one_tile(keys: Array) -> list[dict[str, Array]]:
        (y,) = barrier(xp, inline(truth.responses)(xp, keys, mean, sigma, noise=noise))
        return [one_model(y, index) for index in range(len(operators))]

    return in_tiles(xp, one_tile, (keys,), count, tile, -1)
