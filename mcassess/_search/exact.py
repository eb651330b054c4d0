"""Exact search of every problem in a block, each by the fastest route that is safe for it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._basics import tolerances
from .._blocks.block import Block
from .._engine.batches import chunks
from .._engine.limits import in_words, require_time
from .._engine.run import available_threads
from .._engine.target import RunsOn, present_target, running_on
from .._linear.criteria import Criteria
from .._linear.factor import Factor, factors_of, own_factor
from .._linear.moments import moments_of
from . import bitsets
from .bound import dependencies
from .bound import on_factors as factor_bound
from .bound.tree import Tree
from .enumeration.collectors import Best
from .enumeration.driver import Enumeration
from .enumeration.scorers import Tracks
from .objective import NO_DEADLINE, Deadline, Goal
from .space import Space
from .stepwise import walk as stepwise
from .stepwise.rules import ByTest, Candidates

_HOPELESS_COUNT = 1 << 64
_FEW_PROBLEMS = 16
COMPILE_SECONDS = 10  # a shorter time limit is better spent searching under NumPy


def lanes(p: int) -> int:
    """Problems that share a frontier."""
    return int(
        np.clip(
            2 ** np.floor(np.log2(present_target().block_values / 2 / (p + 2) ** 2)), 2 * _FEW_PROBLEMS, None
        )
    )


def seconds(space: Space, by_criterion: bool) -> float:
    """A rough cost of one search under NumPy."""
    P = len(space.free_columns)
    nodes = min(P + 60 * (1.15 if by_criterion else 1.4) ** min(P - 20, 40), space.count())
    return 1e-8 * P**2 * (P + nodes)


def _enumerates(space: Space, n: int) -> bool:
    """Bounds are all 0 with more columns than rows, and cost more than they save for few of many."""
    P, room = len(space.free_columns), space.max_size - space.min_size
    few_of_many = (P > 64 and space.count() < 1e9) or (P > 32 and room <= 3)
    return few_of_many or (P + len(space.forced_columns) >= n and P > 12)


def uses_kernels(space: Space, n: int) -> bool:
    return space.is_dense or not _enumerates(space, n)


def _is_small(block: Block, space: Space) -> bool:
    """Whether it is one problem that is quicker to enumerate than to set a search up for."""
    count = len(space.free)
    return block.size == 1 and (count <= 12 or (count <= 16 and own_factor(block).independent))


def require_feasible(space: Space, n: int, by_criterion: bool, problems: int = 1) -> None:
    count, remedy = (
        space.count(),
        "Give a max_size, or use Forward or Lasso; best_subsets also takes a time_limit.",
    )
    job = f"An exact search among {in_words(count)} subsets of {len(space.free)} terms"
    if _enumerates(space, n):
        require_time(problems * 1e-7 * min(count, 1 << 900), job, remedy)
    elif count > _HOPELESS_COUNT ** (2 if by_criterion else 1):
        raise ValueError(f"{job} cannot be expected to finish. {remedy}")


def best_terms(block: Block, space: Space, criterion: str | None, sizes: int) -> np.ndarray:
    """(S, N, T) flags: the best model by a criterion, or else the best of each of the largest `sizes`."""
    if criterion is None:
        goal = Goal(space, block.size)
    else:
        goal = Goal(space, block.size, 1, criterion, Criteria.of(block, (criterion,)))
    first = goal.cells - sizes
    goal.board.limits.reshape(block.size, -1)[:, :first] = -np.inf
    search(block, goal)
    found = goal.board.entries()
    selected = np.tile(space.forced, (goal.cells, block.size, 1))
    selected[found.cell % goal.cells, found.cell // goal.cells] = bitsets.unpack(
        found.codes, len(space.terms)
    )
    return selected[first:]


def search(block: Block, goal: Goal, deadline: Deadline = NO_DEADLINE, size: int | None = None) -> bool:
    """Fill the goal's board, `size` problems at a time, and say whether the search ended in time."""
    space, problems, proven = goal.space, np.flatnonzero(block.live), True
    if (small := _is_small(block, space)) or _enumerates(space, block.sample.n):
        with running_on(RunsOn.KERNELS if not small else RunsOn.NUMPY):
            finished = [_enumerate(block, goal, problem, deadline) for problem in problems.tolist()]
        return all(finished)
    with running_on(RunsOn.BLAS if block.is_plain else RunsOn.KERNELS):
        _ = moments_of(block)
    size, left = size or -(-block.size // max(1, block.size // lanes(block.sample.p))), []
    for start in range(0, len(problems), size):
        in_time, unsafe = _on_moments(block, goal, problems[start : start + size], size, deadline)
        proven &= in_time
        left.append(unsafe)
    problems = np.concatenate(left)
    if (most := _most_parts(space, len(problems))) >= 2:
        problems = problems[[not _in_parts(block, goal, one, most, deadline) for one in problems[:, None]]]
    for part in chunks(len(problems), 4 * (block.sample.p + 1) ** 2):
        factor = factors_of(block, problems[part])
        seeds = _forward_seeds(block, goal, factor, problems[part], len(space.free))
        order = np.where(seeds.rss[-1:] == 0, np.arange(len(space.free))[:, None], seeds.moved).T
        proven &= factor_bound.search(goal, factor, problems[part], order, deadline)
    return proven


def _most_parts(space: Space, problems: int) -> float:
    """Searches on moments that cost about as much as one on factors, which several problems share."""
    return min(3 * 1.6 ** min(len(space.free_columns) - (20 if problems < 4 else 24), 20), 2000)


def _in_parts(block: Block, goal: Goal, problem: np.ndarray, most: float, deadline: Deadline) -> bool:
    """Whether one problem's only trouble was a few dependencies, and its search ended in time."""
    if deadline.passed:
        return False
    parts = dependencies.independent_parts(goal.space, factors_of(block, problem), most)
    for part in parts or []:
        in_time, unsafe = _on_moments(block, goal.within(part), problem, 1, deadline)
        if len(unsafe) or not in_time or deadline.passed:
            return False
    return bool(parts)


def _offer_walk(seeds: stepwise.Walk, lanes: np.ndarray, problems: np.ndarray, offer: Callable) -> None:
    codes = seeds.codes()[:, lanes]
    problem = np.tile(problems, len(codes))
    offer(problem, codes.reshape(len(problem), -1), seeds.rss[:, lanes].ravel(), seeds.rank[:, lanes].ravel())


def _forward_seeds(
    block: Block, goal: Goal, factor: Factor, problems: np.ndarray, steps: int
) -> stepwise.Walk:
    space = replace(goal.space, max_size=goal.space.min_size + steps)
    rule = ByTest(block.totals.rows[problems], space.slots.shape[1])
    seeds = stepwise.walk(
        stepwise.FactorForward(space, factor), space, False, rule, np.ones(len(problems), bool)
    )
    _offer_walk(seeds, np.arange(len(problems)), problems, goal.offer)
    return seeds


def _enumerate(block: Block, goal: Goal, problem: int, deadline: Deadline) -> bool:
    space, problems = goal.space, np.array([problem])
    factor = factors_of(block, problems)
    if deadline.at < np.inf:
        _forward_seeds(block, goal, factor, problems, space.max_size - space.min_size)
    criteria = goal.criteria and goal.criteria.take(problems)
    tracks, best = (
        Tracks.of_factor(factor, space),
        Best(space, goal.board.n_best, goal.criterion or "rss", criteria),
    )
    proven = Enumeration(space, tracks, best).run(deadline)
    codes = best.board.entries().codes
    rank, scores = tracks.score(bitsets.unpack(codes, len(space.terms)))
    goal.offer(problems.repeat(len(codes)), codes, scores["rss"], rank)
    return proven


def _on_moments(
    block: Block, goal: Goal, problems: np.ndarray, size: int, deadline: Deadline
) -> tuple[bool, np.ndarray]:
    """Also returns the problems that are too badly conditioned for this route."""
    space = goal.space
    with running_on(RunsOn.KERNELS if len(problems) > _FEW_PROBLEMS else RunsOn.NUMPY):
        padded = np.resize(problems, size) if present_target().compiled else problems
        forms = stepwise.search_forms(block, np.asarray(moments_of(block)).take(padded, 2), space, True)
        forward, inverse, _, condition = map(np.asarray, forms)
        usable = (condition < tolerances.BOUND_USABLE_CONDITION) & (np.arange(len(padded)) < len(problems))
        slack = 1 + tolerances.BOUND_ROUNDING * condition

        def observe(trials: Candidates) -> None:
            term, lane = np.nonzero(trials.eligible & (trials.size <= space.max_size))
            goal.board.tighten(
                goal.cell(padded[lane], np.array(trials.size)), trials.next_rss[term, lane] * slack[lane]
            )

        walker = stepwise.MomentWalker(space, block.sample.intercept, forms[1], forms[2], True)
        rule = ByTest(block.totals.rows[padded], space.slots.shape[1])
        seeds = stepwise.walk(walker, space, True, rule, usable, observe if goal.board.n_best > 1 else None)
    unsafe, good = problems[~usable[: len(problems)]], np.flatnonzero(usable)
    if not len(good):
        return True, unsafe
    doubted = problems[good[condition[good] > tolerances.BOUND_TRUSTED_CONDITION]]
    factor = factors_of(block, doubted) if len(doubted) else None

    def offer(problem: np.ndarray, codes: np.ndarray, rss: np.ndarray, rank: np.ndarray) -> None:
        if factor is not None:
            again, rss = np.isin(problem, doubted) & (bitsets.sizes(codes) <= space.max_size), rss.copy()
            masks = bitsets.unpack(codes[again], len(space.terms))[:, space.terms.owner]
            rss[again] = factor.solve_masks(np.searchsorted(doubted, problem[again]), masks).rss
        goal.offer(problem, codes, rss, rank)

    _offer_walk(seeds, good, problems[good], offer)
    if not len(space.free):
        return True, unsafe
    with np.errstate(all="ignore"):
        tree = Tree(goal, seeds, good, problems[good], slack[good], offer)
        frontier = tree.plant(inverse.take(good, 2), forward.take(good, 2))
    return frontier.exhaust(deadline, available_threads() if present_target().compiled else 1), unsafe
