"""Plain NumPy loops that validate, compare, average and simulate models."""

import itertools
import math

import numpy as np
from scipy.special import expit

from .loops import refit, resamples, ridge


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def logistic(A, y):
    coef = np.zeros(A.shape[1])
    for _ in range(25):
        risk = expit(A @ coef)
        step = np.linalg.solve(A.T * (risk * (1 - risk)) @ A, A.T @ (y - risk))
        coef += step
        if abs(step).max() < 1e-8:
            break
    return coef


def linear_scores(y, predicted):
    errors = y - predicted
    return (errors**2).mean(), abs(errors).mean(), np.cov(y, predicted)[0, 1] / predicted.var(ddof=1)


def logistic_scores(y, linear):
    events = y.sum()
    auc = (y[np.argsort(linear)] @ np.arange(len(y)) - events * (events - 1) / 2) / events / (len(y) - events)
    return auc, ((y - expit(linear)) ** 2).mean(), logistic(with_ones(linear), y)[1]


def optimism(X, y, count, fit=refit, scores=linear_scores):
    rng, A, gaps = np.random.default_rng(0), with_ones(X), []
    for _ in range(count):
        rows = rng.integers(0, len(y), len(y))
        predicted = A @ fit(A[rows], y[rows])
        gaps.append(np.subtract(scores(y[rows], predicted[rows]), scores(y, predicted)))
    return np.mean(gaps, 0)


def comparison(X, y, n_splits):
    return np.subtract(resamples(X, y, n_splits, share=0.1), resamples(X, y, n_splits, ridge, share=0.1))


def subsets(X, y, max_size=None):
    """Each subset's columns, RSS, coefficients and their unit variances, from one matrix of moments."""
    Z = np.column_stack([X, y])
    Z = Z - Z.mean(0)
    moments, p = Z.T @ Z, X.shape[1]
    for size in range((max_size or p) + 1):
        for held in map(list, itertools.combinations(range(p), size)):
            inverse = np.linalg.inv(moments[np.ix_(held, held)])
            coef = inverse @ moments[held, p]
            yield held, moments[p, p] - coef @ moments[held, p], coef, inverse.diagonal()


def average(X, y, max_size=None):
    """By AIC: the coefficients, and their mean squares."""
    models, n = list(subsets(X, y, max_size)), len(y)
    aic = np.array([n * math.log(rss) + 2 * len(held) for held, rss, *_ in models])
    weights = np.exp((aic.min() - aic) / 2)
    sums = np.zeros((2, X.shape[1]))
    for weight, (held, rss, coef, variances) in zip(weights / weights.sum(), models, strict=True):
        sums[0, held] += weight * coef
        sums[1, held] += weight * (coef**2 + variances * rss / (n - len(held) - 1))
    return sums


def shares(X, y, max_size=None):
    """The fall in RSS that each term brings, averaged within each size and then over the sizes."""
    p = X.shape[1]
    falls = np.zeros(p)
    for held, _, coef, variances in subsets(X, y, max_size):
        if held:
            falls[held] += coef**2 / variances / math.comb(p - 1, len(held) - 1)
    return falls / (max_size or p)


def plasmode(X, coef, count):
    rng, A, n = np.random.default_rng(0), with_ones(X), len(X)
    moments, coef = A.T @ A / n, np.append(0, coef)
    for _ in range(count):
        drawn = A[rng.integers(0, n, n)]
        error = refit(drawn, drawn @ coef + rng.standard_normal(n)) - coef
        yield 1 + error @ moments @ error


def logistic_replicates(n, coef, count):
    """The log loss of each fit on 10,000 new rows."""
    rng = np.random.default_rng(0)
    new = with_ones(rng.standard_normal((10_000, len(coef))))
    risk = expit(new[:, 1:] @ coef)
    for _ in range(count):
        X = rng.standard_normal((n, len(coef)))
        linear = new @ logistic(with_ones(X), rng.random(n) < expit(X @ coef))
        yield (np.logaddexp(0, linear) - risk * linear).mean()
