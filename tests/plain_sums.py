"""Model averages and Shapley shares by plain loops, which share no code with the package."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import special

from . import plain, plain_glm


class Averaged(NamedTuple):
    estimate: np.ndarray
    se: np.ndarray
    conditional: np.ndarray
    inclusion: np.ndarray
    weights: dict  # by subset


def _columns(subset, owner):
    return np.flatnonzero(np.isin(owner, subset))


def _unit_variances(X, columns, coef, w, intercept):
    """By QR of the columns that are not aliased, centred so that it is accurate."""
    used = [j for j in columns if coef[1 + j] != 0]
    means = np.average(X[:, used], 0, w) * intercept
    R = np.linalg.qr((X[:, used] - means) * np.sqrt(w)[:, None], "r")
    inverse = np.linalg.inv(R)
    variances = np.zeros(len(coef))
    variances[1 + np.array(used, int)] = (inverse**2).sum(1)
    variances[0] = intercept / w.sum() + ((means @ inverse) ** 2).sum()
    return variances


def least_squares(X, y, by, w=None, intercept=True):
    """Gives a subset's criterion, coefficients and variances."""
    w = np.ones(len(y)) if w is None else w

    def model(columns):
        coef, rss, k = plain.subset_fit(X, y, columns, w, intercept)
        variances = rss / (len(y) - k) * _unit_variances(X, columns, coef, w, intercept)
        return plain.criterion(by, rss, k, len(y)) - np.log(w).sum(), coef, variances

    return model


def likelihood(family, X, y, by, w, offset):
    def model(columns):
        n = len(y)
        coef, deviance, k, _ = plain_glm.fit(family, X, y, w, offset, columns)
        working = w * plain_glm.variance(family, plain.predict(coef, X) + offset)
        penalty = {"aic": 2, "bic": np.log(n), "aicc": 2 * n / (n - k - 1)}[by]
        return deviance + penalty * k, coef, _unit_variances(X, columns, coef, working, True)

    return model


def average(model, subsets, owner):
    owner = np.asarray(owner)
    criteria, coefs, variances = map(
        np.array, zip(*(model(_columns(s, owner)) for s in subsets), strict=True)
    )
    weights = special.softmax(-criteria / 2)
    held = np.array([np.isin(range(owner.max() + 1), s) for s in subsets])
    estimate = weights @ coefs
    conditional = [estimate[0]]
    for column, term in enumerate(owner, 1):
        holders = held[:, term]
        own = special.softmax(-criteria[holders] / 2) @ coefs[holders, column] if holders.any() else np.nan
        conditional.append(own)
    se = np.sqrt(weights @ (variances + (coefs - estimate) ** 2))
    return Averaged(
        estimate, se, np.array(conditional), weights @ held, dict(zip(subsets, weights, strict=True))
    )


def shares(X, y, owner=None, w=None, include=(), exclude=(), max_size=None, intercept=True):
    """Each free term's mean gain at each size, averaged over the sizes."""
    owner = np.arange(X.shape[1]) if owner is None else np.asarray(owner)
    count = owner.max() + 1
    rss = {
        s: plain.subset_fit(X, y, _columns(s, owner), w, intercept)[1]
        for s in [(), *plain.subsets(count, include, exclude, max_size)]
    }
    found = []
    for term in sorted(set(range(count)) - {*include, *exclude}):
        gains = [
            (len(s), rss[s] - rss[larger])
            for s in plain.subsets(count, include, (*exclude, term))
            if (larger := tuple(sorted([*s, term]))) in rss
        ]
        by_size = [
            np.mean([gain for _, gain in alike]) for _, alike in itertools.groupby(gains, lambda g: g[0])
        ]
        found.append(np.mean(by_size) / rss[()])
    return np.array(found)
