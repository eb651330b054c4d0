"""The speed of `validate`, and of scikit-learn's estimators in our folds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_validate

import mcassess as mca

from . import data
from .timing import IN_A_LOOP


@pytest.mark.parametrize("count", [1000, 100_000])
def test_every_metric_against_one_loss(race, count):
    X, y = data.one(442, 10)

    def one_loss():
        with mca.options(compile_above=IN_A_LOOP):
            return mca.assess(X, y, methods="boot_optimism", n_resamples=count, seed=0)

    ours = race.ours(
        f"validate, 442 x 10, {count:,} resamples", lambda: mca.validate(X, y, n_resamples=count, seed=0)
    )
    theirs = race.peer("our boot_optimism of one loss", one_loss, "0.67 / 0.83")
    assert_allclose(ours.to_frame().corrected["mse"], theirs["boot_optimism"].value)


@pytest.mark.parametrize("count", [1000, 20_000])
def test_validate_backward(race, count):
    X, y = data.one(250, 13)
    ours = race.ours(
        f'validate Backward("aic"), 250 x 13, {count:,} resamples',
        lambda: mca.validate(X, y, mca.Backward("aic"), n_resamples=count, seed=0),
    )
    theirs = race.in_r(
        "rms", "rms", X[None], y[None], "300 / 1000", scale=500 / count, draws=500, name="rms::validate"
    )
    if theirs is not None:  # rms approximates each step by a Wald test
        assert_allclose(ours.to_frame().corrected["mse"], theirs, rtol=0.02)


@pytest.mark.parametrize("procedure", [mca.OLS(), mca.Backward("aic")], ids=repr)
def test_two_stage_interval(race, procedure):
    X, y = data.one(250, 13)
    frame = race.ours(
        f"validate {procedure}, 250 x 13, 1,000 resamples in each of 1,000",
        lambda: mca.validate(X, y, procedure, n_outer=1000, seed=0).to_frame(),
    )
    race.record("", None)
    assert (frame.lower < frame.corrected).all() and (frame.corrected < frame.upper).all()


@pytest.mark.parametrize(("n", "p"), [(442, 10), (5000, 20)])
@pytest.mark.parametrize(
    "model", [LinearRegression(), RandomForestRegressor(30, random_state=0)], ids=["linear", "forest"]
)
def test_folds_of_an_estimator(race, model, n, p):
    X, y = data.one(n, p)
    folds = KFold(10, shuffle=True, random_state=0)
    ours = race.ours(
        f"kfold of {type(model).__name__}, {n} x {p}",
        lambda: mca.assess(X, y, model, methods="kfold", folds=folds),
    )
    theirs = race.peer(
        "cross_validate(n_jobs=-1)",
        lambda: cross_validate(model, X, y, cv=folds, scoring="neg_mean_squared_error", n_jobs=-1),
        "1 / -",
    )
    sizes = [len(test) for _, test in folds.split(X)]
    assert_allclose(ours["kfold"].value, -np.average(theirs["test_score"], weights=sizes))
