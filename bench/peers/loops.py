"""What people write where no package does the job: a loop over refits by the normal equations."""

import numpy as np


def refit(A, y):
    try:
        return np.linalg.solve(A.T @ A, A.T @ y)
    except np.linalg.LinAlgError:
        return refit_stably(A, y)


def refit_stably(A, y):
    return np.linalg.lstsq(A, y)[0]


def resamples(X, y, count, fit=refit, share=None):
    """Errors on the rows left out by bootstrap resamples, or by folds of that `share`."""
    rng, A, n = np.random.default_rng(0), np.column_stack([np.ones(len(y)), X]), len(y)
    errors = []
    for _ in range(count):
        rows = rng.integers(0, n, n) if share is None else rng.permutation(n)[int(share * n) :]
        out = np.bincount(rows, minlength=n) == 0
        errors.append(((y - A @ fit(A[rows], y[rows]))[out] ** 2).mean())
    return errors


def ridge(A, y):
    scale = np.append(0, A[:, 1:].var(0))
    return np.linalg.solve(A.T @ A + np.diag(scale), A.T @ y)


def nested(A, y):
    L = np.linalg.cholesky(A.T @ A)
    z = np.linalg.solve(L, A.T @ y)
    k = 1 + np.argmin(len(y) * np.log(y @ y - np.cumsum(z**2)) + np.log(len(y)) * np.arange(len(z)))
    return np.linalg.solve(L.T, z * (np.arange(len(z)) < k))


def replicates(n, p, count):
    """Out-of-sample error of least squares on Gaussian rows."""
    rng, coef = np.random.default_rng(0), np.append(0, np.ones(p))
    for _ in range(count):
        A = np.column_stack([np.ones(n), rng.standard_normal((n, p))])
        y = A @ coef + rng.standard_normal(n)
        b = refit(A, y)
        yield ((y - A @ b) ** 2).mean(), 1 + ((b - coef) ** 2).sum()


def new_responses(X, y, count):
    rng, A = np.random.default_rng(0), np.column_stack([np.ones(len(y)), X])
    fitted = A @ refit(A, y)
    return [((y + rng.standard_normal(len(y)) - fitted) ** 2).mean() for _ in range(count)]
