"""Checks of the default JAX device, with an accelerator's routes and block sizes.

They need the core dependencies alone, so that `python -m bench.gpu` can run them on any machine with a
GPU. Each compares the device with NumPy on the CPU, or with a plain loop, to 1e-9.
"""

import contextlib
import functools
import threading
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose

import mcassess as mca
from mcassess._engine import fusion
from mcassess._engine.target import Target

from . import plain, plain_glm

CHECKS = {}
X, Y = plain.data(40, 5)
RESAMPLES = np.random.default_rng(0).integers(0, 40, (25, 40))
FOLDS = np.arange(40) % 4


def as_accelerator(memory=16 << 30):
    """Take an accelerator's routes and block sizes on a CPU, to check them without one."""
    if jax.default_backend() != "cpu":
        return contextlib.nullcontext()
    return mock.patch.object(
        Target, "of_device", lambda device: Target(device, accelerator=True, memory=memory)
    )


@contextlib.contextmanager
def on_device(**options):
    with as_accelerator(), mca.options(device=jax.local_devices()[0], **options):
        yield


def assert_agree(found, expected):
    assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def check(function):
    CHECKS[function.__name__] = function
    return function


def same_as_numpy(call, **options):
    def compare():
        with mca.options(device="cpu"), mca.options(compile_above=np.inf):
            expected = call()
        with on_device(**options):
            assert_agree(call(), expected)

    return compare


def _against_a_loop(procedure, fitter, X=X, methods=None, **options):
    expected = plain.estimates(fitter, X, Y, RESAMPLES, FOLDS, options.get("weights"))
    methods = methods or list(expected)
    with on_device(block_size=40):
        found = mca.assess(X, Y, procedure, methods=methods, resamples=RESAMPLES, folds=FOLDS, **options)
    assert_agree([found[name].value for name in methods], [expected[name] for name in methods])


@check
def every_method_with_weights_and_a_rare_dummy():
    rare = np.column_stack([X, np.arange(40) < 2])
    _against_a_loop(mca.OLS(), lambda *data: plain.lm(*data)[0], rare, weights=1 + FOLDS)


@check
def backward_elimination():
    def fitter(X, y, w):
        return plain.subset_fit(X, y, plain.stepwise(X, y, True, "aic"))[0]

    _against_a_loop(mca.Backward("aic"), fitter, methods=["oob"])


@check
def best_subset():
    def fitter(X, y, w):
        return plain.choose(X, y, plain.subsets(5), "bic")

    _against_a_loop(mca.BestSubset("bic"), fitter, methods=["oob"])


@check
def a_custom_model():
    def fit(X, y, w):
        A = jnp.column_stack([jnp.ones(len(y)), X])
        return jnp.linalg.solve(A.T * w @ A, A.T * w @ y)

    custom = mca.Custom(fit, lambda coef, X: coef[0] + X @ coef[1:])
    _against_a_loop(custom, lambda *data: plain.lm(*data)[0], methods=["oob"])


@check
def a_block_is_sent_while_another_is_unfinished():
    kernel, meeting = fusion.whole_batch, threading.Barrier(4, timeout=60)

    def after_meeting(*arrays, **constants):
        meeting.wait()
        return kernel(*arrays, **constants)

    fusion.whole_batch = after_meeting
    try:
        with on_device(block_size=20):
            found = mca.oob(X, Y, n_resamples=160, seed=0)
    finally:
        fusion.whole_batch = kernel
    assert_agree(found.draws, mca.oob(X, Y, n_resamples=160, seed=0).draws)


def _estimates(function, *arguments, **options):
    return lambda: function(*arguments, seed=0, **options).to_frame()[["estimate", "mcse"]]


def _curve(score, p, **options):
    X, y = plain.data(120, p, signals=1)
    options |= {"test": (X[60:], y[60:])} if score == "test_mse" else {}
    return lambda: mca.all_subsets(X[:60], y[:60], by=score, seed=0, **options).curve(score)


def _huber(y, prediction):
    error = abs(y - prediction)
    return jnp.where(error < 1, error**2, 2 * error - 1)


