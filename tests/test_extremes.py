"""Dominant slopes, extreme units, near copies, and more columns than rows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import linear_model

import mcassess as mca

from . import plain, routes
from .test_procedures import CUSTOM


def sparse(n, p, coef, sigma, seed=0):
    """Training data, and a function that gives a fit's squared error about the true mean."""
    rng = np.random.default_rng(seed)
    X, new = rng.normal(size=(2, n, p))
    coef = np.pad(coef, (0, p - len(coef)))
    return (
        X,
        X @ coef + sigma * rng.normal(size=n),
        lambda fit, units=1: np.mean((fit.predict(new * units) - new @ coef) ** 2),
    )


@pytest.mark.parametrize("procedure", [mca.Lasso, mca.Ridge])
@pytest.mark.parametrize("select", ["cv", "cv1se", "bic"])
@pytest.mark.parametrize(
    ("slope", "units"), [(1e3, 1), (1e7, 1), (2, [1, 1, 1, 1e4]), (2, [1e-4, 1, 1, 1e5])]
)
def test_the_default_grid_reaches_the_best_penalty(procedure, select, slope, units):
    X, y, risk = sparse(200, 4, [slope, 1, 0.5], 0.3)
    fit = mca.fit(X * units, y, procedure(select=select, standardize=units == 1), seed=1)
    assert risk(fit, units) < 0.02  # least squares has 0.002, and the noise is 0.09


def test_the_grid_reaches_below_the_noise_with_few_residual_degrees_of_freedom():
    ends = []
    for seed in range(20):
        X, y, _ = sparse(45, 40, [1000, 2, 1], 1, seed)
        ends.append(mca.fit(X, y, mca.Lasso(select=None))[49].tuning["alpha"])
    assert max(ends) < 45**-0.5  # the standard error of a slope


def test_the_grid_reaches_it_with_more_columns_than_rows_and_in_every_refit():
    X, y, risk = sparse(60, 150, [1000, 1, 0.5], 0.1)
    assert risk(mca.fit(X, y, mca.Lasso(), seed=0)) < 0.02
    X, y, _ = sparse(100, 4, [1000, 1, 0.5], 0.3)
    options = {"methods": ["kfold", "oob"], "n_resamples": 20, "seed": 0}
    for procedure in (mca.Lasso(select="bic", relax=[0, 1]), mca.Ridge(folds=3)):
        assert_allclose(
            mca.assess(X, y, procedure, **options).to_frame().estimate,
            mca.assess(X, y, **options).to_frame().estimate,
            rtol=0.15,
        )


@pytest.mark.parametrize(("n", "p"), [(100, 10), (40, 120)])
def test_a_grid_that_reaches_far_enough_is_the_documented_one(n, p):
    X, y = plain.data(n, p)
    for procedure, ratio in ((mca.Lasso, 1e-3), (mca.Ridge, 1e-7)):
        path = mca.fit(X, y, procedure(select=None))
        assert path[49].tuning["alpha"] / path[0].tuning["alpha"] == pytest.approx(ratio)


WIDE = sparse(60, 150, [2], 1)


@pytest.mark.parametrize(
    "procedure",
    [
        mca.Forward(),
        mca.Forward("aicc"),
        mca.Forward("gcv", max_size=100),
        mca.Nested("adj_r2"),
        mca.Lasso(select="bic"),
        mca.Ridge(select="aic"),
    ],
    ids=repr,
)
def test_a_criterion_that_would_fit_every_row_is_refused(procedure):
    for call in (mca.fit, mca.oob):
        with pytest.raises(ValueError, match=r'"cv".*max_size.*sigma2'):
            call(*WIDE[:2], procedure)


