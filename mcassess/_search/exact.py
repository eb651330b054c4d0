"""Exact search of every problem in a block. Each takes the fastest route that is safe for it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._blocks.block import Block
from .._engine.batches import ceil_div, chunks, next_padded_length, spans
from .._engine.limits import NO_DEADLINE, Deadline, in_words, require_time
from .._engine.run import available_threads
from .._engine.target import NO_WORK, RunsOn, Workload, present_target, running_on
from .._engine.tracing import exceptions
from .._linear.criteria import Criterion
from .._linear.factor import factors_of, own_factor
from .._linear.moments import moments_of
from . import bitsets, few_terms, seeds
from .bound import dependencies, on_factors, on_moments
from .enumeration import driver
from .enumeration.scorers import Scorers
from .objective import Found, Objective
from .space import Space

_HOPELESS_COUNT = 1 << 64
_FEW_PROBLEMS = 16
_LANES_WITH_FEW_TERMS = 256
_COMPILE_SECONDS = 10  # a shorter time limit is better spent searching under NumPy


def best_terms(block: Block, space: Space, criterion: str | None, sizes: int) -> np.ndarray:
    """(S, N, T) flags: the best model by a criterion, or else the best of each of the largest `sizes`."""
    least_size = space.max_size + 1 - sizes
    ranking = None if criterion is None else Criterion.of(block, criterion)
    if _has_few_terms(block, space):
        winners = few_terms.winners(block, space, ranking, least_size)
        selected = winners.terms
        problems = exceptions(~winners.safe & block.live)
    else:
        selected = np.tile(space.forced, (sizes, block.size, 1))
        problems = np.flatnonzero(block.live)
    if not len(problems):
        return selected

    if ranking is None:
        objective = Objective.of_each_size(space, block.size, 1, least_size=least_size)
    else:
        objective = Objective.of_any_size(space, block.size, ranking)
    found = _by_pruning(block, objective, problems, NO_DEADLINE, _equal_lanes(block))
    step = bitsets.sizes(found.codes) - least_size if ranking is None else 0
    selected[step, found.problem] = bitsets.unpack(found.codes, len(space.terms))
    return selected


def search(block: Block, space: Space, n_best: int, deadline: Deadline, n_lanes: int) -> Found:
    """Each problem's `n_best` models of each size, by RSS. `n_lanes` problems share a tree."""
    objective = Objective.of_each_size(space, block.size, n_best)
    problems = np.flatnonzero(block.live)
    if n_best == 1 and _has_few_terms(block, space):
        winners = few_terms.winners(block, space, None, space.min_size, padded_to=n_lanes)
        found = _as_found(block, space, winners)
        if winners.safe.all():
            return found
        return found.merged(_by_pruning(block, objective, np.flatnonzero(~winners.safe), deadline, n_lanes))
    return _by_pruning(block, objective, problems, deadline, n_lanes)


def best_overall(block: Block, space: Space, criterion: Criterion, n_best: int) -> Found:
    """One problem's `n_best` models of any size."""
    objective = Objective.of_any_size(space, 1, criterion, n_best)
    return _by_pruning(block, objective, np.zeros(1, int), NO_DEADLINE, n_lanes=1)


def _as_found(block: Block, space: Space, winners: few_terms.Winners) -> Found:
    """Those of the problems that are safe."""
    problems = np.flatnonzero(winners.safe)
    terms = winners.terms.swapaxes(0, 1)[problems].reshape(-1, len(space.terms))
    rank = block.sample.intercept + len(space.forced_columns) + terms[:, space.free] @ space.free_widths
    rss = winners.rss.T[problems].ravel()
    return Found(problems.repeat(len(winners.rss)), bitsets.pack(terms), rank, {"rss": rss}, proven=True)


