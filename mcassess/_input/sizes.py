"""Keep sums of squares within the range of float64.

A column of extreme size is divided by a power of two, its *unit*. That is exact, and only the
column's coefficient has to be converted back.
"""

import numpy as np

# The largest sizes. Their inverses are the least.
EXTREME_COLUMN = 1e30
EXTREME_RESPONSE = 1e120  # so that its products with columns can be squared
EXTREME_FOR_VARIANCES = 1e70  # of a response whose squared errors are squared again


def _largest(X: np.ndarray, limit: float) -> np.ndarray:
    """Each column's largest absolute value in (..., n, p) rows; or 1, where the column is ordinary."""
    with np.errstate(all="ignore"):
        squares = np.einsum("...np,...np->...p", X, X)
    doubtful = ~((squares > limit**-2) & (squares < limit**2))
    largest = np.ones(squares.shape)
    largest[doubtful] = np.fmax.reduce(abs(X.swapaxes(-1, -2)[doubtful]), -1)
    return np.where((largest > limit) | ((largest < 1 / limit) & (largest > 0)), largest, 1)


def column_units(X: np.ndarray) -> np.ndarray | None:
    """(..., p) for finite (..., n, p) rows, or None where all are 1."""
    largest = _largest(X, EXTREME_COLUMN)
    return None if (largest == 1).all() else np.ldexp(1.0, np.frexp(largest)[1] - 1)


def require_ordinary(name: str, values: np.ndarray | float, limit: float = EXTREME_RESPONSE) -> None:
    """For (n,) or (n, sets) values that cannot be divided by a unit, since results are reported in theirs."""
    array = np.atleast_1d(values)
    found = _largest(array.reshape(len(array), -1), limit)
    if (found != 1).any():
        largest = found[found != 1][0]
        raise ValueError(
            f"{name} is of size {largest:.0e}, so its sums of squares would not fit in float64. "
            f"Give it in units that bring it between {1 / limit:g} and {limit:g}."
        )
