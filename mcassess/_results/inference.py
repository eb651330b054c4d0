"""Turn a procedure's fits to one data set into a `Fit`, with its residuals and standard errors."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._basics.caching import cached_property
from .._basics.shapes import Predictions
from .._blocks.block import Block, Rows
from .._blocks.fits import Fits
from .._input.design import Design
from .._linear.basis import basis_of
from .._linear.criteria import Criteria
from .._linear.factor import own_factor
from .._linear.fits import LinearFits, from_zero
from .._linear.least_squares import least_squares
from .._linear.squares import residuals_of, response_squares
from .._procedures.base import Fitter
from .curves import curve_frame, curve_of_search
from .estimates import warn_of_failures
from .fit import Fit, FitPath
from .prediction import Predictor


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
        transform = None
        if linear is not None and is_least_squares:
            columns = chosen[sample.terms.owner]
            if linear.selected is None:
                transform = basis_of(self.block, columns).transform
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
            selected=sample.terms.named(chosen) if design.own_columns is None else design.own_columns.names,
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
            _unit_se=None if transform is None else self._unit_standard_errors(transform),
            _least_squares=is_least_squares,
            _criteria=self._criteria,
            _predict=Predictor(
                coder=design.coder,
                own_columns=design.own_columns,
                column_units=sample.column_units,
                origin=origin,
                fits=fits,
                chosen=chosen,
                runs_on=self.fitter.cost.runs_on,
                weights_column=design.weights_column,
                transform=transform,
            ),
            _curve=self._curve(linear, int(chosen.sum()), errors.rss),
            _only_predictor=design.only_predictor(),
        )

    def _curve(self, fits: LinearFits | None, size: int, rss: float) -> Callable[[], Any]:
        along_its_path = self.fitter.along_its_path
        if fits is None or along_its_path is None:
            return functools.partial(curve_frame, None if fits is None else fits.curve)
        return functools.partial(
            curve_of_search, self.design.copied(), along_its_path, size, rss, fits.k[0, 0]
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

    def _unit_standard_errors(self, transform: np.ndarray) -> np.ndarray:
        """For s = 1: the coefficients are the basis's transform times independent unit effects."""
        norms = np.linalg.norm(from_zero(transform.T, self.block.rows.origin), axis=0)
        return self.design.sample.coef_as_given(np.where(norms > 0, norms, np.nan))
