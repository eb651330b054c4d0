"""Turn a procedure's fits to one data set into a `Fit`, with its residuals and standard errors."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._basics.caching import cached_property
from .._basics.shapes import Predictions
from .._blocks.block import Block, Rows
from .._blocks.fits import Fits
from .._engine.constant import Constant
from .._engine.fork import survives_fork
from .._engine.target import RunsOn, job
from .._input.design import Coder, Design, new_rows
from .._linear.basis import basis_of
from .._linear.criteria import Criteria
from .._linear.factor import own_factor
from .._linear.fits import LinearFits, from_zero
from .._linear.least_squares import least_squares
from .._linear.squares import residuals_of, response_squares
from .._procedures.base import Fitter
from .estimates import warn_of_failures
from .fit import Fit, FitPath


@dataclass(frozen=True)
class _Predictor:
    """Predicts new rows from the columns of the model's terms."""

    coder: Coder
    column_units: np.ndarray | None
    origin: np.ndarray  # (1, p)
    fits: Fits
    chosen: np.ndarray  # (T,)
    runs_on: RunsOn

    def __call__(self, X: Any) -> np.ndarray:
        X = new_rows(self.coder, X, self.chosen, self.column_units)
        if isinstance(self.fits, LinearFits):
            coef = self.fits.coef[0, :, 0]
            used = np.flatnonzero(coef[1:])  # so that a value missing from another column does no harm
            return (X[:, used] - self.origin[0, used]) @ coef[1 + used] + coef[0]
        complete = ~np.isnan(X).any(1)
        predicted = np.full(len(X), np.nan)
        predicted[complete] = self._by_its_own_method(X[complete])
        return predicted

    @survives_fork
    def _by_its_own_method(self, X: np.ndarray) -> np.ndarray:
        with job(runs_on=self.runs_on):
            return np.asarray(self.fits.predict(Rows(self.origin, Constant(X[None]))))[0, 0, :, 0]


@dataclass(frozen=True)
class _StepOf(Fits):
    """One model of a path that has no coefficients."""

    path: Fits
    step: int

    def predict(self, rows: Rows) -> Predictions:
        return np.asarray(self.path.predict(rows))[[self.step]]


def _one_step(path: Fits, step: int) -> Fits:
    return path.pick(np.array([step])) if isinstance(path, LinearFits) else _StepOf(path, step)


class _Residuals(NamedTuple):
    """Of one model."""

    fitted: np.ndarray
    residuals: np.ndarray
    rss: float


@dataclass(frozen=True, eq=False)
class FitReporter:
    """For the fits of one procedure, which must be on the host, to one data set."""

    design: Design
    block: Block
    fitter: Fitter
    name: str
    seed: int | None = None

    @cached_property
    def _criteria(self) -> Criteria:
        return Criteria.for_a_result(self.block)

    def report(self, fits: Any) -> Fit | FitPath:
        steps = self.fitter.traits.steps
        if steps is None:
            return self.one(fits)
        return FitPath({int(label): self.one(_one_step(fits, step)) for step, label in enumerate(steps)})

    def one(self, fits: Fits) -> Fit:
        design = self.design
        sample = design.sample
        linear = fits if isinstance(fits, LinearFits) else None
        chosen = self._chosen_terms(linear)
        is_least_squares = self.fitter.traits.least_squares_columns is not None
        unit_se = None
        if linear is not None and is_least_squares:
            columns = chosen[sample.terms.owner]
            if linear.selected is None:
                unit_se = self._unit_standard_errors(columns)
            # A search's own solution may have come from moments, and QR has every digit.
            by_qr = least_squares(self.block, columns)
            fits = linear = replace(linear, coef=by_qr.coef, k=by_qr.k)
            errors = self._residuals(fits)._replace(
                rss=own_factor(self.block).triangle(np.flatnonzero(columns)).rss
            )
        else:
            errors = self._residuals(fits)
        warn_of_failures(int(np.isnan(errors.rss)))
        origin = self.block.rows.origin
        return Fit(
            procedure=self.name,
            response=design.response,
            selected=sample.terms.named(chosen),
            fitted=errors.fitted,
            residuals=errors.residuals,
            leverage=self.fitter.leverage(self.block, fits)[0],
            weights=sample.weights,
            rows=design.given.used,
            rss=0.0 if errors.rss <= response_squares(self.block).negligible[0] else errors.rss,
            rank=np.nan if linear is None else linear.k[0, 0].item(),
            n_dropped=design.n_dropped,
            missing=design.missing,
            seed=self.seed,
            steps=None if linear is None or linear.trace is None else linear.trace.table(self._criteria),
            tuning={}
            if linear is None
            else {name: float(value[0, 0]) for name, value in linear.tuning.items()},
            params=fits.params,
            _columns=sample.terms.columns,
            _coef=np.full(sample.p + 1, np.nan)
            if linear is None
            else linear.coef_as_given(sample, origin)[0, 0],
            _unit_se=unit_se,
            _least_squares=is_least_squares,
            _criteria=self._criteria,
            _predict=_Predictor(
                design.coder, sample.column_units, origin, fits, chosen, self.fitter.cost.runs_on
            ),
            _only_predictor=design.only_predictor(),
        )

    def _chosen_terms(self, fits: LinearFits | None) -> np.ndarray:
        if fits is not None and fits.selected is not None:
            return fits.selected[0, 0]
        terms = self.fitter.traits.terms
        return np.ones(len(self.design.sample.terms), bool) if terms is None else terms

    def _residuals(self, fits: Fits) -> _Residuals:
        block = self.block
        if isinstance(fits, LinearFits):
            fitted = fits.predict(block.rows)[0, 0, :, 0]
            residuals = residuals_of(block.rows.centred, fits.coef, block.y, block.y_origin)[0, 0, :, 0]
        else:
            fitted = np.array(fits.predict(block.rows))[0, 0, :, 0]
            residuals = self.design.y - fitted
        return _Residuals(fitted, residuals, float(block.sample.weights @ residuals**2))

    def _unit_standard_errors(self, columns: np.ndarray) -> np.ndarray:
        """For s = 1: the coefficients are the basis's transform times independent unit effects."""
        transform = basis_of(self.block, columns).transform
        norms = np.linalg.norm(from_zero(transform.T, self.block.rows.origin), axis=0)
        return self.design.sample.coef_as_given(np.where(norms > 0, norms, np.nan))
