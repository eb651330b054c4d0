"""How a procedure may take over the replicates of a fixed X. The results must be the general route's."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._basics.shapes import Array
from .._families.base import Family
from .._linear.fits import LinearFits


class ReplicatesRequest(NamedTuple):
    """Squared errors of these fitters, on responses mean + sigma noise."""

    fitters: list  # the one that is asked comes first
    methods: frozenset[str]
    mean: Array  # (1, n, 1)
    sigma: np.ndarray  # (n, 1)
    family: Family


class FusedFits(NamedTuple):
    """One fitter's replicates: (S, N) `quantities` by name, which hold train, df and each method."""

    fits: LinearFits
    quantities: dict[str, np.ndarray]


# From the (1, N) keys of the noise. It can be traced.
type FusedReplicates = Callable[[Array], list[FusedFits]]
