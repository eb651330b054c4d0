"""The parts of a `Validation` that are worked out only when they are asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._basics.means import mean_and_error
from .._blocks.fits import Fits
from .._engine.fork import survives_fork
from .._engine.target import RunsOn, job
from .._methods import curves
from .._methods.cross_validation import ALWAYS_KEPT, repeated_folds
from .._methods.curves import Curve, NetBenefit, Refitted, Sensitivity, Smoother, curve_of, rows_to_show
from .._methods.evaluation import Evaluation
from .._methods.holdout import test_predictions
from .._methods.options import MethodOptions
from .._methods.outcome import Outcome
from .._metrics.catalogue import chosen_metrics
from .._results.fit import Fit
from .._results.inference import FitReporter
from .._schemes.folds import RandomFolds
from .common import Prepared


@dataclass(eq=False)
class Diagnostics:
    """A copy of the data, and what the validation found on them."""

    prepared: Prepared
    options: MethodOptions
    seed: int
    method: str
    fits: Fits
    fitted: np.ndarray  # on the scale of the link, as is the next
    held_out: np.ndarray | None  # (rows, any) predictions by kfold, or of the test set

    @classmethod
    def of(cls, prepared: Prepared, evaluation: Evaluation, outcome: Outcome, seed: int) -> Self:
        (method,) = evaluation.methods
        (model,) = evaluation.models
        options = evaluation.options
        held_out = None
        if method == "holdout":
            assert options.test is not None
            held_out = np.asarray(test_predictions(model, options.test))[0, 0]
        elif outcome.predictions is not None:
            held_out = _by_row(outcome.predictions)
        return cls(
            prepared._replace(design=prepared.design.copied()),
            replace(options, scoring=chosen_metrics(None, None, model.block.sample.family)),
            seed,
            method,
            model.fits.on_host(),
            np.asarray(model.fitted)[0, 0, :, 0],
            held_out,
        )

    @survives_fork
    def fit(self) -> Fit:
        design, fitter, name = self.prepared
        with job(runs_on=RunsOn.NUMPY, columns=design.sample.p):
            return FitReporter(design, design.block(), fitter, name, self.seed).one(self.fits)

    @cached_property
    def _curves(self) -> dict[str, Curve]:
        family = self.prepared.design.sample.family
        found: dict[str, Curve] = {"calibration": Smoother.of(family, self.fitted)}
        return found | {"roc": Sensitivity(), "decision": NetBenefit()} if family.has_classes else found

    @cached_property
    def _refitted(self) -> Refitted:
        with self.prepared.job(self.options):
            evaluation = self.prepared.evaluation((), self.options, self.seed)
            self.prepared.fitter.check_refits(evaluation.block)
            return curves.refitted(evaluation, list(self._curves.values()), rows_to_show(self.fitted))

    @cached_property
    def _cross_validated(self) -> np.ndarray:
        if self.held_out is not None:
            return self.held_out
        options = self.options
        n_units = self.prepared.design.sample.n_units
        if options.folds.obstacle(self.prepared.design.sample):
            options = replace(options, folds=RandomFolds(n_units))
        options = replace(options, repeats=min(options.repeats, ALWAYS_KEPT))
        with self.prepared.job(options):
            (findings,) = repeated_folds(self.prepared.evaluation(("kfold",), options, self.seed), keep=True)
        return _by_row(findings.outcomes["kfold"].predictions)

    @survives_fork
    def curve(self, kind: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its grid, and its apparent and corrected values there."""
        design = self.prepared.design
        if kind not in self._curves:
            raise ValueError(f'The {kind} curve is for two classes. Give validate family="binomial".')
        curve = self._curves[kind]
        apparent = curve_of(curve, design.y, self.fitted[:, None], design.sample.weights)
        if self.method == "boot_optimism":
            gaps = self._refitted.curve_gaps[list(self._curves).index(kind)]
            corrected = apparent + mean_and_error(gaps)[0]
        elif self.method == "holdout":
            test = self.options.test
            assert test is not None
            corrected = curve_of(curve, test.y, self._cross_validated, test.weights)
        else:
            corrected = curve_of(curve, design.y, self._cross_validated, design.sample.weights)
        return curve.grid, apparent, corrected

    def shown_predictions(self) -> np.ndarray:
        """Some rows' means by the model, ascending."""
        return self.prepared.design.sample.family.mean(np, self.fitted[rows_to_show(self.fitted)])

    @survives_fork
    def refits_predictions(self) -> np.ndarray:
        """(those rows, refits)."""
        return self.prepared.design.sample.family.mean(np, self._refitted.predictions)

    @property
    def prevalence(self) -> float:
        """Among the rows on which the corrected curves are drawn."""
        design = self.prepared.design
        test = self.options.test
        y, weights = (design.y, design.sample.weights) if test is None else (test.y, test.weights)
        return float(np.average(y, weights=weights))


def _by_row(predictions: Any) -> np.ndarray:
    """(R, 1, n, repeats) as (n, any)."""
    return predictions[:, 0].swapaxes(0, 1).reshape(predictions.shape[2], -1)
