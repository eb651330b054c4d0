"""The bootstrap estimates: out-of-bag, optimism-corrected, leave-one-out, .632 and .632+."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._basics.means import jackknife_error, mean_and_error
from .._basics.shapes import Predictions, Responses
from .._blocks.block import Sample
from .._engine.batches import GROUPS, chunks
from .._engine.run import checkpoint
from .._engine.tracing import array_module
from .._metrics.base import Metric, RowLoss
from .._metrics.scoring import paired_loss
from .._metrics.squared import SQUARED_ERROR
from .._schemes.bootstrap import SecondBootstrap
from .base import Method, any_metric, needs_two_rows, row_losses_only
from .cross_validation import rows_last
from .evaluation import Evaluation, Model
from .options import MethodOptions
from .outcome import Findings, Outcome
from .resampling import PassRequest, PassTotals, RowSums, resample

_BY_ROW = ("loo_boot", "boot632", "boot632plus")


def _bootstrap(evaluation: Evaluation) -> list[Findings]:
    names = evaluation.methods
    groups = 0
    if any(name in names for name in _BY_ROW):
        groups = GROUPS if evaluation.detailed else 1
    totals = resample(evaluation, PassRequest("oob" in names or groups > 0, "boot_optimism" in names, groups))
    return [
        Findings(_outcomes(evaluation, model, total), total.mishaps)
        for model, total in zip(evaluation.models, totals, strict=True)
    ]


def _outcomes(evaluation: Evaluation, model: Model, totals: PassTotals) -> dict[str, Outcome]:
    names = evaluation.methods
    outcomes = {}
    if any(name in names for name in ("oob", *_BY_ROW)):
        outcomes["oob"] = totals.oob.outcome(evaluation.metrics)
    if "boot_optimism" in names:
        outcomes["boot_optimism"] = model.built_on_this_fit(totals.corrected.outcome(evaluation.metrics))
    if not any(name in names for name in _BY_ROW):
        return outcomes

    left_out = _LeftOutError.of(evaluation, totals.by_row, outcomes["oob"])
    outcomes["loo_boot"] = left_out.outcome(lambda error: error)
    if "boot632" not in names and "boot632plus" not in names:
        return outcomes

    left_out = left_out.with_others(evaluation.metrics, outcomes["oob"])
    train = model.train(left_out.metrics)
    if "boot632" in names:
        outcome = left_out.outcome(lambda error: _blend(train, error), train=train)
        outcomes["boot632"] = model.built_on_this_fit(outcome)
    if "boot632plus" in names:
        ceiling = array_module().stack([_no_information(model, metric) for metric in left_out.metrics])
        sign = np.array([-1.0 if metric.higher_is_better else 1.0 for metric in left_out.metrics])[
            :, None, None
        ]

        def blend(error: np.ndarray) -> np.ndarray:
            return sign * _blend_plus(sign * train, sign * error, sign * ceiling)

        outcome = left_out.outcome(blend, train=train, no_information=ceiling)
        outcomes["boot632plus"] = model.built_on_this_fit(outcome)
    return outcomes


def _blend(train: np.ndarray, error: np.ndarray) -> np.ndarray:
    return 0.368 * train + 0.632 * error


def _blend_plus(train: np.ndarray, error: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """Efron and Tibshirani's: the more the fit overfits, the more weight the left-out error gets."""
    xp = array_module()
    excess = xp.maximum(xp.minimum(error, ceiling) - train, 0)
    overfit = excess / xp.where(excess > 0, ceiling - train, 1)
    return _blend(train, error) + excess * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)


