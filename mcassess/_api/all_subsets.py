"""`all_subsets`."""

from typing import Any

import numpy as np

from .._data.arrays import as_frame
from .._data.block import Block
from .._data.criteria import CRITERIA, NEED_S2, Criteria
from .._data.design import Design, prepare
from .._data.plans import Folds
from .._data.terms import Space
from .._engine import checks
from .._engine.budget import Draws, require_memory, require_time
from .._engine.keys import choose_seed, root_key
from .._engine.run import job
from .._kernels.backend import compiling
from .._results.subsets import Subsets
from .._search import codes as sets
from .._search.enumeration import Enumeration
from .._search.sinks import Best, Table
from .._search.tracks import Tracks
from .winners import Winners

_MEASURED = ("rss", "test_mse", "kfold", "loocv")


def all_subsets(
    X: Any,
    y: Any,
    *,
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
        test: (X_test, y_test), a frame that holds both, or new responses at the same X. It adds
            the score test_mse.
        scores: Any criterion, "loocv" and "kfold". By default, the criteria.
        n_best: Keep only so many of each size, in bounded memory.
        by: The score that ranks them. By default, "rss".
        include, exclude: Terms in every subset, and in none.
        max_size: The most terms, included ones counted.
    """
    design, seed = prepare(X, y, intercept, weights, groups, sigma2), choose_seed(seed)
    space, block = Space.of(design.setting.terms, include, exclude, max_size), design.block(root_key(seed))
    by = "rss" if by is None else checks.one_of("by", by, (*_MEASURED, *CRITERIA))
    named = (
        []
        if scores is None
        else [checks.one_of("scores", s, (*_MEASURED, *CRITERIA)) for s in checks.listed(scores)]
    )
    wanted = [*named, by, *["test_mse"] * (test is not None)]
    if "test_mse" in wanted and test is None:
        raise ValueError("test_mse needs a test set. Give test=(X_test, y_test).")
    n_best = None if n_best is None else checks.whole_number("n_best", n_best)
    split = Folds.of(folds, design.setting, design.rows, design.n_given, design.y)
    if "kfold" in wanted:
        split.require_enough(design.setting)
    measured = [name for name in _MEASURED if name in ("rss", *wanted)]

    count, costs = space.count(), {"kfold": split.count, "loocv": 4 * design.setting.n}
    work = min(count, 1 << 900) * sum(costs.get(name, 1) for name in ([by] if n_best else measured))
    with job(4e-8 * work):
        _require_feasible(space, count, n_best, len(measured), 2e-9 * work)
        with compiling(False):
            Criteria.of(block, tuple(wanted))
            criteria, tracks = (
                Criteria.of(block, required=False),
                _tracks(design, block, space, measured, test, split),
            )
        sink = Table(space, measured, count) if n_best is None else Best(space, n_best, by, criteria)
        Enumeration(space, tracks, sink).run()
    if isinstance(sink, Table):
        codes, rank, values = sink.result()
    else:
        codes = sink.board.entries().codes
        rank, values = tracks.score(sets.unpack(codes, len(space.terms)))
    usual = (
        [name for name in CRITERIA if name not in NEED_S2 or not np.isnan(criteria.s2[0])]
        if scores is None
        else []
    )
    winners = Winners(design, space)
    return Subsets(
        scores=tuple(name for name in dict.fromkeys([*usual, *wanted]) if name != "rss"),
        by=by,
        seed=seed,
        n_dropped=design.n_dropped,
        _terms=space.terms,
        _codes=codes,
        _rank=rank,
        _measured=values,
        _criteria=criteria,
        _refit=winners.refit,
        _search=winners.search if n_best and by == "rss" and space.slots.shape[1] > 1 else None,
        _chosen=tuple(named),
        _lists_all=n_best is not None,
    )


def _require_feasible(space: Space, count: int, n_best: int | None, n_scores: int, seconds: float) -> None:
    job = f"Scoring {count:,} subsets of {len(space.free)} terms"
    require_time(
        seconds,
        job,
        "Give a max_size, or use best_subsets, which finds the best of each size without visiting them all.",
    )
    kept = count if n_best is None else min(count, 8 * n_best * (space.max_size + 1))
    remedy = "Give a small n_best to keep only the best of each size, or a max_size, or use best_subsets."
    require_memory(kept * (8 * n_scores + 2 + sets.pack(space.forced).nbytes), job, remedy)


def _tracks(
    design: Design, block: Block, space: Space, measured: list[str], test: Any, split: Folds
) -> Tracks:
    tracks, setting = Tracks.of_factor(block.factor(np.zeros(1, int)), space), design.setting
    if "test_mse" in measured:
        is_pair = (
            isinstance(test, tuple | list)
            and len(test) == 2
            and (isinstance(test, tuple) or np.ndim(test[0]) == 2)
        )
        if is_pair or as_frame(test) is not None:
            X, y = design.test_set(test)
            tracks.add_test(block, X, y, np.ones(len(y)))
        else:
            Y = design.new_responses("test", test)
            tracks.add_test(
                block, design.X, Y.mean(0), setting.weights, Y.var(0) @ setting.weights / setting.total
            )
    if "kfold" in measured:  # the folds that `assess` draws from the same seed
        tracks.add_folds(
            "kfold", block, split.labels(block.draws("repeat", Draws(0, 1, 1)))[0, :, 0], split.count
        )
    if "loocv" in measured and setting.units is not None:
        tracks.add_folds("loocv", block, setting.units, setting.n_units)
    elif "loocv" in measured:
        tracks.add_leave_one_out(block)
    return tracks
