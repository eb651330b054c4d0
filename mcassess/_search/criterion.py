"""The criteria by which searches and their results rank models."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._blocks.block import Block
from .._engine.target import RunsOn, running_on
from .._linear.criteria import Criteria


def all_criteria(block: Block) -> Criteria:
    """For a result, which may be asked for any. One fit of each data set is not worth compiling."""
    with running_on(RunsOn.NUMPY):
        return Criteria.of(block, required=False)


@dataclass(frozen=True)
class Criterion:
    """One criterion, with what it needs to know of each problem."""

    name: str
    criteria: Criteria

    @classmethod
    def of(cls, block: Block, name: str) -> Self:
        return cls(name, Criteria.of(block, (name,)))

    def take(self, problems: np.ndarray) -> Self:
        return type(self)(self.name, self.criteria.take(problems))

    def badness(self, rss: np.ndarray, rank: np.ndarray) -> np.ndarray:
        return self.criteria.badness(self.name, rss, rank)

    def rss_at(self, badness: np.ndarray, rank: np.ndarray) -> np.ndarray:
        return self.criteria.rss_at(self.name, badness, rank)
