"""A sequence of models, from which `select` chooses."""

from typing import Protocol

import numpy as np

from .._blocks.block import Block
from .._blocks.fits import Cost
from .._linear.fits import LinearFits

type Tuning = dict[str, np.ndarray]


class ModelPath(Protocol):
    """A sequence of models for each problem."""

    @property
    def cost(self) -> Cost:
        """Of them all."""

    @property
    def labels(self) -> np.ndarray:
        """Of the steps."""

    @property
    def simplest_first(self) -> np.ndarray:
        """The steps, in the order in which they win ties."""

    def fits(self, block: Block, tuning: Tuning) -> LinearFits:
        """Every model. An inner fold is handed the `tuning` of the fit that it serves; others, none."""
