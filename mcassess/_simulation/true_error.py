"""The error that fits would make on new responses, which a simulation knows."""

import functools
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from .._basics.shapes import Array, ByStep, Keys, Module, Predictions, Responses
from .._engine import random
from .._engine.control_flow import loop
from .._engine.kernel import kernel
from .._engine.random import for_purpose
from .._engine.tracing import array_module, at_hand
from .._families.base import Family, draw_responses
from .._metrics.base import Metric, RowLoss
from .._metrics.moments import ErrorMoments, MomentMetric
from .._metrics.scoring import over_rows, score
from .._metrics.squared import SQUARED_ERROR
from .data_sets import DataSets
from .population import Population
from .sources.base import Drawn

_NEW_RESPONSES = 32  # for each row of the sample, where the expected loss has no formula


class PopulationError(NamedTuple):
    """Of N fits."""

    by_part: Array  # (S, parts, N)
    at_points: Array | None = None  # (S, t, N) the errors themselves, for bias and variance


def in_sample_error(
    data: DataSets, metric: Metric, keys: np.ndarray, fitted: Predictions, drawn: Drawn
) -> Array:
    """(S, N), at each replicate's own rows."""
    mean = drawn.mean
    sigma = data.sigma_at(data.sample.n, drawn.spread)
    if isinstance(metric, MomentMetric):
        return _of_own_rows(fitted, mean, sigma, metric=metric)
    keys = for_purpose(keys, "new")
    if isinstance(metric, RowLoss):
        return _expected_loss(
            keys, fitted, mean, sigma, loss=metric, family=data.family, draws=_NEW_RESPONSES, parts=1
        )[:, 0]
    if _has_exact_value(metric, data.family):
        return _against_true_means(mean, fitted, metric=metric, family=data.family)
    weights = data.sample.row_weights
    responses = (_new_responses(data, keys, mean, sigma, draw) for draw in range(_NEW_RESPONSES))
    return sum(score(y, fitted, None, weights, metric=metric) for y in responses) / _NEW_RESPONSES


def population_error(
    data: DataSets, metric: Metric, population: Population, keys: np.ndarray, predicted: Predictions
) -> PopulationError:
    parts = population.parts
    noise = (data.sigma**2).mean()
    if population.mean_square_spread is not None:
        noise = noise * population.mean_square_spread[:, None]
    if metric == SQUARED_ERROR:
        risk, errors = _squared_risk(predicted, population.mean, population.scale, parts=parts)
        return PopulationError(at_hand(risk) * parts + noise, errors)
    if isinstance(metric, MomentMetric):
        points = population.rows.centred, population.mean, population.scale
        return _with_parts(
            lambda count: _of_points(
                predicted, *points, noise if count > 1 else noise.mean(), metric=metric, parts=count
            ),
            parts,
        )
    keys = for_purpose(keys, "population").reshape(1, -1)
    sigma = data.sigma_at(len(population.scale), population.spread)
    if isinstance(metric, RowLoss):
        by_part = _expected_loss(
            keys, predicted, population.mean, sigma, loss=metric, family=data.family, draws=1, parts=parts
        )
        return PopulationError(by_part)
    if _has_exact_value(metric, data.family):
        scorer = functools.partial(_against_true_means, metric=metric, family=data.family)
        return _with_parts(functools.partial(_by_part, scorer, population.mean, predicted), parts)

    def scorer_of_draws(y: Responses, predicted: Predictions) -> ByStep:
        return score(y, predicted, None, np.ones(y.shape[1]), metric=metric)

    y = _new_responses(data, keys, population.mean, sigma, 0)
    return _with_parts(functools.partial(_by_part, scorer_of_draws, y, predicted), parts)


def _has_exact_value(metric: Metric, family: Family) -> bool:
    return metric.linear_in_y or family.outcomes(np, np.zeros(1)) is not None


