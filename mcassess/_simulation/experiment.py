"""Replicates of a truth: draw data sets, apply procedures and methods, and sum up the outcome."""

import functools
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._basics import checks
from .._basics.caching import Remembering, remembered
from .._basics.shapes import Array
from .._blocks.block import Block
from .._engine.batches import GROUPS, Batch, Pace
from .._engine.draws import batch_runner
from .._engine.run import run
from .._engine.target import RunsOn, job, running_on
from .._families.binomial import BINOMIAL
from .._families.gaussian import GAUSSIAN
from .._linear.moments import is_wide
from .._methods import catalogue
from .._methods.evaluation import Evaluation
from .._methods.options import MethodOptions
from .._metrics.base import Metric
from .._metrics.moments import MomentMetric
from .._metrics.on_means import as_given_by_user
from .._metrics.own_loss import OwnLoss
from .._metrics.squared import SQUARED_ERROR
from .._procedures.base import Fitter
from .._procedures.fused import FusedReplicates, ReplicatesRequest
from .data_sets import DataSets
from .differences import add_pairs
from .normal_scores import MOST_SPREAD, POINTS, NormalScores
from .population import Population
from .quantities import Entrant, Measured, Replicated, Summariser
from .setup import Setup
from .sources.normal import NormalRows
from .standard_errors import NaiveErrors
from .summary import Layout, Summary, absorb

_COPIES_OF_A_RESPONSE = 4
_LONGEST_SET = 10_000  # rows, of those that make up a population
_REFITS_AT_ONCE = 200  # of one replicate, in a kernel


