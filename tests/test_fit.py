import json
import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import mcassess as mca

from . import plain
from .conftest import REFERENCE

NIST = ["Longley", "Filip", "Pontius", "Norris", "NoInt1", *(f"Wampler{i}" for i in range(1, 6))]


def test_criteria_are_rs(conventions):
    fit = mca.fit(conventions["x"], conventions["y"])
    assert fit.rss == pytest.approx(conventions["rss"], rel=1e-12)
    for name in ("aic", "bic", "aicc", "adj_r2", "cp", "mallows_cp", "gcv"):
        assert fit.criteria[name] == pytest.approx(conventions[name], rel=1e-12)


@pytest.mark.parametrize("name", NIST)
def test_nist(name):
    certified = json.loads((REFERENCE / "nist" / "certified.json").read_text())[name]
    frame = pd.read_csv(REFERENCE / "nist" / certified["file"])
    X = frame.drop(columns="y").to_numpy(float)
    if certified["model"] == "polynomial":
        X = X ** np.arange(1, certified["degree"] + 1)
    fit = mca.fit(X, frame.y, intercept=certified["intercept"])
    table = fit.to_frame()[int(not certified["intercept"]) :]
    assert fit.rank == len(table)
    assert_allclose(table.estimate, certified["coefficients"], rtol=1e-5)
    assert_allclose(table.se, certified["standard_errors"], rtol=1e-5)
    assert_allclose(fit.rss, certified["rss"], rtol=1e-6)


@given(st.integers(0, 10**6), st.integers(0, 5), st.booleans(), st.booleans())
def test_matches_the_normal_equations(seed, p, intercept, weighted):
    X, y = plain.data(20, 5, seed)
    X, w = X[:, :p], np.random.default_rng(seed).uniform(0.2, 3, 20) if weighted else np.ones(20)
    fit = mca.fit(X, y, intercept=intercept, weights=w if weighted else None)
    A = np.column_stack([np.ones((20, int(intercept))), X])
    inverse = np.linalg.inv(A.T * w @ A)
    coef, k = inverse @ (A.T * w) @ y, A.shape[1]
    rss = w @ (y - A @ coef) ** 2
    se = np.sqrt(inverse.diagonal() * rss / (20 - k))
    table = fit.to_frame()[int(not intercept) :]
    assert_allclose(
        table.to_numpy().T, [coef, se, coef / se, 2 * stats.t.sf(abs(coef / se), 20 - k)], rtol=1e-8
    )
    assert_allclose(fit.leverage, w * np.einsum("ij,jk,ik->i", A, inverse, A), atol=1e-12)
    assert_allclose([fit.fitted, fit.predict(X), y - fit.residuals], [A @ coef] * 3, atol=1e-11)
    likelihood = stats.norm.logpdf(y, A @ coef, np.sqrt(rss / 20 / w)).sum()
    assert fit.criteria["aic"] == pytest.approx(-2 * likelihood + 2 * (k + 1))
    assert fit.criteria["r2"] == pytest.approx(
        1 - rss / (w @ (y - intercept * np.average(y, weights=w)) ** 2)
    )


def test_a_duration_between_unix_times_is_aliased():
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + rng.uniform(0, 1e6, 50), rng.uniform(0, 500, 50)
    fit = mca.fit(np.column_stack([start, start + duration, duration]), rng.normal(size=50))
    assert (fit.rank, fit.coef["x3"]) == (3, 0)
    assert np.isnan(fit.to_frame().se["x3"])


def test_more_columns_than_rows():
    X, y = plain.data(6, 10)
    fit = mca.fit(X, y)
    assert (fit.rank, fit.rss) == (6, 0)
    assert_allclose(fit.coef, plain.lm(X, y)[0], atol=1e-9)
    assert np.isnan(fit.criteria["cp"]) and fit.criteria["aicc"] == np.inf
    assert mca.fit(X, y, sigma2=2).criteria["cp"] == pytest.approx(4)


