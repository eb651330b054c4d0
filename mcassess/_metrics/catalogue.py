"""The metrics by name, and which of them a call's arguments ask for."""

from typing import Any, NamedTuple

from .._basics import checks
from .._families.base import Family
from .._families.binomial import BINOMIAL
from .._families.gaussian import Gaussian
from .absolute import AbsoluteError
from .auc import AreaUnderCurve
from .base import Metric
from .calibration import CalibrationIntercept, CalibrationSlope
from .deviance import Deviance, LogLoss, usual_loss
from .on_means import on_means
from .own_loss import OwnLoss
from .r2 import RSquared
from .recalibration import RecalibratedIntercept, RecalibratedSlope
from .squared import SQUARED_ERROR, RootSquaredError

_OF_MEANS = SQUARED_ERROR, RootSquaredError(), AbsoluteError(), RSquared()
_LOSSES = {"squared": SQUARED_ERROR, "absolute": AbsoluteError()}


class ChosenMetrics(NamedTuple):
    """The metrics of a call, and how the user asked for them."""

    metrics: tuple[Metric, ...]
    label: str  # such as "squared", a function's name, or "mse, r2"
    argument: str  # such as "loss='squared'", for messages
    listed: bool = False  # as metrics=, so that results name each


def usual_metrics(family: Family) -> tuple[Metric, ...]:
    """Those that describe a model of that family."""
    if isinstance(family, Gaussian):
        return *_OF_MEANS, CalibrationSlope(), CalibrationIntercept()
    calibration = RecalibratedSlope(family), RecalibratedIntercept(family)
    if family.has_classes:
        return AreaUnderCurve(), on_means(SQUARED_ERROR, family, "brier"), LogLoss(family), *calibration
    return (
        Deviance(family),
        on_means(RootSquaredError(), family),
        on_means(AbsoluteError(), family),
        *calibration,
    )


def _known(family: Family) -> dict[str, Metric]:
    every = *usual_metrics(family), *(on_means(metric, family) for metric in _OF_MEANS), Deviance(family)
    return {metric.name: metric for metric in every}


def chosen_metrics(loss: Any, metrics: Any, family: Family) -> ChosenMetrics:
    if metrics is not None:
        if loss is not None:
            raise ValueError(f"loss={checks.brief(loss)} and metrics are both given. Give one of them.")
        return _listed(metrics, family)
    if isinstance(loss, Metric):
        raise ValueError(f"loss={checks.brief(loss)} is a Metric. Give it as metrics=.")
    if callable(loss):
        own = OwnLoss.of(loss)
        return ChosenMetrics((on_means(own, family),), repr(own.function), f"loss={own.function!r}")
    if loss is None and not isinstance(family, Gaussian):
        usual = usual_loss(family)
        return ChosenMetrics((usual,), usual.name.removesuffix("_loss"), f"the {usual.name} of {family.name}")
    name = "squared" if loss is None else checks.one_of("loss", loss, _LOSSES)
    return ChosenMetrics((on_means(_LOSSES[name], family),), name, f"loss={name!r}")


def _listed(given: Any, family: Family) -> ChosenMetrics:
    metrics: dict[str, Metric] = {}
    for entry in checks.listed(given):
        metric = _checked(entry, family)
        if metrics.setdefault(metric.name, metric) != metric:
            raise ValueError(f"metrics holds two that are named {metric.name!r}. Rename one of them.")
    if not metrics:
        raise ValueError(f"metrics={given!r} names none. Give at least one, or None for the usual loss.")
    return ChosenMetrics(
        tuple(metrics.values()), ", ".join(metrics), f"metrics={list(metrics)!r}", listed=True
    )


def _checked(entry: Any, family: Family) -> Metric:
    if isinstance(entry, str):
        known = _known(family)
        if entry not in known and entry in _known(BINOMIAL):
            raise ValueError(
                f'metrics: {entry!r} is for family="binomial", not {family.name!r}. Give that family.'
            )
        return known[checks.one_of("metrics", entry, known)]
    if not (isinstance(entry, Metric) and isinstance(getattr(entry, "name", None), str)):
        raise ValueError(
            f"metrics holds {checks.brief(entry)}. Give names such as 'r2', or instances of "
            "mcassess.extend.Metric that have a name. A function of (y, prediction) goes in loss=."
        )
    return on_means(entry, family)
