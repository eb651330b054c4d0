"""scikit-learn's estimators as procedures."""

import os
import time
from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import mcassess as mca
from mcassess._methods.catalogue import METHODS
from mcassess.sklearn import SubsetRegressor

from . import plain

X, Y = plain.data(40, 3)
ROW_NUMBERS = np.arange(40)[:, None]


@pytest.fixture
def one_process():
    with mca.options(threads=1, compile_above=np.inf):
        yield


pytestmark = pytest.mark.usefixtures("one_process")


@pytest.mark.parametrize("grouped", [False, True])
def test_linear_regression_is_least_squares_by_every_method(grouped):
    options = {
        "methods": [name for name in METHODS if name not in ("cp", "gcv", "covariance")],
        "metrics": list(plain.METRICS),
        "weights": np.linspace(1, 3, 40),
        "groups": np.arange(40) // 2 if grouped else None,
        "test": (*plain.data(9, 3, seed=1), np.ones(9)),
        "n_resamples": 12,
        "folds": 3,
        "repeats": 2,
        "seed": 0,
    }
    theirs = mca.assess(X, Y, make_pipeline(StandardScaler(), LinearRegression()), **options)
    assert_frame_equal(theirs.to_frame(), mca.assess(X, Y, **options).to_frame(), atol=1e-9)


def test_the_covariance_penalty_is_near_that_of_cp():
    found = mca.assess(X, Y, LinearRegression(), methods="covariance", n_resamples=200, seed=0)
    plain.assert_within_mcse(found.to_frame().iloc[0], mca.cp(X, Y).value)
    assert mca.optimism(X, Y, LinearRegression(), n_resamples=200, seed=0).value > 0


def frame_with_gaps():
    frame = plain.with_factors().set_axis(np.arange(60) * 2)
    frame.loc[[4, 10], "a"] = np.nan
    return frame


def pipeline():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["g"]), (SimpleImputer(), ["a", "b"])
    )
    return make_pipeline(columns, RandomForestRegressor(5, random_state=0))


@pytest.mark.parametrize("form", ["X and y", "a name", "a formula"])
def test_a_pipeline_gets_the_columns_as_they_are(form):
    frame = frame_with_gaps()
    predictors = frame.drop(columns="y")
    data = {"X and y": (predictors, frame.y), "a name": (frame, "y"), "a formula": ("y ~ b + g + a", frame)}[
        form
    ]
    folds = KFold(4, shuffle=True, random_state=0)
    found = mca.assess(*data, pipeline(), folds=folds, test=(predictors[:9], frame.y[:9]))
    assert list(found) == ["train", "kfold", "holdout"] and found.n == 60
    assert_allclose(
        found.predictions[0], cross_val_predict(pipeline(), predictors, frame.y, cv=folds), rtol=1e-13
    )
    expected = pipeline().fit(predictors, frame.y).predict(predictors)
    assert found["holdout"].value == pytest.approx(np.mean((frame.y - expected)[:9] ** 2))
    fit = mca.fit(*data, pipeline())
    assert_allclose(fit.predict(frame.iloc[:, ::-1]), expected)
    assert_allclose(fit.params.predict(predictors[list(fit.selected)]), fit.fitted)


def test_a_formula_that_computes_gives_its_model_matrix():
    frame = plain.with_factors()
    theirs, ours = (
        mca.fit("np.exp(y / 9) ~ a * b + C(g)", frame, one) for one in (LinearRegression(), mca.OLS())
    )
    assert_allclose(theirs.predict(frame[:5]), ours.predict(frame[:5]))


class Spy(BaseEstimator):
    """Its one column is the row's number."""

    seen: ClassVar[list] = []

    def fit(self, X, y, groups=None):
        self.rows_ = X[:, 0]
        assert_allclose(y, Y[self.rows_])
        return self

    def predict(self, X):
        self.seen.append((self.rows_, X[:, 0]))
        return np.zeros(len(X))


