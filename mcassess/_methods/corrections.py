"""Training error, and its corrections by a penalty: Cp, GCV and the covariance penalty."""

from collections.abc import Callable

import numpy as np

from .._engine.batches import Batch
from .._linear import least_squares
from .._linear.criteria import Criteria, required_noise_variance
from .._metrics import scoring as losses
from .._procedures.base import Procedure
from .._simulation import sampling as truth
from .evaluation import Method, MethodOptions, Outcome, Trial, failures
from .mean import Mean


def _by_criterion(trial: Trial, name: str) -> Outcome:
    rss = trial.train * trial.block.sample.total
    return Outcome(Criteria.of(trial.block, (name,)).value(name, rss, trial.fits.k))


def _covariance(trial: Trial) -> Outcome:
    if not trial.procedure.adapts:
        return _by_criterion(trial, "cp")
    block, sample, fitted = trial.block, trial.block.sample, np.asarray(trial.predicted)
    mean = least_squares.predict(block, least_squares.fit_columns(block, np.ones(sample.p, bool))[0])
    mean = np.asarray(mean)[0]
    sigma = np.sqrt(
        required_noise_variance(block, "covariance").reshape(block.designs, 1, -1) / sample.weights[:, None]
    )

    def spread(array: np.ndarray, draws: Batch) -> np.ndarray:
        return array if array.shape[-1] == 1 else array.repeat(draws.padded, -1)

    def work(draws: Batch) -> tuple[np.ndarray, int]:
        copies, centre = block.draws("covariance", draws), spread(mean, draws)
        copies = copies.with_responses(
            truth.responses(copies.keys, centre, spread(sigma, draws), noise="normal")
        )
        predicted = trial.procedure.solve(copies).predict(copies)
        sums = losses.covariance_sum(copies.y, predicted, centre, spread(fitted, draws), sample.row_weights)
        return trial.train.repeat(draws.padded, 1) + 2 * sums / sample.total, failures(copies, sums)

    def collect(draws: Batch, result: tuple[np.ndarray, int]) -> None:
        estimate.add(draws, result[0])
        trial.count("covariance", result[1])

    estimate = Mean(trial, trial.plan.resamples.count)
    trial.each_draw(trial.plan.resamples.count, work, collect, "Parametric bootstrap")
    return estimate.outcome()


def _check(name: str, counts_parameters: bool, needs_s2: bool) -> Callable[[Trial], None]:
    def check(trial: Trial) -> None:
        if trial.plan.loss != "squared":
            raise ValueError(
                f'{name} is defined for squared loss, not loss={trial.plan.loss!r}. Use "kfold" or "oob".'
            )
        if counts_parameters and not trial.procedure.linear:
            raise ValueError(
                f'{name} needs a count of parameters, which a Custom model lacks. Use "covariance".'
            )
        if needs_s2:
            required_noise_variance(trial.block, name)

    return check


def _unless_searched(procedure: Procedure, plan: MethodOptions) -> bool:
    return not procedure.adapts


METHODS = {
    "train": Method(lambda trial: Outcome(trial.train)),
    "cp": Method(
        lambda trial: _by_criterion(trial, "cp"), check=_check("cp", True, True), by_default=_unless_searched
    ),
    "gcv": Method(
        lambda trial: _by_criterion(trial, "gcv"),
        check=_check("gcv", True, False),
        by_default=_unless_searched,
    ),
    "covariance": Method(
        _covariance,
        lambda procedure, plan: procedure.adapts * plan.resamples.count,
        _check("covariance", False, True),
    ),
}
