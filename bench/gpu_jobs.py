"""Jobs that cover each procedure and method, at sizes that users bring."""

from functools import partial

import numpy as np

import mcassess as mca

from . import data


def _assess(procedure, methods="oob", shape=(442, 10), **options):
    def call():
        return (
            mca.assess(*data.one(*shape), procedure, methods=methods, seed=0, **options).to_frame().estimate
        )

    return call


def _validate_events(procedure, count):
    def call():
        options = {"family": "binomial", "n_resamples": count, "seed": 0}
        return mca.validate(*data.events(500, 10), procedure, **options).to_frame().corrected

    return call


def _simulate(truth, procedures, count, **options):
    return lambda: mca.simulate(truth, procedures, n_replicates=count, seed=0, **options).to_frame().estimate


def _least_squares(X, y, w):
    import jax.numpy as jnp

    return jnp.linalg.solve(X.T * w @ X, X.T * w @ y)


def enumeration(count):
    X, y = data.one(400, count.bit_length() - 1)
    options = {"test": (X[200:], y[200:]), "n_best": 1, "by": "test_mse"}
    return lambda: mca.all_subsets(X[:200], y[:200], **options).curve("test_mse")


def average(count):
    X, y = data.noise(200, count.bit_length() - 1)
    return lambda: mca.average(X, y).to_frame()


def importance(count):
    X, y = data.noise(200, count.bit_length() - 1)
    return lambda: mca.importance(X, y).to_frame()


def stack(count, p):
    X, y = data.stack(count, 200, p)
    return lambda: mca.best_subsets(X, y).curve()


_GAUSSIAN = mca.Truth.gaussian(80, np.arange(8) < 3, rho=0.5)
_many = partial(_assess, n_resamples=20_000)
JOBS = {
    "assess with its defaults": _assess(mca.OLS(), None),
    "oob, 20,000": _many(mca.OLS()),
    "oob at 798 x 200, 1,000": _assess(mca.OLS(), shape=(798, 200)),
    "boot632plus of BestSubset, 20,000": _many(mca.BestSubset(), "boot632plus"),
    "oob of BestSubset at 200 x 20, 1,000": _assess(mca.BestSubset(), shape=(200, 20)),
    "boot_optimism of Backward, 20,000": _many(mca.Backward("aic"), "boot_optimism"),
    "covariance of Forward, 20,000": _many(mca.Forward("f"), "covariance"),
    "loocv of Nested": _assess(mca.Nested(), "loocv"),
    "oob of a tuned Lasso, 1,000": _assess(mca.Lasso()),
    "kfold of a tuned Ridge, 100 repeats": _assess(mca.Ridge(select="gcv"), "kfold", repeats=100),
    "nested_cv of Ridge, 100 rounds": _assess(mca.Ridge(1.0), "nested_cv"),
    "oob of Average, 20,000": _many(mca.Average()),
    "oob of Custom, 1,000": _assess(mca.Custom(_least_squares, lambda b, X: X @ b)),
    "validate a logistic GLM, 20,000": _validate_events(mca.GLM(), 20_000),
    "validate a logistic Backward, 5,000": _validate_events(mca.Backward("aic"), 5000),
    "stability, 20,000": lambda: mca.stability(*data.one(442, 10), n_resamples=20_000, seed=0).coefs,
    "simulate a fixed X, 70,000": _simulate(
        mca.Truth(*data.one(100, 10)), mca.OLS(), 70_000, methods="loocv"
    ),
    "simulate kfold of BestSubset, 5,000": _simulate(_GAUSSIAN, mca.BestSubset(), 5000, methods="kfold"),
    "simulate 200 resamples in each of 300": _simulate(
        _GAUSSIAN, mca.OLS(), 300, methods="oob", n_resamples=200
    ),
    "best of each size, 2,000 sets of 200 x 12": stack(2000, 12),
    "best test_mse of each size, p = 28": enumeration(2**28),
}
