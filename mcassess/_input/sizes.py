"""Keep sums of squares within the range of float64.

A column of extreme size is divided by a power of two, its *unit*. That is exact, and only the
column's coefficient has to be converted back.
"""

import numpy as np

# The largest sizes. Their inverses are the least.
EXTREME_COLUMN = 1e30
EXTREME_RESPONSE = 1e120  # so that its products with columns can be squared
EXTREME_FOR_VARIANCES = 1e70  # of a response whose squared errors are squared again


def _extreme_sizes(X: np.ndarray, limit: float) -> np.ndarray:
    """Each column's largest absolute value in (..., n, p) rows; or 1, where the column is ordinary."""
    # One quick pass clears nearly every column, so that few are searched for their largest value.
    with np.errstate(all="ignore"):
        squares = np.einsum("...np,...np->...p", X, X)
    cleared = (squares > limit**-2) & (squares < limit**2)
    largest = np.ones(squares.shape)
    if cleared.all():
        return largest
    largest[~cleared] = np.fmax.reduce(abs(X.swapaxes(-1, -2)[~cleared]), -1)
    huge = largest > limit
    tiny = (largest > 0) & (largest < 1 / limit)
    return np.where(huge | tiny, largest, 1)


def column_units(X: np.ndarray) -> np.ndarray | None:
    """(..., p) for finite (..., n, p) rows, or None where all are 1."""
    found = _extreme_sizes(X, EXTREME_COLUMN)
    if (found == 1).all():
        return None
    _, exponents = np.frexp(found)
    return np.ldexp(1.0, exponents - 1)


def require_ordinary(name: str, values: np.ndarray | float, limit: float = EXTREME_RESPONSE) -> None:
    """For (n,) or (n, sets) values that cannot be divided by a unit, since results are reported in theirs."""
    array = np.atleast_1d(values)
    found = _extreme_sizes(array.reshape(len(array), -1), limit)
    if (found != 1).any():
        largest = found[found != 1][0]
        raise ValueError(
            f"{name} is of size {largest:.0e}, so its sums of squares would not fit in float64. "
            f"Give it in units that bring it between {1 / limit:g} and {limit:g}."
        )
