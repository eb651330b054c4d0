"""The bootstrap of least squares on one data set, as one kernel."""

import functools
from typing import Annotated, NamedTuple

import numpy as np

from ..._basics.shapes import Array, Module
from ..._blocks.block import Block
from ..._blocks.fits import Cost
from ..._engine.batches import Batch, tile_size
from ..._engine.control_flow import in_one_loop, in_tiles
from ..._engine.kernel import kernel
from ..._engine.target import RunsOn, present_target
from ..._families.gaussian import GAUSSIAN
from ..._linear.basis import basis_of
from ..._linear.fits import predict_linear
from ..._linear.moments import cross_products
from ..._linear.solve import solve_in_basis, suits_a_kernel
from ..._metrics.base import Metric
from ..._metrics.scoring import score_resamples
from ..._schemes.base import resample_keys
from ..._schemes.bootstrap import Bootstrap, bootstrap_counts
from ..fused import BootstrapRequest, FusedBootstrap, FusedScores


class _DataSet(NamedTuple):
    """One data set, and the basis of the model's columns."""

    X: Array  # (1, n, q)
    basis: Array
    y: Array
    y_origin: Array
    weights: Array
    units: Array | None


def bootstrap_in_one_kernel(
    block: Block, columns: np.ndarray, request: BootstrapRequest, cost: Cost
) -> FusedBootstrap | None:
    """None unless the job is compiled, and a tile of resamples fits the cache."""
    tile = tile_size(cost.values)
    if not (present_target().compiled and tile and block.size == 1 and suits_a_kernel(columns.sum() + 1)):
        return None
    if type(request.scheme) is not Bootstrap:
        return None
    if any(metric.runs_on is not RunsOn.KERNELS for metric in request.metrics):
        return None

    sample = block.sample
    basis = basis_of(block, columns).transform
    data = _DataSet(block.rows.centred, basis, block.y, block.y_origin, sample.row_weights, sample.units)
    key = block.keys

    def score_batch(batch: Batch) -> FusedScores:
        return bootstrap_least_squares(
            resample_keys(key, batch),
            batch.count,
            data,
            n_units=sample.n_units,
            metrics=request.metrics,
            optimism=request.optimism,
            tile=tile,
        )

    return score_batch


@kernel(shared_loops=True, small_sums=True)
def bootstrap_least_squares(
    xp: Module,
    keys: Annotated[Array, "1 B"],
    count: Array,
    data: _DataSet,
    *,
    n_units: int,
    metrics: tuple[Metric, ...],
    optimism: bool,
    tile: int,
) -> FusedScores:
    """For the first `count` keys. It only composes the general route's kernels."""
    X, basis, y, y_origin, weights, units = data

    def one_tile(keys: Array) -> FusedScores:
        counts = bootstrap_counts.function(xp, keys, units, n_units=n_units)
        (counts,) = in_one_loop(xp, [counts[None].astype(float)])  # or each use would count again
        M = cross_products.function(xp, X, basis, y, y_origin, counts, weights)
        coef, safe = solve_in_basis.function(xp, M, basis, xp.ones(basis.shape[1]), y_origin)
        predicted = predict_linear.function(xp, X, coef, family=GAUSSIAN)
        scores = functools.partial(score_resamples.function, xp, y, predicted, counts, weights, None)
        return FusedScores([scores(metric=metric, optimism=optimism, groups=0) for metric in metrics], safe)

    return in_tiles(xp, one_tile, (keys,), count, tile, -1)
