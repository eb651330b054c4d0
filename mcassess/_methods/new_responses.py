"""The error of one fit on new responses at its own X."""

import numpy as np

from .._data.truth import Truth
from .._engine.budget import Blocks, Draws, block_size
from .._engine.run import run
from .._kernels import losses, truth
from .draws import Mean
from .trial import Outcome, Trial


def optimism(trial: Trial, source: Truth | np.ndarray, rows: np.ndarray) -> Outcome:
    """On a truth's responses at those of its `rows`, or on (B, n) given ones."""
    block, setting, fitted = trial.block, trial.block.setting, trial.predicted
    count = trial.plan.resamples.count if isinstance(source, Truth) else len(source)

    def work(draws: Draws) -> np.ndarray:
        if isinstance(source, Truth):
            mean, sigma = (
                np.broadcast_to(a, source.n)[rows, None] for a in (source.fixed_mean(), source.sigma)
            )
            y = truth.responses(
                block.draws("new", draws).keys, mean - block.rows.level, sigma, noise=source._noise
            )
        else:
            y = source[draws.ids].T - block.rows.level
        sums = losses.loss_sum(y, fitted, None, setting.row_weights, block.rows.level, loss=trial.plan.loss)
        return sums / setting.total - trial.train

    estimate = Mean(trial, count)
    run(work, Blocks(count, block_size(setting.n * len(trial.train))), estimate.add, label="New responses")
    return estimate.outcome()
