"""Slow, plain logistic and Poisson regression, which shares no code with the package."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from . import plain


def data(family, n=60, p=4, seed=0, size=0.7):
    X, _ = plain.data(n, p, seed)
    rng = np.random.default_rng(seed + 1)
    linear = size * X[:, :2].sum(1) - 0.3
    y = rng.random(n) < special.expit(linear) if family == "binomial" else rng.poisson(np.exp(linear))
    return X, y.astype(float)


def mean(family, linear):
    return special.expit(linear) if family == "binomial" else np.exp(linear)


def variance(family, linear):
    return special.expit(linear) * special.expit(-linear) if family == "binomial" else np.exp(linear)


def deviances(family, y, linear):
    if family == "binomial":
        return 2 * (y * np.logaddexp(0, -linear) + (1 - y) * np.logaddexp(0, linear))
    return 2 * (special.xlogy(y, y) - y * linear - y + np.exp(linear))


def independent_columns(A):
    kept = []
    for j in range(A.shape[1]):
        if np.linalg.matrix_rank(A[:, [*kept, j]], tol=1e-9) > len(kept):
            kept.append(j)
    return kept


def perfectly_fitted(family, A, y):
    """Flags for the rows that some direction sends to their edge while it harms no other row."""
    n, k = A.shape
    edge = np.where(y == 0, -1, y if family == "binomial" else 0)
    signed = A * np.where(edge == 0, 1, edge)[:, None]
    found = optimize.linprog(
        np.append(np.zeros(k), -np.ones(n)),
        A_ub=np.hstack([-signed, np.eye(n)]),
        b_ub=np.zeros(n),
        A_eq=np.hstack([signed, np.zeros((n, n))])[edge == 0],
        b_eq=np.zeros((edge == 0).sum()),
        bounds=[(None, None)] * k + [(0, 1)] * n,
    )
    return found.x[k:] > 0.5


def _climb(family, A, y, w, offset, firth=False):
    def loss(b):
        linear = A @ b + offset
        penalty = np.linalg.slogdet(A.T * (w * variance(family, linear)) @ A)[1] if firth else 0
        return w @ deviances(family, y, linear) - penalty

    b = np.zeros(A.shape[1])
    for _ in range(3000):
        linear = A @ b + offset
        weight = w * variance(family, linear)
        inverse = np.linalg.inv(A.T * weight @ A)
        score = w * (y - mean(family, linear))
        if firth:
            skew = 1 - 2 * mean(family, linear) if family == "binomial" else 1
            score = score + weight * (A @ inverse * A).sum(1) * skew / 2
        step = inverse @ (score @ A) * (0.5 if firth else 1)
        if not abs(step).max(initial=0) > 1e-11:
            break
        with np.errstate(all="ignore"):
            while not loss(b + step) <= loss(b) + 1e-9:
                step /= 2
        b += step
    return b


class Fit(NamedTuple):
    coef: np.ndarray
    deviance: float  # which a separated model approaches
    rank: int
    separated: bool


def fit(family, X, y, w=None, offset=None, columns=None, firth=False, estimate=True):
    n = len(y)
    w = np.ones(n) if w is None else w
    offset = np.zeros(n) if offset is None else offset
    used = np.array([0, *(1 + j for j in (range(X.shape[1]) if columns is None else columns))])
    A = np.column_stack([np.ones(n), X])
    used = used[independent_columns(A[:, used])]
    rest = ~perfectly_fitted(family, A[:, used], y)
    coef = np.zeros(A.shape[1])
    deviance = 0.0
    if rest.any():
        B = A[rest][:, used[independent_columns(A[rest][:, used])]]
        b = _climb(family, B, y[rest], w[rest], offset[rest])
        deviance = w[rest] @ deviances(family, y[rest], B @ b + offset[rest])
    if estimate:
        coef[used] = b if rest.all() and not firth else _climb(family, A[:, used], y, w, offset, firth=True)
    return Fit(coef, deviance, len(used), not rest.all())


def refit(family, X, y, w, offset):
    """From row numbers to the linear predictors of every row."""

    @functools.cache
    def predictors(*rows):
        rows = list(rows)
        return plain.predict(fit(family, X[rows], y[rows], w[rows], offset[rows]).coef, X) + offset

    return lambda rows: predictors(*rows)


def stepwise(family, X, y, backward, penalty, owner=None):
    owner = np.arange(X.shape[1]) if owner is None else np.asarray(owner)
    terms = set(owner.tolist())
    inside = set(terms) if backward else set()

    def value(chosen):
        found = fit(family, X, y, columns=np.flatnonzero(np.isin(owner, list(chosen))), estimate=False)
        return found.deviance + penalty * found.rank

    while moves := sorted(inside, reverse=True) if backward else sorted(terms - inside):
        values = [value(inside ^ {term}) for term in moves]
        best = plain.first_best(values)
        if values[best] > value(inside) + (1e-8 if backward else -1e-8):
            break
        inside ^= {moves[best]}
    return sorted(inside)


def pairs(y, linear, w):
    gaps = linear[y == 1, None] - linear[y == 0]
    weights = w[y == 1, None] * w[y == 0]
    return (weights * ((gaps > 1e-9) + (abs(gaps) <= 1e-9) / 2)).sum(), weights.sum()


def auc(y, linear, w):
    right, every = pairs(y, linear, w)
    return right / every if every else np.nan


def metrics(family):
    def slope(y, linear, w):
        found = fit(family, linear[:, None], y, w, estimate=False)
        return np.nan if found.separated or found.rank < 2 else fit(family, linear[:, None], y, w).coef[1]

    def intercept(y, linear, w):
        found = fit(family, np.empty((len(y), 0)), y, w, linear)
        return np.nan if found.separated else found.coef[0]

    def on_means(name):
        return lambda y, linear, w: plain.METRICS[name](y, mean(family, linear), w)

    found = {
        "deviance": lambda y, linear, w: np.average(deviances(family, y, linear), weights=w),
        "calibration_slope": slope,
        "calibration_intercept": intercept,
        "r2": on_means("r2"),
        "mae": on_means("mae"),
    }
    if family == "binomial":
        found |= {
            "auc": auc,
            "brier": on_means("mse"),
            "log_loss": lambda *rows: found["deviance"](*rows) / 2,
        }
    return found
