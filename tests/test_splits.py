"""Splits that are not a partition, ordered rows, and held-out predictions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import model_selection as selection
from sklearn.linear_model import LinearRegression

import mcassess as mca
from mcassess._methods import cross_validation

from . import plain, routes

X, Y = plain.data(48, 3)
W = np.linspace(1, 2, 48)
SPLITTERS = [
    selection.ShuffleSplit(5, test_size=0.3, train_size=0.5, random_state=0),
    selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    selection.TimeSeriesSplit(4, gap=2, max_train_size=15),
    selection.PredefinedSplit([0, 1, -1] * 16),
]


def assert_pooled(splitter):
    found = mca.assess(X, Y, metrics=list(plain.METRICS), folds=splitter, weights=W)
    assert list(found) == ["train", "kfold"]
    for name, metric in plain.METRICS.items():
        expected = plain.pooled(plain.least_squares(X, Y, W), metric, Y, W, list(splitter.split(X)))
        assert found["kfold", name].value == pytest.approx(expected)
        assert found["kfold", name].mcse == 0


@pytest.mark.parametrize("splitter", SPLITTERS, ids=lambda splitter: type(splitter).__name__)
def test_each_test_of_a_row_counts_once(splitter):
    assert_pooled(splitter)
    with routes.taking("sorted folds"):
        assert_pooled(splitter)


def test_overlapping_splits_when_compiled(backend):
    assert_pooled(SPLITTERS[0])


@given(st.integers(0, 999), st.integers(1, 6))
def test_any_splits_give_each_rows_tests_in_order(seed, count):
    roles = np.random.default_rng(seed).choice(3, (count, 48), p=[0.2, 0.5, 0.3])
    splits = [(np.flatnonzero(role == 1), np.flatnonzero(role == 2)) for role in roles]
    refit = plain.least_squares(X, Y, np.ones(48))
    found = mca.assess(X, Y, folds=splits).predictions
    by_split = np.array([refit(train) for train, _ in splits])
    for row in range(48):
        assert_allclose(found.loc[row].dropna(), by_split[roles[:, row] == 2, row])


@given(st.integers(2, 6), st.integers(0, 5), st.none() | st.integers(6, 30))
def test_rolling_has_the_splits_of_scikit_learn(n_splits, gap, window):
    ours = mca.assess(X[:, 0], Y, folds=mca.Rolling(n_splits, gap, window))
    theirs = selection.TimeSeriesSplit(n_splits, gap=gap, max_train_size=window)
    assert ours.predictions.equals(mca.assess(X[:, 0], Y, folds=list(theirs.split(X))).predictions)


@pytest.mark.parametrize("route", ["inner folds from moments", "inner folds from predictions"])
@pytest.mark.parametrize("folds", [mca.Rolling(3, gap=1), selection.TimeSeriesSplit(3, gap=1)])
def test_inner_tuning_predicts_forwards(folds, route):
    X, y = plain.data(120, 6, signals=3)
    y = y + 2 * np.random.default_rng(1).normal(size=120)

    def tuned(rows):
        inner = list(selection.TimeSeriesSplit(4, gap=1).split(rows))
        refits = [plain.least_squares(X[rows, :size], y[rows], np.ones(120)) for size in range(7)]
        size = np.argmin(
            [plain.pooled(one, plain.METRICS["mse"], y[rows], np.ones(120), inner) for one in refits]
        )
        return plain.least_squares(X[:, :size], y, np.ones(120))(rows)

    with routes.taking(route):
        found = mca.assess(X, y, mca.Nested("cv", folds=4), folds=folds)
    for train, test in selection.TimeSeriesSplit(3, gap=1).split(X):
        assert_allclose(found.predictions[0][test], tuned(train)[test])
    assert found["train"].value == pytest.approx(np.mean((y - tuned(np.arange(120))) ** 2))


@pytest.mark.parametrize(
    "procedure", [mca.Lasso(select="cv1se"), mca.Ridge(), mca.BestSubset("cv")], ids=repr
)
def test_later_rows_change_no_earlier_prediction_however_short_the_series(procedure):
    def predicted(X, y):
        return mca.assess(X, y, procedure, folds=mca.Rolling(5)).predictions[0]

    changed_X, changed_y = X.copy(), Y.copy()
    changed_X[32:] *= 50
    changed_y[24:] += 100
    before, after = predicted(X, Y), predicted(changed_X, changed_y)
    assert before[:8].isna().all() and before[8:].notna().all()
    assert_allclose(after[8:32], before[8:32], rtol=1e-8)


def test_rolling_takes_whole_groups_and_keeps_dropped_rows_places():
    days = np.arange(48) // 4
    by_day = [
        (np.flatnonzero(np.isin(days, a)), np.flatnonzero(np.isin(days, b)))
        for a, b in selection.TimeSeriesSplit(3).split(range(12))
    ]
    found = mca.assess(X, Y, folds=mca.Rolling(3), groups=days)
    assert found.predictions.equals(mca.assess(X, Y, folds=by_day).predictions)
    holed = np.where(np.arange(48) % 7 == 0, np.nan, Y)
    with pytest.warns(UserWarning, match="Dropped"):
        ours, theirs = (
            mca.assess(X, holed, folds=one) for one in (mca.Rolling(3), selection.TimeSeriesSplit(3))
        )
    assert ours.predictions.equals(theirs.predictions)


def test_a_simulation_predicts_forwards_too(backend):
    procedure = mca.Ridge(n_alphas=6, folds=3)
    options = {"methods": "kfold", "folds": mca.Rolling(2)}
    sim = mca.simulate(
        mca.Truth.gaussian(30, [1, 0]), procedure, n_replicates=3, keep=True, seed=0, **options
    )
    expected = [mca.assess(*sim.dataset(index), procedure, **options)["kfold"].value for index in range(3)]
    assert_allclose(sim.replicates.kfold, expected)


def test_a_column_of_folds_is_no_predictor():
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=Y, site=np.arange(48) % 4)
    expected = mca.assess(X, Y, methods="kfold", folds=frame.site)["kfold"].value
    for data in (("y ~ .", frame), (frame, "y")):
        assert mca.assess(*data, methods="kfold", folds="site")["kfold"].value == pytest.approx(expected)
        assert mca.all_subsets(*data, scores="kfold", folds="site").curve("kfold").iloc[-1] == pytest.approx(
            expected
        )
        assert list(mca.fit(*data, mca.Lasso(folds="site")).coef.index) == ["Intercept", *"abc"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": [([0, 1, 2], [2, 3])]}, "both trains and tests on row 2"),
        ({"folds": [([0, 1, 1], [2, 3])]}, "row 1 more than once"),
        ({"folds": [([1, 2], [48])]}, "from 0 to 47"),
        ({"folds": [([], [1])]}, "no complete rows to fit"),
        ({"folds": [([1], [])]}, "tests none"),
        ({"folds": list(selection.KFold(4).split(X[:40]))}, "divides 40 rows, but 48"),
        ({"folds": "site"}, "not a data frame"),
        ({"folds": mca.Rolling(48)}, "nothing to fit to"),
        ({"folds": mca.Rolling(3, gap=12)}, "smaller gap"),
        ({"folds": mca.Rolling(), "repeats": 2}, "same given folds"),
        ({"folds": mca.Rolling(2), "groups": np.arange(48) % 6}, "Sort the rows"),
        ({"folds": mca.Rolling(2), "groups": pd.date_range("2020", periods=48)[::-1]}, "earliest first"),
        ({"folds": SPLITTERS[0], "groups": np.arange(48) // 4}, "splits one of the groups"),
    ],
)
def test_splits_that_would_leak_or_cannot_run(options, message):
    with pytest.raises(ValueError, match=message):
        mca.assess(X, Y, **options)


def test_predictions_have_the_rows_as_given_and_a_column_for_each_repeat(backend):
    frame = pd.DataFrame(X, index=np.arange(48) + 100).assign(y=Y)
    frame.iloc[5, 0] = np.nan
    with pytest.warns(UserWarning, match="Dropped"):
        found = mca.assess(frame, "y", methods="kfold", repeats=3, seed=0)
    predicted = found.predictions
    assert predicted.shape == (48, 3) and predicted.index.equals(frame.index)
    assert list(predicted.index[predicted.isna().any(axis=1)]) == [105]
    assert_allclose((predicted.sub(frame.y, axis=0) ** 2).mean(), found["kfold"].draws)


def test_predictions_of_a_path_and_past_their_limit(monkeypatch):
    path = mca.assess(X, Y, mca.Nested(None), methods="kfold", folds=selection.KFold(4)).predictions
    assert_allclose(path[3][0], selection.cross_val_predict(LinearRegression(), X, Y, cv=4))
    monkeypatch.setattr(cross_validation, "MOST_KEPT", 100)
    with pytest.raises(ValueError, match="fewer repeats"):
        _ = mca.assess(X, Y, methods="kfold", repeats=21).predictions
    with pytest.raises(ValueError, match="not run"):
        _ = mca.assess(X, Y, methods="cp").predictions
