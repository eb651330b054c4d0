"""The methods' options, checked."""

from dataclasses import dataclass, replace
from typing import Any, Self

from .._basics import checks
from .._blocks.block import Sample
from .._blocks.fits import Cost
from .._engine.target import RunsOn, present_target
from .._input.design import TestSet
from .._input.given import GivenRows
from .._metrics.base import Metric
from .._metrics.catalogue import ChosenMetrics, chosen_metrics
from .._schemes.arguments import Resamples, chosen_folds, chosen_resamples
from .._schemes.base import Folds
from .._schemes.folds import RandomFolds

USUAL_FOLDS = 10


@dataclass(frozen=True)
class MethodOptions:
    """What `assess` and `simulate` take besides the data, the procedures and the methods' names."""

    resamples: Resamples
    folds: Folds
    repeats: int
    scoring: ChosenMetrics
    confidence: float
    test: TestSet | None = None

    @classmethod
    def of(
        cls,
        sample: Sample,
        given: GivenRows,
        metrics: Any = None,
        /,
        *,
        n_resamples: Any = 1000,
        resamples: Any = None,
        folds: Any = USUAL_FOLDS,
        repeats: Any = 1,
        loss: Any = None,
        level: Any = 0.95,
    ) -> Self:
        options = cls(
            chosen_resamples(n_resamples, resamples, given),
            chosen_folds(folds, sample, given),
            checks.whole_number("repeats", repeats),
            chosen_metrics(loss, metrics, sample.family),
            checks.number("level", level, 0, 1),
        )
        if options.repeats > 1 and not options.folds_vary(sample):
            raise ValueError(f"repeats={repeats} would repeat the same given folds. Give folds as a count.")
        return options

    def folds_vary(self, sample: Sample) -> bool:
        return isinstance(self.folds, RandomFolds) or self.folds.is_random(sample)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return self.scoring.metrics

    @property
    def traceable(self) -> bool:
        """Whether every metric can be part of a kernel."""
        allowed = [RunsOn.KERNELS, RunsOn.JAX]
        if present_target().accelerator:
            allowed.append(RunsOn.BLAS)
        return all(metric.runs_on in allowed for metric in self.metrics)

    def without_counts(self) -> Self:
        """For the work on one batch, which should compile nothing for another number of draws."""
        return replace(self, resamples=self.resamples._replace(number=1), repeats=1, test=None)

    def runs_on(self, cost: Cost) -> RunsOn:
        """Where fits of that cost are resampled. A user's JAX loss is best given padded blocks."""
        scored_by_jax = any(metric.runs_on is RunsOn.JAX for metric in self.metrics)
        return RunsOn.together([RunsOn.JAX, cost.runs_on]) if scored_by_jax else cost.runs_on
