"""A procedure fitted to a block's own rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._basics.lazy import cached_property
from .._basics.shapes import Predictions
from .._blocks.block import Block
from .._blocks.memory import Remembering
from .._metrics.base import Metric, RowLoss
from .._metrics.scoring import score
from .._metrics.squared import SQUARED_ERROR
from .._procedures.base import Fitter, solved
from .._schemes.held_out import Refit
from .outcome import Outcome, failures


@dataclass(eq=False)
class Model(Remembering):
    """Each part is computed once, for all the methods."""

    fitter: Fitter
    block: Block
    metrics: tuple[Metric, ...]

    @cached_property
    def fits(self) -> Any:
        return solved(self.fitter, self.block)

    @cached_property
    def fitted(self) -> Predictions:
        return self.fits.predict(self.block.rows)

    @cached_property
    def rank(self) -> np.ndarray | None:
        return self.fitter.rank(self.block, self.fits)

    def train(self, metrics: Sequence[Metric]) -> np.ndarray:
        """(M, S, N) apparent values, of some of its metrics."""
        return np.stack([self._apparent[self.metrics.index(metric)] for metric in metrics])

    @cached_property
    def _apparent(self) -> list[np.ndarray]:
        return [self._score(metric) for metric in self.metrics]

    def _score(self, metric: Metric) -> np.ndarray:
        block = self.block
        return score(block.y, self.fitted, block.counts, block.sample.row_weights, metric=metric)

    @property
    def n_failed(self) -> int:
        """A row's loss is NaN only for a failure. Another metric may just be undefined."""
        losses = [metric for metric in self.metrics if isinstance(metric, RowLoss)]
        return failures(self.block, self.train(losses) if losses else self._score(SQUARED_ERROR))

    def refit(self, copies: Block) -> Refit:
        """To a block that was made from this one."""
        fits = solved(self.fitter, copies)
        rank = self.fitter.rank(copies, fits)
        if rank is None or self.rank is None:
            return Refit(fits)
        lower = rank.reshape(len(self.rank), -1) < self.rank[:, None]
        return Refit(fits, int(np.count_nonzero(lower.ravel() & copies.live)))

    def built_on_this_fit(self, outcome: Outcome) -> Outcome:
        """If one random split tuned the fit, no draws show the error that comes of it."""
        return replace(outcome, mcse=np.nan) if self.fitter.traits.random else outcome