@dataclass(frozen=True, eq=False)
class Experiment(Remembering):
    """A setup that has been tried on its first replicate. Call it with each batch."""

    setup: Setup
    entrants: dict[str, Entrant]
    fused: FusedReplicates | None

    @classmethod
    def of(cls, setup: Setup) -> Self:
        """What is refused is refused here, before any work."""
        data = setup.data
        with job(runs_on=setup.runs_on.in_steps):
            block, drawn = data.block(Batch.single())
            methods = {
                name: catalogue.valid(setup.methods[name], fitter, block, setup.options, setup.methods_named)
                for name, fitter in setup.fitters.items()
            }
            populations = _populations(setup)
            fused = _fused_route(setup, block, drawn.mean, frozenset().union(*methods.values()))
            entrants = {
                name: Entrant(fitter, methods[name], populations[name], NaiveErrors.of(fitter, block))
                for name, fitter in setup.fitters.items()
            }
        _warn_of_tails(setup)
        return cls(setup, entrants, fused)

    def keeping(self) -> Self:
        """The same, but with each replicate's quantities and coefficients in its summaries."""
        return replace(self, setup=replace(self.setup, keep=True))

    def only(self, names: Iterable[str]) -> Self:
        """With those procedures alone, which see the same data as they would among the others."""
        names = [name for name in self.entrants if name in set(names)]
        if len(names) == len(self.entrants):
            return self
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # they have been given
            return self.of(self.setup.only(names))

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        setup = self.setup
        return {
            layout.key: layout
            for name, entrant in self.entrants.items()
            for layout in entrant.layouts(name, setup.data, setup.options.scoring)
        }

    @property
    def sampled_rows(self) -> dict[str, int]:
        """For each layout whose errors come from a sample of the population, that sample's size."""
        keys = [key for key, layout in self.layouts.items() if layout.has_errors]
        pairs = zip(keys, self._populations, strict=True)
        return {key: one.sampled_rows for key, one in pairs if one and one.sampled_rows}

    @property
    def _populations(self) -> list[Population | None]:
        every = (one for entrant in self.entrants.values() for one in entrant.populations)
        return [one if isinstance(one, Population) else None for one in every]

    @cached_property
    def _values(self) -> int:
        """The size of one replicate's largest array, with all its folds at once."""
        setup = self.setup
        n = setup.data.sample.n
        p = setup.data.sample.p
        points = max((len(one.scale) for one in self._populations if one), default=0)
        if not setup.data.sample.is_gaussian:
            points = max(points, 2 * POINTS)
        if self.fused is not None:
            return max(points, p + 2, _COPIES_OF_A_RESPONSE * n)
        refits = max(setup.refits.values())
        folds = max(1, min(refits, setup.options.folds.count))
        largest = max(setup.cost.values * folds, points * setup.cost.models)
        if setup.data.source.fixed:
            return largest
        # Drawn rows are copied for their moments; and for those of refits, so are the columns' products.
        copies = max(3 if is_wide(p) else 2, p // 3 if refits else 0)
        return max(largest, copies * n * (p + 2))

    @property
    def pace(self) -> Pace:
        """On the present target."""
        setup = self.setup
        refits = max(setup.refits.values())
        if self.fused is not None or setup.traceable:
            kept = sum(layout.kept_values for layout in self.layouts.values())
            at_once = max(1, min(refits, _REFITS_AT_ONCE) // setup.options.folds.count)
            fused = Pace(self._values, setup.seconds / at_once, refits=at_once, traceable=True, kept=4 * kept)
            if fused.fuses:
                return fused
        if refits > setup.options.folds.count:  # the resamples then fill the block
            return Pace(self._values, setup.fit_seconds, most=GROUPS)
        return Pace(self._values, setup.fit_seconds * (1 + refits / 4))

    @property
    def runs_on(self) -> RunsOn:
        runs_on = self.setup.runs_on
        return runs_on if self.fused is not None or self.setup.traceable else runs_on.in_steps

    def summaries(self, stop: int, start: int = 0, label: str | None = None) -> dict[str, Summary]:
        """Of those replicates."""
        totals: dict[str, Summary] = {}
        with running_on(self.runs_on):
            pace = self.pace
            batches = pace.batches(stop, start)
            values = pace.values_in_flight(batches.padded)
            run(self, batches, lambda _, part: absorb(totals, part), label=label, values=values, remote=True)
        return totals

    def __call__(self, batch: Batch) -> dict[str, Summary]:
        setup = self.setup
        with running_on(self.runs_on):
            found = _runner(self, self.pace)(batch)
        summaries = {}
        values = {}
        for (key, layout), replicated in zip(self.layouts.items(), found, strict=True):
            summaries[key], values[key] = Summariser(setup.data, layout, setup.keep)(replicated, batch)
        add_pairs(self.layouts, values, summaries)
        return summaries


@remembered
def _runner(experiment: Experiment, pace: Pace) -> Callable[[Batch], list[Replicated]]:
    setup = experiment.setup
    data = setup.data
    entrants = list(experiment.entrants.values())
    if pace.fuses:
        if data.source.fixed and experiment.fused is None:
            with running_on(RunsOn.NUMPY):
                first, _ = data.block(Batch.single())
            entrants = [replace(one, fitter=one.fitter.for_tracing(first)) for one in entrants]
        data = replace(data, source=data.source.for_tracing())
    work = functools.partial(_replicate, data, entrants, setup.options, experiment.fused)
    return batch_runner(work, pace)


def _replicate(
    data: DataSets,
    entrants: list[Entrant],
    options: MethodOptions,
    fused: FusedReplicates | None,
    batch: Batch,
) -> list[Replicated]:
    if fused is None:
        measured = _measured(data, entrants, options, batch)
    else:
        measured = [
            [Measured(fits, quantities, mean_square=quantities["train"][0])]
            for fits, quantities in fused(data.noise_keys(data.keys(batch)))
        ]
    return [
        replicated
        for entrant, by_metric in zip(entrants, measured, strict=True)
        for replicated in entrant.replicated(by_metric, data, options.scoring, batch)
    ]


def _measured(
    data: DataSets, entrants: list[Entrant], options: MethodOptions, batch: Batch
) -> list[list[Measured]]:
    """Procedures with the same methods share each resample and fold, and so its moments."""
    block, drawn = data.block(batch)
    found = {}
    for methods in dict.fromkeys(entrant.methods for entrant in entrants):
        alike = [entrant for entrant in entrants if entrant.methods == methods]
        evaluation = Evaluation.of(block, [one.fitter for one in alike], methods, options, detailed=False)
        for entrant, model, findings in zip(
            alike, evaluation.models, catalogue.evaluate(evaluation), strict=True
        ):
            found[entrant] = Measured.of(model, findings, data, drawn, entrant.errors)
    return [found[entrant] for entrant in entrants]


def _populations(setup: Setup) -> dict[str, list[Population | NormalScores | None]]:
    """For each procedure and metric."""
    data = setup.data
    source = data.source
    # A population is twenty data sets or more, and every replicate is scored on all of it. Normal rows are
    # independent, so shorter sets will do. Saved studies of a Gaussian response resume on whole ones.
    if isinstance(source, NormalRows) and data.family != GAUSSIAN and source.n > _LONGEST_SET:
        source = replace(source, n=_LONGEST_SET)

    @functools.cache
    def population(compressed: bool) -> Population:
        return source.population(data.key, compressed, setup.n_population)

    by_quadrature = _normal_scores(setup)

    def scoring(fitter: Fitter, metric: Metric) -> Population | NormalScores | None:
        if by_quadrature is not None and fitter.traits.linear and _is_built_in(metric):
            return by_quadrature
        if data.source.fixed and metric != SQUARED_ERROR:
            return None
        by_moments = metric == SQUARED_ERROR or isinstance(metric, MomentMetric)
        return population(by_moments and fitter.traits.linear)

    metrics = setup.options.metrics
    return {name: [scoring(fitter, metric) for metric in metrics] for name, fitter in setup.fitters.items()}


def _normal_scores(setup: Setup) -> NormalScores | None:
    """Where they can stand for a sample of new rows, and none was asked for."""
    source = setup.data.source
    if not (isinstance(source, NormalRows) and setup.data.family == BINOMIAL and setup.n_population is None):
        return None
    if source.cuts is not None or source.signal_variance > MOST_SPREAD**2:
        return None
    return NormalScores(source.root, np.append(source.intercept, source.coef))


def _is_built_in(metric: Metric) -> bool:
    """A user's may jump, as at a threshold, which a grid would place badly."""
    given = as_given_by_user(metric)
    return checks.is_ours(given) and not isinstance(given, OwnLoss)


def _fused_route(setup: Setup, first: Block, mean: Array, methods: frozenset[str]) -> FusedReplicates | None:
    data = setup.data
    if not (data.source.fixed and setup.options.metrics == (SQUARED_ERROR,)):
        return None
    fitters = list(setup.fitters.values())
    return fitters[0].fused_replicates(
        first, ReplicatesRequest(fitters, methods, mean, data.sigma, data.family)
    )


def _warn_of_tails(setup: Setup) -> None:
    if not (isinstance(setup.data.source, NormalRows) and SQUARED_ERROR in setup.options.metrics):
        return
    n = setup.data.sample.n
    for name, fitter in setup.fitters.items():
        p = fitter.traits.unpenalised_columns
        if p is not None and n <= p + 4:
            checks.warn(
                f"{name} fits up to {p} Gaussian columns to {n} rows. With n <= p + 4 the out-of-sample "
                "error has no finite variance, so its estimate and MCSE cannot be trusted."
            )