@pytest.mark.parametrize(
    ("procedure", "sigma2"),
    [
        (mca.Forward("cv"), None),
        (mca.Forward(max_size=3), None),
        (mca.Forward(), 1),
        (mca.Lasso(select="bic", max_size=4), None),
        (mca.Lasso(select="bic"), 1),
        (mca.Lasso([1, 0.5, 0.3], select="bic"), None),
        (mca.Lasso(select="aicc"), None),
    ],
    ids=repr,
)
def test_each_way_out_of_that_gives_a_sensible_model(procedure, sigma2):
    fit = mca.fit(*WIDE[:2], procedure, sigma2=sigma2, seed=0)
    assert "x1" in fit.selected and len(fit.selected) <= (procedure.max_size or 12)


def test_with_a_known_variance_wide_subsets_go_by_it():
    X, y = plain.data(9, 10)
    subsets = plain.subsets(10, max_size=6)
    fits = [plain.subset_fit(X, y, columns)[1:] for columns in subsets]
    expected = plain.names(subsets[np.argmin([rss / 0.7 + np.log(9) * k for rss, k in fits])])
    assert mca.fit(X, y, mca.BestSubset("bic"), sigma2=0.7).selected == expected
    assert mca.all_subsets(X, y, sigma2=0.7).best("bic").selected == expected
    with pytest.raises(ValueError, match="max_size"):
        mca.best_subsets(X, y).best("bic")


def assert_is_optimal(X, y, fit):
    """The duality gap bounds how far the objective is from its least."""
    Z = (X - X.mean(0)) / X.std(0)
    slopes = fit.coef.to_numpy()[1:] * X.std(0)
    alpha = fit.tuning["alpha"]
    residuals = y - y.mean() - Z @ slopes
    objective = np.mean(residuals**2) / 2 + alpha * abs(slopes).sum()
    rounding = 2 * np.finfo(float).eps * abs(slopes).sum()  # of the gradient
    dual = residuals * min(1, (alpha + rounding) / abs(Z.T @ residuals / len(y)).max())
    assert objective - np.mean(dual * (y - y.mean() - dual / 2)) < 1e-6 * objective


@example(4, 4, (20, 30))
@example(7, 4, (20, 30))
@example(698, 4, (100, 5))
@given(st.integers(0, 10**6), st.integers(1, 10), st.sampled_from([(100, 5), (20, 30), (80, 55)]))
def test_the_lasso_solves_for_a_rounded_copy_of_a_column(seed, digits, shape):
    X, y = plain.data(*shape, seed)
    X = 50 + 10 * X
    X = np.column_stack([X, np.round(X[:, :2] / 2.54, digits)])
    for fit in mca.fit(X, y, mca.Lasso(n_alphas=5, select=None)):
        assert_is_optimal(X, y, fit)


def test_no_refit_of_the_lasso_fails_on_a_rounded_copy():
    X, y = plain.data(60, 4)
    X = np.column_stack([X, np.round(X[:, 0] / 2.54, 6)])
    procedure = mca.Lasso(n_alphas=8, folds=3, relax=[0, 1])
    found = mca.oob(X, y, procedure, n_resamples=40, seed=0)
    assert found.n_failed == 0
    assert found.value == pytest.approx(
        mca.oob(X[:, :4], y, procedure, n_resamples=40, seed=0).value, rel=0.02
    )


@pytest.mark.parametrize("name", ["adj_r2", "r2", "aic", "bic", "gcv"])
@pytest.mark.parametrize("slope", [1e5, 1e9])
def test_a_dominant_slope_makes_no_ties(name, slope):
    X, y, _ = sparse(100, 4, [0, 0, 1], 0.1)
    expected = mca.fit(X, y, mca.BestSubset(name, include="x1")).selected
    y = y + slope * X[:, 0]
    for procedure in (mca.BestSubset, mca.Forward, mca.Backward):
        assert mca.fit(X, y, procedure(name)).selected == expected
    for n_best in (None, 1):
        found = mca.all_subsets(X, y, by=name, n_best=n_best)
        assert found.best(name).selected == expected
        assert found.to_frame().query("size == 2").terms.iloc[0] == ("x1", "x3")


