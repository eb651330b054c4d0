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
    """Score every subset of the terms. Other options are as for `assess`.

    In families other than the Gaussian, "deviance" takes the place of "rss", and "test_loss" of "test_mse".

    Args:
        test: (X_test, y_test) or (X_test, y_test, weights); a frame that holds them; or new responses
            at the same X. It adds the score test_mse.
        scores: Any criterion, "loocv" and "kfold". By default, the criteria.
        n_best: Keep only so many of each size, in bounded memory.
        by: The score that ranks them. By default, "rss".
        include, exclude: Terms in every subset, and in none.
        max_size: The most terms, included ones counted.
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
    may_lack_winners = n_best is not None and scoring.by == "rss" and space.widest > 1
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
