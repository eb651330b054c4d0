"""A probe for fits that respond to rows of weight 0, and so would see the rows that they are tested on."""

from collections.abc import Callable, Iterator

import numpy as np

from ..._basics import tolerances

_TYPICAL_ROWS = 1000


def require_no_leak(predictions: Callable, X: np.ndarray, y: np.ndarray) -> None:
    """`predictions(X, y, left_out)` fits without the flagged rows, and predicts at the true X."""
    typical = np.quantile(X[:_TYPICAL_ROWS], 0.5, 0, method="lower")
    disguises = list(_disguises(X, y, typical))
    # Half the rows sway a mean or a median most, but may leave too few for a fit. A range or a
    # maximum is swayed only if the other rows are drawn in.
    for every, kept_X in ((2, X), (10, typical + (X - typical) / 10)):
        left_out = np.arange(len(y)) % every == 0
        first, *others = (
            predictions(np.where(left_out[:, None], row, kept_X), np.where(left_out, response, y), left_out)
            for row, response in disguises
        )
        if (abs(first - others) > tolerances.LEAK * (y.std() or 1)).any():
            raise ValueError(
                "Custom's fit depends on rows whose weight is 0, so held-out rows would leak into "
                "it. Weight every sum over the rows by `weights`, in screening and scaling too."
            )


def _disguises(X: np.ndarray, y: np.ndarray, typical: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Rows and responses to put in the place of those left out. Any screen favours the extreme columns.

    The values stay within each column's range, where a sound fit can compute with them.
    """
    even = np.arange(X.shape[1]) % 2 == 0
    highest = X.max(0)
    yield np.where(even, highest, typical), y.max()
    yield np.where(even, typical, highest), y.max()
    yield np.where(even, typical, X.min(0)), y.min()
