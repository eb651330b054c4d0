"""Several procedures on one block, which a method runs on the same draws."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._basics.caching import Remembering
from .._basics.shapes import Predictions
from .._blocks.block import Block
from .._blocks.fits import Cost
from .._engine.batches import Batch, Pace
from .._engine.draws import each_batch
from .._engine.results import result_of
from .._engine.target import UNLIMITED, RunsOn, job, present_target, running_on
from .._engine.tracing import array_module, is_tracing
from .._linear.moments import is_tall
from .._metrics.base import Metric, RowLoss
from .._metrics.scoring import score
from .._metrics.squared import SQUARED_ERROR
from .._procedures.base import Fitter, Traits, solved, suit_one_kernel
from .._schemes.held_out import HeldOut, Refit, Troubles, held_out
from .._schemes.splits import Division
from .options import MethodOptions
from .outcome import Findings, Mean, Mishaps, Outcome, failures

_COMPILE_SECONDS = 0.3  # for drawing and scoring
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
        """On the scale of the link."""
        return self.fits.linear_predictor(self.block.rows, self.block.sample.family)

    @cached_property
    def rank(self) -> np.ndarray | None:
        return self.fitter.rank(self.block, self.fits)

    def train(self, metrics: Sequence[Metric]) -> np.ndarray:
        """(M, S, N) apparent values, of some of its metrics."""
        return array_module().array([self._apparent[self.metrics.index(metric)] for metric in metrics])

    @cached_property
    def _apparent(self) -> list[np.ndarray]:
        return [self._score(metric) for metric in self.metrics]

    def _score(self, metric: Metric) -> np.ndarray:
        block = self.block
        return score(block.y, self.fitted, block.counts, block.sample.row_weights, metric=metric)

    @property
    def mean_square(self) -> np.ndarray:
        """(S, N) of the residuals."""
        return self.train([SQUARED_ERROR])[0] if SQUARED_ERROR in self.metrics else self._score(SQUARED_ERROR)

    @property
    def n_failed(self) -> int:
        """A row's loss is NaN only for a failure. Another metric may just be undefined."""
        losses = [metric for metric in self.metrics if isinstance(metric, RowLoss)]
        return failures(self.block, self.train(losses) if losses else self._score(SQUARED_ERROR))

    @property
    def mishaps(self) -> Mishaps:
        return Mishaps(self.n_failed, separated=n_separated(self.fits, self.block))

    def refit(self, copies: Block) -> Refit:
        """To a block that was made from this one."""
        fits = solved(self.fitter, copies)
        rank = self.fitter.rank(copies, fits)
        separated = n_separated(fits, copies)
        if is_tracing() or rank is None or self.rank is None:  # in a trace, lost rank is an exception
            return Refit(fits, Troubles(separated=separated))
        lower = rank.reshape(len(self.rank), -1) < self.rank[:, None]
        return Refit(fits, Troubles(int(np.count_nonzero(lower.ravel() & copies.live)), separated))

    def built_on_this_fit(self, outcome: Outcome) -> Outcome:
        """If one random split tuned the fit, no draws show the error that comes of it."""
        return replace(outcome, mcse=np.nan) if self.fitter.traits.random else outcome


def n_separated(fits: Any, block: Block) -> int:
    """Problems with any such model. In a trace they are exceptions."""
    flags = getattr(fits, "separated", None)
    return 0 if flags is None or is_tracing() else int(np.count_nonzero(flags.any(0) & block.live))


