"""Write your own procedure, metric, family, or way of resampling or splitting.

Subclass `Procedure` and `Fitter`, `Metric` or `RowLoss`, `Family`, `Resampling` or `Splitting`, and pass an
instance where you would pass one of mcassess's own. docs/extending.md has an example of each.

Your code works on many data sets, or problems, at once. In the shapes of arrays:

- G counts the designs, or matrices of predictors; C the problems that share each; and N = G C them all.
- n counts the rows, and t the rows to predict.
- p counts the columns, q = p + 1 the coefficients, and T the terms.
- S counts the models that are fitted to each problem, which is 1 except along a path.
"""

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
