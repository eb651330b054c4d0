"""`fit`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._blocks.block import Block
from .._engine.fork import survives_fork
from .._engine.job import job
from .._engine.keys import choose_seed, root_key
from .._engine.target import RunsOn, running_on
from .._input.design import Coder, Design, new_rows
from .._linear import least_squares
from .._linear.criteria import CRITERIA, Criteria, response_squares
from .._linear.f_tests import FTests
from .._procedures.base import Fits, Procedure
from .._procedures.custom import CustomFits
from .._procedures.ols import OLS
from .._results.fit import Fit, FitPath
from .common import design_and_procedure, prepared, warn_of_failures


@survives_fork
def fit(
    X: Any,
    y: Any = None,
    procedure: Procedure | None = None,
    *,
    data: Any = None,
    intercept: bool = True,
    weights: Any = None,
    groups: Any = None,
    sigma2: float | None = None,
    seed: int | None = None,
) -> Any:
    """Fit a model, and return it as a `Fit`; or a `FitPath` for `select=None`.

    Args:
        X, y: Arrays or frames; a frame and the name of its response; or a formula and a frame.
        data: The formula's frame, instead of `y`.
        procedure: How the model is obtained. By default, `OLS()`.
        weights: Precision weights as in R's `lm`, or the name of their column.
        groups: Labels, or a column name: rows that inner cross-validation keeps together.
        sigma2: The noise variance for Cp. By default the full model's estimate.
        seed: For inner cross-validation.
    """
    design, procedure = design_and_procedure(
        X,
        y,
        procedure,
        data=data,
        intercept=intercept,
        weights=weights,
        groups=groups,
        sigma2=sigma2,
        may_hold_response=True,
    )
    return fit_design(design, procedure, choose_seed(seed))


def fit_design(
    design: Design, procedure: Procedure, seed: int | None = None, block: Block | None = None
) -> Any:
    block = block or design.block(root_key(seed or 0) if procedure.random else None)
    with (
        job(
            procedure.compilable_seconds(),
            RunsOn.JAX if procedure.needs_jax else RunsOn.KERNELS,
            design.sample.p,
        ),
        running_on(RunsOn.BLAS if procedure.suits_numpy else RunsOn.KERNELS),
    ):
        procedure.check(block)
        fits = procedure.solve(block)
        fitted = None if procedure.linear else np.asarray(fits.predict(block))[0, 0, :, 0]
    with running_on(RunsOn.NUMPY):
        if procedure.steps is None:
            return _one_fit(design, block, procedure, fits, seed, fitted)
        each = {int(label): fits.pick(np.array([step])) for step, label in enumerate(procedure.steps)}
        return FitPath(
            {label: _one_fit(design, block, procedure, one, seed, None) for label, one in each.items()}
        )


def fit_subset(design: Design, terms: np.ndarray) -> Fit:
    """The winner of a search, which is reported as a selected model."""
    block, procedure = design.block(), prepared(OLS(np.flatnonzero(terms)), design)
    with running_on(RunsOn.NUMPY):
        fits = procedure.solve(block)
        found = _one_fit(design, block, procedure, Fits(fits.coef, fits.k, terms[None, None]), None, None)
    found.procedure = "Best subset"
    return found


@dataclass(frozen=True)
class _Predictor:
    """Predicts new rows from the columns of the model's terms."""

    coder: Coder
    column_units: np.ndarray | None
    origin: np.ndarray
    fits: Fits
    chosen: np.ndarray  # (T,)

    def __call__(self, X: Any) -> np.ndarray:
        X = new_rows(self.coder, X, self.chosen, self.column_units)
        if isinstance(self.fits, CustomFits):
            complete = ~np.isnan(X).any(1)
            predicted = np.full(len(X), np.nan)
            predicted[complete] = self.fits.at(X[complete])
            return predicted
        coef = self.fits.coef[0, :, 0]
        used = np.flatnonzero(coef[1:])
        return (X[:, used] - self.origin[used]) @ coef[1 + used] + coef[0] + self.origin[-1]


def _one_fit(
    design: Design,
    block: Block,
    procedure: Procedure,
    fits: Fits,
    seed: int | None,
    fitted: np.ndarray | None,
) -> Fit:
    sample, terms, trace, unit_se = design.sample, design.sample.terms, fits.trace, None
    chosen = (
        getattr(procedure, "chosen", np.ones(len(terms), bool))
        if fits.selected is None
        else fits.selected[0, 0]
    )
    if procedure.least_squares:
        columns = chosen[terms.owner]
        inferable, fits = (
            fits.selected is None,
            Fits(*least_squares.fit_columns(block, columns), chosen[None, None]),
        )
        if inferable:
            norms = np.linalg.norm(
                block.rows.original(least_squares.basis(block, columns).transform.T, 0), axis=0
            )
            unit_se = sample.coef_as_given(np.where(norms > 0, norms, np.nan))
    fits = fits.on_host() if isinstance(fits, CustomFits) else fits
    fitted = fits.predict(block)[0, 0, :, 0] if fitted is None else fitted
    residuals = np.asarray(block.y)[0, :, 0] - fitted
    rss = float(sample.weights @ residuals**2)
    if procedure.least_squares:
        rss = block.own_factor.triangle(np.flatnonzero(columns)).rss
    warn_of_failures(int(np.isnan(rss)))
    criteria, origin = (
        block.remember("criteria", lambda: Criteria.of(block, required=False)),
        block.rows.origin[0],
    )
    return Fit(
        procedure=repr(procedure),
        response=design.response,
        selected=terms.named(chosen),
        fitted=fitted + origin[-1],
        residuals=residuals,
        leverage=procedure.leverage(block, fits)[0],
        weights=sample.weights,
        rows=design.given.used,
        rss=0.0 if rss <= response_squares(block)[1][0] else rss,
        rank=fits.k[0, 0].item(),
        n_dropped=design.n_dropped,
        missing=design.missing,
        seed=seed,
        steps=None if trace is None else _steps(trace, criteria, procedure),
        tuning={name: float(value[0, 0]) for name, value in fits.tuning.items()},
        params=fits.first_params() if isinstance(fits, CustomFits) else None,
        _columns=terms.columns,
        _coef=block.coef_as_given(fits.coef[0, :, 0]),
        _unit_se=unit_se,
        _least_squares=procedure.least_squares,
        _criteria=criteria,
        _predict=_Predictor(design.coder, sample.column_units, origin, fits, chosen),
        _only_predictor=design.only_predictor(),
    )


def _steps(walk: Any, criteria: Criteria, procedure: Any) -> pd.DataFrame:
    """The first row is the model that the search starts from."""
    space, count = walk.space, walk.length[0]
    first = space.min_size + walk.backward * len(space.free)
    if isinstance(procedure.select, int):
        count = abs(first - procedure.select)
    rss, rank = walk.rss[: count + 1, 0], walk.rank[: count + 1, 0]
    test = FTests.of_steps(criteria.n, rss[:-1], rank[:-1], rss[1:], rank[1:])
    columns = {
        "action": ["start", *["drop" if walk.backward else "add"] * count],
        "term": ["", *(space.terms.names[term] for term in space.free[walk.moved[:count, 0]])],
        "size": first + np.arange(count + 1) * (-1 if walk.backward else 1),
        "rss": rss,
        "f": np.append(np.nan, test[0]),
        "pvalue": np.append(np.nan, test.pvalue),
    }
    if procedure.select in CRITERIA:
        columns[procedure.select] = criteria.value(procedure.select, rss, rank)
    return pd.DataFrame(columns)
