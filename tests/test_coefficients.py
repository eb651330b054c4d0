"""A simulation's tables of coefficients, differences and relative errors."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.neighbors import KNeighborsRegressor

import mcassess as mca
from mcassess._simulation.central import Central
from mcassess._simulation.coefficients import MEASURES

from . import plain

X, _ = plain.data(25, 3)
COEF = np.array([0.5, 0.25, 0])
NORMAL = mca.Truth.gaussian(25, COEF, rho=0.4, intercept=2)
RARE = pd.DataFrame({"a": 5 + X[:, 0], "b": X[:, 1], "g": ["u"] * 14 + ["v"] * 10 + ["w"]})


@given(st.integers(0, 99), st.integers(0, 30), st.sampled_from([0, 1e6]))
def test_central_moments_merge(seed, cut, offset):
    values = np.random.default_rng(seed).exponential(size=(2, 31))
    values[0, ::4] = np.nan
    parts = [
        Central.of(part + offset, order=4) for part in np.split(values, [cut + 1, 31], 1)[:2] if part.size
    ]
    merged = sum(parts[1:], parts[0])
    for order in (2, 3, 4):
        assert_allclose(merged.moment(order), stats.moment(values, order, 1, "omit"), rtol=1e-7, atol=1e-8)


def by_a_loop(simulation, truth, procedure, family="gaussian", intercept=True):
    """Each data set's model is chosen, and then fitted again as if it had been fixed."""
    rows = []
    for index in range(simulation.n_replicates):
        data = simulation.dataset(index)
        options = {"family": family, "intercept": intercept}
        chosen = mca.fit(*data, procedure, **options)
        fixed = (
            chosen
            if np.isfinite(chosen.to_frame().se).any()
            else mca.fit(*data, mca.GLM(chosen.selected), **options)
        )
        rows.append(fixed.to_frame().join(fixed.intervals()).reindex(truth.index))
    estimate, lower, upper = (
        np.nan_to_num([row[name] for row in rows]) for name in ("estimate", "lower", "upper")
    )
    se = np.array([row.se for row in rows])
    held = ~np.isnan(se)
    true = truth.to_numpy()
    with np.errstate(invalid="ignore"):
        columns = {
            "truth": true,
            "bias": estimate.mean(0) - true,
            "bias_mcse": stats.sem(estimate),
            "empirical_se": estimate.std(0, ddof=1),
            "model_se": np.sqrt(np.nansum(se**2, 0) / held.sum(0)),
            "rmse": np.sqrt(((estimate - true) ** 2).mean(0)),
            "coverage": ((lower <= true) & (true <= upper)).mean(0),
            "power": ((lower > 0) | (upper < 0)).mean(0),
            "inclusion": held.mean(0),
        }
    return pd.DataFrame(columns, truth.index).iloc[0 if intercept else 1 :]


CASES = {
    "a fixed X": (mca.Truth.linear(X + 3, COEF, 1), mca.OLS([0, 2]), {}),
    "selection at a fixed X": (mca.Truth.linear(X + 3, COEF, 1), mca.Backward("aic"), {}),
    "normal rows": (NORMAL, mca.BestSubset("aic"), {}),
    "no intercept": (mca.Truth.gaussian(25, COEF), mca.Forward("aic"), {"intercept": False}),
    "few of many": (mca.Truth.gaussian(30, np.arange(12) == 4, intercept=1), mca.Forward(2), {}),
    "few of many, without an intercept": (
        mca.Truth.gaussian(30, np.arange(12) == 4),
        mca.Forward(2),
        {"intercept": False},
    ),
    "a rare level": (mca.Truth.plasmode(RARE, {"a": 0.5, "g[T.v]": 1}), mca.OLS(), {}),
    "extreme units": (mca.Truth.linear(X * [1e60, 1, 1], COEF / [1e60, 1, 1]), mca.BestSubset(), {}),
    "events": (
        mca.Truth.gaussian(60, 2 * COEF, family="binomial"),
        mca.Backward("aic"),
        {"family": "binomial"},
    ),
    "separation": (mca.Truth.gaussian(20, [4.0], family="binomial"), mca.GLM(), {"family": "binomial"}),
    "counts": (mca.Truth.linear(X, COEF, 1, family="poisson"), mca.GLM(), {"family": "poisson"}),
}


