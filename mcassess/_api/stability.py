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
    """Repeat a selection in each bootstrap resample, to see how much of it is luck.

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        procedure: How the model is chosen, such as `BestSubset("bic")` or `Lasso()`. It must give one set of
            coefficients. By default, `Backward("aic")`.
        data: The formula's frame, instead of `y`.
        n_resamples: How many resamples to draw.
        resamples: (B, n) 0-based row numbers to use instead of B random resamples of the n rows, or your own
            `mcassess.extend.Resampling`.
        fraction: Draw this share of the rows without replacement, rather than bootstrap resamples.
        groups: A label for each row, or their column's name. Resamples and folds keep a group's rows
            together.
        sigma2: The noise variance, for Cp and the like. By default, the full model's estimate.
        family: "gaussian" for least squares; "binomial" for 0 and 1, booleans, or two labels of which the
            later is the event; "poisson" for counts; or your own `mcassess.extend.Family`.
        offset: A known part of each row's linear predictor, such as a log exposure; or its column's name.
        intercept: Whether the model has one.
        weights: Each row's precision, as in R's `lm` and `glm`; or their column's name.
        seed: A whole number that fixes every random draw. By default one is drawn, and kept in the result.

    Returns:
        A `Stability`, with how often each term and each model was chosen, and how the coefficients vary.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> found = mca.stability(X, y, mca.Backward("aic"), n_resamples=200, seed=1)
        >>> found.inclusion.round(3).to_dict()
        {'x1': 1.0, 'x2': 1.0, 'x3': 0.24, 'x4': 0.225, 'x5': 0.39, 'x6': 0.325}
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
