"""The data sets of a simulation."""

from typing import Any

import numpy as np

from .._basics.shapes import Array
from .._blocks.block import Block, Sample
from .._engine.batches import Batch
from .._engine.fork import survives_fork
from .._engine.job import job
from .._engine.keys import for_draws, for_purpose
from .._engine.target import RunsOn
from . import sampling as truth
from .truth import Present


class DataSets:
    """Replicate i's data depend on the truth, the key and i alone."""

    def __init__(
        self,
        model: Present,
        key: np.ndarray,
        intercept: bool,
        sigma2: float | None,
        groups: np.ndarray | None,
        n_validation: int,
    ) -> None:
        self.source = model.source.for_model(intercept)
        self.noise = model.noise
        self.key = key
        self.sigma = model.sigma[:, None].copy()
        source = self.source
        self.sample = Sample(source.terms, intercept, np.ones(source.n), groups, sigma2, source.column_units)
        self.needs_jax = source.needs_jax or callable(self.noise)
        self._n_validation = n_validation

    def _draw(self, keys: np.ndarray, n: int) -> tuple[Any, Array, Array]:
        rows, mean = self.source.draw(keys if self.source.fixed else for_purpose(keys, "rows").ravel(), n)
        sigma = self.sigma if n == len(self.sigma) else np.resize(self.sigma, (n, 1))
        return rows, truth.responses(self.noise_keys(keys), mean, sigma, noise=self.noise), mean

    def keys(self, draws: Batch) -> np.ndarray:
        keys = for_draws(self.key, "replicate", draws.ids)
        return keys if self.source.fixed else keys.T

    def noise_keys(self, keys: np.ndarray) -> np.ndarray:
        return for_purpose(keys, "noise")

    def block(self, draws: Batch) -> tuple[Block, Array]:
        """Those replicates, and their true means."""
        keys = self.keys(draws)
        rows, y, mean = self._draw(keys, self.source.n)
        validation = (
            self._draw(for_purpose(keys, "validation"), self._n_validation)[:2]
            if self._n_validation
            else None
        )
        return Block(self.sample, rows, y, keys, draws.live, None, validation), mean

    @survives_fork
    def __call__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        with job(0, RunsOn.JAX if self.needs_jax else RunsOn.KERNELS):
            block = self.block(Batch.single(index))[0]
        X = self.sample.as_given(np.array(block.rows.raw)[0])
        return X, (np.asarray(block.y) + block.rows.level)[0, :, 0]
