"""Measure a batch of replicates, and sum the measurements up."""

from dataclasses import dataclass, field
from typing import Any, Self, cast

import numpy as np

from .._basics.shapes import Array
from .._blocks.fits import Fits
from .._engine.batches import Batch
from .._linear.fits import LinearFits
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
from .true_error import PopulationError, in_sample_error, population_error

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


@dataclass(frozen=True, eq=False)
class Summariser:
    """Turns one procedure's measurements into a `Summary`."""

    data: DataSets
    loss: RowLoss
    population: Population | None
    layout: Layout
    keep: bool

    def __call__(self, measured: Measured, batch: Batch) -> Summary:
        found = dict(measured.quantities)
        if "model_size" in self.layout.quantities:
            found |= _of_selection(measured.fits.selected, self.data.source.support)
        counted = batch.live & ~np.isnan(sum(found.values()))
        if self.population is None:
            error = PopulationError.without_points(found["in_sample"][:, None])
        else:
            keys = self.data.keys(batch)
            error = population_error(self.data, self.loss, self.population, keys, measured.fits, counted)
            found["in_sample" if self.data.source.fixed else "out_of_sample"] = error.by_part.mean(1)
        found["optimism"] = found["in_sample"] - found["train"]
        counted &= ~np.isnan(error.by_part).any(1)

        values = np.stack([found[quantity] for quantity in self.layout.quantities], 1)
        by_part = np.where(counted[:, None], error.by_part, 0)
        targets = [found[target] for target in ("in_sample", "out_of_sample") if target in found]
        intervals = {
            method: [_by_replicate(np.where(counted[:, None], np.stack([*ends, *targets], 1), np.nan), batch)]
            for method, ends in measured.intervals.items()
        }
        return Summary(
            tally=Tally.of(batch, values, counted, error.error_sum),
            part_sums=by_part.sum(2),
            part_products=_part_products(by_part, values, counted),
            n_failed=measured.mishaps.failed,
            n_lost_rank=measured.mishaps.lost_rank,
            intervals=intervals,
            values=[_by_replicate(values, batch)] if self.keep else [],
            coefs=[_by_replicate(self._coefs(measured.fits, counted.shape), batch)] if self.keep else [],
        )

    def _coefs(self, fits: Fits, shape: tuple[int, ...]) -> np.ndarray:
        """(S, q, N)."""
        sample = self.data.sample
        if isinstance(fits, LinearFits):
            return fits.coef_as_given(sample, self.data.source.origin).swapaxes(1, 2)
        return np.full((shape[0], sample.p + 1, shape[1]), np.nan)


def _of_selection(selected: np.ndarray, support: np.ndarray | None) -> dict[str, np.ndarray]:
    size = selected.sum(2)
    if support is None:
        return {"model_size": size}
    true_positives = (selected & support).sum(2)
    known = true_positives, size - true_positives, (selected == support).all(2)
    return {"model_size": size, **dict(zip(_OF_A_KNOWN_MODEL, known, strict=True))}


def _part_products(by_part: np.ndarray, values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    S, parts, _ = by_part.shape
    if parts == 1:  # which does not deviate from the whole
        return np.zeros((S, 1, values.shape[1]))
    return part_deviations(by_part) @ np.where(counted[:, None], values, 0).swapaxes(1, 2)


def _by_replicate(array: np.ndarray, batch: Batch) -> np.ndarray:
    """(S, any, N) as (replicates, S, any), without the padding."""
    return array.transpose(2, 0, 1)[: batch.count].copy()
