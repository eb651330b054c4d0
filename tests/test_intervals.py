"""A fixed model's intervals, and a tuned one's curve."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import mcassess as mca

from . import plain

X, Y = plain.data(40, 4)
NEW = plain.data(7, 4, seed=1)[0]
W = np.linspace(0.5, 2, 40)


@pytest.mark.parametrize("intercept", [True, False])
def test_intervals_are_those_of_statsmodels(intercept):
    def coded(X):
        return sm.add_constant(X[:, :3]) if intercept else X[:, :3]

    theirs = sm.WLS(Y, coded(X), W).fit()
    ours = mca.fit(X, Y, mca.OLS([0, 1, 2]), weights=W, intercept=intercept)
    assert ours.intervals().index.equals(ours.coef.index)
    assert_allclose(ours.intervals(0.9).dropna(), theirs.conf_int(0.1), rtol=1e-10)
    expected = theirs.get_prediction(coded(NEW), weights=W[:7]).summary_frame(0.2)
    found = ours.predict(NEW, "confidence", level=0.8)
    assert list(found) == ["prediction", "lower", "upper"]
    assert_allclose(found, expected[["mean", "mean_ci_lower", "mean_ci_upper"]], rtol=1e-10)
    found = ours.predict(NEW, "prediction", level=0.8, weights=W[:7])
    assert_allclose(found, expected[["mean", "obs_ci_lower", "obs_ci_upper"]], rtol=1e-10)
    with pytest.warns(UserWarning, match="weight of 1"):
        ours.predict(NEW, "prediction")


def test_intervals_on_frames_with_aliased_huge_and_missing_columns():
    frame = plain.with_factors().assign(w=np.linspace(1, 2, 60)).set_axis(np.arange(60) + 9)
    expected = mca.fit("y ~ a + b + g", frame, weights="w").predict(frame, "prediction", weights=frame.w)
    odd = frame.assign(copy=frame.a, b=frame.b * 1e100)
    fit = mca.fit("y ~ a + copy + b + g", odd, weights="w")
    odd.loc[9, "a"] = np.nan
    found = fit.predict(odd, "prediction")
    assert found.index.equals(frame.index) and found.loc[9].isna().all()
    assert_allclose(found[1:], expected[1:])


@pytest.mark.parametrize("procedure", [mca.Backward(), mca.Ridge(1.0)], ids=repr)
def test_there_are_none_after_selection_or_a_penalty(procedure):
    fit = mca.fit(X, Y, procedure)
    assert fit.intervals().isna().all(axis=None)
    with pytest.warns(UserWarning, match="no intervals"):
        found = fit.predict(NEW, "confidence")
    assert_allclose(found.prediction, fit.predict(NEW))
    assert found.lower.isna().all()


@pytest.mark.parametrize("select", ["cv", "cv1se"])
def test_the_curve_holds_each_steps_cross_validation(backend, select):
    labels = np.arange(40) % 5
    fit = mca.fit(X, Y, mca.Nested(select, folds=labels))
    for size, row in fit.curve.iterrows():
        refit = plain.least_squares(X[:, :size], Y, np.ones(40))
        by_fold = [np.mean((Y - refit(train))[test] ** 2) for train, test in plain.splits_of(labels)]
        assert_allclose([row.score, row.se], [np.mean(by_fold), np.std(by_fold, ddof=1) / 5**0.5])
    assert list(fit.curve.index[fit.curve.chosen]) == [len(fit.selected)]


@pytest.mark.parametrize(
    "kind", [mca.BestSubset, mca.Forward, mca.Backward, mca.Nested, mca.Lasso, mca.Ridge]
)
def test_the_curve_of_a_criterion_is_that_of_the_path(kind):
    columns = X.copy()
    fit = mca.fit(columns, Y, kind(select="bic"))
    columns[:] = 0  # which the fit must not notice
    path = mca.fit(X, Y, kind(select=None))
    assert "se" not in fit.curve and fit.curve.index.equals(path.criteria.index)
    assert_allclose(fit.curve.score, path.criteria.bic)
    assert fit.curve.score[fit.curve.chosen].item() == pytest.approx(fit.criteria["bic"])


def test_a_model_that_chose_nothing_has_no_curve():
    assert mca.fit(X, Y).curve is None and mca.fit(X, Y, mca.Lasso(0.1)).curve is None