PROCEDURES = [
    mca.OLS(),
    mca.BestSubset(),
    mca.Forward("cv"),
    mca.Backward("f"),
    mca.Nested(),
    mca.Lasso(),
    mca.Ridge(),
]
UNITS = [1e-200, 1e155, np.array([1e-300, 1, 1e300]), np.array([1e-29, 1e29, 1e-45])]


@pytest.mark.parametrize("procedure", PROCEDURES, ids=repr)
def test_units_change_no_result(procedure):
    X, y = plain.data(50, 3)
    options = {"methods": ["loocv", "kfold", "oob"], "n_resamples": 10, "seed": 0}
    with mca.options(compile_above=np.inf):
        fit = mca.fit(X, y, procedure, seed=0)
        errors = mca.assess(X, y, procedure, **options).to_frame()
        for units, y_unit in zip([*UNITS, UNITS[-1], UNITS[-1]], [1, 1, 1, 1, 1e-118, 1e118], strict=True):
            scaled = mca.fit(X * units, y * y_unit, procedure, seed=0)
            assert scaled.selected == fit.selected
            coef_units = y_unit / np.append(1, np.ones(3) * units)[:, None]
            assert_allclose(
                scaled.to_frame()[["estimate", "se"]] / coef_units, fit.to_frame()[["estimate", "se"]]
            )
            assert_allclose(scaled.predict(X * units) / y_unit, fit.fitted)
            assert_allclose(
                mca.assess(X * units, y * y_unit, procedure, **options).to_frame() / y_unit**2, errors
            )


@pytest.mark.parametrize("units", UNITS[:3], ids=["tiny", "huge", "both"])
def test_units_change_no_search_simulation_or_stability(units):
    X, y = plain.data(50, 3)

    def results(units):
        Z = X * units
        truth = mca.Truth.linear(Z, np.array([1, 1, 0]) / units)
        simulation = mca.simulate(truth, mca.Forward(), n_replicates=5, keep=True, seed=0)
        return [
            mca.all_subsets(Z[:40], y[:40], test=(Z[40:], y[40:]), scores="loocv").to_frame().iloc[:, 1:],
            mca.best_subsets(np.stack([Z, X]), np.stack([y, y])).curve(),
            mca.stability(Z, y, n_resamples=9, seed=0).coefs.iloc[:, 1:] * units,
            simulation.to_frame().estimate,
            simulation.coefs.filter(like="x") * units,
            simulation.dataset(0)[0] / units,
        ]

    for found, expected in zip(results(units), results(1), strict=True):
        assert_allclose(found, expected, atol=1e-12)


def test_a_custom_model_gets_the_columns_in_their_own_units():
    X, y = plain.data(24, 5)
    assert_allclose(mca.fit(X * 1e-40, y, CUSTOM).predict(X), y.mean())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: mca.fit(X, y * 1e-200), "y is of size"),
        (lambda X, y: mca.fit(X, y, weights=np.full(40, 1e200)), "weights is of size"),
        (lambda X, y: mca.fit(X * 1e160, y, mca.Ridge(standardize=False)), "standardize=False.*'x1'"),
        (lambda X, y: mca.assess(X, y * 1e100, methods="nested_cv"), "For nested_cv"),
        (lambda X, y: mca.Truth(X, y, sigma=1e100), "truth's response is of size"),
    ],
)
def test_what_float64_cannot_hold_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(*plain.data())


@pytest.mark.parametrize("intercept", [True, False])
def test_the_null_model_explains_exactly_nothing(intercept):
    for seed in range(10):
        X, y = plain.data(seed=seed)
        assert (mca.fit(X, y, mca.OLS([]), intercept=intercept).criteria[["r2", "adj_r2"]] == 0).all()
        assert (mca.all_subsets(X, y, intercept=intercept).to_frame().loc[0, ["r2", "adj_r2"]] == 0).all()


