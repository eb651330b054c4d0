"""Measure a batch of replicates, and sum the measurements up."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, cast

import numpy as np

from .._basics.shapes import Array
from .._engine.batches import Batch
from .._engine.results import Summed
from .._engine.tracing import array_module
from .._linear.fits import LinearFits, as_given
from .._methods.evaluation import Model
from .._methods.outcome import Findings, Mishaps
from .._metrics.base import RowLoss
from .._metrics.scoring import covariance_sum
from .._metrics.squared import SQUARED_ERROR
from .._procedures.base import Fitter
from .data_sets import DataSets
from .population import Population
from .summary import Layout, Summary, part_deviations
from .tally import Tally
from .true_error import PopulationError, error_sums, in_sample_error, population_error

_OF_A_KNOWN_MODEL = ("true_positives", "false_positives", "exact_recovery")


@dataclass(frozen=True, eq=False)
class Entrant:
    """One procedure of an experiment, with its methods and the population that scores it."""

    fitter: Fitter
    methods: tuple[str, ...]
    population: Population | None  # None where the sample's own rows do

    def layout(self, data: DataSets, loss: RowLoss) -> Layout:
        traits = self.fitter.traits
        errors = ["in_sample"] if data.source.fixed else ["in_sample", "out_of_sample"]
        names = ["train", *errors, "optimism", "df"]
        if traits.selects:
            names.append("model_size")
            if data.source.support is not None:
                names.extend(_OF_A_KNOWN_MODEL)
        return Layout(
            quantities=tuple(dict.fromkeys([*names, *self.methods])),
            methods=self.methods,
            steps=None if traits.steps is None else traits.steps.tolist(),
            noise=float(np.mean(data.sigma**2)) if loss == SQUARED_ERROR else None,
            columns=data.source.terms.columns,
        )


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
    def of(cls, model: Model, findings: Findings, data: DataSets, mean: Array) -> Self:
        """By the general route, with one loss."""
        block = model.block
        (loss,) = cast(tuple[RowLoss], model.metrics)
        quantities = {method: outcome.value[0] for method, outcome in findings.outcomes.items()}
        quantities["train"] = model.train([loss])[0]
        quantities["df"] = covariance_sum(block.y, model.fitted, mean, mean, data.sigma[:, 0] ** -2)
        if not (data.source.fixed and loss == SQUARED_ERROR):  # or the population is the sample's rows
            quantities["in_sample"] = in_sample_error(data, loss, block.keys, model.fitted, mean)
        intervals = {
            method: (outcome.interval[0][0], outcome.interval[1][0])
            for method, outcome in findings.outcomes.items()
            if outcome.interval is not None
        }
        return cls(model.fits, quantities, intervals, findings.mishaps)

    def completed(
        self, data: DataSets, loss: RowLoss, population: Population | None, batch: Batch, keep: bool
    ) -> Replicated:
        """With their errors on the population."""
        fits = self.fits
        found = dict(self.quantities)
        known = ~array_module().isnan(sum(found.values()))
        if population is None:
            error = PopulationError(found["in_sample"][:, None])
        else:
            error = population_error(data, loss, population, data.keys(batch), fits)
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
            intervals=intervals,
            values=[_by_replicate(values)] if self.keep else [],
            coefs=[self._coefs(replicated.coef, len(values), values.shape[2])] if self.keep else [],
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
    return {"model_size": size, **dict(zip(_OF_A_KNOWN_MODEL, known, strict=True))}


def _part_products(by_part: np.ndarray, values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    S, parts, _ = by_part.shape
    if parts == 1:  # which does not deviate from the whole
        return np.zeros((S, 1, values.shape[1]))
    return part_deviations(by_part) @ np.where(counted[:, None], values, 0).swapaxes(1, 2)


def _by_replicate(array: np.ndarray) -> np.ndarray:
    """(S, any, N) as (replicates, S, any)."""
    return array.transpose(2, 0, 1).copy()
