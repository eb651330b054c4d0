"""A procedure on a block, with the options and the work that the methods share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._basics.lazy import cached_property
from .._basics.shapes import Array
from .._blocks.block import Block, Memo, Sample
from .._engine.batches import Batch, Batches, batch_size, shared_out
from .._engine.run import run
from .._engine.target import RunsOn, running_on
from .._input.given import GivenRows
from .._metrics.scoring import Loss
from .._procedures.base import Fits, Procedure
from .._schemes.arguments import Folds, Resamples
from .._schemes.held_out import Omissions, held_out
from .._user_code.functions import UserFunction, example

_MOST_DRAWS_IN_A_REPLICATE = 100  # in one block, so that a few of them are not padded to thousands


@dataclass(frozen=True)
class MethodOptions:
    """The methods' options."""

    resamples: Resamples
    folds: Folds
    repeats: int
    loss: Loss
    level: float

    @classmethod
    def of(
        cls,
        sample: Sample,
        rows: GivenRows,
        *,
        n_resamples: Any = 1000,
        resamples: Any = None,
        folds: Any = 10,
        repeats: Any = 1,
        loss: Any = "squared",
        level: Any = 0.95,
    ) -> Self:
        plan = cls(
            Resamples.of(n_resamples, resamples, rows),
            Folds.of(folds, sample, rows),
            checks.whole_number("repeats", repeats),
            UserFunction("loss", loss).now(example(), example())
            if callable(loss)
            else checks.one_of("loss", loss, ("squared", "absolute")),
            checks.number("level", level, 0, 1),
        )
        if plan.repeats > 1 and plan.folds.given is not None:
            raise ValueError(f"repeats={repeats} would repeat the same given folds. Give folds as a count.")
        return plan


@dataclass
class Outcome:
    """One method's (S, N) values. What else it holds is filled in for a user's own data alone."""

    value: np.ndarray
    mcse: np.ndarray | float = 0.0
    draws: np.ndarray | None = None  # (S, N, B)
    reliable: np.ndarray | bool = True
    interval: tuple[np.ndarray, np.ndarray] | None = None
    parts: dict[str, np.ndarray] = field(default_factory=dict)  # (S, N, ...) each


@dataclass(eq=False)
class Trial(Memo):
    block: Block
    procedure: Procedure
    plan: MethodOptions
    methods: tuple[str, ...]
    detailed: bool  # whether to keep draws and work out Monte Carlo errors
    n_failed: int = 0
    lost_rank: dict[str, int] = field(default_factory=dict)

    @cached_property
    def fits(self) -> Fits:
        with self._backend():
            return self.procedure.solve(self.block)

    @cached_property
    def predicted(self) -> Array:
        return self.fits.predict(self.block)

    @cached_property
    def train(self) -> np.ndarray:
        train = self.block.loss_sum(self.predicted, self.plan.loss) / self.block.sample.total
        self.n_failed += failures(self.block, train)
        return train

    @cached_property
    def rank(self) -> np.ndarray | None:
        return self.procedure.rank(self.block, self.fits)

    def from_one_fit(self, outcome: Outcome) -> Outcome:
        """For an estimate that builds on `fits`. If one random split tuned them, no draws show its error."""
        return replace(outcome, mcse=np.nan) if self.procedure.random else outcome

    def losing_rank(self, inner: Block, fits: Fits) -> int:
        """How many problems of a block made from this one have lower rank than their source."""
        rank = self.procedure.rank(inner, fits)
        if rank is None or self.rank is None:
            return 0
        return int(
            np.count_nonzero((rank.reshape(len(self.rank), -1) < self.rank[:, None]).ravel() & inner.live)
        )

    def count(self, kind: str, failed: int, lost_rank: int = 0) -> None:
        self.n_failed += failed
        self.lost_rank[kind] = self.lost_rank.get(kind, 0) + lost_rank

    def each_draw(
        self, count: int, work: Callable[[Batch], Any], collect: Callable, label: str, refits: int = 1
    ) -> None:
        """Run `count` draws for every problem, each of which is so many `refits`."""
        procedure, problems = self.procedure, self.block.size
        most = 1 << 40 if self.detailed else _MOST_DRAWS_IN_A_REPLICATE
        with self._backend():
            size = batch_size(procedure.values, procedure.seconds, problems * refits, most)
            size = shared_out(size, count, procedure.seconds * problems * refits)
            values = procedure.values * size * problems
            run(work, Batches(count, size), collect, label=label, values=values, remote=True)

    def _backend(self) -> AbstractContextManager:
        return running_on(
            RunsOn.BLAS if self.procedure.suits_numpy and not callable(self.plan.loss) else RunsOn.KERNELS
        )

    def held_out(self, block: Block, labels: np.ndarray, omissions: Omissions) -> tuple[np.ndarray, int]:
        """Predictions from folds of a block made from this one, and how many of their fits lost rank."""
        procedure, lost = self.procedure, []

        def solve(inner: Block, times: int) -> Fits:
            fits = procedure.solve(inner)
            lost.append(self.losing_rank(inner, fits))
            return fits

        with self._backend():
            predicted = held_out(
                block,
                solve,
                labels,
                omissions,
                linear=procedure.linear,
                values=procedure.values,
                seconds=procedure.seconds,
            )
        return predicted, sum(lost)


def failures(block: Block, values: np.ndarray) -> int:
    """How many problems have NaN at any step of these (S, N) values."""
    return int(np.count_nonzero(np.isnan(values).any(0) & block.live))


def by_problem(array: Array, problems: int) -> np.ndarray:
    """(..., G, n, C B) as (..., N, B, n)."""
    array = np.asarray(array).swapaxes(-1, -2)
    return array.reshape(*array.shape[:-3], problems, -1, array.shape[-1])


@dataclass(frozen=True)
class Method:
    compute: Callable[[Trial], Outcome]
    refits: Callable[[Procedure, MethodOptions], int] = lambda procedure, plan: 0
    check: Callable[[Trial], None] = lambda trial: None  # raises ValueError where it is not valid
    by_default: Callable[[Procedure, MethodOptions], bool] = lambda procedure, plan: True
