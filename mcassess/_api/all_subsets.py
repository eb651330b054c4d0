"""`all_subsets`."""

from typing import Any

from .._basics import checks
from .._engine.limits import in_words, require_memory, require_time
from .._engine.random import choose_seed, root_key
from .._engine.target import RunsOn, job, running_on
from .._linear.criteria import Criteria
from .._results.subsets import Subsets
from .._search import bitsets
from .._search.enumeration.collectors import Best, Table
from .._search.enumeration.driver import Enumeration
from .._search.space import Space
from .scoring import Scoring, searched_design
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
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
) -> Subsets:
    """Score every subset of the terms by least squares. Other options are as for `assess`.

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
        X, y, include, exclude, data=data, intercept=intercept, weights=weights, groups=groups, sigma2=sigma2
    )
    space, block = Space.of(design.sample.terms, include, exclude, max_size), design.block(root_key(seed))
    scoring = Scoring(scores, by, test)
    n_best = None if n_best is None else checks.whole_number("n_best", n_best)
    by, measured, split = scoring.by, scoring.measured, scoring.folds(design, folds)

    count, costs = space.count(), {"kfold": split.count, "loocv": 4 * design.sample.n}
    work = min(count, 1 << 900) * sum(costs.get(name, 1) for name in ([by] if n_best else measured))
    with job(4e-8 * work * space.is_dense, columns=design.sample.p):
        _require_feasible(space, count, n_best, len(measured), 2e-9 * work)
        with running_on(RunsOn.NUMPY):
            criteria = Criteria.of(block, required=False)
        columns = scoring.columns(criteria)
        tracks = scoring.tracks(design, block, space, split)
        sink = Table(space, measured, count) if n_best is None else Best(space, n_best, by, criteria)
        Enumeration(space, tracks, sink).run()
    if isinstance(sink, Table):
        codes, rank, values = sink.result()
    else:
        codes = sink.board.entries().codes
        rank, values = tracks.score(bitsets.unpack(codes, len(space.terms)))
    winners = Winners.of(design, space)
    return Subsets(
        scores=columns,
        by=by,
        seed=seed,
        n_dropped=design.n_dropped,
        missing=design.missing,
        _terms=space.terms,
        _codes=codes,
        _rank=rank,
        _measured=values,
        _criteria=criteria,
        _refit=winners.refit,
        _search=winners.search if n_best and by == "rss" and space.slots.shape[1] > 1 else None,
        _chosen=scoring.named,
        _lists_all=n_best is not None,
    )


def _require_feasible(space: Space, count: int, n_best: int | None, n_scores: int, seconds: float) -> None:
    job = f"Scoring {in_words(count)} subsets of {len(space.free)} terms"
    require_time(
        seconds,
        job,
        "Give a max_size, or use best_subsets, which finds the best of each size without visiting them all.",
    )
    kept = count if n_best is None else min(count, 8 * n_best * (space.max_size + 1))
    remedy = "Give a small n_best to keep only the best of each size, or a max_size, or use best_subsets."
    require_memory(kept * (8 * n_scores + 2 + bitsets.pack(space.forced).nbytes), job, remedy)