def _by_pruning(
    block: Block, objective: Objective, problems: np.ndarray, deadline: Deadline, n_lanes: int
) -> Found:
    """Or by enumerating each problem alone, where pruning would not pay."""
    space = objective.space
    if _is_small(block, space):
        with running_on(RunsOn.NUMPY):
            return _by_enumeration(block, objective, problems, deadline)
    if _enumerates(space, block.sample.n):
        return _by_enumeration(block, objective, problems, deadline)

    trees = _by_trees(block, objective, problems, n_lanes, deadline)
    unsolved = trees.unsafe
    most_parts = _most_parts(space, len(unsolved))
    if most_parts >= 2:
        solved = [_by_parts(block, objective, problem, most_parts, deadline) for problem in unsolved]
        unsolved = unsolved[~np.array(solved, bool)]
    in_time = _by_factors(block, objective, unsolved, deadline)
    return objective.found(proven=trees.in_time and in_time)


# --- What each route costs ---


def _has_few_terms(block: Block, space: Space) -> bool:
    return not block.is_alone and few_terms.suits(space, present_target().compiled)


def _is_small(block: Block, space: Space) -> bool:
    """Whether it is one problem that is quicker to enumerate than to set a search up for."""
    if block.size > 1:
        return False
    return len(space.free) <= 12 or (len(space.free) <= 16 and own_factor(block).independent)


def _enumerates(space: Space, n: int) -> bool:
    """Bounds are all 0 with more columns than rows, and cost more than they save for few of many."""
    n_free = len(space.free_columns)
    few_of_many = (n_free > 64 and space.count() < 1e9) or (n_free > 32 and space.room <= 3)
    wide = n_free + len(space.forced_columns) >= n and n_free > 12
    return few_of_many or wide


def _most_parts(space: Space, n_problems: int) -> float:
    """Searches on moments that cost about as much as one on factors, which several problems share."""
    columns_beyond_even = len(space.free_columns) - (20 if n_problems < 4 else 24)
    return min(3 * 1.6 ** min(columns_beyond_even, 20), 2000)


def lanes(p: int) -> int:
    """Problems that share a tree: a power of 2 whose roots fill a block."""
    fitting = present_target().block_values / (2 * (p + 2) ** 2)
    return max(int(2 ** np.floor(np.log2(fitting))), 2 * _FEW_PROBLEMS)


def lanes_of_a_stack(space: Space, count: int, n_best: int) -> int:
    """Visiting every subset gains nothing from many lanes on a CPU, so its threads get more tasks."""
    target = present_target()
    most = lanes(len(space.terms.columns))
    if target.accelerator:
        return min(most, next_padded_length(count))
    if n_best == 1 and few_terms.suits(space, target.compiled):
        return min(most, _LANES_WITH_FEW_TERMS)
    return most


