"""`validate` and `compare`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import mcassess as mca
from mcassess._engine import random

from . import plain

X, Y = plain.data(60, 4)
W = np.linspace(1, 2, 60)
ONES = np.ones(60)


@pytest.fixture(autouse=True)
def one_process():
    with mca.options(threads=1):
        yield


@pytest.mark.parametrize(
    "method", ["boot_optimism", "kfold", "oob", "loocv", "boot632plus", "cp", "nested_cv"]
)
def test_the_table_is_that_of_assess(method):
    options = {"n_resamples": 40, "repeats": 3, "seed": 0, "weights": W}
    found = mca.validate(X, Y, mca.Backward("aic"), method, **options)
    frame = found.to_frame()
    assert list(frame)[:5] == ["apparent", "optimism", "corrected", "mcse", "n_draws"]
    assessed = mca.assess(
        X, Y, mca.Backward("aic"), methods=["train", method], metrics=frame.index, **options
    )
    assert_allclose(frame.apparent, assessed.to_frame().estimate[["train"]], atol=1e-12)
    assert_allclose(frame[["corrected", "mcse"]], assessed.to_frame().loc[[method], ["estimate", "mcse"]])
    assert_allclose(frame.optimism, frame.apparent - frame.corrected)
    assert_allclose(found.fit.coef, mca.fit(X, Y, mca.Backward("aic"), weights=W).coef)
    assert found.calibration().notna().all(axis=None)


@pytest.mark.parametrize(
    ("n", "options", "method", "reason", "n_draws"),
    [
        (40, {}, "boot_optimism", "40 rows for 4 candidate", 1000),
        (39, {}, "kfold", "only 39 rows", 10),
        (39, {"procedure": mca.OLS([0])}, "boot_optimism", "for 1 candidate", 1000),
        (8, {}, "loocv", "only 8 rows", 1),
        (60, {"groups": np.arange(60) // 3}, "kfold", "20 groups", 10),
        (60, {"procedure": DecisionTreeRegressor()}, "kfold", "flexible", 10),
        (60, {"folds": mca.Rolling()}, "kfold", "folds", 1),
        (50, {"test": (X[50:], Y[50:])}, "holdout", "test set", 1),
    ],
)
def test_it_says_which_method_and_why(n, options, method, reason, n_draws):
    found = mca.validate(X[:n], Y[:n], **options, seed=0)
    assert found.method == method and reason in found.reason
    assert f"({method})" in repr(found)
    assert list(found.to_frame().index) == list(plain.METRICS)
    assert (found.to_frame().n_draws == n_draws).all()
    assert found.calibration().notna().all(axis=None)


def drawn(keys, n):
    return random.integers(np, keys, n)[0].T


def rows_of(units, chosen):
    return np.concatenate([np.flatnonzero(units == unit) for unit in chosen])


@pytest.mark.parametrize("size", [1, 2], ids=["rows", "groups"])
@pytest.mark.parametrize("method", ["boot_optimism", "oob"])
def test_each_outer_resample_is_validated_as_data_of_its_own(backend, method, size):
    units = np.arange(60) // size
    found = mca.validate(
        X,
        Y,
        None,
        method,
        n_outer=4,
        n_resamples=6,
        weights=W,
        groups=units if size > 1 else None,
        level=0.8,
        seed=3,
    )
    outer_keys = random.for_draws(random.root_key(3), "resample", np.arange(4))
    for index, outer in enumerate(drawn(outer_keys, 60 // size)):
        keys = random.for_draws(outer_keys[:, [index]], "second resample", np.arange(6))
        inner = [rows_of(units, outer[places]) for places in drawn(keys, 60 // size)]
        for name, metric in plain.METRICS.items():
            _, oob, corrected = plain.by_resamples(
                plain.least_squares(X, Y, W), metric, Y, W, inner, rows_of(units, outer)
            )
            assert found.outer[name][index] == pytest.approx(np.mean(oob if method == "oob" else corrected))
    assert_allclose(found.to_frame()[["lower", "upper"]].T, np.quantile(found.outer, [0.1, 0.9], axis=0))


@pytest.mark.parametrize("method", ["kfold", "loocv"])
def test_folds_within_outer_resamples(backend, method):
    labels = np.arange(60) % 3 if method == "kfold" else np.arange(60)
    found = mca.validate(X, Y, mca.Forward(2), method, n_outer=3, folds=labels, seed=3)
    outers = drawn(random.for_draws(random.root_key(3), "resample", np.arange(3)), 60)

    def refit(rows):
        return plain.predict(
            plain.subset_fit(X[rows], Y[rows], plain.stepwise(X[rows], Y[rows], False, 2))[0], X
        )

    for index, rows in enumerate(outers):
        splits = [(rows[train], rows[test]) for train, test in plain.splits_of(labels[rows])]
        assert found.outer.r2[index] == pytest.approx(
            plain.pooled(refit, plain.METRICS["r2"], Y, ONES, splits)
        )


def test_the_632_methods_within_outer_resamples():
    found = {
        name: mca.validate(X, Y, None, name, n_outer=2, n_resamples=9, seed=3).outer
        for name in ("loo_boot", "boot632", "boot632plus")
    }
    outer_keys = random.for_draws(random.root_key(3), "resample", np.arange(2))
    refit = plain.least_squares(X, Y, ONES)
    for index, rows in enumerate(drawn(outer_keys, 60)):
        inner = rows[drawn(random.for_draws(outer_keys[:, [index]], "second resample", np.arange(9)), 60)]
        losses = [np.where(np.isin(rows, one), np.nan, (Y - refit(one))[rows] ** 2) for one in inner]
        error = pd.DataFrame(losses).mean().mean()
        fitted = refit(rows)[rows]
        train = np.mean((Y[rows] - fitted) ** 2)
        overfit = (error - train) / (np.mean((Y[rows, None] - fitted) ** 2) - train)
        weight = 0.632 / (1 - 0.368 * overfit)
        expected = [error, 0.368 * train + 0.632 * error, train + weight * (error - train)]
        assert_allclose([frame.mse[index] for frame in found.values()], expected)


def test_the_calibration_curve_follows_a_bend_and_shows_overfitting():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 3000)
    found = mca.validate(x, 2 * x + x**2 + rng.normal(size=3000) / 10, n_resamples=30, seed=0)
    curve = found.calibration()
    assert list(curve) == ["predicted", "apparent", "corrected"]
    at = (curve.predicted - found.fit.coef.iloc[0]) / found.fit.coef.iloc[1]
    assert_allclose(curve.corrected, 2 * at + at**2, atol=0.06)

    for method in ("boot_optimism", "kfold"):
        found = mca.validate(*plain.data(200, 40, signals=1), method=method, n_resamples=200, seed=0)
        curve = found.calibration()
        slopes = np.polyfit(curve.predicted, curve[["apparent", "corrected"]], 1)[0]
        assert_allclose(
            slopes, found.to_frame().loc["calibration_slope", ["apparent", "corrected"]], atol=0.06
        )


def test_with_few_rows_the_curve_is_the_corrected_line():
    X, y = plain.data(25, 2)
    found = mca.validate(X, y, n_resamples=50, seed=0)
    expected = mca.fit(X, y)
    X[:] = 0  # which the result must not notice
    assert_frame_equal(found.fit.to_frame(), expected.to_frame())
    curve = found.calibration()
    assert np.polyfit(curve.predicted, curve.corrected, 1)[0] == pytest.approx(
        found.to_frame().corrected.calibration_slope
    )
    own, refits = found._diagnostics.shown_predictions(), found._diagnostics.refits_predictions()
    assert refits.shape == (25, 50) and np.corrcoef(own, refits.mean(1))[0, 1] > 0.99


def test_a_model_that_predicts_a_constant():
    found = mca.validate(X, Y, mca.OLS([]), n_resamples=20, seed=0)
    assert found.to_frame().n_draws.calibration_slope == 0 and np.isnan(
        found.to_frame().corrected.calibration_slope
    )
    assert found.calibration().apparent.tolist() == pytest.approx([Y.mean()])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"procedure": mca.Forward(None)}, "whole path"),
        ({"method": "train"}, "unknown"),
        ({"method": "boot632", "metrics": ["mse", "r2"]}, "not r2"),
        ({"method": "oob", "test": (X, Y)}, "no effect"),
        ({"method": "oob", "folds": mca.Rolling()}, "no effect on oob"),
        ({"n_outer": 9, "method": "cp"}, "cannot be repeated"),
        ({"n_outer": 9, "folds": mca.Rolling()}, "not a partition"),
        ({"n_outer": 9, "resamples": [np.arange(60)]}, "Omit resamples"),
        ({"n_outer": 10**12}, "days"),
    ],
)
def test_what_validate_refuses(options, message):
    with pytest.raises(ValueError, match=message):
        mca.validate(X, Y, **options)


PROCEDURES = {"all": mca.OLS(), "one": mca.OLS([0]), "same": LinearRegression()}


@pytest.mark.parametrize("name", ["mse", "r2", "calibration_slope"])
@pytest.mark.parametrize(
    "splitter",
    [
        KFold(7),
        RepeatedKFold(n_splits=4, n_repeats=3, random_state=0),
        ShuffleSplit(6, random_state=0),
        TimeSeriesSplit(4),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_the_corrected_t_test(splitter, name):
    splits = list(splitter.split(X))
    every, one = (
        np.array(
            [
                plain.pooled(plain.least_squares(columns, Y, W), plain.METRICS[name], Y, W, [split])
                for split in splits
            ]
        )
        for columns in (X, X[:, :1])
    )
    J = len(splits)
    share = sum(len(test) for _, test in splits) / sum(len(train) for train, _ in splits)
    gap = np.mean(one - every)
    se = np.std(one - every, ddof=1) * np.sqrt(1 / J + share)
    expected = [
        one.mean(),
        0,
        gap,
        se,
        *stats.t.interval(0.95, J - 1, gap, se),
        2 * stats.t.sf(abs(gap / se), J - 1),
    ]
    frame = mca.compare(X, Y, PROCEDURES, name, folds=splitter, weights=W).to_frame()
    assert list(frame) == ["estimate", "mcse", "difference", "se", "lower", "upper", "pvalue"]
    assert_allclose(frame.loc["one"], expected)
    assert_allclose(frame.loc["all"], [every.mean(), 0, 0, 0, 0, 0, np.nan])
    assert frame.pvalue["same"] == 1


def test_random_folds_are_those_of_assess(backend):
    procedures = {"ols": mca.OLS(), "lasso": mca.Lasso(n_alphas=5, folds=3)}
    found = mca.compare(X, Y, procedures, baseline="lasso", folds=4, repeats=3, seed=1)
    frame = found.to_frame()
    for name, procedure in procedures.items():
        kfold = mca.assess(X, Y, procedure, methods="kfold", folds=4, repeats=3, seed=1)["kfold"]
        assert_allclose(frame.loc[name, ["estimate", "mcse"]], [kfold.value, kfold.mcse])
    assert frame.se["ols"] == pytest.approx(
        (found.splits.ols - found.splits.lasso).std() * np.sqrt(1 / 12 + 1 / 3)
    )
    assert "mcse is not sampling error" in " ".join(repr(found).split())


def test_all_procedures_have_the_same_rows_and_splits():
    holed = X.copy()
    holed[:7, 0] = np.nan
    imputing = make_pipeline(SimpleImputer(), LinearRegression())
    with pytest.warns(UserWarning, match="Dropped 7") as caught:
        found = mca.compare(holed, Y, {"theirs": imputing, "ours": mca.OLS()}, folds=KFold(5, shuffle=True))
    assert len(caught) == 1 and found.n == 53
    assert_frame_equal(found.splits[["theirs"]], found.splits[["ours"]].rename(columns={"ours": "theirs"}))
    assert mca.compare(holed, Y, [imputing, DecisionTreeRegressor()], repeats=1).n == 60


def test_a_clear_difference_is_put_in_words():
    found = mca.compare(X, Y, {"none": mca.OLS([]), "all": mca.OLS()}, "r2", folds=4, seed=0)
    assert 'Higher is better. Better than "none": "all".' in repr(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"procedures": mca.OLS()}, "two or more"),
        ({"baseline": "al"}, "Did you mean 'all'"),
        ({"metric": ["mse", "r2"]}, "give one"),
        ({"metric": "r2", "folds": 60}, "fewer folds"),
        ({"folds": KFold(3), "repeats": 2}, "same given folds"),
    ],
)
def test_what_compare_refuses(options, message):
    with pytest.raises(ValueError, match=message):
        mca.compare(X, Y, **({"procedures": PROCEDURES} | options))
