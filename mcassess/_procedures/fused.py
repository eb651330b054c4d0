"""How a procedure may take over a whole job: drawing, fitting and scoring in one kernel.

A tile of draws then never leaves the cache. The results must be those of the general route.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from .._basics.shapes import Array
from .._engine.batches import Batch
from .._families.base import Family
from .._linear.fits import LinearFits
from .._metrics.base import Metric
from .._metrics.scoring import ResampleScores
from .._schemes.base import Resampling


class BootstrapRequest(NamedTuple):
    """Scores of resamples, with nothing kept by row."""

    scheme: Resampling
    metrics: tuple[Metric, ...]
    optimism: bool


class FusedScores(NamedTuple):
    """Each metric's scores. The resamples that are not (B,) `safe` are done again in the general way."""

    by_metric: list[ResampleScores]
    safe: np.ndarray


FusedBootstrap: TypeAlias = Callable[[Batch], FusedScores]


class ReplicatesRequest(NamedTuple):
    """Squared errors of these fitters, on responses mean + sigma noise."""

    fitters: list  # the one that is asked comes first
    methods: set[str]
    mean: Array  # (1, n, 1)
    sigma: np.ndarray  # (n, 1)
    family: Family


class FusedFits(NamedTuple):
    """One fitter's replicates: (S, N) `quantities` by name, which hold train, df and each method."""

    fits: LinearFits
    quantities: dict[str, np.ndarray]


# From the (1, N) keys of the noise, and how many of them are live.
FusedReplicates: TypeAlias = Callable[[np.ndarray, int], list[FusedFits]]
