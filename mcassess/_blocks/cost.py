"""What one fit costs, from which block sizes and the choice to compile follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from .._engine.target import RunsOn
from .sample import Sample

_SHARE_FOR_AN_ACCELERATOR = 0.02  # only a long job is worth importing JAX for, to see if it has one


@dataclass(frozen=True)
class Cost:
    """Rough figures for one problem. No result depends on them.

    Attributes:
        seconds: Under NumPy.
        values: The size of its largest array.
        runs_on: By default its blocks are neither padded nor compiled for.
        models: The most that it holds at once.
        alone_seconds: The part of a lone fit that compiling could speed up.
    """

    seconds: float
    values: int
    runs_on: RunsOn = RunsOn.NUMPY
    models: int = 1
    alone_seconds: float = 0.0

    @classmethod
    def of_least_squares(cls, sample: Sample, runs_on: RunsOn = RunsOn.NUMPY, models: int = 1) -> Self:
        """Moments, and then a solve and predictions for each model."""
        n = sample.n
        q = sample.p + 1
        seconds = 1e-9 * (n * (20 + 0.1 * q * q + models * (4 + 0.1 * q)) + models * q**3)
        return cls(seconds, max(n * models, (q + 1) ** 2), runs_on, models)

    @classmethod
    def of_all(cls, costs: Sequence["Cost"]) -> Self:
        """One after another."""
        return cls(
            seconds=sum(cost.seconds for cost in costs),
            values=max(cost.values for cost in costs),
            runs_on=RunsOn.together(cost.runs_on for cost in costs),
            models=max(cost.models for cost in costs),
            alone_seconds=sum(cost.alone_seconds for cost in costs),
        )

    def compilable_seconds(self, refits: int = 0) -> float:
        """What compiling could save of one fit and so many refits."""
        seconds = self.alone_seconds + refits * self.seconds
        return seconds * _SHARE_FOR_AN_ACCELERATOR if self.runs_on is RunsOn.BLAS else seconds
