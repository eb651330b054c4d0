"""The error of one fit on new responses at its own X."""

import numpy as np

from .._engine.batches import Batch, Batches, batch_size, shared_out
from .._engine.constant import Constant
from .._engine.run import run
from .._methods.evaluation import Outcome, Trial
from .._methods.mean import Mean
from .._metrics import scoring as losses
from . import sampling as truth
from .sources import Fixed
from .truth import Present

SECONDS_A_RESPONSE = 3e-8  # under NumPy


def optimism(trial: Trial, source: Present | np.ndarray, rows: np.ndarray) -> Outcome:
    """On a truth's responses at those of its `rows`, or on (B, n) given ones."""
    block, sample, fitted = trial.block, trial.block.sample, trial.predicted
    count = trial.plan.resamples.count if isinstance(source, Present) else len(source)

    if isinstance(source, Present):
        assert isinstance(source.source, Fixed)
        mean = Constant(source.source.mean[rows, None] - block.rows.level)
        sigma = Constant(source.sigma[rows, None])

    def work(draws: Batch) -> np.ndarray:
        if isinstance(source, Present):
            y = truth.responses(block.draws("new", draws).keys, mean, sigma, noise=source.noise)
        else:
            y = source[draws.ids].T - block.rows.level
        sums = losses.loss_sum(y, fitted, None, sample.row_weights, block.rows.level, loss=trial.plan.loss)
        return sums / sample.total - trial.train

    estimate = Mean(trial, count)
    size = batch_size(sample.n * len(trial.train), passes_over_x=False)
    size = shared_out(size, count, SECONDS_A_RESPONSE * sample.n)
    run(work, Batches(count, size), estimate.add, label="New responses")
    return trial.from_one_fit(estimate.outcome())
