"""What ridge and the lasso share: a grid of penalties, and the choice among them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._basics import checks
from .._blocks.block import Block
from .._input.arrays import finite
from .._input.given import GivenRows
from .._input.sizes import EXTREME_COLUMN
from .._search.space import Space
from .base import Fits
from .grid_end import ends_too_soon
from .tuned import Tuned

_DEFAULT_ALPHAS = 50
_MOST_STRETCHES = 7


def numbers_between(name: str, value: Any, most: float) -> tuple[float, ...]:
    array = np.atleast_1d(finite(name, value))
    if array.ndim != 1 or not len(array) or array.min() < 0 or array.max() > most:
        limit = "of 0 or more" if most == np.inf else f"from 0 to {most:g}"
        raise ValueError(
            f"{name}={checks.brief(value)} is not allowed: give a number {limit}, or a list of them."
        )
    return tuple(array.tolist())


class Penalised(Tuned):
    """Subclasses fit at given penalties, and say where a grid of them starts."""

    factorises = True
    _usual_ratio: float  # of a grid's least penalty to its largest
    _stretch: float  # by which that falls, each time that the grid ends too soon
    _sound_when_wide: tuple[str, ...]  # criteria whose penalty grows without bound towards a perfect fit
    _blends: tuple[float, ...] = (0.0,)  # models for each penalty

    def __init__(
        self,
        alpha: float | Iterable[float] | None = None,
        *,
        n_alphas: int | None = None,
        select: str | int | None = "cv",
        standardize: bool = True,
        folds: Any = 10,
    ) -> None:
        if alpha is not None and n_alphas is not None:
            raise ValueError(
                f"alpha={checks.brief(alpha)} and n_alphas={n_alphas!r} are both given. Give one of them."
            )
        self.alpha, self.n_alphas, self.standardize = alpha, n_alphas, checks.flag("standardize", standardize)
        self._alphas = None if alpha is None else np.array(numbers_between("alpha", alpha, np.inf))
        default = _DEFAULT_ALPHAS if n_alphas is None else checks.whole_number("n_alphas", n_alphas)
        self._count = default if self._alphas is None else len(self._alphas)
        self._single = alpha is not None and np.ndim(np.asarray(alpha)) == 0 and len(self._blends) == 1
        if self._single and select not in ("cv", None):
            raise ValueError(
                f"select={select!r} has nothing to choose from with alpha={alpha!r}. Give a list, "
                f"or n_alphas."
            )
        super().__init__(select, folds)
        self.random &= not self._single

    def _prepare(self, rows: GivenRows) -> None:
        sample = self.sample
        if sample.column_units is not None and not self.standardize:
            name = sample.terms.columns[np.flatnonzero(sample.column_units != 1)[0]]
            raise ValueError(
                f"standardize=False cannot penalise the column {name!r}, whose size is not between "
                f"{1 / EXTREME_COLUMN:g} and {EXTREME_COLUMN:g}. Give it in other units, or standardize."
            )
        if self._single:
            return
        most_columns = (
            sample.p if self.max_size is None else Space.of(sample.terms, max_size=self.max_size).most_columns
        )
        self._prepare_path(np.arange(self._count * len(self._blends)), most_columns, rows)
        alphas = -np.arange(self._count) if self._alphas is None else self._alphas
        self._simplest_first = np.lexsort(
            (np.tile(self._blends, self._count), -alphas.repeat(len(self._blends)))
        )

    def solve(self, block: Block) -> Any:
        return self.path(block, {}) if self._single else super().solve(block)

    def _runs_to_saturation(self, block: Block) -> bool:
        if self.select in self._sound_when_wide or not super()._runs_to_saturation(block):
            return False
        return bool((self.path(block, {}).k > self.sample.n / 2).any())

    def _largest_penalty(self, block: Block) -> np.ndarray:
        """(N,) at which the model holds nothing, or next to nothing."""
        raise NotImplementedError

    def _fits_at(self, block: Block, alphas: np.ndarray) -> Fits:
        """A step for each of (A, N) penalties."""
        raise NotImplementedError

    def path(self, block: Block, tuning: dict[str, np.ndarray]) -> Fits:
        if tuning:
            return self._fits_at(block, tuning["alpha"][:: len(self._blends)])
        if self._alphas is not None:
            return self._fits_at(block, self._alphas[:, None].repeat(block.size, 1))
        key = type(self).__name__, self.standardize, self._count
        return block.remember(key, lambda: self._along_own_grid(block))

    def _along_own_grid(self, block: Block) -> Fits:
        largest = self._largest_penalty(block)
        ratio = np.full(block.size, self._usual_ratio)
        path = self._fits_at(block, np.geomspace(1, ratio, self._count) * largest)
        for _ in range(_MOST_STRETCHES if self._count > 1 else 0):
            short = ends_too_soon(block, path, self.standardize)
            if not short.any():
                break
            ratio[short] *= self._stretch
            path = self._fits_at(block, np.geomspace(1, ratio, self._count) * largest)
        return path
