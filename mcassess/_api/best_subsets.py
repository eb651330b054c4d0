"""`best_subsets`."""

import time
from typing import Any

from .._basics import checks
from .._blocks.block import Block
from .._engine.limits import in_words, require_memory
from .._engine.random import choose_seed, root_key
from .._engine.run import available_threads, run
from .._engine.target import RunsOn, job, running_on
from .._input.design import Design
from .._input.stack import Stack
from .._linear.criteria import Criteria
from .._linear.squares import FullModel
from .._results.subsets import Subsets
from .._search import bitsets, exact
from .._search.objective import Deadline, Goal
from .._search.space import Space
from .._search.top_k import Entries
from .scoring import Scoring, searched_design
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
    intercept: bool = True,
    weights: Any = None,
    seed: int | None = None,
) -> Subsets:
    """The `n_best` subsets of each size by RSS, exactly, by branch and bound.

    Args:
        X, y: As for `fit`; or a stack of R data sets, (R, n, p) and (R, n).
        include, exclude: Terms in every subset, and in none.
        max_size: The most terms, included ones counted.
        time_limit: Seconds after which to return the best so far, with `proven` False.
        test, scores, folds, groups, seed: As for `all_subsets`, but only the winners are scored.
    """
    deadline = (
        Deadline()
        if time_limit is None
        else Deadline(time.monotonic() + checks.number("time_limit", time_limit))
    )
    n_best = checks.whole_number("n_best", n_best)
    include = checks.listed(include)
    exclude = checks.listed(exclude)
    source: Stack | Design
    if Stack.recognises(X):
        source = Stack.of(X, y, intercept, weights, sigma2)
    else:
        source = searched_design(
            X,
            y,
            include,
            exclude,
            data=data,
            intercept=intercept,
            weights=weights,
            groups=groups,
            sigma2=sigma2,
        )
    space = Space.of(source.sample.terms, include, exclude, max_size)
    count = len(source) if isinstance(source, Stack) else 1
    scoring, seed, tracks = Scoring(scores, None, test), choose_seed(seed), None
    if len(scoring.measured) > 1:
        if isinstance(source, Stack):
            raise ValueError(
                f"{scoring.measured[1]} is not available for a stack. Give one data set at a time."
            )
        tracks = scoring.tracks(source, source.block(root_key(seed)), space, scoring.folds(source, folds))
    kept = count * min(space.count(), n_best * (space.max_size + 1))
    require_memory(kept * _BYTES_AN_ENTRY, f"Keeping {in_words(kept)} subsets", "Lower n_best or max_size.")

    def work(span: slice) -> tuple[Entries, Criteria, bool]:
        block = source.block(span) if isinstance(source, Stack) else source.block()
        goal = Goal(space, block.size, n_best)
        proven = exact.search(block, goal, deadline, size)
        found = goal.board.entries()
        with running_on(RunsOn.NUMPY):
            return (
                found._replace(cell=span.start + found.cell // goal.cells),
                _criteria(block, found, goal),
                proven,
            )

    parts: list[tuple[Entries, Criteria, bool]] = []
    seconds = exact.seconds(space, False)
    has_time = time_limit is None or time_limit > exact.COMPILE_SECONDS
    with job(
        count * seconds * (has_time and exact.uses_kernels(space, source.sample.n)), columns=source.sample.p
    ):
        if time_limit is None:
            exact.require_feasible(space, source.sample.n, False, count)
        size = exact.lanes(source.sample.p)
        spans = [slice(start, min(count, start + size)) for start in range(0, count, size)]
        if len(spans) >= available_threads():
            run(work, spans, lambda _, part: parts.append(part), label="Searching")
        else:  # too few to share out, so the threads share each one's frontier
            parts = list(map(work, spans))
    found, criteria = (
        Entries.joined([part[0] for part in parts]),
        Criteria.joined([part[1] for part in parts]),
    )
    winners, proven = (
        Winners.of(source, space),
        all(part[2] for part in parts),
    )
    return Subsets(
        scores=scoring.columns(criteria),
        by="rss",
        proven=proven,
        seed=seed,
        n_dropped=source.n_dropped,
        missing=source.missing,
        n_datasets=count if isinstance(source, Stack) else None,
        _terms=space.terms,
        _codes=found.codes,
        _rank=found.rank,
        _measured={"rss": found.rss}
        if tracks is None
        else tracks.score(bitsets.unpack(found.codes, len(space.terms)))[1],
        _chosen=scoring.named,
        _dataset=found.cell if isinstance(source, Stack) else None,
        _criteria=criteria,
        _refit=winners.refit,
        _search=winners.search if proven and space.slots.shape[1] > 1 else None,
        _lists_all=True,
    )


def _criteria(block: Block, found: Entries, goal: Goal) -> Criteria:
    """The search has usually fitted the full model already, which s2 comes from."""
    full = found.take(found.cell % goal.cells == len(goal.space.terms))
    known = FullModel(full.rss, full.rank) if len(full.cell) == block.size else None
    return Criteria.of(block, required=False, full=known)