@kernel(shared_loops=True, small_sums=True)
def _against_true_means(
    xp: Module, linear: Responses, predicted: Predictions, *, metric: Metric, family: Family
) -> ByStep:
    """As on unlimited new responses: each row is scored at every outcome, with its chance as its weight."""
    outcomes = family.outcomes(xp, linear)
    if metric.linear_in_y or outcomes is None:
        return score.function(
            xp, family.mean(xp, linear), predicted, None, xp.ones(linear.shape[1]), metric=metric
        )
    y = xp.concatenate([xp.full(linear.shape, value, float) for value, _ in outcomes], 1)
    chances = xp.concatenate([chance for _, chance in outcomes], 1)
    repeated = xp.concatenate([predicted] * len(outcomes), 2)
    return score.function(xp, y, repeated, chances, xp.ones(y.shape[1]), metric=metric)


def _new_responses(data: DataSets, keys: Keys, mean: Array, sigma: Array, draw: int) -> Responses:
    return draw_responses(random.fold(keys, np.array([draw], np.uint64)), mean, sigma, family=data.family)


def _with_parts(by_part: Callable[[int], Array], parts: int) -> PopulationError:
    """For a metric that is no mean over rows: its value on the whole, with the spread of the parts'."""
    whole = by_part(1)
    if parts == 1:
        return PopulationError(whole)
    values = by_part(parts)
    return PopulationError(whole + array_module().nan_to_num(values - values.mean(1, keepdims=True)))


def _by_part(scorer: Callable, y: Responses, predicted: Predictions, parts: int) -> Array:
    """(S, parts, N), with each part as a design."""
    S, _, t, N = predicted.shape
    y = at_hand(y).reshape(parts, t // parts, -1)
    return scorer(y, at_hand(predicted).reshape(S, parts, -1, N)).reshape(S, parts, N)


@kernel()
def _of_own_rows(
    xp: Module, fitted: Predictions, mean: Responses, sigma: Array, *, metric: MomentMetric
) -> ByStep:
    moments = ErrorMoments.of(xp, mean.swapaxes(-1, -2), fitted.swapaxes(-1, -2), xp.ones(mean.shape[1]))
    return metric.of_moments(xp, moments.with_noise((sigma**2).mean(-2))).reshape(len(fitted), -1)


@kernel()
def _of_points(
    xp: Module,
    predicted: Annotated[Array, "S 1 t N"],
    points: Annotated[Array, "1 t q"],
    mean: Annotated[Array, "1 t 1"],
    scale: Annotated[Array, "t"],
    noise: Array,
    *,
    metric: MomentMetric,
    parts: int,
) -> Annotated[Array, "S _ N"]:
    """Means are inner products with the points' constant, which is not 1 where they are a factor of rows."""
    weights = (parts * scale**2).reshape(parts, -1, 1)
    constant = points[0, :, 0].reshape(weights.shape)
    y = mean.reshape(weights.shape)
    predicted = predicted.reshape(len(predicted), *weights.shape[:2], -1)

    def product(one: Array, other: Array) -> Array:
        return (weights * one * other).sum(-2)

    errors = y - predicted
    prediction = product(constant, predicted)
    gaps = predicted - constant * prediction[..., None, :]
    y_gaps = y - constant * product(constant, y)[..., None, :]
    moments = ErrorMoments(
        error=product(constant, errors),
        squared_error=product(errors, errors),
        prediction=prediction,
        y_variance=product(y_gaps, y_gaps),
        prediction_variance=product(gaps, gaps),
        covariance=product(y_gaps, gaps),
    )
    return metric.of_moments(xp, moments.with_noise(noise))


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
    sigma: Annotated[Array, "*designs n 1"],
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
    if losses is None and (outcomes := family.outcomes(xp, mean)) is not None:
        losses = sum(
            chance * loss.loss(xp, xp.full(mean.shape, value, float), predicted) for value, chance in outcomes
        )
    if losses is None:
        losses = loop(xp, 0, draws, add_draw, xp.zeros(predicted.shape))
    return over_rows(xp, losses.reshape(S, G, parts, -1, C).swapaxes(1, 2)) / (n // parts)
