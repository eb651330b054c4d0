"""Leave-one-out and K-fold cross-validation."""

from dataclasses import replace

import numpy as np

from .._blocks.block import Block
from .._engine.batches import Batch
from .._linear.least_squares import HIGH_LEVERAGE
from .._metrics import scoring as losses
from .._procedures.base import Procedure
from .._schemes.held_out import Omissions
from .evaluation import Method, MethodOptions, Outcome, Trial, by_problem
from .mean import Mean


def row_losses(trial: Trial, block: Block, predicted: np.ndarray) -> np.ndarray:
    """(S, the block's problems, each one's predictions of a row, n)."""
    y = block.repeat(block.y, predicted.shape[3] // block.keys.shape[1])
    values = losses.row_losses(y, predicted, block.rows.level, loss=trial.plan.loss)
    return np.ascontiguousarray(by_problem(values, block.size))


def failed_folds(block: Block, labels: np.ndarray, values: np.ndarray) -> int:
    problem, row = np.nonzero(np.isnan(values).any(0) & block.live[:, None])
    return len(np.unique(problem * labels.shape[1] + by_problem(labels, block.size)[problem, 0, row]))


def _pooled(trial: Trial, block: Block, labels: np.ndarray, count: int) -> tuple[np.ndarray, int, int]:
    """The mean loss over the rows that could be predicted; and the folds that failed, or lost rank."""
    predicted, lost_rank = trial.held_out(block, labels, Omissions.of_folds(count))
    sample, failed = block.sample, 0
    pooled = block.loss_sum(predicted, trial.plan.loss) / sample.total
    if np.isnan(pooled).any():
        values = row_losses(trial, block, predicted)[:, :, 0]
        with np.errstate(invalid="ignore"):
            pooled = np.nansum(values * sample.weights, 2) / (~np.isnan(values) @ sample.weights)
        failed = failed_folds(block, labels, values)
    return pooled, failed, lost_rank


def _kfold(trial: Trial) -> Outcome:
    plan, block = trial.plan, trial.block
    random = plan.folds.is_random(block.sample) or trial.procedure.random
    repeats = plan.repeats if random else 1

    def work(draws: Batch) -> tuple[np.ndarray, int, int]:
        copies = block.draws("repeat", draws)
        return _pooled(trial, copies, plan.folds.labels(copies), plan.folds.count)

    def collect(draws: Batch, result: tuple[np.ndarray, int, int]) -> None:
        estimate.add(draws, result[0])
        trial.count("kfold", *result[1:])

    estimate = Mean(trial, repeats)
    if repeats == 1:
        collect(Batch.single(), work(Batch.single()))
    else:
        trial.each_draw(repeats, work, collect, "Cross-validation", plan.folds.count)
    outcome = replace(estimate.outcome(), reliable=True)
    return outcome if random else replace(outcome, mcse=0.0)


def _by_shortcut(procedure: Procedure) -> bool:
    return procedure.shortcut and procedure.sample.units is None


def _loocv(trial: Trial) -> Outcome:
    block, sample = trial.block, trial.block.sample
    shape = block.designs, sample.n, block.keys.shape[1]
    if not _by_shortcut(trial.procedure):
        units = np.arange(sample.n) if sample.units is None else sample.units
        value, *counts = _pooled(trial, block, np.broadcast_to(units[:, None], shape), sample.n_units)
        trial.count("loocv", *counts)
        return Outcome(value, np.nan if trial.procedure.random else 0.0)
    leverage = trial.procedure.leverage(block, trial.fits)
    refit, predicted = leverage > HIGH_LEVERAGE, trial.predicted
    if refit.any():
        labels = np.where(refit, refit.cumsum(1) - 1, -1)
        omissions = Omissions.of_folds(int(labels.max()) + 1)
        held, lost_rank = trial.held_out(block, np.broadcast_to(labels[..., None], shape), omissions)
        predicted = np.where(refit[..., None], held, np.asarray(predicted))
        trial.count("loocv", 0, lost_rank)
    inflation = 1 / np.where(refit, 1, 1 - leverage)
    return Outcome(
        losses.left_out_loss(
            block.y, predicted, inflation, sample.row_weights, block.rows.level, loss=trial.plan.loss
        )
    )


def _loocv_refits(procedure: Procedure, plan: MethodOptions) -> int:
    return 0 if _by_shortcut(procedure) else procedure.sample.n_units


def require_two_rows(trial: Trial) -> None:
    if trial.block.sample.n < 2:
        raise ValueError("There is 1 row, so none can be left out. Give at least two.")


METHODS = {
    "loocv": Method(
        _loocv,
        _loocv_refits,
        require_two_rows,
        lambda procedure, plan: _loocv_refits(procedure, plan) <= plan.resamples.count,
    ),
    "kfold": Method(
        _kfold,
        lambda procedure, plan: plan.folds.count * plan.repeats,
        lambda trial: trial.plan.folds.require_enough(trial.block.sample),
    ),
}
