"""Leave-one-out and K-fold cross-validation."""

import functools
from dataclasses import replace

import numpy as np

from .._basics import tolerances
from .._basics.shapes import Array
from .._blocks.block import Block, Sample
from .._engine.batches import Batch
from .._engine.tracing import any_exception, array_module, at_hand
from .._metrics.base import Metric, WithinFolds
from .._metrics.scoring import score, score_left_out, score_within_folds, score_without_failures
from .._procedures.base import Fitter, Traits
from .._schemes.base import Folds
from .._schemes.folds import single_units
from .._schemes.held_out import Troubles
from .._schemes.splits import Division, Splits, Tests
from .base import Method, needs_two_rows
from .evaluation import Drawn, Draws, Evaluation, Model
from .options import MethodOptions
from .outcome import Findings, Mishaps, Outcome

ALWAYS_KEPT = 20  # held-out predictions of each row
MOST_KEPT = 1 << 24  # or so many in all


def rows_last(array: Array, problems: int) -> np.ndarray:
    """(..., G, n, C B) as (..., N, B, n)."""
    array = at_hand(array).swapaxes(-1, -2)
    return array.reshape(*array.shape[:-3], problems, -1, array.shape[-1])


def failed_folds(block: Block, labels: np.ndarray, failed_rows: np.ndarray) -> int:
    """From (N, n) flags for the rows that could not be predicted."""
    problem, row = np.nonzero(failed_rows & block.live[:, None])
    label = block.by_problem(labels)[problem, row]
    return len(np.unique(problem * (labels.max() + 1) + label))


def _pooled(
    evaluation: Evaluation, copies: Block, folds: Folds, alone: bool, keep: bool = False
) -> list[Drawn]:
    """Each metric on the held-out predictions of all the folds together; and, to `keep`, those."""
    xp = array_module()
    division = folds.divide(copies)
    found = []
    for predicted, troubles in evaluation.held_out(copies, division, alone):
        tests = division.tests(copies, predicted)
        values = [_value(metric, tests, division) for metric in evaluation.metrics]
        failed = 0
        for place, metric in enumerate(evaluation.metrics):
            if any_exception(xp.isnan(values[place]).any(0)):
                values[place], failed_rows = _value_without_failures(metric, tests, division)
                failed_rows = copies.by_problem(failed_rows.any(0))
                failed = max(failed, failed_folds(copies, division.tested_by, failed_rows))
        kept = _by_test(tests, copies.sample.n) if keep else None
        found.append(Drawn(xp.array(values), Mishaps.in_folds(failed, troubles), kept))
    return found


def _value(metric: Metric, tests: Tests, division: Division) -> Array:
    if not isinstance(metric, WithinFolds):
        return score(*tests, metric=metric)
    return score_within_folds(*tests, division.tested_by, metric=metric, n_folds=division.splits.n_fits)


def _value_without_failures(metric: Metric, tests: Tests, division: Division) -> tuple[Array, Array]:
    """With flags for the tests that have no prediction."""
    counts = np.ones(tests.predicted.shape[1:], bool) if tests.counts is None else tests.counts
    if not isinstance(metric, WithinFolds):
        return score_without_failures(*tests._replace(counts=counts), metric=metric)
    failed = np.isnan(tests.predicted) & (counts > 0)
    known = tests._replace(predicted=np.nan_to_num(tests.predicted), counts=counts * ~failed.any(0))
    return _value(metric, known, division), failed


def _by_test(tests: Tests, n: int) -> Array:
    """(R, S, n, B), for one data set."""
    predicted = at_hand(tests.predicted)
    if tests.counts is not None:
        predicted = array_module().where(tests.counts > 0, predicted, np.nan)
    return predicted.reshape(len(predicted), -1, n, predicted.shape[-1]).swapaxes(0, 1)


def _kfold(evaluation: Evaluation) -> list[Findings]:
    sample = evaluation.block.sample
    per_row = evaluation.options.repeats * max(model.fitter.traits.n_steps for model in evaluation.models)
    is_small = per_row <= ALWAYS_KEPT or per_row * sample.n <= MOST_KEPT
    return repeated_folds(evaluation, keep=evaluation.detailed and is_small)


