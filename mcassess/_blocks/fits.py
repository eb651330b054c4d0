"""What a procedure makes of a block, and at what cost."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from .._basics.shapes import Predictions
from .._engine.target import RunsOn, Workload
from .._families.base import Family, link_of
from .._families.gaussian import Gaussian
from .block import Rows, Sample


class Fits(ABC):
    """What `Fitter.solve` returns: S models for each of a block's N problems.

    S is 1 unless the procedure gives a whole path. For models with coefficients, use `LinearFits`. For
    others, subclass this and write `predict`.
    """

    @abstractmethod
    def predict(self, rows: Rows) -> Predictions:
        """(S, G, t, C) on the response's scale, and NaN for a fit that failed.

        The rows have the block's G designs, or else one that all its problems share: then G is 1 and C is N.
        """

    def linear_predictor(self, rows: Rows, family: Family) -> Predictions:
        """The same on the scale of the link, on which all scoring is done."""
        predicted = self.predict(rows)
        return predicted if isinstance(family, Gaussian) else link_of(predicted, family=family)

    def on_host(self) -> Self:
        """The same with nothing on a device, to be kept in a result."""
        return self

    @property
    def params(self) -> Any:
        """What `Fit.params` shows of the first model."""
        return None


# Work for BLAS gains nothing on a CPU. A long job is still worth starting JAX for, to see if it has more.
_HOPED_FOR_SPEEDUP = 1.2
_IN_STEPS = 2  # times as long to compile, where each step is a kernel of its own


@dataclass(frozen=True)
class Cost:
    """What one fit costs, as a `Fitter` states it in `cost`.

    The figures are rough. They choose the back end and the batches, but change no result.

    Attributes:
        seconds: For one problem, under NumPy.
        values: The size of its largest array.
        runs_on: A `RunsOn`. By default its blocks are neither padded nor compiled for.
        models: The most that it holds at once.
        alone_seconds: The part of a lone fit that compiling could speed up.
        speedup: Of a refit, once it is compiled.
        compile_seconds: For refits of one shape.
    """

    seconds: float
    values: int
    runs_on: RunsOn = RunsOn.NUMPY
    models: int = 1
    alone_seconds: float = 0.0
    speedup: float = 3.0
    compile_seconds: float = 0.5

    @classmethod
    def of_least_squares(cls, sample: Sample, runs_on: RunsOn = RunsOn.NUMPY, models: int = 1) -> Self:
        """Moments, and then a solve and predictions for each model."""
        n = sample.n
        q = sample.p + 1
        out_of_cache = 1 + min(n, 100_000) / 30_000
        products = 1e-9 * 0.045 * n * q * q
        by_row = 1e-9 * n * (13 + models * (4 + 0.05 * q)) * out_of_cache
        solving = 1e-9 * (6 + 0.1 * q) * q * q * (2 * models - 1)
        of_blas = cls(
            products, max(n * models, (q + 1) ** 2), runs_on, models, speedup=1.1, compile_seconds=0
        )
        of_rows = of_blas.plus(by_row, speedup=5 / out_of_cache**0.7, compile_seconds=0.1)
        return of_rows.plus(solving, speedup=3, compile_seconds=0.02 * min(q, 25))

    def plus(self, seconds: float, speedup: float, compile_seconds: float) -> Self:
        """With some more work in each fit."""
        whole = Workload.of_all([self._one_fit, Workload(seconds, speedup, compile_seconds)])
        return replace(
            self, seconds=whole.seconds, speedup=whole.speedup, compile_seconds=whole.compile_seconds
        )

    @property
    def _one_fit(self) -> Workload:
        return Workload(self.seconds, self.speedup, self.compile_seconds)

    @classmethod
    def of_all(cls, costs: Sequence[Cost]) -> Self:
        """One after another."""
        whole = Workload.of_all([cost._one_fit for cost in costs])
        return cls(
            seconds=whole.seconds,
            values=max(cost.values for cost in costs),
            runs_on=RunsOn.together(cost.runs_on for cost in costs),
            models=max(cost.models for cost in costs),
            alone_seconds=sum(cost.alone_seconds for cost in costs),
            speedup=whole.speedup,
            compile_seconds=whole.compile_seconds,
        )

    @property
    def alone(self) -> Workload:
        """Of a fit to the data themselves."""
        return self.workload(self.alone_seconds, _IN_STEPS * self.compile_seconds, threaded=False)

    def workload(self, seconds: float, compile_seconds: float, threaded: bool = True) -> Workload:
        """Of a job that is mostly such fits."""
        if self.runs_on is RunsOn.BLAS:
            return Workload(seconds, _HOPED_FOR_SPEEDUP, 0, threaded)
        return Workload(seconds, self.speedup, compile_seconds, threaded)
