"""Seeded inputs for the benchmarks."""

import numpy as np


def stack(count, n, p, rho=0.35, seed=0):
    """Data sets of which every second has five signals, and the others are pure noise."""
    rng = np.random.default_rng([seed, n, p])
    root = np.linalg.cholesky(rho ** abs(np.subtract.outer(range(p), range(p))))
    X = rng.normal(size=(count, n, p)) @ root.T
    return X, rng.normal(size=(count, n)) + (np.arange(count) % 2 == 0)[:, None] * X[..., :5].sum(2)


def one(n, p, rho=0.35, seed=0):
    X, y = stack(1, n, p, rho, seed)
    return X[0], y[0]
