"""The optimism of one fit, measured on new responses at its own X."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .._basics.shapes import Responses
from .._blocks.block import Block
from .._engine.batches import Batch, Pace
from .._engine.constant import Constant
from .._engine.draws import each_batch
from .._engine.target import Workload
from .._families.base import Family, draw_responses
from .._metrics.scoring import score
from .evaluation import Evaluation
from .outcome import Findings

_SECONDS_A_RESPONSE = 3e-8  # under NumPy


class NewResponses(Protocol):
    """So many vectors of responses for the rows in use."""

    @property
    def count(self) -> int: ...

    def __call__(self, block: Block, batch: Batch) -> Responses: ...


@dataclass(frozen=True)
class DrawnResponses:
    """From a truth, whose `mean` is (1, n, 1) and whose `sigma` is (n, 1)."""

    count: int
    family: Family
    mean: Constant
    sigma: Constant

    def __call__(self, block: Block, batch: Batch) -> Responses:
        return draw_responses(block.copies("new", batch).keys, self.mean, self.sigma, family=self.family)


@dataclass(frozen=True)
class GivenResponses:
    """The user's, as (count, n)."""

    values: np.ndarray

    @property
    def count(self) -> int:
        return len(self.values)

    def __call__(self, block: Block, batch: Batch) -> Responses:
        return self.values[batch.ids].T[None]


def workload_of(responses: NewResponses, n: int) -> Workload:
    return Workload(_SECONDS_A_RESPONSE * responses.count * n, speedup=5, compile_seconds=0.5)


def optimism_on(responses: NewResponses, evaluation: Evaluation) -> Findings:
    """For one procedure. Nothing is refitted, so the batches are sized for the responses alone."""
    (model,) = evaluation.models
    block = evaluation.block
    metrics = evaluation.metrics
    train = model.train(metrics)

    def work(batch: Batch) -> np.ndarray:
        y = responses(block, batch)
        errors = [score(y, model.fitted, None, block.sample.row_weights, metric=metric) for metric in metrics]
        return np.stack(errors) - train

    mean = evaluation.new_mean(model, responses.count, len(metrics))
    n = block.sample.n
    pace = Pace(n * model.fitter.traits.n_steps, _SECONDS_A_RESPONSE * n, passes_over_x=False, remote=False)
    each_batch(work, responses.count, mean.add, pace, "New responses")
    return Findings({"optimism": model.built_on_this_fit(mean.outcome(metrics))}, model.mishaps)
