"""Measure a batch of replicates, and sum the measurements up."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._basics.shapes import Array
from .._engine.batches import Batch
from .._engine.results import Summed
from .._engine.tracing import array_module, at_hand
from .._families.base import means_of
from .._linear.fits import LinearFits
from .._methods.catalogue import METHODS
from .._methods.evaluation import Model
from .._methods.outcome import Findings, Mishaps
from .._metrics.catalogue import ChosenMetrics
from .._metrics.scoring import covariance_sum
from .._metrics.squared import SQUARED_ERROR
from .._procedures.base import Fitter
from .coefficients import CoefficientSums, Intervals, interval_sums
from .data_sets import DataSets
from .normal_scores import NormalScores, grid_of, score_grid
from .population import Population
from .sources.base import Drawn
from .standard_errors import NaiveErrors, unit_variances_of
from .summary import OF_A_KNOWN_MODEL, Layout, Summary, TrueCoefficients, part_deviations
from .tally import Tally
from .true_error import PopulationError, error_sums, in_sample_error, population_error


@dataclass(frozen=True, eq=False)
class Entrant:
    """One procedure of an experiment, with its methods and the population that scores it by each metric."""

    fitter: Fitter
    methods: tuple[str, ...]
    populations: list[Population | NormalScores | None]  # None where the sample's own rows do
    errors: NaiveErrors | None

    def layouts(self, name: str, data: DataSets, scoring: ChosenMetrics) -> list[Layout]:
        """In the order of `replicated`."""
        traits = self.fitter.traits
        errors = ["in_sample"] if data.source.fixed else ["in_sample", "out_of_sample"]
        of_fits = ["df"]
        if traits.selects:
            of_fits.append("model_size")
            if data.source.support is not None:
                of_fits.extend(OF_A_KNOWN_MODEL)
        steps = None if traits.steps is None else traits.steps.tolist()
        plain = Layout(name, None, tuple(of_fits), (), steps, None, data.source.terms.columns)
        truth = _true_coefficients(data) if traits.linear else None
        layouts = [replace(plain, truth=truth)] if scoring.listed else []
        for metric, population in zip(scoring.metrics, self.populations, strict=True):
            methods = tuple(method for method in self.methods if METHODS[method].suits(metric))
            noise = np.atleast_1d(data.noise)
            if isinstance(population, Population) and population.mean_square_spread is not None:
                noise = np.mean(data.sigma**2) * population.mean_square_spread
            layout = replace(
                plain,
                metric=metric.name if scoring.listed else None,
                quantities=tuple(dict.fromkeys(["train", *errors, "optimism", *of_fits, *methods])),
                methods=methods,
                noise=float(noise.mean()) if metric == SQUARED_ERROR else None,
                signal=data.source.signal_variance,
                noise_by_part=noise if len(noise) > 1 else None,
                truth=None if scoring.listed else truth,
            )
            layouts.append(layout)
        return layouts

    def replicated(
        self, measured: list[Measured], data: DataSets, scoring: ChosenMetrics, batch: Batch
    ) -> list[Replicated]:
        """From what was measured by each metric."""
        fits = measured[0].fits
        distinct = {id(one): one for one in self.populations if one is not None}
        predicted = {
            key: grid_of(fits.coef, one)
            if isinstance(one, NormalScores)
            else fits.linear_predictor(one.rows, data.family)
            for key, one in distinct.items()
        }
        found = []
        for one, metric, population in zip(measured, scoring.metrics, self.populations, strict=True):
            error = None
            if isinstance(population, NormalScores):
                error = PopulationError(score_grid(predicted[id(population)], metric=metric)[:, None])
            elif population is not None:
                error = population_error(
                    data, metric, population, data.keys(batch), predicted[id(population)]
                )
            found.append(one.completed(data, error, batch))
        if isinstance(fits, LinearFits):
            found[0] = self._with_coefficients(found[0], measured[0], data)
        if not scoring.listed:
            return found
        df = found[0].quantities["df"]
        of_fits = found[0]._replace(quantities={"df": df}, intervals={}, by_part=df[:, None], error_sums=None)
        return [of_fits, *(one._replace(coef=None, interval_sums=None, mishaps=Mishaps()) for one in found)]

    def _with_coefficients(self, replicated: Replicated, measured: Measured, data: DataSets) -> Replicated:
        xp = array_module()
        sample = data.sample
        coef = at_hand(measured.fits.coef)
        at_zero = coef[:, :1] - (data.source.origin[0] @ coef[:, 1:])[:, None]
        coef = xp.concatenate([at_zero, coef[:, 1:]], 1)
        if self.errors is None:
            return replicated._replace(coef=coef)
        rank = at_hand(measured.fits.k)[0].astype(int)
        noise = xp.ones(len(rank))
        if sample.is_gaussian:
            noise = measured.mean_square * sample.n / xp.where(rank < sample.n, sample.n - rank, np.nan)
        variances = measured.unit_variances if self.errors.shared is None else self.errors.shared[:, None]
        intervals = Intervals(variances, noise, at_hand(self.errors.quantiles)[rank])
        truth = _true_values(data)
        sums = Summed(lambda counted: interval_sums(coef[0], intervals, truth, counted))
        return replicated._replace(coef=coef, interval_sums=sums)


def _true_values(data: DataSets) -> np.ndarray:
    values = data.source.true_coef
    return np.full(data.sample.p + 1, np.nan) if values is None else values


def _true_coefficients(data: DataSets) -> TrueCoefficients:
    sample = data.sample
    return TrueCoefficients(
        _true_values(data), 1 / sample.coef_as_given(np.ones(sample.p + 1)), sample.intercept
    )


class Replicated(NamedTuple):
    """What is kept of one procedure's fits to a batch of replicates."""

    quantities: dict[str, Array]  # (S, N) each
    intervals: dict[str, tuple[Array, Array]]
    selected: Array | None  # (S, T, N)
    by_part: Array  # (S, parts, N) of the error on the population
    error_sums: Any  # (S, t, groups) of the errors at its points, where they split into bias and variance
    mishaps: Mishaps
    coef: Array | None = None  # (S, q, N), with the intercept at 0
    interval_sums: Any = None  # (5, q)


