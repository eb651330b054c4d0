"""A family's own loss."""

from dataclasses import dataclass

from .._basics.shapes import Array, Module
from .._engine.target import RunsOn
from .._families.base import Family
from .._families.gaussian import Gaussian
from .base import RowLoss
from .squared import SQUARED_ERROR


@dataclass(frozen=True)
class Deviance(RowLoss):
    """The mean of the rows' deviances."""

    name = "deviance"
    family: Family

    @property
    def runs_on(self) -> RunsOn:
        return self.family.runs_on

    def loss(self, xp: Module, y: Array, predicted: Array) -> Array:
        return self.family.deviance(xp, y, predicted)


def usual_loss(family: Family) -> RowLoss:
    """A Gaussian's deviance is squared error, of which more is known."""
    return SQUARED_ERROR if isinstance(family, Gaussian) else Deviance(family)
