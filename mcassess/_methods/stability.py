"""The coefficients and terms that a procedure gives in each resample."""

from typing import NamedTuple

import numpy as np

from .._engine.batches import Batch
from .._search import bitsets
from .evaluation import Evaluation


class Refits(NamedTuple):
    """A row for each resample."""

    coefs: np.ndarray  # (B, q) for the columns as given; NaN where the fit failed
    codes: np.ndarray | None  # (B, W) the terms, if it selects
    lost_rank: int


def refits_in_resamples(evaluation: Evaluation) -> Refits:
    """For one procedure, with one set of coefficients, on one data set."""
    (model,) = evaluation.models
    scheme, count = evaluation.options.resamples
    parts: list[Refits] = []

    def work(batch: Batch) -> Refits:
        block = scheme.resampled(evaluation.block, batch)
        fits, lost_rank = model.refit(block)
        coefs = fits.coef_as_given(block.sample, block.rows.origin)[0, : batch.count]
        codes = None if fits.selected is None else bitsets.pack(fits.selected[0, : batch.count])
        return Refits(coefs, codes, lost_rank)

    evaluation.each_batch(count, work, lambda _, part: parts.append(part), "Resampling")
    coefs, codes, lost_rank = zip(*parts, strict=True)
    return Refits(np.concatenate(coefs), None if codes[0] is None else np.concatenate(codes), sum(lost_rank))
