"""Sums of squares of a block's problems: total, residual, and that of the model with every column."""

from typing import Annotated, NamedTuple

import numpy as np

from .._basics import tolerances
from .._basics.caching import remembered
from .._basics.shapes import (
    Array,
    ByStep,
    CentredRows,
    Coefficients,
    Counts,
    Module,
    MomentMatrices,
    Predictions,
    Responses,
    RowWeights,
)
from .._blocks.block import Block, Sample
from .._engine.kernel import kernel
from .._engine.tracing import array_module, at_hand, exceptions
from .._metrics.scoring import over_rows
from .factor import negligible_rss, own_factor
from .fits import LinearFits, predict_linear
from .least_squares import least_squares, problem_origins
from .moments import is_wide, moments_in, moments_of
from .solve import with_origin
from .sweep import diagonal

_FEW_MODELS = 4


class ResponseSquares(NamedTuple):
    """(N,) each."""

    total: np.ndarray
    negligible: np.ndarray  # an RSS no greater counts as 0


class FullModel(NamedTuple):
    """The (N,) RSS and rank of least squares on every column."""

    rss: np.ndarray
    rank: np.ndarray

    def noise_variance(self, n: np.ndarray | int) -> np.ndarray:
        df = n - self.rank
        return self.rss / array_module().where(df > 0, df, np.nan)


@remembered
def response_squares(block: Block) -> ResponseSquares:
    xp = array_module()
    if block.is_alone:
        factor = own_factor(block)
        total = factor.squares[:, -1]
        negligible = factor.negligible
    else:
        M = _response_moments(block)
        weight = M[0, 0]
        squares = M[-1, -1]
        total = xp.maximum(squares - M[0, -1] ** 2 / weight, 0) if block.sample.intercept else squares
        negligible = negligible_rss(squares, squares + weight * problem_origins(block) ** 2)
    return ResponseSquares(xp.where(total > negligible, total, 0), negligible)


def _response_moments(block: Block) -> np.ndarray:
    """Of the constant, first, and the response, last. A wide block's other moments may never be needed."""
    if block.sample.p <= block.sample.n:
        return at_hand(moments_of(block))
    return at_hand(moments_in(block, np.eye(block.sample.p + 1, 1)))


@kernel(resident=True)
def residuals_of(
    xp: Module, X: CentredRows, coef: Coefficients, y: Responses, y_origin: Annotated[Array, "#G"]
) -> Predictions:
    """Taken from the origin, so that a large offset in y costs them no digits."""
    by_problem = xp.repeat(y_origin, coef.shape[2] // len(y_origin))
    predicted = predict_linear.function(xp, X, with_origin(xp, coef, -by_problem))
    return (y - y_origin[:, None, None]) - predicted


@kernel()
def _sum_of_squares(xp: Module, residuals: Predictions, counts: Counts | None, weights: RowWeights) -> ByStep:
    return over_rows(xp, residuals**2 if counts is None else residuals**2 * counts, weights)


def _unrounded_rss(block: Block, fits: LinearFits) -> np.ndarray:
    residuals = residuals_of(block.rows.centred, fits.coef, block.y, block.y_origin)
    return _sum_of_squares(residuals, block.counts, block.sample.row_weights)


def residual_squares(block: Block, fits: LinearFits) -> np.ndarray:
    """(S, N), over each problem's own rows."""
    rss = _unrounded_rss(block, fits)
    return array_module().where(rss <= response_squares(block).negligible, 0, rss)


class RoughSquares(NamedTuple):
    """(S, N) residual sums of squares from moments, and the size of the terms that cancelled in them."""

    rss: Array
    scale: Array

    @property
    def unsafe(self) -> Array:
        """(N,) flags."""
        return ~(self.rss > tolerances.CANCELLATION * self.scale).all(0)


def moments_repay(sample: Sample, models: int) -> bool:
    """Whether so many models' squared errors are quicker to get from moments than from predictions."""
    return models > _FEW_MODELS and sample.n > 2 * sample.p and not is_wide(sample.p)


def rough_squares(block: Block, fits: LinearFits) -> RoughSquares:
    return _quadratic_forms(moments_of(block), fits.coef, problem_origins(block))


@kernel()
def _quadratic_forms(
    xp: Module, M: MomentMatrices, coef: Coefficients, y_origin: Annotated[Array, "#N"]
) -> RoughSquares:
    """The residuals are [X y] v for v = (-b, 1), so their squares sum to v'Mv."""
    v = xp.concatenate([-with_origin(xp, coef, -y_origin), xp.ones_like(coef[:, :1])], 1)
    scale = (abs(v) * xp.sqrt(diagonal(M))).sum(1) ** 2
    v = v.transpose(2, 0, 1)
    return RoughSquares(xp.einsum("nsm,nsm->sn", v @ M.transpose(2, 0, 1), v), scale)


def full_rank(block: Block) -> np.ndarray:
    return least_squares(block).k[0]


@remembered
def full_model(block: Block) -> FullModel:
    if block.is_plain:
        rss = np.array([own_factor(block).triangle(np.arange(block.sample.p)).rss])
    else:
        rss = _unrounded_rss(block, least_squares(block))[0]
    return FullModel(rss, full_rank(block))


@remembered
def noise_variance(block: Block) -> np.ndarray:
    """(N,) s2, which is NaN without residual degrees of freedom."""
    if block.sample.sigma2 is not None:
        return array_module().full(block.size, block.sample.sigma2)
    return full_model(block).noise_variance(block.totals.rows)


def no_s2(what: str, n: float) -> ValueError:
    return ValueError(
        f"{what} needs the noise variance, but the model with all candidates fits all {n:.0f} rows "
        "and leaves no residual degrees of freedom. Give sigma2, or use cross-validation."
    )


def lack_of_s2(block: Block, what: str) -> ValueError | None:
    """The refusal, if any problem has no s2."""
    unknown = exceptions(array_module().isnan(noise_variance(block)) & block.live)
    return no_s2(what, block.totals.rows[unknown[0]]) if len(unknown) else None


def required_noise_variance(block: Block, what: str) -> np.ndarray:
    if refusal := lack_of_s2(block, what):
        raise refusal
    return noise_variance(block)
