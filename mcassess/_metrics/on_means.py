"""Metrics of the response's scale, for a family whose link is not the identity."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._basics.shapes import Array, Module
from .._engine.target import RunsOn
from .._families.base import Family
from .._families.gaussian import Gaussian
from .base import Metric, RowLoss


def _together(metric: Metric, family: Family) -> RunsOn:
    asked = metric.runs_on, family.runs_on
    return RunsOn.NUMPY if RunsOn.NUMPY in asked and RunsOn.JAX not in asked else RunsOn.together(asked)


@dataclass(frozen=True)
class OnMeans(Metric):
    """It turns linear predictors into means, and hands them on."""

    metric: Metric
    family: Family
    name: str
    higher_is_better: bool
    ideal: float | None
    no_information: float | None

    @property
    def runs_on(self) -> RunsOn:
        return _together(self.metric, self.family)

    def score(self, xp: Module, y: Array, predicted: Array, weights: Array) -> Array:
        return self.metric.score(xp, y, self.family.mean(xp, predicted), weights)


@dataclass(frozen=True)
class LossOnMeans(OnMeans, RowLoss):
    """The same for a row's loss."""

    metric: RowLoss

    def loss(self, xp: Module, y: Array, predicted: Array) -> Array:
        return self.metric.loss(xp, y, self.family.mean(xp, predicted))

    def over_all_pairs(self, y: np.ndarray, fitted: np.ndarray, shares: np.ndarray) -> np.ndarray | None:
        return self.metric.over_all_pairs(y, self.family.mean(np, fitted), shares)


def on_means(metric: Metric, family: Family, name: str | None = None) -> Metric:
    if isinstance(family, Gaussian):
        return metric
    kind: Any = LossOnMeans if isinstance(metric, RowLoss) else OnMeans
    return kind(
        metric, family, name or metric.name, metric.higher_is_better, metric.ideal, metric.no_information
    )


def as_given_by_user(metric: Metric) -> Metric:
    return metric.metric if isinstance(metric, OnMeans) else metric
