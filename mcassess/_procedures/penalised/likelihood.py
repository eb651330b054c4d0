"""Ridge and the lasso for the families other than the Gaussian."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._basics.shapes import Array, Module
from ..._blocks.block import Block, Sample
from ..._blocks.fits import Cost
from ..._engine.kernel import kernel
from ..._engine.tracing import any_exception, array_module
from ..._families.base import Family
from ..._glm import fits as glm
from ..._glm.models import listed, with_others
from ..._glm.penalised import penalised_path
from ..._glm.tiles import Tile, on_problems
from ..._linear.fits import LinearFits
from ..._linear.least_squares import with_intercept
from ..._linear.sweep import diagonal
from ..._metrics.scoring import over_rows
from ..glm.cost import cost_of_fits
from .grid import Penalty
from .standardise import scaled_moments


class _AtTheNullModel(NamedTuple):
    """(p, L) sums over the rows."""

    gradient: Array
    mean_weight: Array  # (L,)


@kernel(shared_loops=True)
def _at_the_null_model(xp: Module, tile: Tile, coef: Array, *, family: Family) -> _AtTheNullModel:
    score, weight = tile.derivatives(xp, family, coef)
    return _AtTheNullModel(tile.gradient(score)[1:], over_rows(xp, weight) / over_rows(xp, tile.weights))


@dataclass(frozen=True)
class _PenalisedLikelihood(Penalty):
    """A penalty keeps the slopes finite. So only a response of one class, or a penalty of 0, can separate."""

    sound_when_wide = ()
    stretch = 1.0

    def ends_too_soon(self, block: Block, fits: LinearFits) -> Array:
        return np.zeros(block.size, bool)

    def _scale(self, block: Block) -> Array:
        """(p, N), and infinite for a constant column."""
        return scaled_moments(block, self.standardize).scaling.scale

    def _null_slopes(self, block: Block) -> _AtTheNullModel:
        coef = _null_model(block).coef[0]
        return on_problems(_at_the_null_model, block, np.arange(block.size), coef, family=block.sample.family)

    def _path(self, block: Block, alphas: Array, units: Array) -> LinearFits:
        """For (A, N) penalties in any order, with (p, N) `units` as in `penalised_path`."""
        xp = array_module()
        null = _null_model(block)
        varies = xp.isfinite(self._scale(block))
        used = with_intercept(block.sample, varies.T).T
        units = xp.concatenate([xp.zeros((1, block.size)), xp.where(varies, units, 0)])
        order = xp.argsort(-alphas[:, 0])
        has_one_class = null.separated[0]
        arrays = used, units, xp.where(has_one_class, 0, alphas[order]), null.coef[0]
        live = listed(block, block.live)
        path = on_problems(
            penalised_path,
            block,
            live,
            *(array[..., live] for array in arrays),
            family=block.sample.family,
            absolute=self.selects,
        )
        coef, k = (
            with_others(part, live, np.zeros((*part.shape[:-1], block.size), part.dtype))[xp.argsort(order)]
            for part in path
        )
        fits = LinearFits(coef, k, block.sample.family, separated=xp.zeros(alphas.shape, bool))
        is_null = has_one_class | ~varies.any(0)
        if any_exception(((alphas == 0).any(0) | is_null) & block.live):
            fits = _replaced(
                fits, (alphas == 0) & ~is_null, lambda: glm.fit_columns(block, np.ones(block.sample.p, bool))
            )
            fits = _replaced(fits, np.broadcast_to(is_null, alphas.shape), lambda: null)
        return fits

    def leverage(self, block: Block, fits: LinearFits) -> np.ndarray:
        return np.full((block.designs, block.sample.n), np.nan)

    def cost(self, sample: Sample, models: int) -> Cost:
        return cost_of_fits(sample, 2 + 0.7 * models, models, kernels=3)


def _null_model(block: Block) -> LinearFits:
    return glm.fit_columns(block, np.zeros(block.sample.p, bool))


def _replaced(fits: LinearFits, flags: np.ndarray, one_model: Callable[[], LinearFits]) -> LinearFits:
    """At the steps that (S, N) flags mark."""
    if not flags.any():
        return fits
    other = one_model()
    return replace(
        fits,
        coef=np.where(flags[:, None], other.coef, fits.coef),
        k=np.where(flags, other.k, fits.k),
        separated=np.where(flags, other.separated, fits.separated),
    )


@dataclass(frozen=True)
class LassoLikelihood(_PenalisedLikelihood):
    """Minimises deviance/(2 total weight) + alpha |b|_1."""

    selects = True
    usual_ratio = 1e-4

    def largest(self, block: Block) -> np.ndarray:
        sizes = abs(self._null_slopes(block).gradient) / self._scale(block)
        return sizes.max(0, initial=0) / block.totals.weight

    def fits(self, block: Block, alphas: np.ndarray, blends: tuple[float, ...] = (0.0,)) -> LinearFits:
        xp = array_module()
        fits = self._path(block, alphas, self._scale(block) * block.totals.weight)
        active = fits.coef[:, 1:].swapaxes(1, 2) != 0
        shares = np.array(blends)
        coef = fits.coef
        separated = fits.separated
        if blends != (0.0,):
            refit = glm.fit_masks(block, active, xp.nan_to_num(coef))
            coef = (coef[:, None] + shares[:, None, None] * (refit.coef - coef)[:, None]).reshape(
                -1, *coef.shape[1:]
            )
            separated = (separated[:, None] | (refit.separated[:, None] & (shares > 0)[:, None])).reshape(
                len(coef), -1
            )
        return LinearFits(
            coef=coef,
            k=fits.k.repeat(len(blends), 0),
            family=fits.family,
            selected=block.sample.terms.touched(active).repeat(len(blends), 0),
            tuning={"alpha": alphas.repeat(len(blends), 0), "relax": np.tile(shares[:, None], alphas.shape)},
            separated=separated,
        )


@dataclass(frozen=True)
class RidgeLikelihood(_PenalisedLikelihood):
    """Minimises deviance + alpha |b|^2."""

    selects = False
    usual_ratio = 1e-8

    def largest(self, block: Block) -> np.ndarray:
        """1000 times a column's mean curvature."""
        moments = scaled_moments(block, self.standardize).moments
        squares = diagonal(moments)[:-1].sum(0) * block.totals.weight / max(1, block.sample.p)
        return 1e3 * squares * self._null_slopes(block).mean_weight

    def fits(self, block: Block, alphas: np.ndarray, blends: tuple[float, ...] = (0.0,)) -> LinearFits:
        return replace(self._path(block, alphas, self._scale(block) ** 2), tuning={"alpha": alphas})