@dataclass(frozen=True)
class Measured:
    """What one procedure's fits show at their own rows. Arrays are (S, N)."""

    fits: Any
    quantities: dict[str, np.ndarray]
    intervals: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    mishaps: Mishaps = field(default_factory=Mishaps)
    # For standard errors:
    mean_square: Array = None  # (N,) of the residuals
    unit_variances: Array = None  # (q, N), unless all replicates share them

    @classmethod
    def of(
        cls, model: Model, findings: Findings, data: DataSets, drawn: Drawn, errors: NaiveErrors | None
    ) -> list[Self]:
        """By the general route, for each metric."""
        block = model.block
        y = block.y
        expected = means_of(drawn.mean, family=block.sample.family)
        if drawn.spread is not None:  # each row's noise counts by its own variance
            y = at_hand(expected) + (at_hand(y) - at_hand(expected)) / at_hand(drawn.spread) ** 2
        df = covariance_sum(y, model.fitted, expected, drawn.mean, data.sigma[:, 0] ** -2)
        mean_square = unit_variances = None
        if errors is not None and block.sample.is_gaussian:
            mean_square = model.mean_square[0]
        if errors is not None and errors.shared is None:
            unit_variances = unit_variances_of(model.fitter, block, model.fits, model.fitted)
        found = []
        for metric in model.metrics:
            quantities = {}
            intervals = {}
            for method, outcome in findings.outcomes.items():
                if metric in outcome.metrics:
                    place = outcome.metrics.index(metric)
                    quantities[method] = outcome.value[place]
                    if outcome.interval is not None:
                        intervals[method] = outcome.interval[0][place], outcome.interval[1][place]
            quantities["train"] = model.train([metric])[0]
            quantities["df"] = df
            if not (data.source.fixed and metric == SQUARED_ERROR):  # or the population is the sample's rows
                quantities["in_sample"] = in_sample_error(data, metric, block.keys, model.fitted, drawn)
            found.append(
                cls(model.fits, quantities, intervals, findings.mishaps, mean_square, unit_variances)
            )
        return found

    def completed(self, data: DataSets, error: PopulationError | None, batch: Batch) -> Replicated:
        """With their errors on the population, if there is one."""
        fits = self.fits
        found = dict(self.quantities)
        known = ~array_module().isnan(sum(found.values()))
        if error is None:
            error = PopulationError(found["in_sample"][:, None])
        else:
            found["in_sample" if data.source.fixed else "out_of_sample"] = error.by_part.mean(1)
        sums = None
        if error.at_points is not None:
            sums = Summed(lambda counted: error_sums(error.at_points, known & counted, batch.membership))
        selected = getattr(fits, "selected", None)
        return Replicated(
            quantities=found,
            intervals=self.intervals,
            selected=None if selected is None else selected.swapaxes(1, 2),
            by_part=error.by_part,
            error_sums=sums,
            mishaps=self.mishaps,
        )


