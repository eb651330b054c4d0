"""Training error, and its corrections by a penalty: Cp, GCV and the covariance penalty."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from .._basics.shapes import Array
from .._blocks.block import Block
from .._engine.batches import Batch
from .._engine.tracing import array_module, at_hand
from .._families.base import draw_responses
from .._families.gaussian import Gaussian
from .._linear.criteria import Criteria
from .._linear.least_squares import least_squares
from .._linear.squares import lack_of_s2, required_noise_variance
from .._metrics.scoring import covariance_sum
from .._metrics.squared import SQUARED_ERROR
from .._procedures.base import Fitter, Traits, solved
from .base import Method, Obstacle
from .evaluation import Drawn, Draws, Evaluation
from .options import MethodOptions
from .outcome import Findings, Mishaps, Outcome, failures


def _apparent(evaluation: Evaluation) -> list[Findings]:
    return [
        Findings(
            {"train": model.built_on_this_fit(Outcome(evaluation.metrics, model.train(evaluation.metrics)))}
        )
        for model in evaluation.models
    ]


def _by_criterion(evaluation: Evaluation, method: str, criterion: str) -> list[Findings]:
    block = evaluation.block
    criteria = Criteria.of(block, (criterion,))
    found = []
    for model in evaluation.models:
        rss = model.train(evaluation.metrics) * block.sample.total_weight
        outcome = Outcome(evaluation.metrics, criteria.value(criterion, rss, model.fits.k))
        found.append(Findings({method: model.built_on_this_fit(outcome)}))
    return found


def _needs_draws(traits: Traits) -> bool:
    """Otherwise the covariance penalty is that of Cp."""
    return traits.adapts or not traits.linear


def _covariance(evaluation: Evaluation) -> list[Findings]:
    def compute(alike: Evaluation, by_draws: bool) -> list[Findings]:
        return _parametric_bootstrap(alike) if by_draws else _by_criterion(alike, "covariance", "cp")

    return evaluation.by_kind(_needs_draws, compute)


def _parametric_bootstrap(evaluation: Evaluation) -> list[Findings]:
    """Twice the covariance of fitted values and responses, with responses drawn about the full model."""
    block = evaluation.block
    mean = at_hand(least_squares(block).predict(block.rows))[0]
    variance = required_noise_variance(block, "covariance").reshape(block.designs, 1, -1)
    sigma = array_module().sqrt(variance / block.sample.weights[:, None])
    fitted = [at_hand(model.fitted) for model in evaluation.models]
    train = [model.train(evaluation.metrics) for model in evaluation.models]
    work = functools.partial(_on_new_responses, _FullModel(mean, sigma), fitted, train)
    means = evaluation.mean_over(
        Draws(work, evaluation.options.resamples.number, "Parametric bootstrap", True)
    )
    return [
        Findings({"covariance": model.built_on_this_fit(outcome)}, mishaps)
        for model, (outcome, mishaps) in zip(evaluation.models, means, strict=True)
    ]


class _FullModel(NamedTuple):
    """(G, n, C) means and standard deviations."""

    mean: Array
    sigma: Array


def _on_new_responses(
    full: _FullModel, fitted: list[Array], train: list[Array], evaluation: Evaluation, batch: Batch
) -> list[Drawn]:
    """Each procedure has its `fitted` values and `train` error from the responses as they are."""
    sample = evaluation.block.sample

    def spread(array: Array) -> Array:
        return array if array.shape[-1] == 1 else array.repeat(batch.padded, -1)

    copies = evaluation.block.copies("covariance", batch)
    means = spread(full.mean)
    copies = copies.with_responses(
        draw_responses(copies.keys, means, spread(full.sigma), family=sample.family)
    )
    found = []
    for model, centre, error in zip(evaluation.models, fitted, train, strict=True):
        refitted = solved(model.fitter, copies).predict(copies.rows)
        sums = covariance_sum(copies.y, refitted, means, spread(centre), sample.row_weights)
        errors = error.repeat(batch.padded, -1) + 2 * sums / sample.total_weight
        found.append(Drawn(errors, Mishaps(failures(copies, sums))))
    return found


def _correction(name: str, compute: Callable, *, counts_parameters: bool, needs_s2: bool) -> Method:
    def obstacle(fitter: Fitter, block: Block, options: MethodOptions) -> Obstacle:
        family = block.sample.family
        if not isinstance(family, Gaussian):
            return ValueError(f'{name} is not defined for family={family.name!r}. Use "kfold" or "oob".')
        if counts_parameters and not fitter.traits.linear:
            return ValueError(
                f"{name} needs a count of parameters, which a model without coefficients, such as Custom, "
                'lacks. Use "covariance"; or, in your own procedure, give Traits(linear=True).'
            )
        return lack_of_s2(block, name) if needs_s2 else None

    def refits(fitter: Fitter, options: MethodOptions) -> int:
        return options.resamples.number if _needs_draws(fitter.traits) and not counts_parameters else 0

    def by_default(fitter: Fitter, options: MethodOptions) -> bool:
        """A count of parameters misses what a search adds."""
        return not (counts_parameters and fitter.traits.adapts)

    return Method(
        compute, refits, obstacle, by_default, lambda metric: metric == SQUARED_ERROR, "squared loss"
    )


def _cp(evaluation: Evaluation) -> list[Findings]:
    return _by_criterion(evaluation, "cp", "cp")


def _gcv(evaluation: Evaluation) -> list[Findings]:
    return _by_criterion(evaluation, "gcv", "gcv")


METHODS = {
    "train": Method(_apparent),
    "cp": _correction("cp", _cp, counts_parameters=True, needs_s2=True),
    "gcv": _correction("gcv", _gcv, counts_parameters=True, needs_s2=False),
    "covariance": _correction("covariance", _covariance, counts_parameters=False, needs_s2=True),
}