def repeated_folds(evaluation: Evaluation, keep: bool) -> list[Findings]:
    """`kfold`, with its held-out predictions if they are to be kept."""
    random_folds = evaluation.options.folds.is_random(evaluation.block.sample)
    return evaluation.by_kind(lambda traits: random_folds or traits.random, functools.partial(_rounds, keep))


def _rounds(keep: bool, evaluation: Evaluation, random: bool) -> list[Findings]:
    """Where nothing is `random`, one round is exact."""
    folds = evaluation.options.folds
    repeats = evaluation.options.repeats if random else 1
    work = functools.partial(_one_round, repeats == 1, keep)
    kept = evaluation.block.sample.n if keep else Draws.kept
    draws = Draws(work, repeats, "Cross-validation", folds.traceable, refits=folds.count, kept=kept)
    return [
        Findings({"kfold": replace(outcome, reliable=True, mcse=outcome.mcse if random else 0.0)}, mishaps)
        for outcome, mishaps in evaluation.mean_over(draws)
    ]


def round_of(block: Block, batch: Batch) -> Block:
    """Its copies for those rounds, whose keys decide their folds."""
    return block.copies("repeat", batch)


def _one_round(alone: bool, keep: bool, evaluation: Evaluation, batch: Batch) -> list[Drawn]:
    return _pooled(evaluation, round_of(evaluation.block, batch), evaluation.options.folds, alone, keep)


def _has_shortcut(traits: Traits, sample: Sample) -> bool:
    return traits.exact_leverage and sample.units is None


def _loocv(evaluation: Evaluation) -> list[Findings]:
    def compute(alike: Evaluation, has_shortcut: bool) -> list[Findings]:
        return [_by_leverage(alike, model) for model in alike.models] if has_shortcut else _by_refits(alike)

    block = evaluation.block
    return evaluation.by_kind(
        lambda traits: block.counts is None and _has_shortcut(traits, block.sample), compute
    )


def _by_refits(evaluation: Evaluation) -> list[Findings]:
    block = evaluation.block
    found = []
    for model, drawn in zip(
        evaluation.models, _pooled(evaluation, block, single_units(block.sample), alone=True), strict=True
    ):
        outcome = Outcome(evaluation.metrics, drawn.values, np.nan if model.fitter.traits.random else 0.0)
        found.append(Findings({"loocv": outcome}, drawn.mishaps))
    return found


def _by_leverage(evaluation: Evaluation, model: Model) -> Findings:
    """By e/(1 - h), but for the rows whose leverage is too near 1."""
    block = evaluation.block
    leverage = model.fitter.leverage(block, model.fits)
    refitted = leverage > tolerances.HIGH_LEVERAGE
    predicted = model.fitted
    troubles = Troubles()
    if any_exception(refitted.any(1).repeat(block.per_design)):
        count = int(refitted.sum(1).max())
        labels = np.where(refitted, refitted.cumsum(1) - 1, count)[..., None].repeat(block.per_design, 2)
        alone = replace(evaluation, models=(model,))
        ((held, troubles),) = alone.held_out(block, Division(labels, Splits.of_folds(count, spare_labels=1)))
        predicted = np.where(refitted[..., None], held, np.asarray(predicted))
    inflation = 1 / array_module().where(refitted, 1, 1 - leverage)
    weights = block.sample.row_weights
    values = [
        score_left_out(block.y, predicted, inflation, weights, metric=metric) for metric in evaluation.metrics
    ]
    return Findings(
        {"loocv": Outcome(evaluation.metrics, array_module().array(values))},
        Mishaps.in_folds(0, troubles),
    )


def _loocv_refits(fitter: Fitter, options: MethodOptions) -> int:
    return 0 if _has_shortcut(fitter.traits, fitter.sample) else fitter.sample.n_units


METHODS = {
    "loocv": Method(
        _loocv,
        refits=_loocv_refits,
        obstacle=needs_two_rows,
        by_default=lambda fitter, options: _loocv_refits(fitter, options) <= options.resamples.number,
        suits=lambda metric: not isinstance(metric, WithinFolds),
        defined_for="metrics that do not compare the rows of one fold",
        scores_own_fit=False,
    ),
    "kfold": Method(
        _kfold,
        refits=lambda fitter, options: options.folds.count * options.repeats,
        obstacle=lambda fitter, block, options: options.folds.obstacle(block.sample),
        scores_own_fit=False,
        traceable=lambda sample, options: options.folds.traceable,
    ),
}
