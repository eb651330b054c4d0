"""Several procedures on one block, which a method runs on the same draws."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._basics.caching import Remembering, cached_property
from .._basics.shapes import Predictions
from .._blocks.block import Block
from .._blocks.fits import Cost
from .._engine.batches import Batch, Batches, batch_size, shared_out
from .._engine.run import run
from .._engine.target import UNLIMITED, running_on
from .._metrics.base import Metric, RowLoss
from .._metrics.scoring import score
from .._metrics.squared import SQUARED_ERROR
from .._procedures.base import Fitter, Traits, solved
from .._schemes.held_out import HeldOut, Refit, Splits, held_out
from .options import MethodOptions
from .outcome import Findings, Mean, Mishaps, Outcome, failures

_MOST_DRAWS_IN_A_REPLICATE = 100  # in one batch, so that a few of them are not padded to thousands


@dataclass(eq=False)
class Model(Remembering):
    """A procedure fitted to a block's own rows. Each part is computed once, for all the methods."""

    fitter: Fitter
    block: Block
    metrics: tuple[Metric, ...]

    @cached_property
    def fits(self) -> Any:
        return solved(self.fitter, self.block)

    @cached_property
    def fitted(self) -> Predictions:
        return self.fits.predict(self.block.rows)

    @cached_property
    def rank(self) -> np.ndarray | None:
        return self.fitter.rank(self.block, self.fits)

    def train(self, metrics: Sequence[Metric]) -> np.ndarray:
        """(M, S, N) apparent values, of some of its metrics."""
        return np.array([self._apparent[self.metrics.index(metric)] for metric in metrics])

    @cached_property
    def _apparent(self) -> list[np.ndarray]:
        return [self._score(metric) for metric in self.metrics]

    def _score(self, metric: Metric) -> np.ndarray:
        block = self.block
        return score(block.y, self.fitted, block.counts, block.sample.row_weights, metric=metric)

    @property
    def n_failed(self) -> int:
        """A row's loss is NaN only for a failure. Another metric may just be undefined."""
        losses = [metric for metric in self.metrics if isinstance(metric, RowLoss)]
        return failures(self.block, self.train(losses) if losses else self._score(SQUARED_ERROR))

    def refit(self, copies: Block) -> Refit:
        """To a block that was made from this one."""
        fits = solved(self.fitter, copies)
        rank = self.fitter.rank(copies, fits)
        if rank is None or self.rank is None:
            return Refit(fits)
        lower = rank.reshape(len(self.rank), -1) < self.rank[:, None]
        return Refit(fits, int(np.count_nonzero(lower.ravel() & copies.live)))

    def built_on_this_fit(self, outcome: Outcome) -> Outcome:
        """If one random split tuned the fit, no draws show the error that comes of it."""
        return replace(outcome, mcse=np.nan) if self.fitter.traits.random else outcome


class Drawn(NamedTuple):
    """One procedure's (M, S, N B) values in a batch of draws."""

    values: np.ndarray
    mishaps: Mishaps


@dataclass(frozen=True, eq=False)
class Evaluation:
    """All that a method is given."""

    block: Block
    models: tuple[Model, ...]
    methods: tuple[str, ...]
    metrics: tuple[Metric, ...]
    options: MethodOptions
    detailed: bool  # whether to keep draws and work out Monte Carlo errors

    @classmethod
    def of(
        cls,
        block: Block,
        fitters: Iterable[Fitter],
        methods: tuple[str, ...],
        options: MethodOptions,
        detailed: bool,
    ) -> Self:
        models = tuple(Model(fitter, block, options.metrics) for fitter in fitters)
        return cls(block, models, methods, options.metrics, options, detailed)

    @property
    def cost(self) -> Cost:
        return Cost.of_all([model.fitter.cost for model in self.models])

    def by_kind(
        self, kind_of: Callable[[Traits], Any], compute: Callable[[Self, Any], list[Findings]]
    ) -> list[Findings]:
        """For a method that treats some procedures differently: `compute` gets those of each kind, and it."""
        kinds = [kind_of(model.fitter.traits) for model in self.models]
        found = {}
        for kind in dict.fromkeys(kinds):
            alike = tuple(model for model, own in zip(self.models, kinds, strict=True) if own == kind)
            found[kind] = iter(compute(replace(self, models=alike), kind))
        return [next(found[kind]) for kind in kinds]

    def new_mean(self, model: Model, count: int, rows: int) -> Mean:
        return Mean.of((rows, model.fitter.traits.n_steps, self.block.size), count, self.detailed)

    def each_batch(
        self, count: int, work: Callable[[Batch], Any], collect: Callable, label: str, refits: int = 1
    ) -> None:
        """Run `count` draws for every problem, each of which is so many `refits` of each procedure."""
        cost = self.cost
        problems = self.block.size
        most = UNLIMITED if self.detailed else _MOST_DRAWS_IN_A_REPLICATE
        with running_on(self.options.runs_on(cost)):
            if count == 1:  # which is not worth padding to a whole batch
                collect(Batch.single(), work(Batch.single()))
                return
            size = batch_size(cost.values, cost.seconds, problems * refits, most)
            size = shared_out(size, count, cost.seconds * problems * refits)
            run(
                work,
                Batches(count, size),
                collect,
                label=label,
                values=cost.values * size * problems,
                remote=True,
            )

    def mean_over(
        self, count: int, work: Callable[[Batch], list[Drawn]], label: str, refits: int = 1
    ) -> list[tuple[Outcome, Mishaps]]:
        """For each procedure, the mean of what `work` gives over `count` draws."""
        means: dict[int, Mean] = {}
        mishaps = [Mishaps()] * len(self.models)

        def collect(batch: Batch, by_model: list[Drawn]) -> None:
            for place, drawn in enumerate(by_model):
                if place not in means:
                    means[place] = self.new_mean(self.models[place], count, len(drawn.values))
                means[place].add(batch, drawn.values)
                mishaps[place] += drawn.mishaps

        self.each_batch(count, work, collect, label, refits)
        return [(mean.outcome(self.metrics), mishaps[place]) for place, mean in means.items()]

    def held_out(self, copies: Block, labels: np.ndarray, splits: Splits) -> list[HeldOut]:
        """Each procedure's predictions from folds of a block that was made from this one."""
        cost = self.cost
        linear = all(model.fitter.traits.linear for model in self.models)
        with running_on(self.options.runs_on(cost)):
            return held_out(copies, [model.refit for model in self.models], labels, splits, cost, linear)
