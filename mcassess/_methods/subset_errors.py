"""The held-out losses of listed subsets, each fitted by maximum likelihood."""

import functools

import numpy as np

from .._blocks.block import Block
from .._engine.batches import Batch, chunks
from .._engine.run import gather
from .._glm.fits import fit_masks, start_for
from .._input.design import TestSet
from .._metrics.deviance import usual_loss
from .._metrics.scoring import score
from .._procedures.glm.cost import cost_of_fits
from .._schemes.base import Folds
from .._schemes.folds import single_units
from .._schemes.held_out import Refit, held_out
from .cross_validation import round_of

MEASURED_BY_DEVIANCE = ("deviance", "test_loss", "kfold", "loocv")


def held_out_losses(
    block: Block, terms: np.ndarray, names: list[str], folds: Folds, test: TestSet | None
) -> dict[str, np.ndarray]:
    """(L,) for each of those names, from (L, T) flags. The folds are those of `assess` with the same seed."""
    sample = block.sample
    metric = usual_loss(sample.family)

    def solve(masks: np.ndarray, refits: Block) -> Refit:
        by_problem = np.broadcast_to(masks[:, None], (len(masks), refits.size, sample.p))
        return Refit(fit_masks(refits, by_problem, start_for(refits, masks.any(0))))

    def losses(name: str, masks: np.ndarray) -> np.ndarray:
        if name == "test_loss":
            assert test is not None
            rows = block.rows.like(test.X, offset=test.offset)
            linear = solve(masks, block).fits.linear_predictor(rows, sample.family)
            return score(test.y[None, :, None], linear, None, test.weights, metric=metric)[:, 0]
        copies = round_of(block, Batch.single())
        division = (folds if name == "kfold" else single_units(sample)).divide(copies)
        cost = cost_of_fits(sample, len(masks), len(masks))
        (found,) = held_out(copies, [functools.partial(solve, masks)], division, cost, linear=True)
        return score(*division.tests(copies, found.predicted), metric=metric)[:, 0]

    masks = terms[:, sample.terms.owner]
    parts = [masks[part] for part in chunks(len(masks), sample.n)]
    return {name: np.concatenate(gather(functools.partial(losses, name), parts)) for name in names}
