"""`fit`."""

from typing import Any

from .._blocks.block import Block
from .._engine.fork import survives_fork
from .._engine.random import choose_seed, root_key
from .._engine.target import job
from .._procedures.base import solved
from .._results.inference import FitReporter
from .common import Prepared


@survives_fork
def fit(
    X: Any,
    y: Any = None,
    procedure: Any = None,
    *,
    data: Any = None,
    family: Any = "gaussian",
    offset: Any = None,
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
        procedure: How the model is obtained: one of ours, or a scikit-learn regressor. By default, `GLM()`.
        family: "gaussian"; "binomial", for 0 and 1, booleans, or two labels of which the later is the event;
            "poisson", for counts; or your own `mcassess.extend.Family`.
        offset: A known part of each row's predictor, such as a log exposure; or its column's name.
        weights: Weights as in R's `lm` and `glm`, or the name of their column.
        groups: Labels, or a column name: rows that inner cross-validation keeps together.
        sigma2: The noise variance for Cp. By default the full model's estimate.
        seed: For inner cross-validation.
    """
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
        may_hold_response=True,
    )
    return fit_prepared(prepared, choose_seed(seed))


def fit_prepared(prepared: Prepared, seed: int | None = None, block: Block | None = None) -> Any:
    """A caller that has the design's block may give it, to share its factorisation."""
    design, fitter, name = prepared
    block = block or design.block(root_key(seed or 0) if fitter.traits.random else None)
    with job(fitter.cost.alone, fitter.cost.runs_on.in_steps, design.sample.p):
        fitter.check(block)
        fits = solved(fitter, block).on_host()
    return FitReporter(design, block, fitter, name, seed).report(fits)