@dataclass(frozen=True)
class _LeftOutError:
    """The mean over rows of each one's mean loss in the resamples that leave it out."""

    metrics: tuple[Metric, ...]
    value: np.ndarray  # (M, S, N)
    # In a detailed evaluation:
    without_group: np.ndarray | None = None  # (groups, M, S, N), for those that have any resample
    row_loss: np.ndarray | None = None
    reliable: np.ndarray | bool = True

    @classmethod
    def of(cls, evaluation: Evaluation, sums: RowSums, oob: Outcome) -> Self:
        xp = array_module()
        weights = evaluation.block.weights_of()

        def summed(values: np.ndarray) -> np.ndarray:
            return xp.einsum("mspn,pn->msp", values, weights)

        def error(loss: np.ndarray, count: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore"):
                return summed(xp.where(count > 0, loss / count, 0)) / summed((count > 0).astype(float))

        metrics = tuple(metric for metric in evaluation.metrics if isinstance(metric, RowLoss))
        loss = sums.loss.sum(0)
        count = sums.count.sum(0)
        if not evaluation.detailed:
            return cls(metrics, error(loss, count))
        groups = range(min(GROUPS, evaluation.options.resamples.number))
        is_loss = [isinstance(metric, RowLoss) for metric in evaluation.metrics]
        return cls(
            metrics,
            error(loss, count),
            without_group=np.stack(
                [error(loss - sums.loss[group], count - sums.count[group]) for group in groups]
            ),
            row_loss=loss / np.where(count > 0, count, np.nan),
            reliable=np.broadcast_to(oob.reliable, oob.value.shape)[is_loss],
        )

    def with_others(self, metrics: tuple[Metric, ...], oob: Outcome) -> Self:
        """For a metric that suits the .632 pair but is no mean over rows, the out-of-bag value stands in."""
        wanted = tuple(filter(_suits_632, metrics))
        if wanted == self.metrics:
            return self

        def joined(own: Any, others: Any, axis: int = 0) -> Any:
            parts = [
                own.take(self.metrics.index(one), axis)
                if one in self.metrics
                else others.take(metrics.index(one), axis)
                for one in wanted
            ]
            return array_module().stack(parts, axis)

        found = replace(self, metrics=wanted, value=joined(self.value, oob.value))
        if oob.draws is None or self.without_group is None or self.row_loss is None:
            return found
        group = np.arange(oob.draws.shape[-1]) % GROUPS
        without = [mean_and_error(oob.draws[..., group != one])[0] for one in range(len(self.without_group))]
        no_rows = np.broadcast_to(np.nan, (len(metrics), *self.row_loss.shape[1:]))
        return replace(
            found,
            without_group=joined(self.without_group, np.stack(without), 1),
            row_loss=joined(self.row_loss, no_rows),
            reliable=joined(self.reliable, np.broadcast_to(oob.reliable, oob.value.shape)),
        )

    def outcome(self, estimate: Callable[[np.ndarray], np.ndarray], **parts: np.ndarray) -> Outcome:
        """For an `estimate` that is a function of this error."""
        if self.without_group is None or self.row_loss is None:
            return Outcome(self.metrics, estimate(self.value))
        left_out = estimate(self.without_group)
        mcse = jackknife_error(left_out, np.ones(left_out.shape, bool))
        parts |= {"loo_boot": self.value, "row_loss": self.row_loss}
        return Outcome(self.metrics, estimate(self.value), mcse, reliable=self.reliable, parts=parts)


def _suits_632(metric: Metric) -> bool:
    return isinstance(metric, RowLoss) or metric.no_information is not None


def _no_information(model: Model, metric: Metric) -> np.ndarray:
    """(S, N): the mean loss over all pairs of a response and a fitted value, in memory linear in n."""
    block = model.block
    if not isinstance(metric, RowLoss):
        return np.full((len(model.fitted), block.size), metric.no_information)
    if block.counts is None:
        return _over_all_pairs(
            metric, block.y, model.fitted, block.sample.weights / block.sample.total_weight
        )
    fitted = np.asarray(model.fitted)
    by_problem = [
        _over_all_pairs(metric, block.y, fitted[..., [problem]], weights / weights.sum())
        for problem, weights in enumerate(block.weights_of())
    ]
    return np.concatenate(by_problem, -1)


def _over_all_pairs(
    metric: RowLoss, responses: Responses, predicted: Predictions, shares: np.ndarray
) -> np.ndarray:
    _, G, _, C = predicted.shape
    y, fitted = (rows_last(array, G * C)[..., 0, :] for array in (responses, predicted))
    by_formula = metric.over_all_pairs(y, fitted, shares)
    if by_formula is not None:
        return by_formula
    total = np.zeros(fitted.shape[:2])
    responses = np.asarray(responses)
    for rows in chunks(len(shares), fitted.size // 16):
        checkpoint()
        total += paired_loss(responses[:, rows], shares[rows], predicted, shares, metric=metric)
    return total


def _method(suits: Callable[[Metric], bool], scores_own_fit: bool = True) -> Method:
    return Method(
        _bootstrap,
        refits=lambda fitter, options: options.resamples.number,
        obstacle=needs_two_rows,
        suits=suits,
        scores_own_fit=scores_own_fit,
        traceable=lambda sample, options: options.resamples.scheme.traceable,
    )


def _traceable_in_pairs(sample: Sample, options: MethodOptions) -> bool:
    scheme = options.resamples.scheme
    return (
        scheme.traceable and not isinstance(scheme, SecondBootstrap) and options.metrics == (SQUARED_ERROR,)
    )


METHODS = {
    "oob": _method(any_metric, scores_own_fit=False),
    "loo_boot": _method(row_losses_only, scores_own_fit=False),
    "boot_optimism": _method(any_metric),
    "boot632": _method(_suits_632),
    "boot632plus": replace(_method(_suits_632), traceable=_traceable_in_pairs),
}
