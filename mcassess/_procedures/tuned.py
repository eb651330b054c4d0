"""Procedures that fit a path of models and then choose among them."""

import numbers
from typing import Any

import numpy as np

from .._data.block import Block
from .._data.criteria import (
    CRITERIA,
    NEED_S2,
    Criteria,
    first_best,
    required_noise_variance,
    residual_squares,
    with_ties,
)
from .._data.held_out import Omissions, held_out
from .._data.plans import Folds
from .._engine import checks
from .._kernels import losses
from .base import Fits, Procedure

_BY_FOLDS = ("cv", "cv1se")


class Tuned(Procedure):
    adapts = True

    def __init__(self, select: str | int | None, folds: Any, rules: tuple[str, ...] = ()) -> None:
        if isinstance(select, numbers.Real):
            select = checks.whole_number("select", select, 0)
        elif select is not None:
            checks.one_of("select", select, (*CRITERIA, *_BY_FOLDS, "validation", *rules))
        self.select, self.folds = select, folds
        self.needs_validation, self.random = select == "validation", select in _BY_FOLDS
        if isinstance(folds, numbers.Real):
            checks.whole_number("folds", folds, 2)

    def _prepare_path(self, labels: np.ndarray, rows: np.ndarray, n_given: int) -> None:
        self.width, self._labels = len(labels), labels
        self._simplest_first = np.arange(len(labels))
        self.steps = labels if self.select is None else None
        if self.select in _BY_FOLDS:
            self._folds = Folds.of(self.folds, self.setting, rows, n_given)
            self._folds.require_enough(self.setting)

    def check(self, block: Block) -> None:
        if self.select in NEED_S2:
            required_noise_variance(block, f"select={self.select!r}")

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
        if self.select in _BY_FOLDS:
            return self._cross_validate(block, path)
        if self.needs_validation:
            assert block.validation is not None
            rows, y = block.validation
            return losses.loss_sum(
                y, path.predict(block, rows), None, np.ones(y.shape[1]), rows.level, loss="squared"
            ), None
        rss = residual_squares(block, path.coef)
        if isinstance(self.select, int):
            assert path.selected is not None
            return np.where(path.selected.sum(2) <= self.select, rss, np.inf), None
        assert self.select is not None
        return Criteria.of(block, (self.select,)).badness(self.select, rss, path.k), None

    def _cross_validate(self, block: Block, path: Fits) -> tuple[np.ndarray, np.ndarray | None]:
        def solve(inner: Block, times: int) -> Fits:
            return self.path(inner, {name: value.repeat(times, 1) for name, value in path.tuning.items()})

        labels, count = self._folds.labels(block), self._folds.count
        predicted = held_out(
            block,
            solve,
            labels,
            Omissions.of_folds(count),
            linear=True,
            values=self.values,
            seconds=self._path_seconds,
        )
        errors = block.loss_sum(predicted) / block.totals[1]
        if self.select == "cv":
            return errors, None
        every = np.arange(block.size)
        best = predicted.swapaxes(2, 3).reshape(self.width, block.size, -1)[first_best(errors), every]
        weights = self.setting.weights * (
            1 if block.counts is None else block.of_problems(block.counts, every)
        )
        cells = (block.of_problems(labels, every) + count * every[:, None]).ravel()
        total, weight = (
            np.bincount(cells, (weights * values).ravel(), block.size * count).reshape(-1, count)
            for values in ((block.of_problems(block.y, every) - best) ** 2, np.ones_like(best))
        )
        with np.errstate(all="ignore"):
            means, used = total / weight, (weight > 0).sum(1)
            squares = np.nansum((means - np.nansum(means, 1, keepdims=True) / used[:, None]) ** 2, 1)
        return errors, np.sqrt(squares / np.maximum(used - 1, 1) / used)

    @property
    def _path_seconds(self) -> float:
        return super().seconds

    @property
    def seconds(self) -> float:
        return self._path_seconds * (1 + (self._folds.count if self.random else 0))

    @property
    def alone_seconds(self) -> float:
        return self.seconds - super().seconds
