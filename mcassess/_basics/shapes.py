"""The letters for array axes, and the types of the arrays that pass between layers.

    G  designs: matrices X                C  problems for each design: responses, or row counts
    N  problems in all, G C               B  draws in a batch: resamples, folds or replicates
    n  rows                               t  points of a population
    p  columns                            q  p + 1: the constant, then the columns
    k  columns of one model               m  width of a moment matrix, the response last
    T  terms: a factor is one term        W  64-bit words in a set of terms
    S  steps: models along a path         A  penalties
    M  metrics                            Q  quantities of a simulation
    F  fits that leave rows out           R  predictions of each held-out row
    K  folds                              L  some problems, models or nodes, listed

Arrays by row end in (G, n, C). Whatever belongs to a whole problem ends in N, so that elementwise
code is vectorised across problems.

Shapes are written in jaxtyping's notation, in which # marks an axis that may have length 1, and _ one
that is not checked. The tests have jaxtyping check every call of a kernel against them.
"""

from typing import Annotated, Any

# NumPy's, a `Constant`, or JAX's on a device. Only kernels and `np.asarray` may compute with it.
type Array = Any
type Module = Any  # numpy or jax.numpy

type Keys = Annotated[Array, "G C"]
type CentredRows = Annotated[Array, "G n q"]
type Responses = Annotated[Array, "#G n #C"]
type Counts = Annotated[Array, "#G n #C"]
type RowWeights = Annotated[Array, "n"]
type Coefficients = Annotated[Array, "S q N"]
type Predictions = Annotated[Array, "S G n #C"]
type MomentMatrices = Annotated[Array, "m m N"]
type ByStep = Annotated[Array, "S N"]
