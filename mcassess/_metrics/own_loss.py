"""A loss that the user gives as a JAX function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from .._basics.shapes import Array, Module
from .._engine.target import RunsOn
from .._user_code.functions import Program, UserFunction, example
from .base import RowLoss


@dataclass(frozen=True)
class OwnLoss(RowLoss):
    """The function takes one response and one prediction."""

    name = "loss"
    runs_on = RunsOn.JAX
    function: Program

    @classmethod
    def of(cls, function: Callable) -> Self:
        return cls(UserFunction("loss", function).now(example(), example()))

    def loss(self, xp: Module, y: Array, predicted: Array) -> Array:
        return xp.vectorize(self.function)(y, predicted).astype(float)