@pytest.mark.parametrize(
    "options",
    [
        {"methods": ["kfold", "loocv", "nested_cv", "oob", "loo_boot"], "folds": 4, "n_resamples": 8},
        {
            "methods": ["kfold", "loocv", "nested_cv", "oob"],
            "folds": 4,
            "n_resamples": 8,
            "groups": np.arange(40) // 4,
        },
        {"methods": "kfold", "folds": ShuffleSplit(4, random_state=0)},
    ],
)
def test_no_fit_sees_a_row_that_it_is_scored_on(options):
    Spy.seen.clear()
    mca.assess(ROW_NUMBERS, Y, Spy(), seed=0, **options)
    units = options.get("groups", np.arange(40))
    assert len(Spy.seen) >= 4
    assert not any(np.isin(units[scored], units[fitted]).any() for fitted, scored in Spy.seen)


def test_under_rolling_no_fit_sees_a_later_row():
    Spy.seen.clear()
    mca.assess(ROW_NUMBERS, Y, Spy(), methods="kfold", folds=mca.Rolling(4, gap=2, window=9))
    expected = TimeSeriesSplit(4, gap=2, max_train_size=9).split(Y)
    assert [(list(a), list(b)) for a, b in Spy.seen] == [(list(a), list(b)) for a, b in expected]


def test_copies_of_a_row_stay_in_one_fold_of_an_outer_resample():
    Spy.seen.clear()
    mca.validate(ROW_NUMBERS, Y, Spy(), metrics="mse", n_outer=3, folds=4, repeats=2, seed=0)
    in_folds = [(fitted, scored) for fitted, scored in Spy.seen if len(scored) < 40]
    assert len(in_folds) == 4 * 2 * (1 + 3)
    assert any(len(set(fitted)) < len(fitted) for fitted, _ in in_folds)
    assert not any(np.isin(scored, fitted).any() for fitted, scored in in_folds)


def test_an_unset_random_state_comes_from_the_seed_and_the_model_is_left_alone():
    forest = make_pipeline(StandardScaler(), RandomForestRegressor(2))

    def value(seed, **options):
        with mca.options(**options):
            return mca.assess(X, Y, forest, methods="kfold", folds=KFold(3), repeats=1, seed=seed)[
                "kfold"
            ].value

    assert value(1) == value(1, block_size=1) != value(2)
    assert forest[-1].random_state is None and not hasattr(forest[-1], "estimators_")


class Slow(BaseEstimator):
    """Predicts the number of its process."""

    def fit(self, X, y):
        time.sleep(0.06)
        return self

    def predict(self, X):
        return np.full(len(X), os.getpid())


def test_slow_fits_go_to_other_processes_and_give_the_same_figures():
    forest = RandomForestRegressor(40)
    alone = mca.assess(X, Y, forest, seed=0).to_frame()
    with mca.options(threads=2):
        assert set(mca.assess(X, Y, Slow()).predictions[0]) - {os.getpid()}
        assert_frame_equal(mca.assess(X, Y, forest, seed=0).to_frame(), alone)


class Fragile(BaseEstimator):
    def __init__(self, how="raise"):
        self.how = how

    def fit(self, X, y):
        self.mean_ = y.mean()
        if 0 not in X[:, 0]:
            if self.how == "raise":
                raise KeyError("row 0 is needed")
            self.mean_ = np.nan
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.parametrize(
    ("how", "error"), [("raise", "KeyError: 'row 0 is needed'"), ("nan", "predicted nan")]
)
def test_failures_are_counted_and_the_first_is_reported(how, error):
    with pytest.warns(UserWarning, match=f"1 fits failed.*{error}"):
        found = mca.assess(ROW_NUMBERS, Y, Fragile(how), folds=KFold(4))
    expected = plain.pooled(
        lambda rows: np.full(40, Y[rows].mean()),
        plain.METRICS["mse"],
        Y,
        np.ones(40),
        list(KFold(4).split(Y))[1:],
    )
    assert found["kfold"].value == pytest.approx(expected) and not found["kfold"].reliable
    assert found.n_failed == 1 and error in found.first_error and error in " ".join(repr(found).split())
    with pytest.warns(UserWarning, match=error):
        found = mca.assess(ROW_NUMBERS, Y, Fragile(how), methods="oob", n_resamples=20, seed=0)
    assert found.n_failed == sum(0 not in found.resample(index) for index in range(20))


