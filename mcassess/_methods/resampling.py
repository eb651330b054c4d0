"""One pass over the resamples, which all the bootstrap methods share."""

import functools
import operator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from .._basics.shapes import Array
from .._engine.batches import Batch
from .._engine.results import Sum, Summed
from .._engine.tracing import array_module
from .._metrics.resamples import Resampled, Wanted, left_out_sums, score_resamples
from .base import row_losses_only
from .evaluation import Draws, Evaluation, Model
from .outcome import Mean, Mishaps, failures


class PassRequest(NamedTuple):
    """What the methods need of the pass."""

    oob: bool
    optimism: bool
    groups: int  # in which row losses are summed: 0 for none, 1 for the sums alone, or the jackknife's


class _Scored(NamedTuple):
    """One procedure's (M, S, N B) scores in a batch of resamples."""

    oob: Array | None
    optimism: Array | None
    by_row: list  # the `left_out_sums` of each metric that is a row's loss
    mishaps: Mishaps


@dataclass
class RowSums:
    """(groups, M, S, N, n) sums of each row's loss over the resamples that left it out, and their number."""

    loss: Array
    count: Array

    def add(self, batch: Batch, by_metric: list[Sum]) -> None:
        # Each is (2, groups, S, N, n).
        parts = [
            one.value.transpose(0, 5, 1, 2, 4, 3).reshape(2, -1, *self.loss.shape[2:]) for one in by_metric
        ]
        if len(self.loss) == 1 and parts:  # as in a simulation, which may be traced
            loss, count = array_module().stack(parts, 2)
            self.loss = self.loss + loss
            self.count = self.count + count
            return
        for metric, (loss, count) in enumerate(parts):
            for place, group in enumerate(batch.groups):
                self.loss[group, metric] += loss[place]
                self.count[group, metric] += count[place].astype(np.int32)


@dataclass
class PassTotals:
    """What the pass has gathered for one procedure."""

    train: np.ndarray | None  # for the optimism
    oob: Mean
    corrected: Mean  # the apparent value plus the optimism
    by_row: RowSums
    mishaps: Mishaps = field(default_factory=Mishaps)

    @classmethod
    def empty(cls, evaluation: Evaluation, model: Model, request: PassRequest) -> Self:
        count = evaluation.options.resamples.number
        M = len(evaluation.metrics)
        n_losses = sum(map(row_losses_only, evaluation.metrics))
        block = evaluation.block
        shape = request.groups, n_losses, model.fitter.traits.n_steps, block.size, block.sample.n
        return cls(
            train=model.train(evaluation.metrics) if request.optimism else None,
            oob=evaluation.new_mean(model, count if request.oob else 0, M),
            corrected=evaluation.new_mean(model, count if request.optimism else 0, M),
            by_row=RowSums(np.zeros(shape), np.zeros(shape, np.int32)),
        )

    def add(self, batch: Batch, scored: _Scored) -> None:
        self.mishaps += scored.mishaps
        if scored.oob is not None:
            self.oob.add(batch, scored.oob)
        if self.train is not None:
            self.corrected.add(batch, self.train.repeat(batch.count, -1) + scored.optimism)
        self.by_row.add(batch, scored.by_row)


def resample(evaluation: Evaluation, request: PassRequest) -> list[PassTotals]:
    totals = [PassTotals.empty(evaluation, model, request) for model in evaluation.models]

    def collect(batch: Batch, by_model: list[_Scored]) -> None:
        for total, scored in zip(totals, by_model, strict=True):
            total.add(batch, scored)

    scheme, count = evaluation.options.resamples
    evaluation.each_batch(
        Draws(functools.partial(_score, request), count, "Bootstrap", scheme.traceable), collect
    )
    return totals


def _score(request: PassRequest, evaluation: Evaluation, batch: Batch) -> list[_Scored]:
    xp = array_module()
    block = evaluation.options.resamples.scheme.resampled(evaluation.block, batch)
    if not request.optimism:
        block = block.scored_on(functools.partial(operator.eq, block.counts, 0))
    whole = evaluation.block.counts
    if whole is not None:
        whole = evaluation.block.repeat(whole, batch.padded)
    wanted = Wanted(request.oob, request.optimism, by_row=request.groups > 0)
    membership = batch.membership if request.groups > 1 else np.ones((batch.padded, 1), bool)

    def summed(row_loss: Array) -> Summed:
        return Summed(lambda counted: left_out_sums(row_loss, block.counts, membership & counted[:, None]))

    found = []
    for model in evaluation.models:
        fits, troubles = model.refit(block)
        resampled = Resampled(
            block.y,
            fits.linear_predictor(block.rows, block.sample.family),
            block.counts,
            whole,
            block.sample.row_weights,
        )
        by_metric = score_resamples(resampled, evaluation.metrics, wanted)
        failed = failures(block, xp.stack([scores.checksum for scores in by_metric]))
        found.append(
            _Scored(
                oob=xp.stack([scores.oob for scores in by_metric]) if request.oob else None,
                optimism=xp.stack([scores.optimism for scores in by_metric]) if request.optimism else None,
                by_row=[summed(scores.row_loss) for scores in by_metric if scores.row_loss is not None],
                mishaps=Mishaps(
                    failed, lost_rank_in_resamples=troubles.lost_rank, separated=troubles.separated
                ),
            )
        )
    return found