def test_a_lassos_conditional_bias_goes_by_each_columns_own_inclusion():
    found = mca.stability(plain.with_factors(), "y", mca.Lasso(0.1), n_resamples=60, seed=0)
    table = found.to_frame()
    assert_allclose(table.inclusion, (found.coefs != 0).mean())
    assert_allclose(table.conditional_bias, found.coefs[found.coefs != 0].mean() / table.full - 1)
    assert table.inclusion["h[T.k]"] < found.inclusion["h"]


@pytest.mark.parametrize("route", [name for name in routes.ROUTES if name.startswith("ridge")])
def test_each_route_of_ridge_equals_scikit_learn(route):
    @given(st.integers(0, 999), st.sampled_from([(30, 4), (12, 25)]), st.booleans(), st.booleans())
    def check(seed, shape, standardize, intercept):
        X, y = plain.data(*shape, seed)
        X[:, -1] = np.arange(len(y)) == 0
        w = np.random.default_rng(seed).uniform(0.5, 2, len(y))
        resamples = np.random.default_rng(seed).integers(0, len(y), (3, len(y)))

        def predicted(rows, alpha):
            centred = X[rows] - intercept * np.average(X[rows], 0, w[rows])
            scale = np.sqrt(np.average(centred**2, 0, w[rows])) if standardize else 1
            Z = X / np.where(centred.any(0), scale, np.inf)
            model = linear_model.Ridge(alpha, fit_intercept=intercept, solver="svd")
            return model.fit(Z[rows], y[rows], w[rows]).predict(Z)

        procedure = mca.Ridge([0.01, 3.0], select=None, standardize=standardize)
        options = {"weights": w, "intercept": intercept}
        found = mca.oob(X, y, procedure, resamples=resamples, **options)
        for step, fit in enumerate(mca.fit(X, y, procedure, **options)):
            alpha = fit.tuning["alpha"]
            assert_allclose(fit.fitted, predicted(np.arange(len(y)), alpha), atol=1e-8)
            assert fit.leverage.sum() == pytest.approx(fit.rank)
            errors = [
                np.average((y - predicted(r, alpha)) ** 2, weights=w * ~np.isin(range(len(y)), r))
                for r in resamples
            ]
            assert_allclose(found.draws[step], errors, rtol=1e-7)

    with routes.taking(route):
        check()


@pytest.mark.parametrize("fixed", [True, False])
def test_wide_ridge_in_a_simulation_equals_its_fit_to_each_data_set(fixed):
    X, y = plain.data(12, 25)
    truth = mca.Truth(X, y) if fixed else mca.Truth.gaussian(12, np.ones(25))
    procedure = mca.Ridge(select="gcv", n_alphas=8)
    with routes.taking("ridge from rows"):
        found = mca.simulate(truth, procedure, n_replicates=3, keep=True, seed=0)
    with routes.taking("ridge from moments"):
        assert_allclose(found.coefs.iloc[2, 2:].astype(float), mca.fit(*found.dataset(2), procedure).coef)


def test_wide_ridge_holds_nothing_of_the_size_of_p_squared():
    X = np.random.default_rng(0).normal(size=(20, 8000))
    frame = pd.DataFrame(X).assign(y=X[:, 0] + X[:, 1])
    tracemalloc.start()
    mca.fit(frame, "y", mca.Ridge(1.0))
    for select in ("cv", "gcv"):
        mca.assess(
            X, frame.y, mca.Ridge(n_alphas=3, select=select, folds=2), methods="kfold", folds=2, seed=0
        )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2


@pytest.mark.parametrize(
    "search", [mca.all_subsets, mca.best_subsets, lambda *data: mca.fit(*data, mca.BestSubset(9))]
)
def test_a_hopeless_count_is_given_in_short(search):
    X = np.random.default_rng(0).normal(size=(20, 20_000))
    with pytest.raises(ValueError, match=r"about \de\+\d+ subsets of 20000 terms.*max_size") as caught:
        search(X, X[:, :2].sum(1))
    assert len(str(caught.value)) < 300