def _equal_lanes(block: Block) -> int:
    n_trees = max(1, block.size // lanes(block.sample.p))
    return ceil_div(block.size, n_trees)


def workload_of_one(space: Space, by_criterion: bool) -> Workload:
    """A rough cost of one search among many."""
    n_free = len(space.free_columns)
    beyond = min(n_free - 20, 40)  # the tree grows with each column, but several times more in pure noise
    n_nodes = 50 + 100 * 1.13**beyond if by_criterion else 180 + 360 * 1.26**beyond
    pruning = 5e-9 * n_free**2 * min(n_nodes, 100 + space.count())
    if not few_terms.suits(space, compiled=True):
        return Workload(pruning, 1.8 if by_criterion else 3, min(0.2 * n_free, 9))
    by_problem = 4.5e-8 * (n_free + 1) ** 2
    subsets = 2 ** len(space.free) * (1 if by_criterion else 1.5)
    under_numpy = by_problem + 1.7e-8 * subsets if few_terms.suits(space, compiled=False) else pruning
    return Workload(under_numpy, under_numpy / (by_problem / 5 + 1.8e-9 * subsets), 0.8)


def workload(space: Space, n: int, problems: int, deadline: Deadline) -> Workload:
    """Of so many searches for the best of each size."""
    uses_kernels = space.is_dense or not _enumerates(space, n)
    if not uses_kernels or deadline.seconds <= _COMPILE_SECONDS:
        return NO_WORK
    reading = Workload(4e-9 * n * len(space.terms.columns))
    one = Workload.of_all([reading, workload_of_one(space, by_criterion=False)])
    return replace(one, seconds=problems * one.seconds, threaded=problems > lanes(len(space.terms.columns)))


def runs_on(space: Space, n: int, n_best: int) -> RunsOn:
    """A tree's frontier is kept on the host."""
    visits_all = _enumerates(space, n) or (n_best == 1 and few_terms.suits(space, compiled=True))
    return RunsOn.KERNELS if visits_all else RunsOn.CPU


def require_feasible(space: Space, n: int, by_criterion: bool, problems: int = 1) -> None:
    count = space.count()
    job = f"An exact search among {in_words(count)} subsets of {len(space.free)} terms"
    remedy = "Give a max_size, or use Forward or Lasso; best_subsets also takes a time_limit."
    if _enumerates(space, n):
        require_time(problems * 1e-7 * min(count, driver.COUNTLESS), job, remedy)
    elif count > (_HOPELESS_COUNT**2 if by_criterion else _HOPELESS_COUNT):
        raise ValueError(f"{job} cannot be expected to finish. {remedy}")


# --- The routes ---


def _by_enumeration(block: Block, objective: Objective, problems: np.ndarray, deadline: Deadline) -> Found:
    space = objective.space
    found = []
    for problem in problems:
        listed = np.array([problem])
        factor = factors_of(block, listed)
        own = objective.alone(problem)
        if deadline.is_set:  # so that each size has a good model, however little is enumerated
            walk = seeds.forward(block, space, factor, listed, space.room)
            own.offer(seeds.models_along(walk, np.zeros(1, int)))
        found.append(driver.score_best(Scorers.of_rss(space, factor), "rss", own, deadline))
    return Found.joined(found, problems.tolist())


class _Attempt(NamedTuple):
    """How a search on moments went."""

    in_time: bool
    unsafe: np.ndarray  # the problems that it left, as too badly conditioned


def _by_trees(
    block: Block, objective: Objective, problems: np.ndarray, n_lanes: int, deadline: Deadline
) -> _Attempt:
    with running_on(RunsOn.BLAS if block.is_plain else RunsOn.KERNELS):
        _ = moments_of(block)  # the block keeps them
    attempts = [
        _by_one_tree(block, objective, problems[span], n_lanes, deadline)
        for span in spans(len(problems), n_lanes)
    ]
    in_time = all(attempt.in_time for attempt in attempts)
    return _Attempt(in_time, np.concatenate([attempt.unsafe for attempt in attempts]))


def _by_one_tree(
    block: Block, objective: Objective, problems: np.ndarray, n_lanes: int, deadline: Deadline
) -> _Attempt:
    with running_on(RunsOn.KERNELS if len(problems) > _FEW_PROBLEMS else RunsOn.NUMPY):
        padded_to = n_lanes if present_target().compiled else len(problems)
        start = on_moments.Start.of(block, objective, problems, padded_to)
    threads = available_threads() if present_target().compiled else 1
    in_time = on_moments.search(block, objective, start, deadline, threads)
    return _Attempt(in_time, start.unsafe)


def _by_parts(block: Block, objective: Objective, problem: int, most: float, deadline: Deadline) -> bool:
    """Whether the problem's only trouble was a few dependencies, and its search ended in time."""
    if deadline.passed:
        return False
    listed = np.array([problem])
    parts = dependencies.independent_parts(objective.space, factors_of(block, listed), most)
    if not parts:
        return False
    for part in parts:
        attempt = _by_one_tree(block, objective.within(part), listed, 1, deadline)
        if len(attempt.unsafe) or not attempt.in_time or deadline.passed:
            return False
    return True


def _by_factors(block: Block, objective: Objective, problems: np.ndarray, deadline: Deadline) -> bool:
    """Whether it ended in time."""
    in_time = True
    for span in chunks(len(problems), 4 * (block.sample.p + 1) ** 2):
        in_time &= on_factors.search(block, objective, problems[span], deadline)
    return in_time
