"""`stability`."""

from typing import Any

import numpy as np
import pandas as pd

from .._basics import checks
from .._blocks.block import Sample
from .._engine.fork import survives_fork
from .._engine.random import choose_seed
from .._engine.target import job
from .._methods.stability import refits_in_resamples
from .._procedures.base import Procedure
from .._procedures.checked import usual_procedure
from .._procedures.subsets.stepwise import Backward
from .._results.estimates import warn_of_failures
from .._results.inference import FitReporter
from .._results.stability import Stability
from .._schemes.subsample import Subsample
from .._search import bitsets
from .common import Prepared
from .fit import fit_prepared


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
    family: Any = "gaussian",
    offset: Any = None,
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
    prepared = Prepared.of(
        X,
        y,
        procedure,
        data=data,
        intercept=intercept,
        weights=weights,
        groups=groups,
        sigma2=sigma2,
        family=family,
        offset=offset,
    )
    design, fitter, name = prepared
    sample = design.sample
    if not fitter.traits.linear or fitter.traits.steps is not None:
        raise ValueError(
            f"procedure={name} does not give one set of coefficients. Give one that does; "
            "your own says so by Traits(linear=True)."
        )
    if fraction is not None:
        resamples = _subsample(fraction, resamples, sample)
    options = prepared.method_options(n_resamples=n_resamples, resamples=resamples)
    count = options.resamples.number

    with job(fitter.cost.alone, fitter.cost.runs_on.in_steps, sample.p):
        prepared.require_feasible(count, sample.p + 2)
        evaluation = prepared.evaluation((), options, seed)
        fitter.check_refits(evaluation.block)
        refits = refits_in_resamples(evaluation)
        fits = evaluation.models[0].fits.on_host()

    selected = FitReporter(design, evaluation.block, fitter, name, seed).one(fits)
    codes = refits.codes
    if codes is None:
        codes = np.tile(bitsets.pack(sample.terms.mask("terms", selected.selected)), (count, 1))
    failed = np.isnan(refits.coefs).any(1)
    warn_of_failures(int(failed.sum()))
    return Stability(
        coefs=pd.DataFrame(refits.coefs, columns=selected.coef.index),
        full=fit_prepared(Prepared.of_design(design, usual_procedure(family)), seed, evaluation.block),
        selected=selected,
        seed=seed,
        n_dropped=design.n_dropped,
        missing=design.missing,
        n_failed=int(failed.sum()),
        n_rank_deficient=refits.troubles.lost_rank,
        n_separated=refits.troubles.separated + selected.n_separated,
        response_note=design.response_note,
        _terms=sample.terms,
        _codes=codes[~failed],
    )


def _subsample(fraction: Any, resamples: Any, sample: Sample) -> Subsample:
    kept = round(checks.number("fraction", fraction, 0, 1) * sample.n_units)
    if kept < 2:
        raise ValueError(f"fraction={fraction!r} keeps only {kept} of the rows or groups. Change or omit it.")
    if resamples is not None:
        raise ValueError(f"fraction={fraction!r} cannot be combined with resamples. Change or omit it.")
    return Subsample(kept)
