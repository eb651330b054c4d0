"""The best subsets of each size in one data set or a stack of them, shared among threads."""

import numpy as np

from .._blocks.block import Block
from .._engine.batches import spans
from .._engine.limits import Deadline
from .._engine.run import available_threads, gather
from .._input.design import Design
from .._input.stack import Stack
from .._linear.criteria import Criteria
from .._linear.squares import FullModel
from . import bitsets, exact
from .objective import Found
from .space import Space


def count(source: Design | Stack) -> int:
    return len(source) if isinstance(source, Stack) else 1


def best_of_each_size(
    source: Design | Stack, space: Space, n_best: int, deadline: Deadline
) -> tuple[Found, Criteria]:
    """The subsets, and what the criteria need to know of each data set."""
    n_lanes = exact.lanes_of_a_stack(space, count(source), n_best)

    def search(span: slice) -> tuple[Found, Criteria]:
        block = source.block(span) if isinstance(source, Stack) else source.block()
        found = exact.search(block, space, n_best=n_best, deadline=deadline, n_lanes=n_lanes)
        return found, _criteria(block, space, found)

    tasks = list(spans(count(source), n_lanes))
    if len(tasks) >= available_threads():
        results = gather(search, tasks, label="Searching")
    else:  # too few to share out, so the threads share each one's frontier
        results = [search(span) for span in tasks]
    found = Found.joined([found for found, _ in results], [span.start for span in tasks])
    return found, Criteria.joined([criteria for _, criteria in results])


def _criteria(block: Block, space: Space, found: Found) -> Criteria:
    """The search has usually fitted the full model already, which s2 comes from."""
    full = np.flatnonzero(bitsets.sizes(found.codes) == len(space.terms))
    known = FullModel(found.scores["rss"][full], found.rank[full]) if len(full) == block.size else None
    return Criteria.for_a_result(block, known)
