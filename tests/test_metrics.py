"""Every metric with every method, on data and in simulations."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import mcassess as mca
from mcassess import extend

from . import plain, routes

NAMES = list(plain.METRICS)
ANY_METRIC = ["train", "kfold", "loocv", "oob", "boot_optimism"]


def assert_as_a_plain_loop(found, refit, y, w, labels, units):
    resamples = [found.resample(index) for index in range(found.n_resamples)]
    for name, metric in plain.METRICS.items():
        apparent, oob, corrected = plain.by_resamples(refit, metric, y, w, resamples)
        expected = {
            "train": apparent,
            "kfold": plain.pooled(refit, metric, y, w, plain.splits_of(labels)),
            "loocv": plain.pooled(refit, metric, y, w, plain.splits_of(units)),
        }
        close = {"rtol": 1e-7, "atol": 1e-9, "err_msg": name}
        assert_allclose([found[method, name].value for method in expected], list(expected.values()), **close)
        assert_allclose(found["oob", name].draws, oob, **close)
        assert_allclose(found["boot_optimism", name].draws, corrected, **close)
        assert found["oob", name].n_undefined == np.isnan(oob).sum()


@pytest.mark.parametrize("grouped", [False, True])
def test_every_metric_by_every_method_with_weights(backend, grouped):
    X, y = plain.data(36, 3)
    w = np.linspace(0.5, 3, 36)
    units = np.arange(36) // (3 if grouped else 1)
    test = *plain.data(15, 3, seed=1), np.linspace(1, 2, 15)
    found = mca.assess(
        X,
        y,
        metrics=NAMES,
        methods=ANY_METRIC,
        test=test,
        weights=w,
        groups=units if grouped else None,
        folds=units % 4,
        n_resamples=25,
        seed=0,
    )
    assert_as_a_plain_loop(found, plain.least_squares(X, y, w), y, w, units % 4, units)
    predicted = plain.predict(plain.lm(X, y, w)[0], test[0])
    for name, metric in plain.METRICS.items():
        assert found["holdout", name].value == pytest.approx(metric(test[1], predicted, test[2]))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.integers(0, 999), st.integers(5, 14), st.booleans(), st.sampled_from([1, 1e4]))
@example(seed=722, n=5, tied=True, offset=1)  # a resample whose slope is rounding alone
def test_few_rows_tied_responses_and_constant_predictions(seed, n, tied, offset):
    X, y = plain.data(n, 1, seed, signals=seed % 2)
    y = offset + (y > 1 if tied else y)
    if np.ptp(y) == 0:
        return
    w = np.ones(n)
    procedure = mca.OLS([]) if seed % 3 == 0 else mca.OLS()
    refit = plain.least_squares(X[:, : 0 if seed % 3 == 0 else 1], y - offset, w)
    found = mca.assess(
        X, y, procedure, metrics=NAMES, methods=["oob", "boot_optimism"], n_resamples=12, seed=seed
    )
    resamples = [found.resample(index) for index in range(12)]
    # The loop has y without its offset, whose rounding shows in the slope of nearly flat predictions.
    close = {"rtol": 1e-5, "atol": max(1e-7, 1e-9 * offset)}
    for name, metric in plain.METRICS.items():
        _, oob, corrected = plain.by_resamples(refit, metric, y - offset, w, resamples)
        assert_allclose(found["oob", name].draws, oob, **close)
        assert_allclose(found["boot_optimism", name].draws, corrected, **close)


def test_a_wild_first_row_costs_the_shared_sums_no_digits(backend):
    X, y = plain.data(30, 2)
    X[0], y[0] = 1e7, 2e7
    with routes.taking("metrics one by one"):
        found = mca.assess(X, y, metrics=["r2", "calibration_slope"], methods="oob", n_resamples=20, seed=0)
    resamples = [found.resample(index) for index in range(20)]
    for name in ("r2", "calibration_slope"):
        _, oob, _ = plain.by_resamples(
            plain.least_squares(X, y, np.ones(30)), plain.METRICS[name], y, np.ones(30), resamples
        )
        assert_allclose(found["oob", name].draws, oob, rtol=1e-6)


def test_ordinary_data_take_the_shared_sums_alone():
    with routes.taking("metrics from shared sums"):
        found = mca.assess(*plain.data(), metrics=["mse", "r2"], methods="oob", n_resamples=20, seed=0)
    assert found["oob"].value == pytest.approx(mca.oob(*plain.data(), n_resamples=20, seed=0).value)


def test_undefined_draws_are_counted_and_leave_other_metrics_whole():
    X, y = plain.data(40, 2, signals=0)
    found = mca.assess(X, y, mca.Forward("aic"), metrics=NAMES, methods="oob", n_resamples=50, seed=0)
    undefined = found["oob", "calibration_slope"].n_undefined
    assert 0 < undefined < 50 and found["oob", "r2"].n_undefined == found.n_failed == 0
    assert f"{undefined} for calibration_slope by oob" in repr(found)


def test_the_corrected_metrics_of_birthwt_are_those_of_r(public, backend):
    expected = json.loads((public / "models.json").read_text())["least_squares"]
    data = pd.read_csv(public / "birthwt.csv").drop(columns="low")
    resamples = np.loadtxt(public / "birthwt_resamples.csv", int, delimiter=",")
    frame = mca.validate("bwt ~ .", data, resamples=resamples).to_frame()
    for column, values in expected.items():
        assert_allclose(frame[column][list(values)], list(values.values()), rtol=1e-9, atol=1e-9)


def test_a_test_frame_is_coded_as_the_data_were():
    frame = plain.with_factors(80)
    train, test = frame[:50], frame[50:]
    found = mca.assess("y ~ scale(a) + g", train, mca.Backward(), methods="train", test=test)
    predicted = mca.fit("y ~ scale(a) + g", train, mca.Backward()).predict(test)
    assert list(found) == ["train", "holdout"]
    assert found["holdout"].value == pytest.approx(np.mean((test.y - predicted) ** 2))
    with pytest.raises(ValueError, match="test="):
        mca.assess(train, "y", methods="holdout")
    with pytest.raises(ValueError, match="test="):
        mca.assess(train, "y", test=0.2)


@dataclass(frozen=True)
class OwnR2(extend.Metric):
    name = "own"

    def score(self, xp, y, predicted, weights):
        mean = (weights * y).sum(-1, keepdims=True) / weights.sum(-1, keepdims=True)
        return 1 - (weights * (y - predicted) ** 2).sum(-1) / (weights * (y - mean) ** 2).sum(-1)


COEF = np.array([1.0, 0.5, 0.0])
TRUTH = mca.Truth.gaussian(30, COEF, intercept=2.0, sigma=1.5)


def test_each_replicates_metrics_are_those_of_its_data_set(backend):
    folds = np.arange(30) % 3
    options = {"metrics": NAMES, "methods": ["kfold", "cp"], "folds": folds}
    sim = mca.simulate(TRUTH, n_replicates=4, keep=True, seed=0, **options)
    rows = sim.replicates.set_index(["replicate", "metric"])
    assert len(sim.coefs) == 4 and "metric" not in sim.coefs
    for index in range(4):
        X, y = sim.dataset(index)
        found = mca.assess(X, y, **options)
        coef = plain.lm(X, y)[0]
        b = coef[1:]
        mse = 1.5**2 + (coef[0] - 2) ** 2 + (b - COEF) @ (b - COEF)
        exact = {
            "mse": mse,
            "rmse": mse**0.5,
            "r2": 1 - mse / (1.5**2 + COEF @ COEF),
            "calibration_slope": b @ COEF / (b @ b),
            "calibration_intercept": 2 - coef[0],
        }
        for name in NAMES:
            assert rows.kfold[index, name] == pytest.approx(found["kfold", name].value)
        for name, value in exact.items():
            assert rows.out_of_sample[index, name] == pytest.approx(value)
        at_own_rows = plain.METRICS["calibration_slope"](2 + X @ COEF, plain.predict(coef, X), np.ones(30))
        assert rows.in_sample[index, "calibration_slope"] == pytest.approx(at_own_rows)
        assert rows.in_sample[index, "rmse"] ** 2 == pytest.approx(rows.in_sample[index, "mse"])
    assert rows.cp.dropna().index.get_level_values("metric").unique().tolist() == ["mse"]


def test_a_simulations_metrics_change_nothing_else():
    options = {"procedures": mca.Forward(), "methods": "oob", "n_resamples": 9, "n_replicates": 60, "seed": 0}
    weak = mca.Truth.gaussian(30, COEF / 2)
    alone = mca.simulate(weak, **options).to_frame().set_index("quantity")
    sim = mca.simulate(weak, metrics=["calibration_slope", "mse"], **options)
    frame = sim.to_frame()
    assert list(frame) == ["procedure", "metric", "quantity", "estimate", "mcse"]
    same = frame[frame.metric != "calibration_slope"].drop(columns="metric").set_index("quantity")
    assert_frame_equal(same.loc[alone.index], alone)
    assert "for calibration_slope of Forward" in repr(sim)
    assert list(sim.estimators().metric.unique()) == ["calibration_slope", "mse"]


def test_sampled_new_rows_agree_with_the_formulas(uncompiled):
    from sklearn.linear_model import LinearRegression

    procedures = {"ours": mca.OLS(), "theirs": LinearRegression()}
    with mca.options(threads=1):
        sim = mca.simulate(TRUTH, procedures, metrics=["r2", OwnR2()], n_replicates=40, keep=True, seed=0)
    frame = sim.to_frame().query("quantity == 'out_of_sample'").set_index(["procedure", "metric"])
    kept = sim.replicates.set_index(["procedure", "metric", "replicate"]).sort_index().out_of_sample
    for key in [("ours", "own"), ("theirs", "r2"), ("theirs", "own")]:
        assert_allclose(kept[key], kept["ours", "r2"], atol=0.08)
        assert frame.mcse[key] > frame.mcse["ours", "r2"]


def test_a_study_of_metrics_is_saved_and_extended(tmp_path):
    def study(count, **options):
        grid = {"n": [20, 30]}
        return mca.study(
            lambda n: mca.Truth.gaussian(n, COEF),
            grid,
            mca.Forward(),
            metrics=["r2", "mae"],
            n_replicates=count,
            keep=True,
            seed=0,
            **options,
        )

    study(20, out=tmp_path)
    extended, whole = study(40, out=tmp_path), study(40)
    assert_frame_equal(extended.to_frame(), whole.to_frame(), check_dtype=False)
    kept = (one.replicates.set_index(["n", "metric", "replicate"]).sort_index() for one in (extended, whole))
    assert_frame_equal(*kept, check_dtype=False)
    assert mca.load(tmp_path).plot(metric="mae").flat[0].get_ylabel() == "Mean absolute error on new\nrows"
    with pytest.raises(ValueError, match="metrics"):
        mca.study(lambda n: mca.Truth.gaussian(n, COEF), {"n": [20]}, mca.Forward(), out=tmp_path)
