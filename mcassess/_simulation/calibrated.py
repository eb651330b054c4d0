"""The intercept and the scale of the slopes at which a logistic truth has a given prevalence and AUC."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
lazy from scipy.optimize import brentq

from .._basics import checks
from .._families.base import Family
from .._families.binomial import BINOMIAL, Binomial

_GRID_POINTS = 40_001
_GRID_END = 8.5  # standard deviations
_MOST_SPREAD = 200.0  # of the linear predictor, in its standard deviations


class Scores(NamedTuple):
    """The distribution of X coef: distinct ascending values, and their chances."""

    values: np.ndarray
    chances: np.ndarray

    @classmethod
    def of_rows(cls, scores: np.ndarray) -> Self:
        values, counts = np.unique(scores, return_counts=True)
        return cls(values, counts / len(scores))

    @classmethod
    def normal(cls, deviation: float) -> Self:
        z = np.linspace(-_GRID_END, _GRID_END, _GRID_POINTS if deviation else 1)
        density = np.exp(-(z**2) / 2)
        return cls(deviation * z, density / density.sum())

    def risks(self, intercept: float, scale: float) -> np.ndarray:
        return BINOMIAL.mean(np, intercept + scale * self.values)

    def auc(self, intercept: float, scale: float) -> float:
        """The chance that an event has a higher score than a non-event, with ties counting half."""
        events = self.chances * self.risks(intercept, scale)
        others = self.chances - events
        return float(events @ (others.cumsum() - others / 2) / (events.sum() * others.sum()))


class Calibration(NamedTuple):
    """The true predictor is intercept + scale X coef."""

    intercept: float
    scale: float

    @classmethod
    def of(
        cls, scores: Callable[[], Scores], intercept: Any, prevalence: Any, auc: Any, family: Family
    ) -> Self:
        intercept = checks.number("intercept", intercept, -np.inf)
        if prevalence is None and auc is None:
            return cls(intercept, 1.0)
        if not isinstance(family, Binomial):
            raise ValueError(
                f'prevalence and auc are for family="binomial", not {family.name!r}. Give that family.'
            )
        if prevalence is not None and intercept:
            raise ValueError(
                f"intercept={intercept:g} and prevalence={prevalence!r} are both given. Give one of them."
            )
        share = None if prevalence is None else checks.number("prevalence", prevalence, 0, 1)
        known = scores()

        def intercept_at(scale: float) -> float:
            return intercept if share is None else _intercept_for(known, scale, share)

        scale = 1.0 if auc is None else _scale_for(known, intercept_at, checks.number("auc", auc, 0.5, 1))
        return cls(intercept_at(scale), scale)


def _intercept_for(scores: Scores, scale: float, prevalence: float) -> float:
    centre = float(BINOMIAL.link(np, np.array(prevalence)))
    lowest = centre - scale * scores.values[-1] - 1
    highest = centre - scale * scores.values[0] + 1
    return brentq(
        lambda intercept: scores.chances @ scores.risks(intercept, scale) - prevalence,
        lowest,
        highest,
        xtol=1e-13,
    )


def _scale_for(scores: Scores, intercept_at: Callable[[float], float], auc: float) -> float:
    mean = scores.chances @ scores.values
    deviation = np.sqrt(scores.chances @ (scores.values - mean) ** 2)
    if len(scores.values) == 1:
        raise ValueError(
            f"auc={auc:g} cannot be reached, since every row has the same risk. Give a coef that is not 0."
        )

    def auc_at(spread: float) -> float:
        with np.errstate(all="ignore"):
            return scores.auc(intercept_at(spread / deviation), spread / deviation)

    spread = 1.0
    while not auc_at(spread) >= auc:
        spread *= 2
        if spread > _MOST_SPREAD:
            raise ValueError(
                f"auc={auc:g} cannot be reached by any multiple of coef. Give a lower auc, a prevalence, or "
                "predictors with more distinct values."
            )
    return brentq(lambda spread: auc_at(spread) - auc, 0, spread, xtol=1e-13) / deviation
