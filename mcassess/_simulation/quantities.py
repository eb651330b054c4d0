"""Measure a batch of replicates, and sum the measurements up."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._basics.shapes import Array
from .._engine.batches import Batch
from .._engine.results import Summed
from .._engine.tracing import array_module
from .._families.base import means_of
from .._linear.fits import LinearFits, as_given
from .._methods.catalogue import METHODS
from .._methods.evaluation import Model
from .._methods.outcome import Findings, Mishaps
from .._metrics.catalogue import ChosenMetrics
from .._metrics.scoring import covariance_sum
from .._metrics.squared import SQUARED_ERROR
from .._procedures.base import Fitter
from .data_sets import DataSets
from .population import Population
from .summary import OF_A_KNOWN_MODEL, Layout, Summary, part_deviations
from .tally import Tally
from .true_error import PopulationError, error_sums, in_sample_error, population_error


@dataclass(frozen=True, eq=False)
class Entrant:
    """One procedure of an experiment, with its methods and the population that scores it by each metric."""

    fitter: Fitter
    methods: tuple[str, ...]
    populations: list[Population | None]  # None where the sample's own rows do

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
        layouts = [plain] if scoring.listed else []
        for metric in scoring.metrics:
            methods = tuple(method for method in self.methods if METHODS[method].suits(metric))
            layout = replace(
                plain,
                metric=metric.name if scoring.listed else None,
                quantities=tuple(dict.fromkeys(["train", *errors, "optimism", *of_fits, *methods])),
                methods=methods,
                noise=float(np.mean(data.sigma**2)) if metric == SQUARED_ERROR else None,
            )
            layouts.append(layout)
        return layouts

    def replicated(
        self, measured: list["Measured"], data: DataSets, scoring: ChosenMetrics, batch: Batch, keep: bool
    ) -> list["Replicated"]:
        """From what was measured by each metric."""
        fits = measured[0].fits
        distinct = {id(one): one for one in self.populations if one is not None}
        predicted = {
            key: fits.linear_predictor(population.rows, data.family) for key, population in distinct.items()
        }
        found = []
        for one, metric, population in zip(measured, scoring.metrics, self.populations, strict=True):
            error = None
            if population is not None:
                error = population_error(
                    data, metric, population, data.keys(batch), predicted[id(population)]
                )
            found.append(one.completed(data, error, batch, keep))
        if not scoring.listed:
            return found
        df = found[0].quantities["df"]
        of_fits = found[0]._replace(quantities={"df": df}, intervals={}, by_part=df[:, None], error_sums=None)
        return [of_fits, *(one._replace(coef=None, mishaps=Mishaps()) for one in found)]


class Replicated(NamedTuple):
    """What is kept of one procedure's fits to a batch of replicates."""

    quantities: dict[str, Array]  # (S, N) each
    intervals: dict[str, tuple[Array, Array]]
    selected: Array | None  # (S, T, N)
    coef: Array | None  # (S, q, N), if they are to be kept
    by_part: Array  # (S, parts, N) of the error on the population
    error_sums: Any  # (S, t, groups) of the errors at its points, where they split into bias and variance
    mishaps: Mishaps


@dataclass(frozen=True)
class Measured:
    """What one procedure's fits show at their own rows. Arrays are (S, N)."""

    fits: Any
    quantities: dict[str, np.ndarray]
    intervals: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    mishaps: Mishaps = field(default_factory=Mishaps)

    @classmethod
    def of(cls, model: Model, findings: Findings, data: DataSets, mean: Array) -> list[Self]:
        """By the general route, for each metric."""
        block = model.block
        df = covariance_sum(
            block.y, model.fitted, means_of(mean, family=block.sample.family), mean, data.sigma[:, 0] ** -2
        )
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
                quantities["in_sample"] = in_sample_error(data, metric, block.keys, model.fitted, mean)
            found.append(cls(model.fits, quantities, intervals, findings.mishaps))
        return found

    def completed(
        self, data: DataSets, error: PopulationError | None, batch: Batch, keep: bool
    ) -> Replicated:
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
            coef=fits.coef if keep and isinstance(fits, LinearFits) else None,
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

    def __call__(self, replicated: Replicated, batch: Batch) -> Summary:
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
        return Summary(
            tally=Tally.of(batch, values, counted, sums),
            part_sums=by_part.sum(2),
            part_products=_part_products(by_part, values, counted),
            n_failed=replicated.mishaps.failed,
            n_lost_rank=replicated.mishaps.lost_rank,
            n_separated=replicated.mishaps.separated,
            intervals=intervals,
            values=[_by_replicate(values)] if self.keep else [],
            coefs=[self._coefs(replicated.coef, len(values), values.shape[2])]
            if self.keep and self.layout.metric is None
            else [],
        )

    def _coefs(self, coef: np.ndarray | None, steps: int, count: int) -> np.ndarray:
        """(replicates, S, q)."""
        sample = self.data.sample
        if coef is None:
            return np.full((count, steps, sample.p + 1), np.nan)
        return as_given(_by_replicate(coef), sample, self.data.source.origin)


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