@pytest.mark.parametrize("case", CASES)
def test_coefficients_equal_a_loop(case, uncompiled):
    truth, procedure, options = CASES[case]
    with mca.options(block_size=20):
        simulation = mca.simulate(truth, procedure, n_replicates=45, seed=1, **options)
    expected = by_a_loop(simulation, truth.coef, procedure, **options)
    found = simulation.coefficients().set_index("term")[expected.columns]
    assert_allclose(found, expected, rtol=1e-6, atol=1e-70 if case == "extreme units" else 1e-12)


@pytest.mark.parametrize("case", ["a fixed X", "normal rows", "a rare level", "events"])
def test_compiled_sums_are_the_same(case):
    truth, procedure, _ = CASES[case]
    tables = []
    for limit in (0, np.inf):
        with mca.options(compile_above=limit):
            tables.append(mca.simulate(truth, procedure, n_replicates=50, seed=1).coefficients())
    pd.testing.assert_frame_equal(*tables, rtol=1e-7)


def test_a_true_fixed_model_agrees_with_theory():
    table = mca.simulate(mca.Truth.linear(X, COEF, 1, sigma=2), n_replicates=40_000, seed=0).coefficients()
    A = np.column_stack([np.ones(25), X])
    se = 2 * np.sqrt(np.diag(np.linalg.inv(A.T @ A)))
    limit = stats.t.ppf(0.975, 21)
    power = sum(stats.nct.sf(limit, 21, sign * np.append(1, COEF) / se) for sign in (1, -1))
    theory = {"bias": 0, "empirical_se": se, "model_se": se, "rmse": se, "coverage": 0.95, "power": power}
    for measure, expected in theory.items():
        assert (abs(table[measure] - expected) < 4 * table[f"{measure}_mcse"]).all(), measure


def test_every_mcse_matches_the_spread_over_seeds(uncompiled):
    procedures = {"full": mca.OLS(), "chosen": mca.BestSubset("aic")}
    runs = [mca.simulate(NORMAL, procedures, n_replicates=300, seed=seed) for seed in range(120)]
    tables = pd.concat(
        [run.coefficients().query("procedure == 'chosen' and term != 'Intercept'") for run in runs]
    )
    for measure in MEASURES:
        by_term = tables.groupby("term")
        assert_allclose(by_term[f"{measure}_mcse"].mean(), by_term[measure].std(), rtol=0.25, err_msg=measure)
    by_quantity = pd.concat([run.differences() for run in runs]).groupby("quantity")
    assert_allclose(by_quantity.mcse.mean(), by_quantity.difference.std(), rtol=0.25)
    by_quantity = pd.concat([run.relative_errors() for run in runs]).groupby(["procedure", "quantity"])
    assert_allclose(by_quantity.mcse.mean(), by_quantity.estimate.std(), rtol=0.25)


def test_shrunken_fits_and_paths_have_no_intervals():
    procedures = {
        "lasso": mca.Lasso(0.2),
        "path": mca.Ridge([1e9, 1.0], select=None),
        "knn": KNeighborsRegressor(),
    }
    simulation = mca.simulate(NORMAL, procedures, n_replicates=30, keep=True, n_population=200, seed=0)
    table = simulation.coefficients()
    assert table[["model_se", "coverage", "power"]].isna().all(axis=None) and "knn" not in set(
        table.procedure
    )
    own = simulation.coefs.query("procedure == 'lasso'")[list(NORMAL.coef.index)]
    assert_allclose(table.query("procedure == 'lasso'").inclusion, (own != 0).mean())
    shrunk = simulation.coefs.query("procedure == 'path' and step == 0")[list(NORMAL.coef.index)]
    assert_allclose(table.query("procedure == 'path' and step == 0").empirical_se, shrunk.std(), rtol=1e-9)
    with pytest.raises(ValueError, match="None of the procedures has coefficients"):
        mca.simulate(NORMAL, procedures["knn"], n_replicates=2, n_population=200).coefficients()


