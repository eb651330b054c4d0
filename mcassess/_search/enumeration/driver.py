"""Score every allowed subset, in tasks that threads or a cluster share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._basics import tolerances
from ..._engine.limits import NO_DEADLINE, Deadline
from ..._engine.run import run
from ..objective import Found, Objective
from .collectors import Best, Collector, Every
from .descent import Descent
from .nodes import Nodes
from .plan import EnumerationPlan
from .scorers import Scorers
from .states import Moments

COUNTLESS = 1 << 900  # a cap on counts of subsets, so that their costs can be floats
_TASKS_WORTH_A_CLUSTER = 8


def score_all(scorers: Scorers, count: int) -> Found:
    """Every score of every subset, of which there are no more than `count`."""
    table = Every.with_room_for(count, scorers)
    Enumeration.of(scorers, table).run()
    return table.found()


def score_best(scorers: Scorers, name: str, objective: Objective, deadline: Deadline = NO_DEADLINE) -> Found:
    """Every score of the subsets that the objective keeps, when it is offered the score of that name."""
    enumeration = Enumeration.of(scorers.only(name), Best(objective))
    in_time = enumeration.run(deadline)
    if scorers.names == ["rss"] and enumeration.is_trusted:
        return objective.found(in_time)
    return scorers.refit(objective.top.entries().codes, in_time)


@dataclass(frozen=True)
class Enumeration:
    """Hands every allowed subset, with its scores, to a collector."""

    descent: Descent
    collector: Collector

    @classmethod
    def of(cls, scorers: Scorers, collector: Collector) -> Self:
        plan = EnumerationPlan.of(scorers.space, scorers.states(), has_limits=collector.limit is not None)
        return cls(Descent(plan, scorers, collector.limit), collector)

    @property
    def is_trusted(self) -> bool:
        """Whether its scores come from rows, or from moments so well conditioned as to agree with those."""
        return all(
            state.condition < tolerances.ENUMERATION_TRUSTED_CONDITION
            for state in self.descent.plan.root.states
            if isinstance(state, Moments)
        )

    def run(self, deadline: Deadline = NO_DEADLINE) -> bool:
        """Whether every subset was seen in time."""
        plan = self.descent.plan
        whole = plan.order.subsets_below(plan.root)
        in_time = True

        def tasks_in_time() -> Iterator[Nodes]:
            nonlocal in_time
            for task in _tasks(plan):
                if deadline.passed:
                    in_time = False
                    return
                yield task

        run(
            self._digests,
            [plan.root] if plan.is_one_task else tasks_in_time(),
            self._collect,
            label="Subsets",
            share=lambda task: plan.order.subsets_below(task) / whole,
            remote=whole > _TASKS_WORTH_A_CLUSTER * plan.task_subsets,
        )
        return in_time

    def _digests(self, task: Nodes) -> list:
        with np.errstate(all="ignore"):
            digests = map(self.collector.digest, self.descent.leaves_below(task))
            return [digest for digest in digests if digest is not None]

    def _collect(self, _: Nodes, digests: list) -> None:
        for digest in digests:
            self.collector.collect(digest)


def _tasks(plan: EnumerationPlan) -> Iterator[Nodes]:
    """Nodes that have each subset below them once."""
    stack = [plan.root]
    while stack:
        nodes = stack.pop()
        if plan.order.subsets_below(nodes) <= plan.task_subsets:
            yield nodes
        elif len(nodes) > 1:
            stack += nodes.halves()
        elif plan.order.tight_rooms(nodes, 2):  # to branch it would cost more than to fill it
            yield nodes
        else:
            stack.append(plan.order.branch(nodes))
