"""What a procedure makes of a block."""

from abc import ABC, abstractmethod
from typing import Any, Self

from .._basics.shapes import Predictions
from .rows import Rows


class Fits(ABC):
    """S models for each of a block's N problems. S is 1 unless the procedure gives a whole path."""

    @abstractmethod
    def predict(self, rows: Rows) -> Predictions:
        """(S, G, t, C) on the response's scale, and NaN for a fit that failed.

        The rows have the block's G designs, or else one that all its problems share: then G is 1 and C is N.
        """

    def on_host(self) -> Self:
        """The same with nothing on a device, to be kept in a result."""
        return self

    @property
    def params(self) -> Any:
        """What `Fit.params` shows of the first model."""
        return None
