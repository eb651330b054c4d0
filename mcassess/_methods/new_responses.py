"""The error of one fit on new responses at its own X."""

import numpy as np

from .._data.sources import Fixed
from .._data.truth import Present
from .._engine.budget import Blocks, Draws, block_size, shared_out
from .._engine.run import run
from .._kernels import losses, truth
from .._kernels.backend import Constant
from .draws import Mean
from .trial import Outcome, Trial

SECONDS_A_RESPONSE = 3e-8  # under NumPy


def optimism(trial: Trial, source: Present | np.ndarray, rows: np.ndarray) -> Outcome:
    """On a truth's responses at those of its `rows`, or on (B, n) given ones."""
    block, setting, fitted = trial.block, trial.block.setting, trial.predicted
    count = trial.plan.resamples.count if isinstance(source, Present) else len(source)

    if isinstance(source, Present):
        assert isinstance(source.source, Fixed)
        mean = Constant(source.source.mean[rows, None] - block.rows.level)
        sigma = Constant(source.sigma[rows, None])

    def work(draws: Draws) -> np.ndarray:
        if isinstance(source, Present):
            y = truth.responses(block.draws("new", draws).keys, mean, sigma, noise=source.noise)
        else:
            y = source[draws.ids].T - block.rows.level
        sums = losses.loss_sum(y, fitted, None, setting.row_weights, block.rows.level, loss=trial.plan.loss)
        return sums / setting.total - trial.train

    estimate = Mean(trial, count)
    size = block_size(setting.n * len(trial.train), passes_over_x=False)
    size = shared_out(size, count, SECONDS_A_RESPONSE * setting.n)
    run(work, Blocks(count, size), estimate.add, label="New responses")
    return trial.from_one_fit(estimate.outcome())
