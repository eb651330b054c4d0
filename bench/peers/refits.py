"""What an expert writes in Numba, on every core, to refit a search in each resample."""

import numba
import numpy as np
from threadpoolctl import threadpool_limits

PARTS = 64


@numba.njit(fastmath=True, inline="always")
def _draw(counts):
    counts[:] = 0
    for _ in range(len(counts)):
        counts[int(np.random.random() * len(counts))] += 1


@numba.njit(fastmath=True, inline="always")
def _solve(G, b, m):
    """Solve the upper triangle G[:m, :m] for the column G[:m, m], in place."""
    for pivot in range(m):
        for i in range(pivot + 1, m):
            slope = G[pivot, i] / G[pivot, pivot]
            for j in range(i, m + 1):
                G[i, j] -= slope * G[pivot, j]
    for i in range(m - 1, -1, -1):
        total = G[i, m]
        for j in range(i + 1, m):
            total -= G[i, j] * b[j]
        b[i] = total / G[i, i]


@numba.njit(fastmath=True, parallel=True)
def _best_subset(U, n_resamples, seed):
    """Depth first over the subsets; a node's descendants are skipped once its penalty alone loses."""
    n, p = U.shape[0], U.shape[1] - 2
    errors, factor = np.empty(n_resamples), n ** (np.arange(p + 2) / n)
    for part in numba.prange(PARTS):
        np.random.seed(seed + part)
        counts, G, W = np.empty(n), np.empty((p + 2, p + 2, p + 2)), np.empty((p + 2, p + 2))
        b, following, chosen = np.empty(p + 1), np.empty(p + 2, np.int64), np.empty(p + 2, np.int64)
        path = np.zeros(p + 2, np.int64)
        for resample in range(part, n_resamples, PARTS):
            _draw(counts)
            drawn = np.flatnonzero(counts)
            rows = U[drawn] * np.sqrt(counts[drawn]).reshape(-1, 1)
            M = rows.T @ rows
            W[:] = M
            _solve(W, b, p + 1)
            least = M[p + 1, p + 1] - (M[: p + 1, p + 1] * b).sum()
            for i in range(1, p + 2):
                for j in range(i, p + 2):
                    G[0, i, j] = M[i, j] - M[0, i] * M[0, j] / M[0, 0]
            best, size, kept, following[0], chosen[0] = G[0, p + 1, p + 1], 0, 0, 1, 0
            while size >= 0:
                j = following[size]
                if j > p or least * factor[size + 1] >= best:
                    size -= 1
                    continue
                following[size] = following[size + 1] = j + 1
                inverse = 1 / G[size, j, j]
                for i in range(j + 1, p + 2):
                    slope = G[size, j, i] * inverse
                    for k in range(i, p + 2):
                        G[size + 1, i, k] = G[size, i, k] - slope * G[size, j, k]
                size += 1
                path[size] = j
                if G[size, p + 1, p + 1] * factor[size] < best:
                    best, kept = G[size, p + 1, p + 1] * factor[size], size
                    for i in range(size + 1):
                        chosen[i] = path[i]
            chosen[kept + 1] = p + 1
            for i in range(kept + 1):
                for j in range(i, kept + 2):
                    W[i, j] = M[chosen[i], chosen[j]]
            _solve(W, b, kept + 1)
            total, out = 0.0, 0
            for row in range(n):
                if counts[row] == 0:
                    error = U[row, p + 1]
                    for i in range(kept + 1):
                        error -= U[row, chosen[i]] * b[i]
                    total, out = total + error * error, out + 1
            errors[resample] = total / out
    return errors


def oob_best_subset(X, y, n_resamples, seed=0):
    """Each resample's out-of-bag MSE, with the best subset by BIC chosen again. Full rank only."""
    U = np.column_stack([np.ones(len(y)), X - X.mean(0), y - y.mean()])
    with threadpool_limits(1, "blas"):
        return _best_subset(U, n_resamples, seed)


@numba.njit(fastmath=True, inline="always")
def _area(eta, y, order, counts):
    """The c statistic, for predictions without ties."""
    below = pairs = events = 0.0
    for row in order:
        pairs += counts[row] * y[row] * below
        below += counts[row] * (1 - y[row])
        events += counts[row] * y[row]
    return pairs / (events * below)


@numba.njit(fastmath=True, parallel=True)
def _logistic(A, y, start, n_resamples, seed):
    n, q = A.shape
    optimism, ones = np.empty((n_resamples, 3)), np.ones(n)
    for part in numba.prange(PARTS):
        np.random.seed(seed + part)
        counts, G, step = np.empty(n), np.empty((q, q + 1)), np.empty(q)
        for resample in range(part, n_resamples, PARTS):
            _draw(counts)
            drawn = np.flatnonzero(counts)
            rows, events, weights, b = A[drawn], y[drawn], counts[drawn], start.copy()
            for _ in range(25):
                mean = 1 / (1 + np.exp(-(rows @ b)))
                scaled = rows * np.sqrt(weights * mean * (1 - mean)).reshape(-1, 1)
                gradient = (weights * (events - mean)) @ rows
                G[:, :q], G[:, q] = scaled.T @ scaled, gradient
                _solve(G, step, q)
                b += step
                if step @ gradient < 1e-10:
                    break
            eta = A @ b
            squares, order = (y - 1 / (1 + np.exp(-eta))) ** 2, np.argsort(eta)
            level, slope = 0.0, 1.0
            for _ in range(25):
                g0 = g1 = h00 = h01 = h11 = 0.0
                for row in range(n):
                    risk = 1 / (1 + np.exp(-level - slope * eta[row]))
                    w = risk * (1 - risk)
                    g0, g1 = g0 + y[row] - risk, g1 + (y[row] - risk) * eta[row]
                    h00, h01, h11 = h00 + w, h01 + w * eta[row], h11 + w * eta[row] ** 2
                determinant = h00 * h11 - h01 * h01
                d0, d1 = (h11 * g0 - h01 * g1) / determinant, (h00 * g1 - h01 * g0) / determinant
                level, slope = level + d0, slope + d1
                if d0 * g0 + d1 * g1 < 1e-10:
                    break
                if abs(slope - 1) > 2:  # overshot: from 0 the steps are monotone
                    level = slope = 0.0
            optimism[resample, 0] = _area(eta, y, order, ones) - _area(eta, y, order, counts)
            optimism[resample, 1] = (squares.sum() - squares @ counts) / n
            optimism[resample, 2] = slope - 1
    return optimism


def logistic_optimism(X, y, n_resamples, seed=0):
    """Each resample's AUC, Brier score and calibration slope on all rows, less those on the resample."""
    A, b = np.column_stack([np.ones(len(y)), X - X.mean(0)]), np.zeros(X.shape[1] + 1)
    for _ in range(12):
        mean = 1 / (1 + np.exp(-A @ b))
        b += np.linalg.solve(A.T * (mean * (1 - mean)) @ A, (y - mean) @ A)
    with threadpool_limits(1, "blas"):
        return _logistic(A, np.asarray(y, float), b, n_resamples, seed)