_GAUSSIAN = mca.Truth.gaussian(30, [1, 0, 1], rho=0.3, noise="t5")
_STACK = [*map(np.stack, zip(*(plain.data(40, 11, seed, signals=0) for seed in range(40)), strict=True))]
_assess = functools.partial(_estimates, mca.assess, n_resamples=40)
_simulate = functools.partial(_estimates, mca.simulate, n_replicates=60)
_EVENTS = plain_glm.data("binomial", 80, 4)
_COUNTS = plain_glm.data("poisson", 80, 4)
_of_events = functools.partial(_assess, *_EVENTS, family="binomial", methods="boot_optimism")
_SMALL_BLOCKS = {
    "logistic_regression": _of_events(metrics=["auc", "brier", "calibration_slope"]),
    "logistic_folds": _of_events(metrics=["auc", "log_loss"], methods="kfold", repeats=3),
    "resamples_that_separate": _assess(*plain_glm.data("binomial", 20, 3), family="binomial", methods="oob"),
    "firth": _of_events(mca.Firth()),
    "logistic_backward": _of_events(mca.Backward("aic")),
    "logistic_best_subset": _of_events(mca.BestSubset("aic")),
    "logistic_lasso": _of_events(mca.Lasso(n_alphas=5, select="aic")),
    "poisson_forward": _assess(*_COUNTS, mca.Forward("bic"), family="poisson", methods="oob"),
    "poisson_ridge": _assess(
        *_COUNTS, mca.Ridge(2.0), family="poisson", offset=_COUNTS[0][:, 0] / 9, methods="oob"
    ),
    "poisson_replicates": _simulate(
        mca.Truth.gaussian(40, [0.5, 0], intercept=2, family="poisson"), n_population=500
    ),
    "clusters": _assess(X, Y, methods=["boot632plus", "nested_cv"], groups=np.arange(40) // 2, folds=4),
    "a_users_loss": _assess(X, Y, methods="boot632plus", loss=_huber),
    "forward_tuned_by_folds": _assess(X, Y, mca.Forward("cv", folds=3), methods="covariance"),
    "lasso": _assess(X, Y, mca.Lasso(n_alphas=5, select="bic"), methods="oob"),
    "ridge": _assess(X, Y, mca.Ridge(2.0), methods="oob"),
    "nested": _assess(X, Y, mca.Nested(), methods="oob"),
    "a_ridge_path": _assess(X, Y, mca.Ridge(n_alphas=3, select=None), methods="oob"),
    "stability": lambda: mca.stability(X, Y, n_resamples=40, seed=0).coefs,
    "an_average": _assess(plain.with_factors(), "y", mca.Average(include=["a"]), methods="oob"),
    "a_logistic_average": _of_events(mca.Average(), n_resamples=5),
    "shares_in_resamples": lambda: mca.importance(X, Y, n_resamples=40, seed=0).draws,
    "a_search_with_factors": _assess(plain.with_factors(), "y", mca.BestSubset(), methods="oob"),
    "a_study": _estimates(mca.study, lambda: _GAUSSIAN, {}, methods="loocv", n_replicates=60),
    "a_plasmode": _simulate(mca.Truth.plasmode(X, {"x1": 1}, sigma=1 + FOLDS), methods="loocv"),
    "coverage_after_selection": lambda: (
        mca.simulate(_GAUSSIAN, mca.Backward(), n_replicates=60, seed=0).coefficients().iloc[:, 2:]
    ),
    "risks_by_quadrature": _simulate(
        mca.Truth.gaussian(80, [1, 0], family="binomial"), metrics=["auc", "calibration_slope"]
    ),
    "gaussian_rows": _simulate(_GAUSSIAN, methods="loocv"),
    "refits_in_fixed_replicates": _simulate(mca.Truth(X, Y), methods="oob", n_resamples=20),
    "replicates_that_lose_rank": _simulate(mca.Truth.gaussian(8, [1, 1]), methods="oob", n_resamples=20),
    "a_users_rows": lambda: _simulate(
        mca.Truth.random(20, lambda key, n: jax.random.uniform(key, (n, 2)), lambda X: X[:, 0] ** 2),
        loss="absolute",
    )(),
}
_DEVICE_BLOCKS = {
    "bootstrap": lambda: mca.oob(*plain.data(200, 4), n_resamples=3000, seed=0).draws,
    "fixed_rows": _simulate(mca.Truth(X, Y), methods="loocv"),
    "test_error_of_subsets": _curve("test_mse", 18, n_best=2),
    "folds_of_subsets": _curve("kfold", 16, folds=3),
    "average_of_subsets": lambda: mca.average(*plain.data(60, 16)).to_frame(),
    "shares_of_r2": lambda: mca.importance(*plain.data(60, 16)).to_frame(),
    "exact_search": lambda: mca.best_subsets(*_STACK).curve(),
}
CHECKS |= {name: same_as_numpy(call, block_size=40) for name, call in _SMALL_BLOCKS.items()}
CHECKS |= {name: same_as_numpy(call) for name, call in _DEVICE_BLOCKS.items()}
# On one thread: a CPU that stands in can deadlock on several batched LAPACK calls.
CHECKS["wide_solves"] = same_as_numpy(
    _assess(*plain.data(150, 52), methods=["oob", "kfold"]), block_size=40, threads=1
)
CHECKS["a_wide_lasso"] = same_as_numpy(
    _assess(*plain.data(150, 52), mca.Lasso(0.2), methods="oob"), block_size=40, threads=1
)
