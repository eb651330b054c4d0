"""Procedures that fit a path of models and then choose among them."""

import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._basics import checks
from .._blocks.block import Block
from .._input.given import GivenRows
from .._linear.criteria import (
    CRITERIA,
    NEED_S2,
    Criteria,
    first_best,
    require_known_variance,
    required_noise_variance,
    residual_squares,
    with_known_variance,
    with_ties,
)
from .._metrics import scoring as losses
from .._schemes.arguments import Folds
from .._schemes.held_out import Omissions, held_out
from .._simulation.tally import mean_and_error
from .base import Fits, Procedure

_BY_FOLDS = ("cv", "cv1se")


class Tuned(Procedure):
    """Subclasses write `path`, and `select` chooses a step of it."""

    adapts = True
    max_size: int | None = None

    def __init__(self, select: str | int | None, folds: Any, rules: tuple[str, ...] = ()) -> None:
        if isinstance(select, numbers.Real):
            select = checks.whole_number("select", select, 0)
        elif select is not None:
            checks.one_of("select", select, (*CRITERIA, *_BY_FOLDS, "validation", *rules))
        self.select = select
        self.folds = list(folds) if isinstance(folds, Iterator) else folds
        self.needs_validation = select == "validation"
        self.random = select in _BY_FOLDS
        self._folds: Folds | None = None
        self._criterion: str | None = None  # `select`, in the form that ranks the models
        self._can_saturate = False
        if isinstance(folds, numbers.Real):
            checks.whole_number("folds", folds, 2)

    def _prepare_path(self, labels: np.ndarray, most_columns: int, rows: GivenRows) -> None:
        """`most_columns` is the width of the largest model that may be chosen."""
        sample = self.sample
        self.width = len(labels)
        self._labels = labels
        self._simplest_first = np.arange(len(labels))
        self.steps = labels if self.select is None else None
        if self.select in _BY_FOLDS:
            self._folds = Folds.of(self.folds, sample, rows)
            self._folds.require_enough(sample)
            self.random = self._folds.is_random(sample)
        if isinstance(self.select, str) and self.select in CRITERIA:
            room = sample.n - sample.intercept
            self._can_saturate = sample.p >= room and most_columns > room - 2
            known = self._can_saturate and sample.sigma2 is not None
            self._criterion = with_known_variance(self.select) if known else self.select

    def check(self, block: Block) -> None:
        if self.select in NEED_S2:
            required_noise_variance(block, f"select={self.select!r}")
        elif self._criterion and self._can_saturate and self._runs_to_saturation(block):
            require_known_variance(self._criterion, self.sample.n)

    def _runs_to_saturation(self, block: Block) -> bool:
        """Whether, with as many columns as rows, its criterion would be drawn to the largest models."""
        return bool(np.isfinite(Criteria.of(block, ()).most_rank).any())

    def path(self, block: Block, tuning: dict[str, np.ndarray]) -> Fits:
        """Every model. An inner fold is handed the `tuning` of the fit that it serves."""
        raise NotImplementedError

    def solve(self, block: Block) -> Fits:
        path = self.path(block, {})
        if self.select is None:
            return path
        badness, margin = self._badness(block, path)
        order = self._simplest_first
        failed = np.isnan(badness).any(0) | np.isnan(path.coef[:, 0]).any(0)
        if margin is None:
            return path.pick(order[first_best(badness[order])], failed)
        return path.pick(order[(badness[order] <= with_ties(badness.min(0)) + margin).argmax(0)], failed)

    def _badness(self, block: Block, path: Fits) -> tuple[np.ndarray, np.ndarray | None]:
        """(S, N), and how far above the least a simpler model may be."""
        allowed = np.ones(path.k.shape, bool)
        for size in (self.max_size, self.select):
            if isinstance(size, int) and path.selected is not None:
                allowed &= path.selected.sum(2) <= size
        if self._folds is not None:
            return self._cross_validate(block, path, self._folds, allowed)
        if self.needs_validation:
            assert block.validation is not None
            rows, y = block.validation
            predicted = path.predict(block, rows)
            badness = losses.loss_sum(y, predicted, None, np.ones(y.shape[1]), rows.level, loss="squared")
        else:
            badness = residual_squares(block, path.coef)
            if self._criterion is not None:
                badness = Criteria.of(block, (self._criterion,)).badness(self._criterion, badness, path.k)
        return np.where(allowed, badness, np.inf), None

    def _cross_validate(
        self, block: Block, path: Fits, folds: Folds, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        def solve(inner: Block, times: int) -> Fits:
            return self.path(inner, {name: value.repeat(times, 1) for name, value in path.tuning.items()})

        labels = folds.labels(block)
        count = folds.count
        predicted = held_out(
            block,
            solve,
            labels,
            Omissions.of_folds(count),
            linear=True,
            values=self.values,
            seconds=self._path_seconds,
        )
        errors = np.where(allowed, block.loss_sum(predicted) / block.totals[1], np.inf)
        if self.select == "cv":
            return errors, None
        every = np.arange(block.size)
        best = predicted.swapaxes(2, 3).reshape(self.width, block.size, -1)[first_best(errors), every]
        weights = self.sample.weights * (
            1 if block.counts is None else block.of_problems(block.counts, every)
        )
        cells = (block.of_problems(labels, every) + count * every[:, None]).ravel()
        total, weight = (
            np.bincount(cells, (weights * values).ravel(), block.size * count).reshape(-1, count)
            for values in ((block.of_problems(block.y, every) - best) ** 2, np.ones_like(best))
        )
        with np.errstate(all="ignore"):
            means = total / weight
        return errors, np.nan_to_num(mean_and_error(means)[1])

    @property
    def _path_seconds(self) -> float:
        return super().seconds

    @property
    def seconds(self) -> float:
        return self._path_seconds * (1 + (0 if self._folds is None else self._folds.count))

    @property
    def alone_seconds(self) -> float:
        return self.seconds - super().seconds
