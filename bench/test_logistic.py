"""The speed of logistic models in resamples. Ours are scored by AUC, Brier score and slope."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mcassess as mca

from . import data
from .peers import refits

METRICS = ["auc", "brier", "calibration_slope"]
OPTIONS = {"family": "binomial", "seed": 0}


def validated(X, y, procedure, count, **options):
    found = mca.validate(X, y, procedure, "boot_optimism", METRICS, n_resamples=count, **OPTIONS, **options)
    return found.to_frame()


def first_resamples(X, y, count):
    rows = np.array([*map(mca.assess(X, y, methods="train", **OPTIONS).resample, range(count))])
    return X[rows], y[rows]


@pytest.mark.parametrize(("n", "p", "count"), [(200, 8, 40_000), (1000, 15, 8000), (10_000, 25, 640)])
def test_optimism(race, n, p, count):
    X, y = data.events(n, p)
    ours = race.ours(f"optimism of GLM, {n} x {p}, {count:,} resamples", lambda: validated(X, y, None, count))
    theirs = race.peer("Numba", lambda: refits.logistic_optimism(X, y, count), "1.5 / 3")
    assert (abs(ours.optimism + theirs.mean(0)) < 6 * ours.mcse).all()
    race.in_r("rms", "lrm", X[None], y[None], scale=1 / 40, draws=count // 40, name="rms::validate")


@pytest.mark.parametrize(
    ("procedure", "n", "p", "count", "package", "job", "target"),
    [
        (mca.Backward("aic"), 1000, 15, 2000, "stats", "step", "100 / 400"),
        (mca.BestSubset("aic"), 1000, 15, 500, "BranchGLM", "BranchGLM", "5 / 20"),
        (mca.BestSubset("aic"), 500, 20, 500, "BranchGLM", "BranchGLM", "5 / 20"),
    ],
)
def test_selection(race, procedure, n, p, count, package, job, target):
    X, y = data.events(n, p)
    race.ours(
        f"logistic {procedure}, {n} x {p}, {count:,} resamples", lambda: validated(X, y, procedure, count)
    )
    theirs = race.in_r(package, job, *first_resamples(X, y, 25), target, scale=25 / count, name=job)
    if theirs is not None:
        assert_array_equal(
            mca.stability(X, y, procedure, n_resamples=25, **OPTIONS).coefs.iloc[:, 1:] != 0, theirs
        )


@pytest.mark.parametrize("metrics", [METRICS, ["log_loss"]], ids=["three metrics", "log loss"])
def test_lasso_path(race, metrics):
    X, y = data.events(1000, 15)
    path = mca.Lasso(np.geomspace(0.1, 1e-4, 50), select=None)
    race.ours(
        f"logistic 50-step lasso path, 1000 x 15, 500 resamples, {', '.join(metrics)}",
        lambda: mca.assess(X, y, path, methods="boot_optimism", metrics=metrics, n_resamples=500, **OPTIONS),
    )
    Xs, ys = first_resamples(X, y, 100)
    theirs = race.in_r("glmnet", "logistic_glmnet", Xs, ys, "2 / 5", scale=0.2, name="glmnet, thresh 1e-14")
    if theirs is not None:
        assert_allclose(
            mca.fit(Xs[0], ys[0], path, **OPTIONS).coef.iloc[:, 1:].abs().sum(axis=1), theirs[0], atol=1e-5
        )


def test_two_stage_interval(race):
    X, y = data.events(200, 8)
    frame = race.ours(
        "validate GLM, 200 x 8, 1,000 resamples in each of 1,000",
        lambda: validated(X, y, None, 1000, n_outer=1000),
    )
    race.record("", None)
    assert frame.lower["auc"] < frame.corrected["auc"] < frame.upper["auc"]
