"""Replicates of a truth: draw data sets, apply procedures and methods, and sum up the outcome."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from .._basics import checks
from .._basics.caching import cached_property
from .._basics.shapes import Array
from .._blocks.block import Block
from .._engine.batches import GROUPS, Batch, Batches, batch_size
from .._engine.run import run
from .._engine.target import job
from .._linear.moments import is_wide
from .._methods import catalogue
from .._methods.evaluation import Evaluation
from .._metrics.squared import SQUARED_ERROR
from .._procedures.fused import FusedReplicates, ReplicatesRequest
from .population import Population
from .quantities import Entrant, Measured, Summariser
from .setup import Setup
from .sources.normal import NormalRows
from .summary import Layout, Summary, absorb

_FUSED_ROWS_A_VALUE = 3  # a fused batch stores no rows, but counts some, so that it stays short
_FUSED_PRODUCTS_A_VALUE = 100


@dataclass(frozen=True, eq=False)
class Experiment:
    """A setup that has been tried on its first replicate. Call it with each batch."""

    setup: Setup
    entrants: dict[str, Entrant]
    fused: FusedReplicates | None

    @classmethod
    def of(cls, setup: Setup) -> Self:
        """What is refused is refused here, before any work."""
        data = setup.data
        with job(runs_on=setup.runs_on):
            block, mean = data.block(Batch.single())
            methods = {
                name: catalogue.valid(setup.methods[name], fitter, block, setup.options, setup.methods_named)
                for name, fitter in setup.fitters.items()
            }
            populations = _populations(setup)
            fused = _fused_route(setup, block, mean, set().union(*methods.values()))
        _warn_of_tails(setup)
        entrants = {
            name: Entrant(fitter, methods[name], populations[name]) for name, fitter in setup.fitters.items()
        }
        return cls(setup, entrants, fused)

    def keeping(self) -> Self:
        """The same, but with each replicate's quantities and coefficients in its summaries."""
        return replace(self, setup=replace(self.setup, keep=True))

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        return {
            name: entrant.layout(self.setup.data, self.setup.loss) for name, entrant in self.entrants.items()
        }

    @property
    def sampled_rows(self) -> dict[str, int]:
        """For each procedure that is scored on a sample of the population, that sample's size."""
        populations = {name: entrant.population for name, entrant in self.entrants.items()}
        return {name: one.sampled_rows for name, one in populations.items() if one and one.sampled_rows}

    @cached_property
    def values(self) -> int:
        """The size of one replicate's largest array, with all its folds at once."""
        setup = self.setup
        n = setup.data.sample.n
        p = setup.data.sample.p
        points = max(
            (len(one.population.scale) for one in self.entrants.values() if one.population), default=0
        )
        if self.fused is not None:
            return max(points, p + 2, n // _FUSED_ROWS_A_VALUE, n * p // _FUSED_PRODUCTS_A_VALUE)
        refits = max(setup.refits.values())
        folds = max(1, min(refits, setup.options.folds.count))
        largest = max(setup.cost.values * folds, points * setup.cost.models)
        if setup.data.source.fixed:
            return largest
        # Drawn rows are copied for their moments; and for those of refits, so are the columns' products.
        copies = max(3 if is_wide(p) else 2, p // 3 if refits else 0)
        return max(largest, copies * n * (p + 2))

    def batch_size(self) -> int:
        """Few replicates where each is resampled: the resamples then fill the block."""
        setup = self.setup
        refits = max(setup.refits.values())
        if refits > setup.options.folds.count:
            return batch_size(self.values, setup.fit_seconds, most=GROUPS)
        return batch_size(self.values, setup.fit_seconds * (1 + refits / 4))

    def summaries(self, stop: int, start: int = 0, label: str | None = None) -> dict[str, Summary]:
        """Of those replicates."""
        totals: dict[str, Summary] = {}
        size = self.batch_size()
        batches = Batches(stop, size, start)
        run(
            self,
            batches,
            lambda _, part: absorb(totals, part),
            label=label,
            values=size * self.values,
            remote=True,
        )
        return totals

    def __call__(self, batch: Batch) -> dict[str, Summary]:
        setup = self.setup
        summaries = {}
        for name, measured in self._measured(batch):
            summarise = Summariser(
                setup.data, setup.loss, self.entrants[name].population, self.layouts[name], setup.keep
            )
            summaries[name] = summarise(measured, batch)
        return {name: summaries[name] for name in self.entrants}

    def _measured(self, batch: Batch) -> Iterator[tuple[str, Measured]]:
        data = self.setup.data
        if self.fused is not None:
            found = self.fused(data.noise_keys(data.keys(batch)), batch.count)
            for name, (fits, quantities) in zip(self.entrants, found, strict=True):
                yield name, Measured(fits, quantities)
            return

        block, mean = data.block(batch)
        for methods in dict.fromkeys(entrant.methods for entrant in self.entrants.values()):
            # Procedures with the same methods share each resample and fold, and so its moments.
            alike = {
                name: entrant.fitter for name, entrant in self.entrants.items() if entrant.methods == methods
            }
            evaluation = Evaluation.of(block, alike.values(), methods, self.setup.options, detailed=False)
            for name, model, findings in zip(
                alike, evaluation.models, catalogue.evaluate(evaluation), strict=True
            ):
                yield name, Measured.of(model, findings, data, mean)


def _populations(setup: Setup) -> dict[str, Population | None]:
    data = setup.data
    squared = setup.loss == SQUARED_ERROR
    if data.source.fixed and not squared:
        return dict.fromkeys(setup.fitters)

    @functools.cache
    def population(compressed: bool) -> Population:
        return data.source.population(data.key, compressed, setup.n_population)

    return {name: population(squared and fitter.traits.linear) for name, fitter in setup.fitters.items()}


def _fused_route(setup: Setup, first: Block, mean: Array, methods: set[str]) -> FusedReplicates | None:
    data = setup.data
    if not (data.source.fixed and setup.loss == SQUARED_ERROR):
        return None
    fitters = list(setup.fitters.values())
    return fitters[0].fused_replicates(
        first, ReplicatesRequest(fitters, methods, mean, data.sigma, data.family)
    )


def _warn_of_tails(setup: Setup) -> None:
    if not (isinstance(setup.data.source, NormalRows) and setup.loss == SQUARED_ERROR):
        return
    n = setup.data.sample.n
    for name, fitter in setup.fitters.items():
        p = fitter.traits.least_squares_columns
        if p is not None and n <= p + 4:
            checks.warn(
                f"{name} fits up to {p} Gaussian columns to {n} rows. With n <= p + 4 the out-of-sample "
                "error has no finite variance, so its estimate and MCSE cannot be trusted."
            )
