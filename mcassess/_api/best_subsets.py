"""`best_subsets`."""

from typing import Any

from .._basics import checks
from .._engine.limits import NO_DEADLINE, Deadline, in_words, require_memory
from .._engine.random import choose_seed, root_key
from .._engine.target import job
from .._families.catalogue import checked_family
from .._families.gaussian import Gaussian
from .._input.design import Design
from .._input.stack import Stack
from .._results.subsets import Subsets
from .._search import data_sets, exact
from .._search.enumeration.scorers import Scorers, scorers_for
from .._search.space import Space
from .scoring import Scoring, checked_test, searched_design
from .subsets_by_deviance import subsets_by_deviance
from .winners import Winners

_BYTES_AN_ENTRY = 200


def best_subsets(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    n_best: int = 1,
    include: Any = (),
    exclude: Any = (),
    max_size: int | None = None,
    time_limit: float | None = None,
    test: Any = None,
    scores: Any = None,
    folds: Any = 10,
    groups: Any = None,
    sigma2: float | None = None,
    family: Any = "gaussian",
    offset: Any = None,
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
) -> Subsets:
    """Find the best subsets of terms of each size, exactly, without fitting them all.

    They are those of least residual sum of squares or deviance, found by branch and bound. A term is one
    column, or all the columns of a factor or spline. The winners' scores are optimistic: `assess` with
    `BestSubset` gives the error of the whole search.

    Args:
        X: The predictors, as an array or a frame; a formula, such as "y ~ a + b"; or a stack of R data sets
            of n rows and p columns, (R, n, p). An array's columns are named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame. For a stack, (R, n).
        data: The formula's frame, instead of `y`.
        n_best: How many to find of each size.
        include: Terms that are in every model, by name or 0-based position.
        exclude: Terms that are in none.
        max_size: The most terms in a model, included ones counted.
        time_limit: Seconds after which to return the best so far, with `proven` False.
        test: Other rows on which to score the winners: a frame, (X, y) or (X, y, weights).
        scores: What else to give for the winners alone: criteria, such as "aic" and "bic", and the
            cross-validated errors "loocv" and "kfold". By default, the criteria.
        folds: For "kfold": a count, a label for each row or their column's name, or a splitter that tests
            each row once.
        groups: A label for each row, or their column's name. Folds keep a group's rows together.
        sigma2: The noise variance, for Cp and the like. By default, the full model's estimate.
        family: "gaussian" for least squares; "binomial" for 0 and 1, booleans, or two labels of which the
            later is the event; "poisson" for counts; or your own `mcassess.extend.Family`.
        offset: A known part of each row's linear predictor, such as a log exposure; or its column's name.
        intercept: Whether the model has one.
        weights: Each row's precision, as in R's `lm` and `glm`; or their column's name.
        seed: A whole number that fixes every random draw. By default one is drawn, and kept in the result.

    Returns:
        A `Subsets`, whose `best` chooses among the sizes.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> subsets = mca.best_subsets(X, y, max_size=3)
        >>> subsets.to_frame()["terms"].tolist()
        [(), ('x1',), ('x1', 'x2'), ('x1', 'x2', 'x5')]
        >>> subsets.best("bic").selected
        ('x1', 'x2')
    """
    deadline = NO_DEADLINE if time_limit is None else Deadline.after(checks.number("time_limit", time_limit))
    n_best = checks.whole_number("n_best", n_best)
    include = checks.listed(include)
    exclude = checks.listed(exclude)
    fitting = {"intercept": intercept, "weights": weights, "sigma2": sigma2}
    is_stack = Stack.recognises(X)
    source: Stack | Design
    if is_stack:
        if offset is not None or not isinstance(checked_family(family), Gaussian):
            raise ValueError("A stack is for least squares without an offset. Give one data set at a time.")
        source = Stack.of(X, y, intercept, weights, sigma2)
    else:
        source = searched_design(
            X,
            y,
            include,
            exclude,
            data=data,
            groups=groups,
            folds=[folds],
            family=family,
            offset=offset,
            **fitting,
        )
    sample = source.sample
    space = Space.of(sample.terms, include, exclude, max_size)
    scoring = Scoring.of(scores, None, test is not None, sample)
    seed = choose_seed(seed)
    if isinstance(source, Design) and not sample.is_gaussian:
        return subsets_by_deviance(source, space, scoring, n_best, folds, test, seed, deadline)
    scorers = _held_out_scorers(source, space, scoring, test, folds, seed)
    count = data_sets.count(source)
    kept = count * min(space.count(), n_best * (space.max_size + 1))
    require_memory(kept * _BYTES_AN_ENTRY, f"Keeping {in_words(kept)} subsets", "Lower n_best or max_size.")

    with job(
        exact.workload(space, sample.n, count, deadline), exact.runs_on(space, sample.n, n_best), sample.p
    ):
        if time_limit is None:
            exact.require_feasible(space, sample.n, by_criterion=False, problems=count)
        found, criteria = data_sets.best_of_each_size(source, space, n_best, deadline)
    measured = found.scores if scorers is None else scorers.refit(found.codes).scores

    winners = Winners.of(source, space)
    return Subsets(
        scores=scoring.columns(criteria),
        by="rss",
        proven=found.proven,
        seed=seed,
        n_dropped=source.n_dropped,
        missing=source.missing,
        n_datasets=count if is_stack else None,
        response_note=source.response_note if isinstance(source, Design) else None,
        _terms=space.terms,
        _codes=found.codes,
        _rank=found.rank,
        _measured=measured,
        _chosen=scoring.named,
        _dataset=found.problem if is_stack else None,
        _criteria=criteria,
        _refit=winners.refit,
        _search=winners.search if found.proven and space.ranks_vary else None,
        _lists_all=True,
    )


def _held_out_scorers(
    source: Stack | Design, space: Space, scoring: Scoring, test: Any, folds: Any, seed: int
) -> Scorers | None:
    """None if only the RSS is to be measured, which the search gives."""
    if scoring.measured == ["rss"]:
        return None
    if isinstance(source, Stack):
        raise ValueError(f"{scoring.measured[1]} is not available for a stack. Give one data set at a time.")
    split = scoring.folds(source, folds)
    block = source.block(root_key(seed))
    return scorers_for(block, space, scoring.measured, checked_test(test, source, space), split)
