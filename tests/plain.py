"""Slow, plain versions of everything, which share no code with the package."""

import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
from scipy import stats


def data(n=40, p=5, seed=0, rho=0.3, signals=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) @ np.linalg.cholesky(rho ** abs(np.subtract.outer(range(p), range(p)))).T
    return X, 1 + X[:, :signals].sum(1) + rng.normal(size=n)


def with_factors(n=60, seed=0):
    X, y = data(n, 4, seed)
    rng = np.random.default_rng(seed + 1)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        g=rng.choice(list("uvw"), n), h=rng.choice(list("jklm"), n)
    )
    return frame.assign(y=y + (frame.g == "v"))


def lm(X, y, w=None, intercept=True):
    """Coefficients (intercept first) and rank, dropping columns that depend on earlier ones."""
    A = np.column_stack([np.full(len(y), float(intercept)), X])
    root = np.ones(len(y)) if w is None else np.sqrt(w)
    B, kept = A * root[:, None], []
    B = B / np.where(B.any(0), np.linalg.norm(B, axis=0), 1)
    for j in range(A.shape[1]):
        if np.linalg.matrix_rank(B[:, [*kept, j]], tol=1e-10) > len(kept):
            kept.append(j)
    coef = np.zeros(A.shape[1])
    coef[kept] = np.linalg.lstsq(A[:, kept] * root[:, None], y * root, rcond=1e-15)[0]
    return coef, len(kept)


def predict(coef, X):
    return coef[0] + X @ coef[1:]


def subset_fit(X, y, columns, w=None, intercept=True):
    columns = list(columns)
    part, rank = lm(X[:, columns], y, w, intercept)
    coef = np.zeros(X.shape[1] + 1)
    coef[[0, *(1 + j for j in columns)]] = part
    return coef, ((y - predict(coef, X)) ** 2 * (1 if w is None else w)).sum(), rank


def exact_rss(X, y, columns):
    """By elimination in rational arithmetic."""
    A = [
        [Fraction(1), *(Fraction(v) for v in row[list(columns)]), Fraction(t)]
        for row, t in zip(X, y, strict=True)
    ]
    m = len(A[0])
    G = [[sum(row[i] * row[j] for row in A) for j in range(m)] for i in range(m)]
    while len(G) > 1:
        G = [[G[i][j] - G[i][0] * G[0][j] / G[0][0] for j in range(1, len(G))] for i in range(1, len(G))]
    return float(G[0][0])


def subsets(p, include=(), exclude=(), max_size=None):
    """Smallest first, then earliest."""
    every = (s for size in range(p + 1) for s in itertools.combinations(range(p), size))
    return [
        s
        for s in every
        if set(include) <= set(s)
        and not set(exclude) & set(s)
        and len(s) <= (p if max_size is None else max_size)
    ]


def criterion(name, rss, k, n, s2=None):
    if name == "cp":
        return (rss + 2 * k * s2) / n
    if name == "gcv":
        return rss / n / (1 - k / n) ** 2
    if name == "rss":
        return rss
    if name == "adj_r2":
        return rss / (n - k)
    penalty = {"aic": 2, "bic": np.log(n), "aicc": 2 * n / (n - k - 2) if n > k + 2 else np.inf}[name]
    return n * np.log(2 * np.pi * rss / n) + n + penalty * (k + 1)


def first_best(values):
    values = np.asarray(values)
    return int(np.argmax(values <= values.min() + 1e-9 * abs(values.min())))


def leaders(expected, n_best):
    """By size and RSS, the earlier of tied subsets first."""
    best = []
    for _, group in itertools.groupby(expected, len):
        left = list(group)
        best += [left.pop(first_best([expected[s][0] for s in left])) for _ in range(min(n_best, len(left)))]
    return best


def choose(X, y, candidates, name, w=None):
    _, rss, k = subset_fit(X, y, range(X.shape[1]), w)
    fits = [subset_fit(X, y, s, w) for s in candidates]
    return fits[first_best([criterion(name, fit[1], fit[2], len(y), rss / (len(y) - k)) for fit in fits])][0]


def stepwise(X, y, backward, select, w=None, owner=None, level=0.05):
    """The terms chosen by a criterion, by "f" or to a size."""
    owner = np.arange(X.shape[1]) if owner is None else np.asarray(owner)
    terms, n = set(owner.tolist()), len(y)
    inside = set(terms) if backward else set()

    def fit(chosen):
        return subset_fit(X, y, np.flatnonzero(np.isin(owner, list(chosen))), w)[1:]

    def pvalue(one, other):
        (large, k_large), (small, k_small) = (other, one) if not backward else (one, other)
        df = k_large - k_small
        return stats.f.sf((small - large) / df / (large / (n - k_large)), df, n - k_large) if df else 1.0

    while (moves := sorted(inside, reverse=True) if backward else sorted(terms - inside)) and len(
        inside
    ) != select:
        now, trials = fit(inside), [fit(inside ^ {term}) for term in moves]
        if select == "f" or isinstance(select, int):
            pvalues = np.array([pvalue(now, trial) for trial in trials])
            best = first_best(-pvalues if backward else pvalues)
            if select == "f" and (pvalues[best] > level) != backward:
                break
        else:
            values = [criterion(select, *trial, n) for trial in trials]
            best = first_best(values)
            if values[best] > criterion(select, *now, n) + (1e-8 if backward else -1e-8):
                break
        inside ^= {moves[best]}
    return sorted(inside)


