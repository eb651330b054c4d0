"""Seeded inputs for the benchmarks."""

import numpy as np
import pandas as pd

SEED = 2


def shapes(seed=SEED):
    """The rows and columns of a small, a tall and a wide input."""
    draw = np.random.default_rng(seed).integers
    sizes = {
        "small": (draw(60, 300), draw(4, 11)),
        "tall": (10**6, draw(6, 21)),
        "wide": (draw(500, 1500), 200),
    }
    return {name: (int(n), int(p)) for name, (n, p) in sizes.items()}


def stack(count, n, p, rho=0.35, seed=0):
    """Data sets of which every second has five signals, and the others are pure noise."""
    rng = np.random.default_rng([seed, n, p])
    root = np.linalg.cholesky(rho ** abs(np.subtract.outer(range(p), range(p))))
    X = rng.normal(size=(count, n, p)) @ root.T
    return X, rng.normal(size=(count, n)) + (np.arange(count) % 2 == 0)[:, None] * X[..., :5].sum(2)


def one(n, p, rho=0.35, seed=0):
    X, y = stack(1, n, p, rho, seed)
    return X[0], y[0]


def noise(n, p):
    """No term is so strong that the models without it can be passed over."""
    X, y = stack(2, n, p)
    return X[1], y[1]


def frame(n, p):
    X, y = one(n, p)
    return pd.DataFrame(X).add_prefix("x").assign(y=y).round(6)


def events(n, p):
    """Independent columns, of which four have a log odds ratio of 0.6."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, (rng.logistic(size=n) < 0.6 * X[:, :4].sum(1) - 1).astype(float)
