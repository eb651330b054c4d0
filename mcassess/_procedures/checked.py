"""Bind a procedure. One that a user wrote is given nothing that it could change, and its fits are checked."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._basics.shapes import Array, Predictions
from .._blocks.block import Block, Rows, Sample
from .._blocks.fits import Cost, Fits
from .._families.catalogue import checked_family
from .._families.gaussian import Gaussian
from .._input.given import GivenRows
from .._linear.fits import LinearFits
from .base import Fitter, Procedure, Traits, require_no_offset, require_ordinary_columns
from .estimator.procedure import Estimator, is_estimator
from .glm.procedure import GLM
from .ols.procedure import OLS


def usual_procedure(family: Any) -> Procedure:
    return OLS() if isinstance(checked_family(family), Gaussian) else GLM()


def checked_procedure(procedure: Any, argument: str = "procedure") -> Procedure:
    if isinstance(procedure, Procedure):
        return procedure
    if is_estimator(procedure):
        return Estimator(procedure)
    raise ValueError(
        f"{argument}={checks.brief(procedure)} is not allowed: give an instance such as mca.OLS(), "
        'mca.BestSubset("bic") or a scikit-learn regressor.'
    )


def bound(procedure: Procedure, sample: Sample, given: GivenRows) -> Fitter:
    fitter = procedure.bind(sample, given)
    name = type(procedure).__name__
    if checks.is_ours(fitter):
        if not fitter.traits.linear:
            require_no_offset(name, sample)
        return fitter
    if not isinstance(fitter, Fitter) or getattr(fitter, "sample", None) is not sample:
        raise ValueError(
            f"{name}.bind gave {checks.brief(fitter)}. Return an instance of an extend.Fitter, "
            "made with the sample."
        )
    if not (isinstance(fitter.traits, Traits) and isinstance(fitter.cost, Cost)):
        raise ValueError(
            f"{name}'s fitter must have an extend.Traits(...) as traits, and an extend.Cost(...) as cost."
        )
    if not fitter.traits.linear:
        require_no_offset(name, sample)
    require_ordinary_columns(sample, f"{name} would not see the true values of", "Give it in other units.")
    return _CheckedFitter(sample, fitter, name, _checked_traits(fitter.traits, name))


def _checked_traits(traits: Traits, name: str) -> Traits:
    if traits.selects and not traits.linear:
        raise ValueError(f"{name} has Traits(selects=True), which is for LinearFits. Give linear=True too.")
    if traits.steps is None:
        return traits
    steps = np.asarray(traits.steps)
    if steps.ndim != 1 or steps.dtype.kind not in "iu" or len(np.unique(steps)) < max(1, len(steps)):
        raise ValueError(
            f"{name} has Traits(steps={checks.brief(traits.steps)}). Give a different whole number for each "
            "model, such as np.arange(S). Penalties and the like go in LinearFits's tuning."
        )
    return replace(traits, steps=steps)


@dataclass(eq=False)
class _CheckedFitter(Fitter):
    """Stands between a user's fitter and the methods."""

    fitter: Fitter
    name: str
    checked_traits: Traits

    @property
    def traits(self) -> Traits:
        return self.checked_traits

    @property
    def cost(self) -> Cost:
        return self.fitter.cost

    def check(self, block: Block) -> None:
        self.fitter.check(_locked(block))

    def check_refits(self, block: Block) -> None:
        self.fitter.check_refits(_locked(block))

    def rank(self, block: Block, fits: Any) -> np.ndarray | None:
        return self.fitter.rank(block, _unwrapped(fits))

    def leverage(self, block: Block, fits: Any) -> np.ndarray:
        return self.fitter.leverage(block, _unwrapped(fits))

    def solve(self, block: Block) -> Fits:
        fits = self.fitter.solve(_locked(block))
        if isinstance(fits, LinearFits):
            self._require_sound(fits, block)
            return fits
        if self.traits.linear or not isinstance(fits, Fits):
            wanted = (
                "extend.LinearFits" if self.traits.linear else "extend.LinearFits, or your own extend.Fits"
            )
            raise ValueError(f"{self.name}'s solve gave {type(fits).__name__}. Return {wanted}.")
        return _CheckedFits(fits, self.name, self.traits.n_steps, block.size)

    def _require_sound(self, fits: LinearFits, block: Block) -> None:
        sample = self.sample
        by_step = self.traits.n_steps, block.size
        _require_shape(self.name, "coef", fits.coef, "S, q, N", (by_step[0], sample.p + 1, block.size))
        _require_shape(self.name, "k", fits.k, "S, N", by_step)
        for key, values in fits.tuning.items():
            _require_shape(self.name, f"tuning[{key!r}]", values, "S, N", by_step)
        if self.traits.selects or fits.selected is not None:
            _require_shape(self.name, "selected", fits.selected, "S, N, T", (*by_step, len(sample.terms)))
        if fits.family != sample.family:
            raise ValueError(
                f"{self.name} gave LinearFits of family {fits.family!r}. Give self.sample.family."
            )
        if not sample.intercept and np.nan_to_num(np.asarray(fits.coef)[:, 0]).any():
            raise ValueError(
                f"{self.name} fitted an intercept although intercept=False. "
                "Unless sample.intercept is True, the first coefficient must be 0."
            )


@dataclass(frozen=True)
class _CheckedFits(Fits):
    """A user's own fits, whose predictions are checked."""

    fits: Fits
    name: str
    n_steps: int
    n_problems: int

    def predict(self, rows: Rows) -> Predictions:
        _lock_rows(rows)
        predicted = self.fits.predict(rows)
        G, t, _ = rows.centred.shape
        _require_shape(
            self.name, "predictions", predicted, "S, G, t, C", (self.n_steps, G, t, self.n_problems // G)
        )
        return predicted

    def on_host(self) -> Self:
        return replace(self, fits=self.fits.on_host())

    @property
    def params(self) -> Any:
        return self.fits.params


def _unwrapped(fits: Fits) -> Fits:
    return fits.fits if isinstance(fits, _CheckedFits) else fits


def _require_shape(name: str, what: str, value: Any, letters: str, shape: tuple[int, ...]) -> None:
    found = getattr(value, "shape", None)
    if found != shape:
        gave = f"{what} as {checks.brief(value)}" if found is None else f"{what} of shape {found}"
        raise ValueError(
            f"{name} gave {gave}. Give an array of shape ({letters}), which here is {shape}. "
            "S is 1 unless the fitter has Traits(steps=...)."
        )


def _lock(*arrays: Array) -> None:
    """Nothing of ours writes to a block once it is made. Arrays that are not NumPy's are safe already."""
    for array in arrays:
        if isinstance(array, np.ndarray):
            array.flags.writeable = False


def _lock_rows(rows: Rows) -> None:
    _lock(rows.origin, rows.given_raw, rows.given_centred)


def _locked(block: Block) -> Block:
    _lock_rows(block.rows)
    _lock(
        block.y,
        block.y_origin,
        block.keys,
        block.live,
        block.counts,
        block.sample.weights,
        block.sample.units,
    )
    if block.validation is not None:
        _locked(block.validation)
    return block