TRUTH = mca.Truth.gaussian(20, [1, 0])


@pytest.mark.parametrize(
    "call",
    [
        lambda model: mca.fit(X, Y, model),
        lambda model: mca.assess(X, Y, model, methods="oob"),
        lambda model: mca.validate(X, Y, model),
        lambda model: mca.compare(X, Y, [mca.OLS(), model]),
        lambda model: mca.simulate(TRUTH, model, n_replicates=3),
        lambda model: mca.study(lambda: TRUTH, {}, model, n_replicates=3),
    ],
)
def test_if_every_fit_fails_that_error_is_raised(call):
    with pytest.raises(KeyError, match="row 0 is needed"):
        call(Fragile())


def test_refusals():
    frame = plain.with_factors()
    with pytest.raises(ValueError, match="encode them in a Pipeline"):
        mca.assess(frame, "y", LinearRegression())
    with pytest.raises(ValueError, match="is the response"):
        mca.assess(frame, frame.y, LinearRegression())
    with pytest.raises(ValueError, match="takes no sample_weight"):
        mca.assess(X, Y, KNeighborsRegressor(), weights=np.arange(40))
    with pytest.raises(ValueError, match="is a class"):
        mca.Estimator(LinearRegression)
    with pytest.raises(ValueError, match="classifier"):
        mca.assess(X, Y, LogisticRegression())


@pytest.mark.parametrize("truth", [TRUTH, mca.Truth.linear(X, [1, 0, 0])], ids=["drawn", "fixed"])
def test_in_a_simulation(truth):
    procedures = {"ours": mca.OLS(), "theirs": LinearRegression()}
    sim = mca.simulate(
        truth, procedures, methods=["kfold", "oob"], folds=3, n_resamples=4, n_replicates=6, seed=0
    )
    ours, theirs = (plain.table(sim, name).estimate for name in procedures)
    exact = ["train", "in_sample", "df", "kfold", "oob"]
    assert_allclose(theirs[exact], ours[exact])
    assert_allclose(theirs, ours, atol=0.05)


def test_a_study_knows_its_estimators_parameters(tmp_path):
    def study(depth):
        model = make_pipeline(SimpleImputer(), RandomForestRegressor(2, max_depth=depth))
        return mca.study(lambda: TRUTH, {}, model, n_replicates=3, n_population=400, out=tmp_path).to_frame()

    assert_frame_equal(study(2), study(2))
    with pytest.raises(ValueError, match="procedures"):
        study(3)


def test_groups_reach_a_subset_regressors_own_folds():
    X, y = plain.data(40, 6)
    X, y = X.repeat(3, 0), y.repeat(3)
    groups = np.arange(120) // 3
    folds = list(KFold(4).split(X))
    model = SubsetRegressor("forward", "cv", folds=30)  # which leaves out one group at a time
    theirs = mca.assess(X, y, model, methods="kfold", folds=folds, groups=groups, seed=0)
    ours = mca.assess(X, y, mca.Forward("cv", folds=30), methods="kfold", folds=folds, groups=groups)
    assert_allclose(theirs.predictions, ours.predictions)


def test_a_search_gets_its_seed_groups_and_weights():
    shuffling = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [3, 4, 5, 6]}, cv=KFold(3, shuffle=True))
    assert (
        len({mca.assess(X, Y, shuffling, methods="kfold", folds=3, seed=1)["kfold"].value for _ in range(3)})
        == 1
    )
    assert shuffling.cv.random_state is None
    with pytest.warns(UserWarning, match="copies leak"):
        mca.oob(X, Y, shuffling, n_resamples=2)

    options = {"groups": np.arange(40) // 4, "weights": np.linspace(1, 3, 40)}
    grouped = GridSearchCV(
        make_pipeline(LinearRegression()), {"linearregression__fit_intercept": [True]}, cv=GroupKFold(2)
    )
    assert_allclose(mca.fit(X, Y, grouped, **options).fitted, mca.fit(X, Y, **options).fitted)
