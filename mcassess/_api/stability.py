"""`stability`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from .._engine.batches import Batch
from .._engine.fork import survives_fork
from .._engine.job import job
from .._engine.keys import choose_seed
from .._procedures.base import Procedure
from .._procedures.ols import OLS
from .._procedures.stepwise import Backward
from .._results.stability import Stability
from .._search import bitsets
from . import common
from .fit import fit_design


@survives_fork
def stability(
    X: Any,
    y: Any = None,
    procedure: Procedure | None = None,
    *,
    data: Any = None,
    n_resamples: int = 1000,
    resamples: Any = None,
    fraction: float | None = None,
    groups: Any = None,
    sigma2: float | None = None,
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
) -> Stability:
    """Repeat a selection in each resample, and report how it varies. Other options are as for `assess`.

    Args:
        procedure: By default, `Backward("aic")`.
        fraction: Draw this share of the rows without replacement, rather than bootstrap resamples.
    """
    seed = choose_seed(seed)
    procedure = Backward("aic") if procedure is None else procedure
    design, procedure = common.design_and_procedure(
        X, y, procedure, data=data, intercept=intercept, weights=weights, groups=groups, sigma2=sigma2
    )
    terms = design.sample.terms
    if not procedure.linear or procedure.steps is not None:
        raise ValueError(
            f"procedure={procedure!r} does not give one set of coefficients. Give one that does."
        )
    plan = common.planned(design, n_resamples=n_resamples, resamples=resamples)
    if fraction is not None:
        kept = round(checks.number("fraction", fraction, 0, 1) * design.sample.n_units)
        if resamples is not None or kept < 2:
            problem = (
                "cannot be combined with resamples"
                if kept >= 2
                else f"keeps only {kept} of the rows or groups"
            )
            raise ValueError(f"fraction={fraction!r} {problem}. Change or omit it.")
        plan = replace(plan, resamples=replace(plan.resamples, kept=kept))
    count = plan.resamples.count
    with job(procedure.compilable_seconds(count), columns=design.sample.p):
        common.require_feasible(procedure, count, design.sample.p + 2)
        trial = common.start_trial(design, procedure, plan, (), True, seed)
        selected = fit_design(design, procedure, seed, trial.block)
        always = bitsets.pack(terms.mask("terms", selected.selected))
        coefs, codes = np.empty((count, design.sample.p + 1)), np.tile(always, (count, 1))

        def work(draws: Batch) -> tuple[np.ndarray, np.ndarray | None, int]:
            block = plan.resamples.of_block(trial.block, draws)
            fits = procedure.solve(block)
            chosen = None if fits.selected is None else bitsets.pack(fits.selected[0, : draws.count])
            return block.coef_as_given(fits.coef[0].T[: draws.count]), chosen, trial.losing_rank(block, fits)

        def collect(draws: Batch, found: tuple[np.ndarray, np.ndarray | None, int]) -> None:
            coefs[draws.span], codes[draws.span] = found[0], always if found[1] is None else found[1]
            trial.count("bootstrap", 0, found[2])

        trial.each_draw(count, work, collect, "Resampling")
    failed = np.isnan(coefs).any(1)
    common.warn_of_failures(int(failed.sum()))
    return Stability(
        coefs=pd.DataFrame(coefs, columns=selected.coef.index),
        full=fit_design(design, common.prepared(OLS(), design), seed, trial.block),
        selected=selected,
        seed=seed,
        n_dropped=design.n_dropped,
        missing=design.missing,
        n_failed=int(failed.sum()),
        n_rank_deficient=trial.lost_rank["bootstrap"],
        _terms=terms,
        _codes=codes[~failed],
    )
