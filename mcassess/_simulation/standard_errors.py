"""The standard errors that a textbook would give each replicate's final model, as if it were fixed."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
lazy from scipy.special import stdtrit

from .._basics import tolerances
from .._basics.shapes import Array, Module, MomentMatrices, Predictions, Responses
from .._blocks.block import Block
from .._engine.kernel import kernel
from .._engine.tracing import array_module, at_hand, exceptions, is_tracing
from .._families.base import Family
from .._linear.basis import basis_of
from .._linear.factor import factors_of
from .._linear.fits import LinearFits, from_zero
from .._linear.least_squares import with_intercept
from .._linear.moments import moments_of, pivot_floor
from .._linear.sweep import diagonal, sweep_range
from .._procedures.base import Fitter
from .._search.sums.heads import Heads

_TAIL = 0.975  # of a 95% interval


@dataclass(frozen=True, eq=False)
class NaiveErrors:
    """For a procedure that gives one model, without shrinking its coefficients."""

    quantiles: np.ndarray  # by the model's rank: the multiple of a standard error that makes an interval
    shared: np.ndarray | None  # (q,) unit variances, if they are the same in every replicate

    @classmethod
    def of(cls, fitter: Fitter, first: Block) -> Self | None:
        """None for any other procedure. `first` holds the first replicate."""
        traits = fitter.traits
        sample = first.sample
        if not traits.linear or traits.unpenalised_columns is None or traits.steps is not None:
            return None
        df = sample.n - np.arange(sample.p + 2.0) if sample.is_gaussian else np.full(sample.p + 2, np.inf)
        shared = None
        if sample.is_gaussian and first.rows.are_fixed and not traits.selects:
            transform = basis_of(first, _columns_of(fitter)).transform
            shared = (from_zero(transform.T, first.rows.origin) ** 2).sum(0)
        return cls(stdtrit(df, _TAIL), shared)


def unit_variances_of(fitter: Fitter, block: Block, fits: LinearFits, fitted: Predictions) -> Array:
    """(q, N) for a noise variance of 1; 0 for a column that is left out. The intercept's is at 0."""
    sample = block.sample
    if fits.selected is None:
        columns = np.broadcast_to(_columns_of(fitter), (block.size, sample.p))
    else:
        columns = fits.selected[0][:, sample.terms.owner]
    if not sample.is_gaussian:
        block = block.reweighted(_working_weights(block.y, fitted, family=sample.family))
    variances, safe = _from_moments(block, with_intercept(sample, columns))
    problems = exceptions(~safe & block.live & ~array_module().isnan(at_hand(fits.coef)[0, 0]))
    if len(problems):
        variances = np.array(variances)
        with np.errstate(all="ignore"):
            heads = Heads.fit(
                factors_of(block, problems), columns[problems], problems=np.arange(len(problems))
            )
            variances[:, problems] = heads.unit_variances().T
    return variances


def _columns_of(fitter: Fitter) -> np.ndarray:
    terms = fitter.traits.terms
    return np.ones(fitter.sample.p, bool) if terms is None else terms[fitter.sample.terms.owner]


@kernel(resident=True)
def _working_weights(xp: Module, y: Responses, fitted: Predictions, *, family: Family) -> Responses:
    return family.derivatives(xp, y, fitted[0]).weight


def _from_moments(block: Block, used: Array) -> tuple[Array, Array]:
    """With (N, q) flags; and (N,) flags for those that are safe."""
    xp = array_module()
    at_zero = xp.append(1, -block.rows.origin[0])
    floor = pivot_floor(block)[:-1]
    width = used.shape[1] if is_tracing() else max(1, int(used.sum(1).max()))
    if 2 * width > used.shape[1]:
        return _inverse_diagonal(moments_of(block), used.T, floor[:, None], at_zero[:, None])

    # Few of many columns: each problem's own are moved to the front, and the rest dropped.
    own = np.argsort(~used, 1, kind="stable")[:, :width].T
    problem = np.arange(block.size)
    M = np.asarray(moments_of(block))[own[:, None], own, problem]
    first = at_zero[own] if block.sample.intercept else np.eye(width, 1)
    with np.errstate(all="ignore"):
        found, safe = _inverse_diagonal.function(np, M, used[problem, own], floor[own], first)
    variances = np.zeros(used.T.shape)
    variances[own, problem] = found
    return variances, safe


@kernel(large=True, small_sums=True)
def _inverse_diagonal(
    xp: Module, M: MomentMatrices, used: Annotated[Array, "k N"], floor: Array, first: Array
) -> tuple[Annotated[Array, "k N"], Annotated[Array, "N"]]:
    """Of the moments of the columns in use; but entry 0 is the variance of the combination `first`."""
    k = len(used)
    M = xp.where(used[:, None] & used, M[:k, :k], xp.eye(k)[..., None])
    negated, inverse_pivots = sweep_range(xp, M, 0, k)
    inflation = xp.where(used, inverse_pivots * (diagonal(M) + floor), 0).sum(0)
    first = xp.where(used, first, 0)
    of_first = -((negated * first).sum(1) * first).sum(0)
    variances = xp.concatenate([of_first[None], -diagonal(negated)[1:]])
    return xp.where(used, variances, 0), inflation < 1 / tolerances.SMALL_PIVOT