@dataclass(frozen=True, eq=False)
class Summariser:
    """Turns one procedure's replicates into a `Summary`."""

    data: DataSets
    layout: Layout
    keep: bool

    def __call__(self, replicated: Replicated, batch: Batch) -> tuple[Summary, np.ndarray]:
        """Also gives the (S, Q, N) values, which are NaN where a replicate is not counted."""
        found = dict(replicated.quantities)
        if "model_size" in self.layout.quantities:
            found |= _of_selection(replicated.selected, self.data.source.support)
        counted = ~np.isnan(list(found.values())).any(0)
        if self.layout.has_errors:
            found["optimism"] = found["in_sample"] - found["train"]

        values = np.stack([found[quantity] for quantity in self.layout.quantities], 1)
        by_part = np.where(counted[:, None], replicated.by_part, 0)
        targets = [found[target] for target in ("in_sample", "out_of_sample") if target in found]
        intervals = {
            method: [_by_replicate(np.where(counted[:, None], np.stack([*ends, *targets], 1), np.nan))]
            for method, ends in replicated.intervals.items()
        }
        no_points = np.zeros((len(values), 0, len(batch.groups)))
        sums = no_points if replicated.error_sums is None else replicated.error_sums.value
        keeps_coefs = self.keep and self.layout.metric is None
        summary = Summary(
            tally=Tally.of(batch, values, counted, sums),
            part_sums=by_part.sum(2),
            part_products=_part_products(by_part, values, counted),
            n_failed=replicated.mishaps.failed,
            n_lost_rank=replicated.mishaps.lost_rank,
            n_separated=replicated.mishaps.separated,
            intervals=intervals,
            values=[_by_replicate(values)] if self.keep else [],
            coefs=[self._coefs(replicated.coef, len(values), values.shape[2])] if keeps_coefs else [],
        )
        if replicated.coef is not None:
            of_intervals = None if replicated.interval_sums is None else replicated.interval_sums.value
            summary.coefficients = CoefficientSums.of(replicated.coef, of_intervals)
        return summary, values if counted.all() else np.where(counted[:, None], values, np.nan)

    def _coefs(self, coef: np.ndarray | None, steps: int, count: int) -> np.ndarray:
        """(replicates, S, q)."""
        sample = self.data.sample
        if coef is None:
            return np.full((count, steps, sample.p + 1), np.nan)
        return sample.coef_as_given(_by_replicate(coef))


def _of_selection(selected: Array, support: np.ndarray | None) -> dict[str, np.ndarray]:
    size = selected.sum(1)
    if support is None:
        return {"model_size": size}
    true_positives = selected[:, support].sum(1)
    known = true_positives, size - true_positives, (selected == support[:, None]).all(1)
    return {"model_size": size, **dict(zip(OF_A_KNOWN_MODEL, known, strict=True))}


def _part_products(by_part: np.ndarray, values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    S, parts, _ = by_part.shape
    if parts == 1:  # which does not deviate from the whole
        return np.zeros((S, 1, values.shape[1]))
    return part_deviations(by_part) @ np.where(counted[:, None], values, 0).swapaxes(1, 2)


def _by_replicate(array: np.ndarray) -> np.ndarray:
    """(S, any, N) as (replicates, S, any)."""
    return array.transpose(2, 0, 1).copy()
