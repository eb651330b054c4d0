"""`all_subsets`."""

from typing import Any

from .._basics import checks
from .._engine.random import choose_seed, root_key
from .._engine.target import job
from .._linear.criteria import Criteria
from .._results.subsets import Subsets
from .._search.enumeration.scorers import scorers_for
from .._search.exhaustive import Exhaustive
from .._search.space import Space
from .scoring import Scoring, checked_test, searched_design
from .subsets_by_deviance import subsets_by_deviance
from .winners import Winners


def all_subsets(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    test: Any = None,
    scores: Any = None,
    n_best: int | None = None,
    by: str | None = None,
    folds: Any = 10,
    include: Any = (),
    exclude: Any = (),
    max_size: int | None = None,
    groups: Any = None,
    sigma2: float | None = None,
    family: Any = "gaussian",
    offset: Any = None,
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
) -> Subsets:
    """Fit and score every subset of the terms.

    A term is one column, or all the columns of a factor or spline. Each further term doubles the work, so for
    many terms use `best_subsets`. In families other than the Gaussian, "deviance" takes the place of "rss",
    and "test_loss" of "test_mse".

    Args:
        X: The predictors, as an array or a frame; or a formula, such as "y ~ a + b". An array's columns are
            named x1, x2 and so on.
        y: The response, or its column's name in `X`. After a formula, the frame.
        data: The formula's frame, instead of `y`.
        test: (X_test, y_test) or (X_test, y_test, weights); a frame that holds them; or new responses at the
            same X. It adds the score test_mse.
        scores: Any of the criteria "aic", "aicc", "bic", "cp", "mallows_cp", "gcv", "adj_r2" and "r2", and
            the cross-validated errors "loocv" and "kfold". By default, the criteria.
        n_best: Keep only so many of each size, in bounded memory. By default, all.
        by: The score that ranks them. By default "rss", the residual sum of squares.
        folds: For "kfold": a count, a label for each row or their column's name, or a splitter that tests
            each row once.
        include: Terms that are in every model, by name or 0-based position.
        exclude: Terms that are in none.
        max_size: The most terms in a model, included ones counted.
        groups: A label for each row, or their column's name. Folds keep a group's rows together.
        sigma2: The noise variance, for Cp and the like. By default, the full model's estimate.
        family: "gaussian" for least squares; "binomial" for 0 and 1, booleans, or two labels of which the
            later is the event; "poisson" for counts; or your own `mcassess.extend.Family`.
        offset: A known part of each row's linear predictor, such as a log exposure; or its column's name.
        intercept: Whether the model has one.
        weights: Each row's precision, as in R's `lm` and `glm`; or their column's name.
        seed: A whole number that fixes every random draw. By default one is drawn, and kept in the result.

    Returns:
        A `Subsets`, which lists and ranks them, and gives any as a `Fit`.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> subsets = mca.all_subsets(X, y, scores=["bic", "loocv"])
        >>> len(subsets)
        64
        >>> subsets.best("bic").selected
        ('x1', 'x2')
    """
    seed = choose_seed(seed)
    include = checks.listed(include)
    exclude = checks.listed(exclude)
    design = searched_design(
        X,
        y,
        include,
        exclude,
        data=data,
        intercept=intercept,
        weights=weights,
        groups=groups,
        folds=[folds],
        sigma2=sigma2,
        family=family,
        offset=offset,
    )
    sample = design.sample
    space = Space.of(sample.terms, include, exclude, max_size)
    scoring = Scoring.of(scores, by, test is not None, sample)
    if n_best is not None:
        n_best = checks.whole_number("n_best", n_best)
    if not sample.is_gaussian:
        return subsets_by_deviance(design, space, scoring, n_best, folds, test, seed)
    split = scoring.folds(design, folds)
    search = Exhaustive(space, scoring.measured, scoring.by, n_best, n_rows=sample.n, n_folds=split.count)
    block = design.block(root_key(seed))

    with job(search.workload, columns=sample.p):
        search.require_feasible()
        criteria = Criteria.for_a_result(block)
        columns = scoring.columns(criteria)
        scorers = scorers_for(block, space, scoring.measured, checked_test(test, design, space), split)
        found = search.run(scorers, criteria)

    winners = Winners.of(design, space)
    may_lack_winners = n_best is not None and scoring.by == "rss" and space.ranks_vary
    return Subsets(
        scores=columns,
        by=scoring.by,
        seed=seed,
        n_dropped=design.n_dropped,
        missing=design.missing,
        response_note=design.response_note,
        _terms=space.terms,
        _codes=found.codes,
        _rank=found.rank,
        _measured=found.scores,
        _criteria=criteria,
        _refit=winners.refit,
        _search=winners.search if may_lack_winners else None,
        _chosen=scoring.named,
        _lists_all=n_best is not None,
    )
