"""`average`."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from .._basics import checks, tolerances
from .._blocks.block import Block
from .._engine.fork import survives_fork
from .._engine.limits import in_words, require_memory
from .._engine.target import RunsOn, job, running_on
from .._linear.criteria import Criterion
from .._linear.factor import own_factor
from .._linear.fits import LinearFits, as_given
from .._procedures.subsets.average import Average, Averaged
from .._results.inference import FitReporter
from .._results.model_average import ModelAverage
from .._search import bitsets, exact, records
from .._search.objective import Objective
from .._search.space import Space
from .._search.sums import by_likelihood
from .._search.sums.averaging import Averaging, Weights
from .._search.sums.bottom import NO_WEIGHT
from .._search.sums.mixture import Mixture
from .common import Prepared

_BYTES_A_MODEL = 400


@survives_fork
def average(
    X: Any,
    y: Any = None,
    by: str = "aicc",
    *,
    data: Any = None,
    n_best: int = 20,
    include: Any = (),
    exclude: Any = (),
    max_size: int | None = None,
    family: Any = "gaussian",
    offset: Any = None,
    intercept: bool = True,
    weights: Any = None,
) -> ModelAverage:
    """Average the fits of every subset of the terms, exactly, rather than choose one of them.

    Better models weigh more. A coefficient counts as 0 in the models that lack it, so doubtful terms are
    shrunk.

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        by: "aicc", "aic" or "bic". A model's weight is in proportion to exp(-criterion/2).
        data: The formula's frame, instead of `y`.
        n_best: How many of the best models to list. The average is over all of them.
        include: Terms that are in every model, by name or 0-based position.
        exclude: Terms that are in none.
        max_size: The most terms in a model, included ones counted.
        family: "gaussian" for least squares; "binomial" for 0 and 1, booleans, or two labels of which the
            later is the event; "poisson" for counts; or your own `mcassess.extend.Family`.
        offset: A known part of each row's linear predictor, such as a log exposure; or its column's name.
        intercept: Whether the model has one.
        weights: Each row's precision, as in R's `lm` and `glm`; or their column's name.

    Returns:
        A `ModelAverage`, with the averaged coefficients, each term's share of the weight, and `predict`.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> mca.average(X, y, by="bic").inclusion.round(2).to_dict()
        {'x1': 1.0, 'x2': 1.0, 'x3': 0.1, 'x4': 0.09, 'x5': 0.16, 'x6': 0.13}
    """
    n_best = checks.whole_number("n_best", n_best)
    procedure = Average(by, include=include, exclude=exclude, max_size=max_size)
    design, bound, name = Prepared.of(
        X, y, procedure, data=data, intercept=intercept, weights=weights, family=family, offset=offset
    )
    fitter = cast(Averaged, bound)
    sample = design.sample
    count = fitter.space.count()
    n_best = min(n_best, count)
    require_memory(n_best * _BYTES_A_MODEL, f"Listing {in_words(n_best)} models", "Lower n_best.")

    block = design.block()
    with job(runs_on=RunsOn.NUMPY, columns=sample.p):
        fitter.check(block)
        criterion = fitter.criterion(block)
        summed = _by_least_squares if sample.is_gaussian else _by_likelihood
        whole = summed(block, fitter, criterion, n_best)
        inclusion, conditional = _given_each_term(
            whole.mixture,
            block,
            fitter.space,
            lambda part: summed(block, replace(fitter, space=part), criterion, 0),
        )

    mixture = whole.mixture
    coef = mixture.coef[0] + np.eye(sample.p + 1)[0] * (block.y_origin[0] if sample.is_gaussian else 0)
    fits = LinearFits(coef[None, :, None], mixture.rank[None], sample.family)
    fit = FitReporter(design, block, fitter, name).one(fits)
    assert mixture.variance is not None and whole.best is not None
    return ModelAverage(
        by=by,
        fit=fit,
        inclusion=pd.Series(inclusion, pd.Index(sample.terms.names, name="term"), name="inclusion"),
        models=_models_frame(whole.best, mixture, criterion, sample.terms.names),
        n_models=count,
        n_separated=whole.n_separated,
        _se=sample.coef_as_given(np.sqrt(np.maximum(mixture.variance[0], 0))),
        _conditional=np.append(fit.coef.iloc[0], as_given(conditional, sample, block.rows.origin)[1:]),
        _spread=design.standard_deviations(),
        _owner=sample.terms.owner,
    )


class _Best(NamedTuple):
    """L models."""

    codes: np.ndarray
    misfit: np.ndarray  # the RSS or deviance
    rank: np.ndarray
    log_weight: np.ndarray


class _Summed(NamedTuple):
    """All the models of a space."""

    mixture: Mixture  # one set
    best: _Best | None  # if any were asked for
    n_separated: int = 0


def _by_least_squares(block: Block, fitter: Averaged, criterion: Criterion, n_best: int) -> _Summed:
    factor = own_factor(block)
    averaging = Averaging.of(factor, block.rows.origin, fitter.space, criterion, with_variances=n_best > 0)
    with job(averaging.split().workload):
        averaging.split().require_feasible("Averaging")
        mixture = averaging.run()
    if not n_best:
        return _Summed(mixture, None)
    with running_on(RunsOn.NUMPY):  # branch and bound finds the best few at a fraction of the cost
        codes = exact.best_overall(block, fitter.space, criterion, n_best).codes
    terms = block.sample.terms
    fits = factor.solve_masks(np.zeros(len(codes), int), bitsets.unpack(codes, len(terms))[:, terms.owner])
    return _Summed(
        mixture, _Best(codes, fits.rss, fits.rank, Weights.of(factor, criterion)(fits.rss, fits.rank))
    )


def _by_likelihood(block: Block, fitter: Averaged, criterion: Criterion, n_best: int) -> _Summed:
    objective = Objective.of_any_size(fitter.space, 1, criterion, n_best) if n_best else None
    with job(fitter.cost.alone, fitter.cost.runs_on.in_steps):
        mixture, n_separated = by_likelihood.averages(block, fitter.space, criterion, objective)
    mixture = mixture.take((slice(None), 0))
    if objective is None:
        return _Summed(mixture, None)
    found = objective.found(proven=True)
    deviance = found.scores["rss"]
    best = _Best(
        found.codes, deviance, found.rank, by_likelihood.log_weights(criterion, deviance, found.rank)
    )
    return _Summed(mixture, best, int(n_separated[0]))


def _given_each_term(
    whole: Mixture, block: Block, space: Space, summed: Any
) -> tuple[np.ndarray, np.ndarray]:
    """(T,) weights of the models that hold each term, and the (q,) slopes' means over those models."""
    owner = np.append(0, space.terms.owner) if len(space.terms) else np.zeros(1, int)
    inclusion = np.minimum(whole.held[0], 1)
    inclusion[space.forced] = 1
    with np.errstate(all="ignore"):
        conditional = np.append(0, whole.coef[0, 1:] / inclusion[owner[1:]])
    for term in np.flatnonzero(space.allowed & (inclusion < tolerances.MEASURABLE_WEIGHT)):
        holders = space.holding(np.arange(len(inclusion)) == term)
        if holders.room < 0:
            continue
        own = summed(holders).mixture
        inclusion[term] = np.exp(own.log_weight[0] - whole.log_weight[0])
        conditional[owner == term] = own.coef_if_any[0, owner == term]
    return inclusion, conditional


def _models_frame(best: _Best, whole: Mixture, criterion: Criterion, names: tuple[str, ...]) -> pd.DataFrame:
    """Models that tie keep the search's order, which has the smallest first."""
    best = records.take(best, best.log_weight > NO_WEIGHT)
    delta = 2 * (best.log_weight.max(initial=NO_WEIGHT) - best.log_weight)
    order = np.argsort(delta.round(8), kind="stable")
    columns = {
        "terms": bitsets.named(best.codes, names),
        "size": bitsets.sizes(best.codes).astype(int),
        criterion.name: criterion.criteria.value(criterion.name, best.misfit, best.rank),
        "delta": delta,
        "weight": np.exp(best.log_weight - whole.log_weight[0]),
    }
    return pd.DataFrame({name: values[order] for name, values in columns.items()})
