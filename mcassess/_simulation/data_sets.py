"""The data sets of a simulation."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._basics.shapes import Array
from .._blocks.block import Block, Sample
from .._engine.batches import Batch
from .._engine.fork import survives_fork
from .._engine.random import for_draws, for_purpose
from .._engine.target import RunsOn, job
from .._engine.tracing import array_module, at_hand
from .._families.base import Family, draw_responses
from .._families.gaussian import GAUSSIAN, Gaussian
from .._user_code.functions import Program
from .sources.base import Drawn, Source
from .truth import PresentTruth


@dataclass(frozen=True, eq=False)
class DataSets:
    """Replicate i's data depend on the truth, the key and i alone."""

    source: Source
    family: Family  # with the truth's noise
    sigma: np.ndarray  # (n, 1)
    sample: Sample
    key: np.ndarray
    n_validation: int = 0

    @classmethod
    def of(
        cls,
        truth: PresentTruth,
        key: np.ndarray,
        intercept: bool,
        sigma2: float | None,
        units: np.ndarray | None,
    ) -> Self:
        source = truth.source.for_model(intercept)
        family = GAUSSIAN if isinstance(truth.family, Gaussian) else truth.family
        if sigma2 is not None and family is not GAUSSIAN:
            raise ValueError(f"sigma2={sigma2:g} has no effect with family={family.name!r}. Omit it.")
        sample = Sample(
            source.terms, intercept, np.ones(source.n), units, sigma2, source.column_units, family
        )
        return cls(source, truth.family, truth.sigma[:, None].copy(), sample, key)

    @property
    def programs(self) -> tuple[Program, ...]:
        """The user's functions that draw them."""
        noise = getattr(self.family, "noise", None)
        return (*self.source.programs, noise) if isinstance(noise, Program) else self.source.programs

    @property
    def runs_on(self) -> RunsOn:
        return RunsOn.JAX if self.programs else RunsOn.NUMPY

    @property
    def seconds(self) -> float:
        """To draw one, under NumPy."""
        return self.sample.n * self.source.seconds_a_row

    def keys(self, batch: Batch) -> np.ndarray:
        """Replicates of a fixed X are the problems of one design, and others are a design each."""
        keys = for_draws(self.key, "replicate", batch.ids)
        return keys if self.source.fixed else keys.T

    def noise_keys(self, keys: np.ndarray) -> np.ndarray:
        return for_purpose(keys, "noise")

    @property
    def noise(self) -> float:
        """The mean variance of a Gaussian response about its mean."""
        return (self.sigma**2).mean() * self.source.mean_square_spread

    def block(self, batch: Batch) -> tuple[Block, Drawn]:
        """Those replicates, and the truth at their rows."""
        keys = self.keys(batch)
        block, drawn = self._draw(self.sample, keys, batch.live)
        if not self.n_validation:
            return block, drawn
        other = replace(self.sample, weights=np.ones(self.n_validation), units=None)
        validation, _ = self._draw(other, for_purpose(keys, "validation"), batch.live)
        return replace(block, validation=validation), drawn

    def sigma_at(self, n: int, spread: Array) -> Array:
        """(n, 1) or (G, n, 1), for so many rows."""
        sigma = self.sigma if n == len(self.sigma) else array_module().resize(self.sigma, (n, 1))
        return sigma if spread is None else sigma * at_hand(spread)

    def _draw(self, sample: Sample, keys: np.ndarray, live: np.ndarray) -> tuple[Block, Drawn]:
        drawn = self.source.draw(_row_keys(keys), sample.n)
        sigma = self.sigma_at(sample.n, drawn.spread)
        y = draw_responses(self.noise_keys(keys), drawn.mean, sigma, family=self.family)
        return Block(sample, drawn.rows, y, array_module().array([self.source.y_origin]), keys, live), drawn

    @survives_fork
    def __call__(self, index: int) -> tuple[Any, np.ndarray]:
        """X and y of one replicate."""
        batch = Batch.single(index)
        with job(runs_on=RunsOn.JAX if self.programs else RunsOn.KERNELS):
            block, _ = self.block(batch)
            return self.source.as_given(_row_keys(self.keys(batch)), self.sample.n), np.array(block.y)[
                0, :, 0
            ]


def _row_keys(keys: np.ndarray) -> np.ndarray:
    return for_purpose(keys, "rows").ravel()
