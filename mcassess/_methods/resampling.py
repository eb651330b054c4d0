"""One pass over the resamples, which all the bootstrap methods share."""

import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, cast

import numpy as np

from .._engine.batches import Batch, chunks
from .._engine.target import RunsOn, running_on
from .._metrics.scoring import ResampleScores, score_resamples
from .._procedures.fused import BootstrapRequest, FusedBootstrap
from .base import row_losses_only
from .evaluation import Evaluation, Model
from .outcome import Mean, Mishaps, failures


class PassRequest(NamedTuple):
    """What the methods need of the pass, besides the out-of-bag scores."""

    optimism: bool
    groups: int  # in which row losses are summed: 0 for none, 1 for the sums alone, or the jackknife's


class _Scored(NamedTuple):
    """One procedure's scores in a batch of resamples."""

    by_metric: list[ResampleScores]
    mishaps: Mishaps


@dataclass
class RowSums:
    """(groups, M, S, N, n) sums of each row's loss over the resamples that left it out, and their number."""

    loss: np.ndarray
    count: np.ndarray

    def add(self, batch: Batch, by_metric: list[ResampleScores]) -> None:
        groups = len(self.loss)
        for place, scores in enumerate(by_metric):
            for whole, part in ((self.loss, scores.row_loss), (self.count, scores.row_count)):
                part = np.asarray(part).transpose(4, 0, 1, 3, 2).reshape(-1, *whole.shape[2:])
                # The batch's first draw may belong to any group, and the groups wrap round.
                first = batch.start % groups
                fitting = min(len(part), groups - first)
                whole[first : first + fitting, place] += part[:fitting]
                whole[: len(part) - fitting, place] += part[fitting:]


@dataclass
class PassTotals:
    """What the pass has gathered for one procedure."""

    train: np.ndarray
    oob: Mean
    corrected: Mean  # the apparent value plus the optimism
    by_row: RowSums
    mishaps: Mishaps = field(default_factory=Mishaps)

    @classmethod
    def empty(cls, evaluation: Evaluation, model: Model, request: PassRequest) -> Self:
        count = evaluation.options.resamples.number
        M = len(evaluation.metrics)
        n_losses = sum(map(row_losses_only, evaluation.metrics))
        train = model.train(evaluation.metrics)
        shape = request.groups, n_losses, *train.shape[1:], evaluation.block.sample.n
        return cls(
            train=train,
            oob=evaluation.new_mean(model, count, M),
            corrected=evaluation.new_mean(model, count if request.optimism else 0, M),
            by_row=RowSums(np.zeros(shape), np.zeros(shape, np.int32)),
        )

    def add(self, batch: Batch, scored: _Scored) -> None:
        by_metric = scored.by_metric
        self.mishaps += scored.mishaps
        self.oob.add(batch, np.stack([scores.oob for scores in by_metric]))
        if by_metric[0].optimism is not None:
            optimism = np.array([scores.optimism for scores in by_metric])
            self.corrected.add(batch, self.train.repeat(batch.padded, -1) + optimism)
        self.by_row.add(batch, [scores for scores in by_metric if scores.row_loss is not None])


def resample(evaluation: Evaluation, request: PassRequest) -> list[PassTotals]:
    totals = [PassTotals.empty(evaluation, model, request) for model in evaluation.models]
    fused = _fused_routes(evaluation, request)

    def work(batch: Batch) -> list[_Scored]:
        if fused is None:
            return _general(evaluation, request, batch)
        pairs = zip(evaluation.models, fused, strict=True)
        return [_fused(replace(evaluation, models=(model,)), request, route, batch) for model, route in pairs]

    def collect(batch: Batch, by_model: list[_Scored]) -> None:
        for total, scored in zip(totals, by_model, strict=True):
            total.add(batch, scored)

    evaluation.each_batch(evaluation.options.resamples.number, work, collect, "Bootstrap")
    return totals


def _fused_routes(evaluation: Evaluation, request: PassRequest) -> list[FusedBootstrap] | None:
    """Each procedure's own kernel, if they all offer one."""
    if request.groups:
        return None
    asked = BootstrapRequest(evaluation.options.resamples.scheme, evaluation.metrics, request.optimism)
    offers = [model.fitter.fused_bootstrap(evaluation.block, asked) for model in evaluation.models]
    return None if None in offers else cast(list[FusedBootstrap], offers)


def _general(evaluation: Evaluation, request: PassRequest, batch: Batch) -> list[_Scored]:
    block = evaluation.options.resamples.scheme.resampled(evaluation.block, batch)
    found = []
    for model in evaluation.models:
        fits, lost_rank = model.refit(block)
        arrays = block.y, fits.predict(block.rows), block.counts, block.sample.row_weights, batch.live
        by_metric = [
            score_resamples(*arrays, metric=metric, optimism=request.optimism, groups=request.groups)
            for metric in evaluation.metrics
        ]
        failed = failures(block, np.stack([scores.checksum for scores in by_metric]))
        found.append(_Scored(by_metric, Mishaps(failed, lost_rank_in_resamples=lost_rank)))
    return found


def _fused(evaluation: Evaluation, request: PassRequest, route: FusedBootstrap, batch: Batch) -> _Scored:
    """For an evaluation of one procedure. The few resamples that its kernel doubts go the general way."""
    by_metric, safe = route(batch)
    unsafe = np.flatnonzero(~safe & batch.live)
    mishaps = Mishaps()
    if len(unsafe):
        by_metric = copy.deepcopy(by_metric)  # a kernel's results cannot be written to
    for part in chunks(len(unsafe), evaluation.cost.values):
        with running_on(RunsOn.NUMPY):  # since their number varies
            (exact,) = _general(evaluation, request, Batch.of(batch.start + unsafe[part]))
        mishaps += exact.mishaps
        for scores, again in zip(by_metric, exact.by_metric, strict=True):
            scores.oob[:, unsafe[part]] = again.oob
            if scores.optimism is not None:
                scores.optimism[:, unsafe[part]] = again.optimism
    return _Scored(by_metric, mishaps)
