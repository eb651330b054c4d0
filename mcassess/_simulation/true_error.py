"""The error that fits would make on new responses, which a simulation knows."""

from typing import Annotated, NamedTuple

import numpy as np

from .._basics.shapes import Array, ByStep, Keys, Module, Predictions, Responses
from .._blocks.fits import Fits
from .._engine import random
from .._engine.control_flow import loop
from .._engine.kernel import kernel
from .._engine.random import for_purpose
from .._engine.tracing import array_module, at_hand
from .._families.base import Family
from .._metrics.base import RowLoss
from .._metrics.scoring import over_rows
from .._metrics.squared import SQUARED_ERROR
from .data_sets import DataSets
from .population import Population

_NEW_RESPONSES = 32  # for each row of the sample, where the expected loss has no formula


class PopulationError(NamedTuple):
    """Of N fits."""

    by_part: Array  # (S, parts, N)
    at_points: Array | None = None  # (S, t, N) the errors themselves, for bias and variance


def in_sample_error(
    data: DataSets, loss: RowLoss, keys: np.ndarray, fitted: Predictions, mean: Array
) -> np.ndarray:
    """(S, N), at each replicate's own rows."""
    keys = for_purpose(keys, "new")
    return _expected_loss(
        keys, fitted, mean, data.sigma, loss=loss, family=data.family, draws=_NEW_RESPONSES, parts=1
    )[:, 0]


def population_error(
    data: DataSets, loss: RowLoss, population: Population, keys: np.ndarray, fits: Fits
) -> PopulationError:
    predicted = fits.predict(population.rows)
    parts = population.parts
    if loss == SQUARED_ERROR:
        risk, errors = _squared_risk(predicted, population.mean, population.scale, parts=parts)
        return PopulationError(at_hand(risk) * parts + (data.sigma**2).mean(), errors)
    keys = for_purpose(keys, "population").reshape(1, -1)
    sigma = array_module().resize(data.sigma, (len(population.scale), 1))
    by_part = _expected_loss(
        keys, predicted, population.mean, sigma, loss=loss, family=data.family, draws=1, parts=parts
    )
    return PopulationError(by_part)


@kernel(resident=True)
def _squared_risk(
    xp: Module,
    predicted: Annotated[Array, "S 1 t N"],
    mean: Annotated[Array, "1 t 1"],
    scale: Annotated[Array, "t"],
    *,
    parts: int,
) -> tuple[Annotated[Array, "S _ N"], Annotated[Array, "S t N"]]:
    """Squared error by part, and the errors."""
    errors = ((predicted - mean) * scale[:, None])[:, 0]
    S, t, N = errors.shape
    risk = over_rows(xp, (errors**2).reshape(S, parts, 1, t // parts, N))
    return risk, errors


@kernel()
def error_sums(
    xp: Module, errors: Annotated[Array, "S t N"], counted: ByStep, membership: Annotated[Array, "N groups"]
) -> Annotated[Array, "S t groups"]:
    return xp.where(counted[:, None] & ~xp.isnan(errors), errors, 0) @ membership.astype(float)


@kernel(shared_loops=True)
def _expected_loss(
    xp: Module,
    keys: Keys,
    predicted: Predictions,
    mean: Responses,
    sigma: Annotated[Array, "n 1"],
    *,
    loss: RowLoss,
    family: Family,
    draws: int,
    parts: int,
) -> Annotated[Array, "S _ N"]:
    """The mean over each part of the rows: exact, or from `draws` new responses for each row."""
    S, G, n, C = predicted.shape

    def add_draw(draw: Array, total: Array) -> Array:
        y = family.draw(xp, random.fold(keys, xp.asarray(draw, np.uint64)), mean, sigma)
        return total + loss.loss(xp, y, predicted) / draws

    losses = loss.expected(xp, predicted, mean, sigma, family)
    if losses is None:
        losses = loop(xp, 0, draws, add_draw, xp.zeros(predicted.shape))
    return over_rows(xp, losses.reshape(S, G, parts, -1, C).swapaxes(1, 2)) / (n // parts)
