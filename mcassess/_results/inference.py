"""Turn a procedure's fits to one data set into a `Fit`, with its residuals and standard errors."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._basics.shapes import Predictions
from .._blocks.block import Block, Rows
from .._blocks.fits import Fits
from .._glm.criteria import DevianceCriteria
from .._glm.fits import deviances
from .._input.design import Design
from .._linear.basis import basis_of
from .._linear.criteria import Criteria
from .._linear.factor import own_factor
from .._linear.fits import LinearFits, from_zero
from .._linear.least_squares import least_squares
from .._linear.squares import residuals_of, response_squares
from .._methods.evaluation import n_separated
from .._procedures.base import Fitter
from .curves import curve_frame, curve_of_search
from .estimates import warn_of_failures
from .fit import Fit, FitPath
from .likelihood_fit import LikelihoodFit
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


class _Inference(NamedTuple):
    """What one family's algebra gives of one model."""

    fits: Fits
    fitted: np.ndarray
    residuals: np.ndarray
    leverage: np.ndarray
    rss: float
    deviance: float
    least_deviance: float
    transform: np.ndarray | None  # as for a `Predictor`
    kind: Callable[..., Fit] = Fit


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
        block = self.block
        return Criteria.for_a_result(block) if block.sample.is_gaussian else DevianceCriteria.of(block)

    @cached_property
    def _spread(self) -> np.ndarray:
        return self.design.standard_deviations()

    def report(self, fits: Any) -> Fit | FitPath:
        steps = self.fitter.traits.steps
        if steps is None:
            return self.one(fits)
        return FitPath({int(label): self.one(_one_step(fits, step)) for step, label in enumerate(steps)})

    def one(self, fits: Fits) -> Fit:
        design = self.design
        sample = design.sample
        chosen = self._chosen_terms(fits if isinstance(fits, LinearFits) else None)
        infer = self._by_least_squares if sample.is_gaussian else self._by_likelihood
        with np.errstate(all="ignore"):
            found = infer(fits, chosen[sample.terms.owner])
        warn_of_failures(int(np.isnan(found.deviance)))
        linear = found.fits if isinstance(found.fits, LinearFits) else None
        origin = self.block.rows.origin
        coef = np.full(sample.p + 1, np.nan)
        tuning = {}
        if linear is not None:
            coef = linear.coef_as_given(sample, origin)[0, 0]
            tuning = {name: float(value[0, 0]) for name, value in linear.tuning.items()}
        return found.kind(
            procedure=self.name,
            response=design.response,
            selected=sample.terms.named(chosen) if design.own_columns is None else design.own_columns.names,
            fitted=found.fitted,
            residuals=found.residuals,
            leverage=found.leverage,
            weights=sample.weights,
            rows=design.given.used,
            rss=found.rss,
            deviance=found.deviance,
            family=sample.family.name,
            response_note=design.response_note,
            n_separated=n_separated(fits, self.block),
            rank=np.nan if linear is None else linear.k[0, 0].item(),
            n_dropped=design.n_dropped,
            missing=design.missing,
            seed=self.seed,
            steps=None if linear is None or linear.trace is None else linear.trace.table(self._criteria),
            tuning=tuning,
            params=fits.params,
            _columns=sample.terms.columns,
            _coef=coef,
            _unit_se=None if found.transform is None else self._unit_standard_errors(found.transform),
            _unpenalised=self._is_unpenalised,
            _least_deviance=found.least_deviance,
            _criteria=self._criteria,
            _predict=Predictor(
                coder=design.coder,
                own_columns=design.own_columns,
                column_units=sample.column_units,
                origin=origin,
                fits=found.fits,
                chosen=chosen,
                runs_on=self.fitter.cost.runs_on,
                weights_column=design.weights_column,
                family=sample.family,
                offset_source=design.offset_source,
                transform=found.transform,
            ),
            _curve=self._curve(linear, int(chosen.sum()), found.least_deviance),
            _spread=self._spread if "alpha" in tuning else None,
            _only_predictor=design.only_predictor(),
        )

    @property
    def _is_unpenalised(self) -> bool:
        return self.fitter.traits.unpenalised_columns is not None

    def _by_least_squares(self, fits: Fits, columns: np.ndarray) -> _Inference:
        block = self.block
        transform = None
        if isinstance(fits, LinearFits) and self._is_unpenalised:
            if fits.selected is None:
                transform = basis_of(block, columns).transform
            # A search's own solution may have come from moments, and QR has every digit.
            by_qr = least_squares(block, columns)
            fits = replace(fits, coef=by_qr.coef, k=by_qr.k)
        fitted = np.array(fits.predict(block.rows))[0, 0, :, 0]
        if isinstance(fits, LinearFits):
            residuals = residuals_of(block.rows.centred, fits.coef, block.y, block.y_origin)[0, 0, :, 0]
        else:
            residuals = self.design.y - fitted
        if self._is_unpenalised:
            rss = own_factor(block).triangle(np.flatnonzero(columns)).rss
        else:
            rss = float(block.sample.weights @ residuals**2)
        rss = 0.0 if rss <= response_squares(block).negligible[0] else rss
        fitted = self.design.on_the_responses_scale(fitted)
        return _Inference(
            fits, fitted, residuals, self.fitter.leverage(block, fits)[0], rss, rss, rss, transform
        )

    def _by_likelihood(self, fits: Fits, columns: np.ndarray) -> _Inference:
        """Standard errors and leverages are those of least squares with the rows' working weights."""
        block = self.block
        sample = block.sample
        y = self.design.y
        linear = np.array(fits.linear_predictor(block.rows, sample.family))[0, 0, :, 0]
        residuals, variances = sample.family.derivatives(np, y, linear)
        deviance = least_deviance = float(sample.weights @ sample.family.deviance(np, y, linear))
        leverage = np.full(sample.n, np.nan)
        transform = None
        residual_df = np.nan
        if isinstance(fits, LinearFits) and not np.isnan(deviance):
            residual_df = sample.n - fits.k[0, 0]
            least_deviance = float(deviances(block, fits)[0, 0])
            if self._is_unpenalised:
                weighted = replace(block, sample=replace(sample, weights=sample.weights * variances))
                basis = basis_of(weighted, columns)
                leverage = basis.leverage
                transform = basis.transform if fits.selected is None else None
        pearson = sample.weights @ np.where(residuals == 0, 0, residuals**2 / variances)
        kind = functools.partial(
            LikelihoodFit,
            dispersion=float(pearson / residual_df) if residual_df > 0 else np.nan,
            _linear=linear,
            _y=y.copy(),
            _by_firth=getattr(self.fitter, "by_firth", False),
        )
        rss = float(sample.weights @ residuals**2)
        fitted = sample.family.mean(np, linear)
        return _Inference(fits, fitted, residuals, leverage, rss, deviance, least_deviance, transform, kind)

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

    def _unit_standard_errors(self, transform: np.ndarray) -> np.ndarray:
        """For s = 1: the coefficients are the basis's transform times independent unit effects."""
        norms = np.linalg.norm(from_zero(transform.T, self.block.rows.origin), axis=0)
        return self.design.sample.coef_as_given(np.where(norms > 0, norms, np.nan))
