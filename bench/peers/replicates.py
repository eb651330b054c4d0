"""What an expert writes in Numba, on every core, to simulate a plasmode or a logistic model."""

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from .refits import PARTS, _solve


@numba.njit(fastmath=True, inline="always")
def _inverse_diagonal(G, q, found):
    """From the triangle that `_solve` leaves."""
    found[:] = 0
    column = np.empty(q)
    for j in range(q):
        column[j] = 1.0
        for i in range(j - 1, -1, -1):
            total = 0.0
            for k in range(i + 1, j + 1):
                total -= G[i, k] * column[k]
            column[i] = total / G[i, i]
        for i in range(j + 1):
            found[i] += column[i] ** 2 / G[j, j]


@numba.njit(fastmath=True, parallel=True)
def _plasmode(A, truth, n, quantile, n_replicates, seed):
    q = A.shape[1]
    mean, population = A @ truth, A.T @ A / len(A)
    found = np.empty((n_replicates, 3 + q))
    for part in numba.prange(PARTS):
        np.random.seed(seed + part)
        Z, true, b, variances = np.empty((n, q + 1)), np.empty(n), np.zeros(q + 1), np.empty(q)
        for replicate in range(part, n_replicates, PARTS):
            for row in range(n):
                drawn = int(np.random.random() * len(A))
                for column in range(q):
                    Z[row, column] = A[drawn, column]
                true[row] = mean[drawn]
                Z[row, q] = mean[drawn] + np.random.standard_normal()
            G = Z.T @ Z
            _solve(G, b, q)
            _inverse_diagonal(G, q, variances)
            fitted, error = Z @ b, b[:q] - truth
            rss = risk = 0.0
            for row in range(n):
                rss += (Z[row, q] - fitted[row]) ** 2
                risk += (true[row] - fitted[row]) ** 2
            found[replicate, 0], found[replicate, 1] = rss / n, 1 + risk / n
            found[replicate, 2] = 1 + error @ population @ error
            for column in range(q):
                found[replicate, 3 + column] = error[column] ** 2 <= quantile**2 * variances[column] * rss / (
                    n - q
                )
    return found


def plasmode(X, coef, n, quantile, n_replicates, seed=0):
    """The training, in-sample and out-of-sample errors of least squares, and each coefficient's coverage."""
    with threadpool_limits(1):
        return _plasmode(
            np.column_stack([np.ones(len(X)), X]), np.append(0, coef), n, quantile, n_replicates, seed
        ).mean(0)


@numba.njit(fastmath=True, inline="always")
def _log_loss(risk, linear):
    return np.log1p(np.exp(-abs(linear))) + max(linear, 0) - risk * linear


@numba.njit(fastmath=True, parallel=True)
def _logistic(truth, n, nodes, shares, n_replicates, seed):
    q = len(truth)
    found = np.empty((n_replicates, 3 + q))
    for part in numba.prange(PARTS):
        np.random.seed(seed + part)
        A, scaled, risks, y = np.ones((n, q)), np.empty((n, q)), np.empty(n), np.empty(n)
        G, step, residuals, variances = np.empty((q, q + 1)), np.empty(q), np.empty(n), np.empty(q)
        for replicate in range(part, n_replicates, PARTS):
            for row in range(n):
                linear = truth[0]
                for column in range(1, q):
                    A[row, column] = np.random.standard_normal()
                    linear += A[row, column] * truth[column]
                risks[row] = 1 / (1 + np.exp(-linear))
                y[row] = np.random.random() < risks[row]
            b = np.zeros(q)
            for _ in range(25):
                eta = A @ b
                for row in range(n):
                    risk = 1 / (1 + np.exp(-eta[row]))
                    residuals[row], root = y[row] - risk, np.sqrt(risk * (1 - risk))
                    for column in range(q):
                        scaled[row, column] = A[row, column] * root
                gradient = residuals @ A
                G[:, :q], G[:, q] = scaled.T @ scaled, gradient
                _solve(G, step, q)
                b += step
                if step @ gradient < 1e-10:
                    break
            _inverse_diagonal(G, q, variances)
            eta = A @ b
            train = in_sample = new = 0.0
            for row in range(n):
                base = _log_loss(0, eta[row])
                train += base - y[row] * eta[row]
                in_sample += base - risks[row] * eta[row]
            # Log loss on new normal rows needs only two integrals, each in one dimension.
            spread, true_spread = np.sqrt(b[1:] @ b[1:]), np.sqrt(truth[1:] @ truth[1:])
            for node in range(len(nodes)):
                z = nodes[node]
                risk = 1 / (1 + np.exp(-truth[0] - true_spread * z))
                given_truth = b[0] + (b[1:] @ truth[1:]) / true_spread * z
                new += shares[node] * (_log_loss(0, b[0] + spread * z) - risk * given_truth)
            found[replicate, 0], found[replicate, 1], found[replicate, 2] = train / n, in_sample / n, new
            found[replicate, 3:] = (b - truth) ** 2 <= 1.959964**2 * variances
    return found


def logistic(truth, n, n_replicates, seed=0):
    """The same by log loss, for independent normal columns. `truth` has the intercept first."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    with threadpool_limits(1):
        return _logistic(truth, n, nodes, weights / weights.sum(), n_replicates, seed).mean(0)