def test_every_form_of_input_gives_one_fit():
    frame = plain.with_factors()
    dummies = pd.get_dummies(frame.drop(columns="y"), drop_first=True).to_numpy(float)
    expected = plain.lm(dummies, frame.y.to_numpy())[0]
    polars = pl.DataFrame(frame.to_dict("list"))
    forms = [
        (frame.drop(columns="y"), frame.y),
        (frame, "y"),
        ("y ~ .", frame),
        ("y ~ a + b + c + d + g + C(h)", polars),
        (polars.drop("y"), polars["y"]),
        (dummies.tolist(), frame[["y"]]),
    ]
    for form in forms:
        fit = pickle.loads(pickle.dumps(mca.fit(*form)))
        assert_allclose(fit.coef, expected, atol=1e-12)
        assert fit.criteria["mallows_cp"] == pytest.approx(fit.rank)
    assert list(mca.fit(frame, "y").coef.index) == list(mca.fit("y ~ .", frame).coef.index)


def test_narrow_types_are_widened():
    X, y = np.arange(100, 120, dtype=np.int8), np.float32(np.arange(20) ** 2 / 7)
    expected = plain.lm(X.astype(float)[:, None] ** 2, y.astype(float))[0]
    assert_allclose(mca.fit("y ~ I(x**2)", pd.DataFrame({"x": X, "y": y})).coef, expected, rtol=1e-12)
    assert_allclose(mca.fit(jnp.asarray(X, jnp.float32) ** 2, jnp.asarray(y)).coef, expected, rtol=1e-12)


@pytest.mark.parametrize(
    "formula", ["y ~ bs(a, df=5) + g*b", "y ~ poly(`a`, 2) + C(h) - 1", "np.exp(y) ~ scale(c)"]
)
def test_new_rows_use_the_fitted_coding(formula):
    frame = plain.with_factors()
    fit = mca.fit(formula, frame)
    assert_allclose(fit.predict(frame.iloc[[7, 3], ::-1].drop(columns="y")), fit.fitted[[7, 3]])


@pytest.mark.parametrize("form", [lambda f: (f, "y"), lambda f: ("y ~ a + g", f), lambda f: ("y ~ C(g)", f)])
def test_an_unseen_level_is_an_error(form):
    frame = plain.with_factors()
    with pytest.raises(ValueError, match="level"):
        mca.fit(*form(frame)).predict(frame.assign(g="new"))


def test_a_factor_without_an_intercept_keeps_every_level():
    frame = plain.with_factors()
    for fit in (mca.fit(frame[["g"]], frame.y, intercept=False), mca.fit("y ~ g", frame, intercept=False)):
        assert_allclose(fit.coef, [0, *frame.groupby("g").y.mean()])


def test_incomplete_rows_are_dropped_once():
    frame = plain.with_factors().assign(unused=np.nan, w=np.linspace(1, 2, 60))
    frame.loc[3, "a"], frame.loc[5, "g"], frame.loc[9, "y"], frame.loc[11, "w"] = np.nan, None, np.nan, 0
    with pytest.warns(UserWarning, match="Dropped 3 of 60") as caught:
        fit = mca.fit("y ~ bs(a, df=4) + g", frame, weights="w")
    clean = frame.drop([3, 5, 9, 11])
    assert caught[0].filename == __file__
    assert (fit.n_dropped, fit.n) == (3, 56)
    assert_allclose(fit.criteria, mca.fit("y ~ bs(a, df=4) + g", clean, weights=clean.w).criteria)
    assert np.isnan(fit.predict(frame)[[3, 5]]).all()


def test_rows_that_a_transform_leaves_undefined_are_dropped():
    frame = plain.with_factors()
    with pytest.warns(UserWarning, match="Dropped"):
        fit = mca.fit("y ~ np.log(a)", frame)
    assert fit.n_dropped == (frame.a < 0).sum()


def test_f_test():
    X, y = plain.data()
    small, large = mca.fit(X, y, mca.OLS(["x1", "x2"])), mca.fit(X, y)
    test = mca.f_test(small, large)
    statistic = (plain.subset_fit(X, y, [0, 1])[1] / plain.subset_fit(X, y, range(5))[1] - 1) * 34 / 3
    assert test.df == (3, 34)
    assert (test.statistic, test.pvalue) == pytest.approx((statistic, stats.f.sf(statistic, 3, 34)))
    for pair in [(large, small), (mca.fit(X[:, 4], y), small), (mca.fit(X[:, 0], y + 1), large)]:
        with pytest.raises(ValueError, match="small"):
            mca.f_test(*pair)


def test_selection_gives_no_standard_errors():
    fit = mca.fit(*plain.data(), mca.Forward())
    assert fit.to_frame()[["se", "t", "pvalue"]].isna().all().all()
    assert "stability" in repr(fit)