class Drawn(NamedTuple):
    """One procedure's (M, S, N B) values in a batch of draws."""

    values: np.ndarray
    mishaps: Mishaps
    predictions: np.ndarray | None = None  # as in an `Outcome`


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

    def each_batch(self, draws: Draws, collect: Callable[[Batch, Any], Any]) -> None:
        if draws.count == 1:  # whose folds, if it has any, are a pass of their own
            collect(Batch.single(), result_of(functools.partial(draws.work, self), Batch.single()))
            return
        cost = self.cost
        at_once = draws.at_once or draws.refits
        with self._running(draws.count * draws.refits, draws.traceable, draws.refits > 1) as traceable:
            pace = Pace(
                cost.values,
                cost.seconds * draws.refits / at_once,
                self.block.size,
                at_once,
                traceable,
                kept=draws.kept * len(self.metrics) * sum(one.fitter.traits.n_steps for one in self.models),
                most=UNLIMITED if self.detailed else _MOST_DRAWS_IN_A_REPLICATE,
            )
            evaluation = self._for_tracing() if pace.fuses else self
            work = functools.partial(draws.work, evaluation)
            each_batch(work, draws.count, collect, pace, draws.label)

    def mean_over(self, draws: Draws) -> list[tuple[Outcome, Mishaps]]:
        """For each procedure, the mean of the `Drawn` values that the work gives."""
        means: dict[int, Mean] = {}
        mishaps = [Mishaps()] * len(self.models)
        predictions: dict[int, np.ndarray] = {}

        def collect(batch: Batch, by_model: list[Drawn]) -> None:
            for place, drawn in enumerate(by_model):
                if place not in means:
                    means[place] = self.new_mean(self.models[place], draws.count, len(drawn.values))
                means[place].add(batch, drawn.values)
                mishaps[place] += drawn.mishaps
                if drawn.predictions is not None:
                    if place not in predictions:
                        predictions[place] = np.empty((*drawn.predictions.shape[:-1], draws.count))
                    predictions[place][..., batch.span] = drawn.predictions

        self.each_batch(draws, collect)
        return [
            (replace(mean.outcome(self.metrics), predictions=predictions.get(place)), mishaps[place])
            for place, mean in means.items()
        ]

    def held_out(self, copies: Block, division: Division, alone: bool = False) -> list[HeldOut]:
        """Each procedure's predictions from folds of a block that was made from this one.

        They are a pass of their own if they are `alone`, and not among those of other draws.
        """
        linear = all(model.fitter.traits.linear for model in self.models)
        if not (alone and self.detailed):
            with running_on(self.options.runs_on(self.cost)):
                return held_out(copies, self._solvers(), division, self.cost, linear)
        splits = division.splits
        with self._running(splits.n_fits, splits.traceable, are_folds=True) as traceable:
            evaluation = self._for_tracing() if traceable and present_target().compiled else self
            return held_out(copies, evaluation._solvers(), division, self.cost, linear, traceable)

    def _solvers(self) -> list[Callable[[Block], Refit]]:
        return [functools.partial(Model.refit, model) for model in self.models]

    @contextlib.contextmanager
    def _running(self, refits: int, draws_are_traceable: bool, are_folds: bool) -> Iterator[bool]:
        """Choose where a pass of so many refits runs, and say whether it can be one kernel.

        Within a simulation, the choice has been made for the whole.
        """
        cost = self.cost
        runs_on = self.options.runs_on(cost)
        if not self.detailed:
            with running_on(runs_on):
                yield False
            return
        if are_folds and is_tall(self.block.sample.n):  # which a CPU sorts, and leaves to BLAS
            cost = replace(cost, runs_on=RunsOn.BLAS)
        with job(cost.workload(refits * cost.seconds, _COMPILE_SECONDS + cost.compile_seconds), runs_on):
            fitters = [model.fitter for model in self.models]
            traceable = draws_are_traceable and self.options.traceable and suit_one_kernel(fitters)
            with running_on(runs_on if traceable else runs_on.in_steps):
                yield traceable

    def _for_tracing(self) -> Self:
        models = tuple(replace(model, fitter=model.fitter.for_tracing(self.block)) for model in self.models)
        return replace(self, models=models, options=self.options.without_counts())


@dataclass(frozen=True)
class Draws:
    """A pass of draws for every problem of an evaluation."""

    work: Callable  # of the evaluation and a batch; a plain function, or a `functools.partial` of one
    count: int
    label: str
    traceable: bool  # see _engine/tracing.py
    refits: int = 1  # of each procedure, in a draw
    at_once: int | None = None  # of those, unless they are all made together
    kept: int = 4  # values that a draw gives, for each metric and step
