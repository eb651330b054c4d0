"""`best_subsets`."""

import time
from typing import Any

import numpy as np

from .._data.block import Block
from .._data.criteria import CRITERIA, NEED_S2, Criteria, remember_full_model
from .._data.design import prepare
from .._data.stack import Stack
from .._data.terms import Space
from .._engine import checks
from .._engine.budget import require_memory
from .._engine.run import available_threads, job, run
from .._kernels.backend import compiling
from .._results.subsets import Subsets
from .._search import exact
from .._search.board import Entries
from .._search.goal import Deadline, Goal
from .winners import Winners

_BYTES_AN_ENTRY = 200


def best_subsets(
    X: Any,
    y: Any,
    *,
    n_best: int = 1,
    include: Any = (),
    exclude: Any = (),
    max_size: int | None = None,
    time_limit: float | None = None,
    sigma2: float | None = None,
    intercept: bool = True,
    weights: Any = None,
) -> Subsets:
    """The `n_best` subsets of each size by RSS, exactly, by branch and bound.

    Args:
        X, y: As for `fit`; or a stack of R data sets, (R, n, p) and (R, n).
        include, exclude: Terms in every subset, and in none.
        max_size: The most terms, included ones counted.
        time_limit: Seconds after which to return the best so far, with `proven` False.
    """
    deadline = (
        Deadline()
        if time_limit is None
        else Deadline(time.monotonic() + checks.number("time_limit", time_limit))
    )
    n_best = checks.whole_number("n_best", n_best)
    data = (
        Stack.of(X, y, intercept, weights, sigma2)
        if Stack.recognises(X)
        else prepare(X, y, intercept, weights, None, sigma2)
    )
    space, count = (
        Space.of(data.setting.terms, include, exclude, max_size),
        len(data) if isinstance(data, Stack) else 1,
    )
    kept = count * min(space.count(), n_best * (space.max_size + 1))
    require_memory(kept * _BYTES_AN_ENTRY, f"Keeping {kept:,} subsets", "Lower n_best or max_size.")

    def work(span: slice) -> tuple[Entries, Criteria, bool]:
        with compiling(False):  # so that no kernel depends on the number of rows
            block: Block = data.block(span) if isinstance(data, Stack) else data.block()
            _ = block.moments
        goal = Goal(space, block.size, n_best)
        proven = exact.search(block, goal, deadline)
        found = goal.board.entries()
        with compiling(False):
            return (
                found._replace(cell=span.start + found.cell // goal.cells),
                _criteria(block, found, goal),
                proven,
            )

    parts: list[tuple[Entries, Criteria, bool]] = []
    seconds = exact.seconds(space, False)
    with job(min(count * seconds, 1e9 if time_limit is None or time_limit > exact.COMPILE_SECONDS else 0)):
        if time_limit is None:
            exact.require_feasible(space, data.setting.n, False, count)
        size = exact.lanes(data.setting.p)
        spans = [slice(start, min(count, start + size)) for start in range(0, count, size)]
        if len(spans) >= 2 * available_threads():
            run(work, spans, lambda _, part: parts.append(part), label="Searching")
        else:  # too few to share out, so the threads share each one's frontier
            parts = list(map(work, spans))
    found, criteria = (
        Entries.joined([part[0] for part in parts]),
        Criteria.joined([part[1] for part in parts]),
    )
    winners, proven = (
        Winners(data.design if isinstance(data, Stack) else data, space),
        all(part[2] for part in parts),
    )
    return Subsets(
        scores=tuple(name for name in CRITERIA if name not in NEED_S2 or not np.isnan(criteria.s2).any()),
        by="rss",
        proven=proven,
        n_dropped=data.n_dropped,
        n_datasets=count if isinstance(data, Stack) else None,
        _terms=space.terms,
        _codes=found.codes,
        _rank=found.rank,
        _measured={"rss": found.rss},
        _dataset=found.cell if isinstance(data, Stack) else None,
        _criteria=criteria,
        _refit=winners.refit,
        _search=winners.search if proven and space.slots.shape[1] > 1 else None,
        _lists_all=True,
    )


def _criteria(block: Block, found: Entries, goal: Goal) -> Criteria:
    """The search has usually fitted the full model already, which s2 comes from."""
    full = found.take(found.cell % goal.cells == len(goal.space.terms))
    if len(full.cell) == block.size:
        remember_full_model(block, full.rss, full.rank)
    return Criteria.of(block, required=False)