def estimates(fitter, X, y, resamples, folds, w=None, loss=lambda y, f: (y - f) ** 2):
    """Every resampling method, for `fitter(X, y, w)` that gives coefficients."""
    n, w = len(y), np.ones(len(y)) if w is None else w

    def fitted(rows):
        return predict(fitter(X[rows], y[rows], w[rows]), X)

    def held_out(labels):
        return (
            sum((w * loss(y, fitted(labels != label)))[labels == label].sum() for label in set(labels))
            / w.sum()
        )

    full = fitted(np.arange(n))
    train = np.average(loss(y, full), weights=w)
    L = np.array([loss(y, fitted(rows)) for rows in resamples])
    counts = np.array([np.bincount(rows, minlength=n) for rows in resamples])
    out = counts == 0
    seen = out.any(0)
    loo = np.average((L * out).sum(0)[seen] / out.sum(0)[seen], weights=w[seen])
    g = w @ loss(y[:, None], full[None]) @ w / w.sum() ** 2
    E = min(loo, g)
    R = (E - train) / (g - train) if train < E and g > train else 0
    b632 = 0.368 * train + 0.632 * loo
    return {
        "train": train,
        "loocv": held_out(np.arange(n)),
        "kfold": held_out(np.asarray(folds)),
        "oob": np.mean([np.average(row[o], weights=w[o]) for row, o in zip(L, out, strict=True) if o.any()]),
        "loo_boot": loo,
        "boot_optimism": train + np.mean(L @ w / w.sum() - (L * counts) @ w / (counts @ w)),
        "boot632": b632,
        "boot632plus": b632 + (E - train) * 0.368 * 0.632 * R / (1 - 0.368 * R),
    }


def names(columns):
    return tuple(f"x{j + 1}" for j in columns)


def table(simulation, procedure=None):
    frame = simulation.to_frame()
    return frame[frame.procedure == (procedure or frame.procedure[0])].set_index("quantity")


def assert_within_mcse(row, expected, sigmas=4):
    assert abs(row["estimate"] - expected) <= sigmas * row["mcse"], (row["estimate"], row["mcse"], expected)


def _slope(y, f, w):
    return np.cov(y, f, aweights=w)[0, 1] / np.cov(f, aweights=w) if np.ptp(f[w > 0]) > 1e-9 else np.nan


def _r2(y, f, w):
    total = w @ (y - np.average(y, weights=w)) ** 2
    return 1 - w @ (y - f) ** 2 / total if np.ptp(y[w > 0]) else np.nan


METRICS = {
    "mse": lambda y, f, w: np.average((y - f) ** 2, weights=w),
    "rmse": lambda y, f, w: np.average((y - f) ** 2, weights=w) ** 0.5,
    "mae": lambda y, f, w: np.average(abs(y - f), weights=w),
    "r2": _r2,
    "calibration_slope": _slope,
    "calibration_intercept": lambda y, f, w: np.average(y - f, weights=w),
}


def least_squares(X, y, w):
    """A `refit`: from row numbers to the predictions of every row."""
    return lambda rows: predict(lm(X[rows], y[rows], w[rows])[0], X)


def pooled(refit, metric, y, w, splits):
    rows = np.concatenate([test for _, test in splits])
    predicted = np.concatenate([refit(train)[test] for train, test in splits])
    return metric(y[rows], predicted, w[rows])


def splits_of(labels):
    return [(np.flatnonzero(labels != one), np.flatnonzero(labels == one)) for one in np.unique(labels)]


def by_resamples(refit, metric, y, w, resamples, rows=None):
    """The apparent value, and each resample's oob and corrected ones. `rows` are the data, with copies."""
    rows = np.arange(len(y)) if rows is None else rows

    def value(fitted, scored):
        return metric(y[scored], fitted[scored], w[scored]) if len(scored) else np.nan

    apparent = value(refit(rows), rows)
    oob, corrected = [], []
    for drawn in resamples:
        fitted = refit(drawn)
        oob.append(value(fitted, rows[~np.isin(rows, drawn)]))
        corrected.append(apparent + value(fitted, rows) - value(fitted, drawn))
    return apparent, np.array(oob), np.array(corrected)
