"""Write your own procedure, metric, family, or way of resampling or splitting. See docs/extending.md."""

from ._blocks.block import Block, Rows, Sample
from ._blocks.fits import Cost, Fits
from ._engine.random import uniform
from ._engine.target import RunsOn
from ._families.base import Derivatives, Family
from ._linear.fits import LinearFits
from ._linear.least_squares import least_squares
from ._metrics.base import Metric, RowLoss
from ._procedures.base import Fitter, Procedure, Traits
from ._schemes.base import Resampling, Splitting

__all__ = [
    "Block",
    "Cost",
    "Derivatives",
    "Family",
    "Fits",
    "Fitter",
    "LinearFits",
    "Metric",
    "Procedure",
    "Resampling",
    "RowLoss",
    "Rows",
    "RunsOn",
    "Sample",
    "Splitting",
    "Traits",
    "least_squares",
    "uniform",
]
