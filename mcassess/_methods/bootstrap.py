"""The bootstrap estimates, from one pass over one set of resamples."""

import functools
import weakref
from collections.abc import Callable

import numpy as np

from .._basics.lazy import cached_property
from .._engine.batches import GROUPS, Batch, Batches, batch_size, chunks
from .._engine.run import checkpoint, run
from .._engine.target import RunsOn, present_target, running_on
from .._linear import least_squares
from .._linear import solve as linear
from .._metrics import scoring as losses
from .._procedures import ols_kernels as fused
from .._simulation.tally import jackknife_error
from .cross_validation import require_two_rows
from .evaluation import Method, Outcome, Trial, by_problem, failures
from .mean import Mean

_BY_ROW = {"loo_boot", "boot632", "boot632plus"}


class Pass:
    def __init__(self, trial: Trial) -> None:
        self._trial: Trial = weakref.proxy(trial)  # which remembers this pass
        count = trial.plan.resamples.count
        self._groups = 0 if _BY_ROW.isdisjoint(trial.methods) else GROUPS if trial.detailed else 1
        self.oob = Mean(trial, count)
        self.optimism = Mean(trial, count * ("boot_optimism" in trial.methods))
        shape = self._groups, *trial.train.shape, trial.block.sample.n
        self._row_loss, self._row_count = np.zeros(shape), np.zeros(shape, np.int32)
        self._group_seen = np.arange(self._groups) < count
        trial.count("bootstrap", 0)
        procedure = trial.procedure
        tile = present_target().tile_size(procedure.values)
        alone = trial.block.size == 1 and trial.plan.resamples.given is None and not self._groups
        narrow = procedure.fixed_columns is not None and procedure.most_columns < linear.SWEEP_LIMIT
        if alone and present_target().compiled and tile and narrow and not callable(trial.plan.loss):
            size = batch_size(procedure.values, procedure.seconds)
            work = functools.partial(_fused, trial, tile)
            run(work, Batches(count, size), self._collect, label="Bootstrap", remote=True)
        else:
            trial.each_draw(
                count, functools.partial(_general, trial, self._groups), self._collect, "Bootstrap"
            )

    def _collect(self, draws: Batch, found: dict) -> None:
        trial = self._trial
        trial.count("bootstrap", found["failed"], found["lost_rank"])
        self.oob.add(draws, found["oob"])
        if "optimism" in found:
            self.optimism.add(draws, trial.train.repeat(draws.padded, 1) + found["optimism"])
        if self._groups:
            for whole, name in ((self._row_loss, "row_loss"), (self._row_count, "row_count")):
                part = found[name].transpose(4, 0, 1, 3, 2).reshape(-1, *whole.shape[1:])
                first = draws.start % self._groups
                fitting = min(len(part), self._groups - first)
                whole[first : first + fitting] += part[:fitting]
                whole[: len(part) - fitting] += part[fitting:]

    @cached_property
    def _errors_by_row(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The leave-one-out bootstrap error; for a user's data, also less each group, and its parts."""
        weights, loss, count = (
            self._trial.block.sample.weights,
            self._row_loss.sum(0),
            self._row_count.sum(0),
        )

        def error(loss: np.ndarray, count: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore"):
                return np.where(count > 0, loss / count, 0) @ weights / ((count > 0) @ weights)

        whole = error(loss, count)
        if not self._trial.detailed:
            return whole[None], {}
        left_out = (error(loss - a, count - b) for a, b in zip(self._row_loss, self._row_count, strict=True))
        parts = {"loo_boot": whole, "row_loss": loss / np.where(count > 0, count, np.nan)}
        return np.stack([whole, *left_out]), parts

    def by_row(self, estimate: Callable[[np.ndarray], np.ndarray], **parts: np.ndarray) -> Outcome:
        """An `estimate` that is a function of the leave-one-out bootstrap error."""
        errors, shared = self._errors_by_row
        values = estimate(errors)
        if not self._trial.detailed:
            return Outcome(values[0])
        mcse = jackknife_error(values[1:], self._group_seen[:, None, None])
        return Outcome(values[0], mcse, reliable=self.oob.reliable(), parts=parts | shared)


def _general(trial: Trial, groups: int, draws: Batch) -> dict:
    block = trial.plan.resamples.of_block(trial.block, draws)
    fits = trial.procedure.solve(block)
    found = losses.resample_losses(
        *(
            block.y,
            fits.predict(block),
            block.counts,
            block.sample.row_weights,
            block.rows.level,
            draws.live,
        ),
        loss=trial.plan.loss,
        optimism="boot_optimism" in trial.methods,
        groups=groups,
    )
    failed = failures(block, found.pop("out"))
    return found | {"failed": failed, "lost_rank": trial.losing_rank(block, fits)}


def _fused(trial: Trial, tile: int, draws: Batch) -> dict:
    """Least squares on one data set. The few resamples that may have lost rank go the general way."""
    block, sample = trial.block, trial.block.sample
    assert trial.procedure.fixed_columns is not None
    found = fused.bootstrap_least_squares(
        trial.plan.resamples.keys(block, draws),
        draws.count,
        *(
            sample.units,
            block.rows.centred,
            least_squares.basis(block, trial.procedure.fixed_columns).transform,
        ),
        *(block.y, sample.row_weights, block.rows.level),
        n_units=sample.n_units,
        loss=trial.plan.loss,
        optimism="boot_optimism" in trial.methods,
        tile=tile,
    )
    unsafe, counts = np.flatnonzero(~found.pop("safe") & draws.live), {"failed": 0, "lost_rank": 0}
    found = {
        name: values.copy() if len(unsafe) else values for name, values in found.items() if name != "out"
    }
    for part in chunks(len(unsafe), trial.procedure.values):
        with running_on(RunsOn.NUMPY):
            exact = _general(trial, 0, Batch.of(draws.start + unsafe[part]))
        counts = {name: count + exact[name] for name, count in counts.items()}
        for name, values in found.items():
            values[:, unsafe[part]] = exact[name]
    return found | counts


def _no_information(trial: Trial) -> np.ndarray:
    """The mean loss over all pairs of a response and a fitted value, in memory linear in n."""
    block, loss = trial.block, trial.plan.loss
    weights = block.sample.weights / block.sample.total
    if callable(loss):
        total, y = np.zeros(trial.train.shape), np.asarray(block.y)
        for rows in chunks(len(weights), trial.train.size * len(weights) // 16):
            checkpoint()
            total += losses.paired_loss(
                y[:, rows], trial.predicted, weights[rows], weights, block.rows.level, loss=loss
            )
        return total
    y, fitted = np.broadcast_arrays(
        *(by_problem(a, block.size)[..., 0, :] for a in (block.y, trial.predicted))
    )
    if loss == "squared":
        centre = (fitted @ weights)[..., None]
        return ((y - centre) ** 2 + (fitted - centre) ** 2) @ weights
    # E|Y - F| integrates the chance that a point lies between the two.
    points = np.concatenate([y, fitted], -1)
    order = points.argsort(-1)
    below_y, below_fitted = (
        np.concatenate([a, b])[order].cumsum(-1) for a, b in ((weights, 0 * weights), (0 * weights, weights))
    )
    between = below_y + below_fitted - 2 * below_y * below_fitted
    return (between[..., :-1] * np.diff(np.take_along_axis(points, order, -1))).sum(-1)


def _shared(trial: Trial) -> Pass:
    return trial.remember("bootstrap", lambda: Pass(trial))


def _boot632(trial: Trial) -> Outcome:
    return _shared(trial).by_row(lambda error: 0.368 * trial.train + 0.632 * error, train=trial.train)


def _boot632plus(trial: Trial) -> Outcome:
    train, ceiling = trial.train, _no_information(trial)

    def estimate(error: np.ndarray) -> np.ndarray:
        excess = np.maximum(np.minimum(error, ceiling) - train, 0)
        overfit = excess / np.where(excess > 0, ceiling - train, 1)
        return 0.368 * train + 0.632 * error + excess * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)

    return _shared(trial).by_row(estimate, train=train, no_information=ceiling)


_COMPUTE: dict[str, Callable[[Trial], Outcome]] = {
    "oob": lambda trial: _shared(trial).oob.outcome(),
    "loo_boot": lambda trial: _shared(trial).by_row(lambda error: error),
    "boot_optimism": lambda trial: _shared(trial).optimism.outcome(),
    "boot632": _boot632,
    "boot632plus": _boot632plus,
}
METHODS = {
    name: Method(compute, lambda procedure, plan: plan.resamples.count, require_two_rows)
    for name, compute in _COMPUTE.items()
}
