"""A block's final models: by maximum likelihood, and by Firth's method where there is no maximum."""

import numpy as np

from .._basics.caching import remembered
from .._basics.shapes import Array, Counts, Module, Responses, RowWeights
from .._blocks.block import Block
from .._engine.kernel import kernel
from .._engine.tracing import array_module, at_hand, is_tracing
from .._families.base import Family
from .._linear.fits import LinearFits
from .._linear.least_squares import with_intercept
from .._metrics.deviance import Deviance
from .._metrics.scoring import over_rows, score
from . import careful
from .models import firth, listed, maximum_likelihood, with_others


def null_start(block: Block) -> Array:
    """(q, N): the intercept alone, at the mean with half an event more."""
    xp = array_module()
    coef = xp.zeros((block.sample.p + 1, block.size))
    if not block.sample.intercept:
        return coef
    intercept = _rough_intercept(
        block.y, block.counts, block.sample.row_weights, block.rows.offset, family=block.sample.family
    )
    return xp.concatenate([xp.broadcast_to(intercept, (1, block.size)), coef[1:]])


@kernel()
def _rough_intercept(
    xp: Module, y: Responses, counts: Counts | None, weights: RowWeights, offset: Array, *, family: Family
) -> Array:
    weights = weights / weights.mean()
    counts = xp.ones(y.shape) if counts is None else counts.astype(float)
    rows = over_rows(xp, counts, weights)
    intercept = family.link(xp, (over_rows(xp, counts * y, weights) + 0.5) / (rows + 1))
    return intercept if offset is None else intercept - over_rows(xp, counts * offset, weights) / rows


def start_for(block: Block, columns: np.ndarray) -> Array:
    """(q, N) for models among those (p,) columns: the fit to all the rows, of which this is a refit."""
    ancestor = block.ancestor
    if ancestor is block or not ancestor.is_plain or 2 * columns.sum() > block.sample.n:
        return null_start(block)
    coef = np.nan_to_num(fit_columns(ancestor, columns).coef[0])
    return np.broadcast_to(coef, (len(coef), block.size))


@remembered
def fit_columns(block: Block, columns: np.ndarray) -> LinearFits:
    """Every problem on the same (p,) columns."""
    masks = np.broadcast_to(columns, (1, block.size, len(columns)))
    return fit_masks(block, masks, start_for(block, columns))


def fit_masks(block: Block, masks: Array, start: Array, by_firth: bool = False) -> LinearFits:
    """With (S, N, p) columns of each problem's own, from (q, N) or (S, q, N) coefficients."""
    xp = array_module()
    S, N, p = masks.shape
    live = listed(block, block.live)
    problems = live.repeat(S)
    used = with_intercept(block.sample, masks)[:, live].transpose(2, 1, 0).reshape(p + 1, -1)
    start = xp.broadcast_to(start, (S, p + 1, N))[..., live].transpose(1, 2, 0).reshape(p + 1, -1)
    if by_firth:
        models = firth(block, problems, used, start)
    else:
        models = maximum_likelihood(block, problems, used, start, measured=False)
    separated = np.empty(0, int) if is_tracing() else np.flatnonzero(models.separated)
    if len(separated):
        models.coef[:, separated] = careful.firth(block, problems[separated], used[:, separated]).coef

    def by_step(values: Array) -> Array:
        """Padding has 0."""
        values = xp.moveaxis(at_hand(values).reshape(*values.shape[:-1], len(live), S), -1, 0)
        return with_others(values, live, np.zeros((*values.shape[:-1], N), values.dtype))

    return LinearFits(
        by_step(models.coef), by_step(models.rank), block.sample.family, separated=by_step(models.separated)
    )


def deviances(block: Block, fits: LinearFits) -> Array:
    """(S, N) over each problem's own rows. A separated model has the deviance that it approaches."""
    family = block.sample.family
    linear = fits.linear_predictor(block.rows, family)
    means = score(block.y, linear, block.counts, block.sample.row_weights, metric=Deviance(family))
    found = means * block.totals.weight
    if is_tracing() or fits.separated is None or not fits.separated.any():
        return found
    # A blend with a penalised fit has a deviance of its own.
    step, problem = np.nonzero(fits.separated & (fits.tuning.get("relax", 0) % 1 == 0))
    if not len(step):
        return found
    used = np.asarray(fits.coef)[step, :, problem].T != 0
    used[0] = block.sample.intercept
    found[step, problem] = careful.maximum_likelihood(block, problem, used).deviance
    return found
