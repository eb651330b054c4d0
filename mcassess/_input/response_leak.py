"""Find a predictor that is the response."""

import numpy as np

from .._basics import checks

_FEWEST_ROWS_TO_JUDGE = 5  # below this, a column may equal the response by chance
_FEWEST_VALUES_TO_JUDGE = 10  # and below this, be in the same order


def check_for_response(
    X: np.ndarray, names: tuple[str, ...], y: np.ndarray, response: str, refuse: bool
) -> None:
    column = _column_that_is_the_response(X, names, y, response)
    if column is None:
        return
    problem = (
        f"The predictor {names[column]!r} is the response, which would then predict itself. Take it out of X."
    )
    if not np.array_equal(X[:, column], y):
        problem += " If it is another quantity, such as an earlier value, rename the response."
    if refuse:
        raise ValueError(problem)
    checks.warn(problem)


def _column_that_is_the_response(
    X: np.ndarray, names: tuple[str, ...], y: np.ndarray, response: str
) -> int | None:
    """One that equals it; or one of its name that it is a function of, as with np.log(frame.y)."""
    if len(y) < _FEWEST_ROWS_TO_JUDGE:
        return None
    for column in np.flatnonzero(X[0] == y[0]).tolist():
        if np.array_equal(X[:, column], y) and np.ptp(y):
            return column
    if response in names:
        column = names.index(response)
        steps = np.diff(y[X[:, column].argsort()])
        if np.count_nonzero(steps) >= _FEWEST_VALUES_TO_JUDGE and ((steps >= 0).all() or (steps <= 0).all()):
            return column
    return None