def test_a_mean_that_is_not_linear_has_no_true_coefficients():
    assert_allclose(mca.Truth(X, 2 - X[:, 1]).coef, [2, 0, -1, 0], atol=1e-14, rtol=0)
    table = mca.simulate(mca.Truth(X, X[:, 0] ** 2), n_replicates=20, seed=0).coefficients()
    assert table[["truth", "bias", "bias_mcse", "rmse", "coverage"]].isna().all(axis=None)
    assert table[["empirical_se", "model_se", "power"]].notna().all(axis=None)


@pytest.mark.parametrize("metrics", [None, ["mse", "calibration_slope"]])
@pytest.mark.parametrize("baseline", ["m", "a", "z"])
def test_differences_are_those_of_the_replicates(metrics, baseline, uncompiled):
    procedures = {"m": mca.OLS(), "z": mca.BestSubset("bic"), "a": mca.Ridge(3.0)}
    with mca.options(block_size=40):
        simulation = mca.simulate(
            NORMAL, procedures, metrics=metrics, methods="loocv", n_replicates=90, keep=True, seed=0
        )
    table = simulation.differences(baseline)
    assert set(table.procedure) == set(procedures) - {baseline}
    kept = simulation.replicates
    rows = table[table.quantity.isin(["train", "out_of_sample", "optimism", "loocv"])]
    assert len(rows) == 8 * len(metrics or [0])
    for row in rows.itertuples():
        own = (kept if metrics is None else kept[kept.metric == row.metric]).set_index("replicate")
        own = own[own[["train", "out_of_sample", "loocv"]].notna().all(axis=1)]
        gaps = (
            own[own.procedure == row.procedure][row.quantity] - own[own.procedure == baseline][row.quantity]
        )
        assert_allclose([row.difference, row.mcse], [gaps.mean(), gaps.sem()], rtol=1e-8, atol=1e-13)


def test_a_path_is_set_against_a_model_at_each_step():
    procedures = {"full": mca.OLS(), "nested": mca.Nested(None), "ridge": mca.Ridge([1, 2], select=None)}
    simulation = mca.simulate(NORMAL, procedures, n_replicates=40, seed=0)
    rows = simulation.differences().query("procedure == 'nested' and quantity == 'out_of_sample'")
    assert list(rows.step) == [0, 1, 2, 3] and abs(rows[["difference", "mcse"]].iloc[-1]).max() < 1e-12
    assert set(simulation.differences("nested").procedure) == {"full"}
    with pytest.raises(ValueError, match="baseline: 'ful' is unknown"):
        simulation.differences("ful")
    with pytest.raises(ValueError, match="one procedure"):
        mca.simulate(NORMAL, n_replicates=2).differences()


def test_differences_allow_for_a_sampled_population(uncompiled):
    procedures = {"full": mca.OLS(), "none": mca.OLS([])}
    options = {"loss": "absolute", "n_replicates": 400, "n_population": 500}
    rows = pd.concat(
        mca.simulate(NORMAL, procedures, seed=seed, **options).differences() for seed in range(50)
    )
    rows = rows[rows.quantity == "out_of_sample"]
    assert_allclose(rows.mcse.mean(), rows.difference.std(), rtol=0.3)


def test_relative_errors_of_least_squares_on_normal_rows():
    truth = mca.Truth.gaussian(40, [1, 1, 0], snr=0.5)
    table = (
        mca.simulate(truth, intercept=False, n_replicates=4000, seed=0)
        .relative_errors()
        .set_index("quantity")
    )
    plain.assert_within_mcse(table.loc["relative_risk"], 3 / 36 / 0.5)
    plain.assert_within_mcse(table.loc["relative_test_error"], 1 + 3 / 36)
    with pytest.raises(ValueError, match="squared loss"):
        mca.simulate(truth, loss="absolute", n_replicates=2).relative_errors()


def test_the_coverage_plot_shows_the_table():
    simulation = mca.simulate(NORMAL, [mca.OLS(), mca.Backward()], n_replicates=30, seed=0)
    drawn = [line.get_xdata() for line in simulation.plot("coverage").lines[1:]]
    assert_allclose(np.concatenate(drawn).astype(float), simulation.coefficients().coverage)
    plt.close("all")
