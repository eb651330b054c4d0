"""The coefficients and terms that a procedure gives in each resample."""

import functools
from typing import NamedTuple

import numpy as np

from .._basics.shapes import Array
from .._engine.batches import Batch
from .._engine.tracing import at_hand
from .._linear.fits import as_given
from .._schemes.held_out import Troubles
from .._search import bitsets
from .evaluation import Draws, Evaluation


class Refits(NamedTuple):
    """A row for each resample."""

    coefs: np.ndarray  # (B, q) for the columns as given; NaN where the fit failed
    codes: np.ndarray | None  # (B, W) the terms, if it selects
    troubles: Troubles


def refits_in_resamples(evaluation: Evaluation) -> Refits:
    """For one procedure, with one set of coefficients, on one data set."""
    block = evaluation.block
    scheme, count = evaluation.options.resamples
    coefs = []
    codes = []
    troubles: list[Troubles] = []

    def collect(_: Batch, part: _Refitted) -> None:
        coefs.append(as_given(part.coef.T, block.sample, block.rows.origin))
        if part.selected is not None:
            codes.append(bitsets.pack(part.selected.T))
        troubles.append(part.troubles)

    draws = Draws(_refit, count, "Resampling", scheme.traceable, kept=2 * block.sample.p + 1)
    evaluation.each_batch(draws, collect)
    return Refits(
        np.concatenate(coefs),
        np.concatenate(codes) if codes else None,
        functools.reduce(Troubles.plus, troubles),
    )


class _Refitted(NamedTuple):
    """In a batch of resamples."""

    coef: Array  # (q, B)
    selected: Array | None  # (T, B)
    troubles: Troubles


def _refit(evaluation: Evaluation, batch: Batch) -> _Refitted:
    (model,) = evaluation.models
    fits, troubles = model.refit(evaluation.options.resamples.scheme.resampled(evaluation.block, batch))
    return _Refitted(at_hand(fits.coef)[0], None if fits.selected is None else fits.selected[0].T, troubles)
