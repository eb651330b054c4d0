"""Real covariates, binary columns, other noises, set risks, and the analyst's formula."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import mcassess as mca
from mcassess._simulation.population import Population

from . import plain, routes

FRAME = plain.with_factors(80).drop(columns=["y", "c", "d", "h"])
COEF = {"a": 1.0, "g[T.w]": -2.0}
MEAN = 3 + FRAME.a - 2 * (FRAME.g == "w")


def spread(frame):
    return 0.5 + abs(frame.b)


def test_a_plasmode_equals_a_loop(backend):
    truth = mca.Truth.plasmode(FRAME, COEF, n=50, intercept=3, sigma=spread)
    simulation = mca.simulate(truth, mca.BestSubset("aic"), n_replicates=6, keep=True, seed=0)
    assert_allclose(truth.null_error, MEAN.var(ddof=0) + (spread(FRAME) ** 2).mean())
    for row in simulation.replicates.itertuples():
        X, y = simulation.dataset(row.replicate)
        assert len(X.merge(FRAME)) == 50
        fit = mca.fit(X, y, mca.BestSubset("aic"))
        mean = 3 + X.a - 2 * (X.g == "w")
        assert_allclose(row.out_of_sample, ((fit.predict(FRAME) - MEAN) ** 2 + spread(FRAME) ** 2).mean())
        assert_allclose(row.in_sample, ((fit.fitted - mean) ** 2 + spread(X) ** 2).mean())
        assert_allclose(row.df, ((fit.fitted - mean) * (y - mean) / spread(X) ** 2).sum())
        assert (row.true_positives, row.false_positives) == (
            len({"a", "g"} & set(fit.selected)),
            "b" in fit.selected,
        )


@pytest.mark.parametrize("metric", ["mae", "r2"])
def test_other_metrics_take_each_rows_noise(metric):
    truth = mca.Truth.plasmode(FRAME, mean=MEAN, sigma=spread(FRAME))
    simulation = mca.simulate(truth, metrics=metric, n_replicates=2, keep=True, seed=0)
    X, y = simulation.dataset(1)
    for quantity, rows in (("out_of_sample", FRAME), ("in_sample", X)):
        mean = 3 + rows.a - 2 * (rows.g == "w")
        errors, sigma = mca.fit(X, y).predict(rows) - mean, spread(rows)
        r2 = 1 - (errors**2 + sigma**2).mean() / (mean.var(ddof=0) + (sigma**2).mean())
        expected = r2 if metric == "r2" else stats.foldnorm.mean(abs(errors) / sigma, scale=sigma).mean()
        assert_allclose(simulation.replicates[quantity].iloc[1], expected)


def test_a_plasmode_draws_every_row_alike_with_its_own_noise():
    truth = mca.Truth.plasmode(np.arange(4.0)[:, None], [0], n=40_000, sigma=[1, 2, 3, 4])
    X, y = mca.simulate(truth, n_replicates=1, seed=0).dataset(0)
    by_row = pd.Series(y).groupby(X[:, 0])
    assert stats.chisquare(by_row.size()).pvalue > 0.001
    assert_allclose(by_row.std(), [1, 2, 3, 4], rtol=0.03)
    assert_allclose(mca.Truth.plasmode(FRAME, COEF, snr=4).sigma, MEAN.std(ddof=0) / 2)


def test_noise_may_be_a_function_of_drawn_rows():
    truth = mca.Truth.gaussian(4000, [1, 0], sigma=lambda X: jnp.exp(X[:, 0] / 2))
    simulation = mca.simulate(truth, n_replicates=40, seed=0)
    X, y = simulation.dataset(0)
    assert_allclose(np.std((y - X[:, 0]) / np.exp(X[:, 0] / 2)), 1, rtol=0.04)
    table = plain.table(simulation)
    assert table.mcse["noise"] > 0
    plain.assert_within_mcse(table.loc["noise"], np.exp(0.5))
    plain.assert_within_mcse(table.loc["out_of_sample"], np.exp(0.5) * (1 + 4 / 4000))
    assert table.mcse["variance"] < 1e-3
    assert_allclose(table.estimate[["bias2", "variance", "noise"]].sum(), table.estimate["out_of_sample"])
    slope = simulation.coefficients().iloc[1]
    assert_allclose(slope.model_se, (np.exp(0.5) / 4000) ** 0.5, rtol=0.02)


def test_a_function_of_a_fixed_x_gives_each_rows_sigma():
    assert_allclose(mca.Truth(FRAME, MEAN, sigma=spread).sigma, spread(FRAME))


@pytest.mark.parametrize(
    ("noise", "law"),
    [("gumbel", stats.gumbel_r()), ("exponential", stats.expon()), ("lognormal", stats.lognorm(1))],
)
def test_skewed_noises(noise, law, backend):
    truth = mca.Truth(np.arange(20_000.0)[:, None], 0.0, noise=noise)
    _, y = mca.simulate(truth, n_replicates=1, seed=0).dataset(0)
    assert stats.kstest(law.mean() + law.std() * y, law.cdf).pvalue > 0.001


@pytest.mark.parametrize("intercept", [True, False])
def test_binary_columns_have_exact_errors(intercept, backend):
    def truth(n):
        return mca.Truth.gaussian(n, [1, -2, 0.5], rho=0.7, binary={"x1": 0.2, 1: 0.6}, intercept=1)

    X, _ = mca.simulate(truth(400_000), n_replicates=1, seed=0).dataset(0)
    assert set(X[:, :2].ravel()) == {0, 1}
    assert_allclose(X.mean(0), [0.2, 0.6, 0], atol=0.005)
    simulation = mca.simulate(
        truth(40), mca.OLS([0, 2]), intercept=intercept, n_replicates=2, keep=True, seed=0
    )
    errors = (
        mca.fit(*simulation.dataset(1), mca.OLS([0, 2]), intercept=intercept).predict(X)
        - (1 + X @ [1, -2, 0.5])
    ) ** 2
    assert abs(simulation.replicates.out_of_sample[1] - 1 - errors.mean()) < 4 * stats.sem(errors)


def test_the_covariance_of_two_binary_columns():
    truth = mca.Truth.gaussian(9, [1, 1], rho=0.95, binary={"x1": 0.1, "x2": 0.7})
    both = stats.multivariate_normal(cov=[[1, 0.95], [0.95, 1]]).cdf(stats.norm.ppf([0.1, 0.7]))
    assert_allclose(truth.null_error - 1, 0.09 + 0.21 + 2 * (both - 0.07), rtol=1e-5)


def true_auc(risks):
    return roc_auc_score(
        np.repeat([1, 0], len(risks)), np.tile(risks, 2), sample_weight=np.append(risks, 1 - risks)
    )


def test_prevalence_and_auc_are_solved_for():
    options = {"family": "binomial", "prevalence": 0.2, "auc": 0.85}
    coef = mca.Truth.gaussian(50, [3, 4], **options).coef
    risks = special.expit(
        coef.iloc[0] + np.hypot(*coef[1:]) * stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000)
    )
    assert_allclose([risks.mean(), true_auc(risks), coef.x2 / coef.x1], [0.2, 0.85, 4 / 3], rtol=1e-5)
    risks = mca.Truth.linear(FRAME, [1, 0, 0, 2], **options).fixed_mean()
    assert_allclose([risks.mean(), true_auc(risks)], [0.2, 0.85], rtol=1e-9)
    assert_allclose(
        mca.Truth.plasmode(FRAME, COEF, family="binomial", prevalence=0.3).coef[1:], [1, 0, 0, -2]
    )
    truth = mca.Truth.gaussian(200_000, [1, 1], binary={"x1": 0.3}, **options)
    risks = special.expit(
        plain.predict(truth.coef.to_numpy(), mca.simulate(truth, n_replicates=1).dataset(0)[0])
    )
    assert_allclose([risks.mean(), true_auc(risks)], [0.2, 0.85], atol=0.004)


def test_quadrature_gives_the_errors_on_unlimited_normal_rows(backend):
    truth = mca.Truth.gaussian(60, [1.5, -1], rho=0.3, intercept=-1, family="binomial")
    metrics = ["auc", "brier", "log_loss", "calibration_slope"]
    with routes.taking("quadrature"):
        simulation = mca.simulate(
            truth, mca.Ridge([1, 9], select=None), metrics=metrics, n_replicates=2, keep=True, seed=0
        )
    rows = stats.qmc.MultivariateNormalQMC([0, 0], [[1, 0.3], [0.3, 1]], seed=0).random(1 << 16)
    risks = special.expit(rows @ [1.5, -1] - 1)
    linear = plain.predict(
        simulation.coefs.query("replicate == 1 and step == 1").iloc[0, 2:5].to_numpy(float), rows
    )
    y, w, linear = np.repeat([1, 0], len(risks)), np.append(risks, 1 - risks), np.tile(linear, 2)
    expected = [
        roc_auc_score(y, linear, sample_weight=w),
        np.average((y - special.expit(linear)) ** 2, weights=w),
        np.average(np.logaddexp(0, linear) - y * linear, weights=w),
        mca.fit(linear[:, None], y, family="binomial", weights=w).coef.iloc[1],
    ]
    assert_allclose(
        simulation.replicates.query("replicate == 1 and step == 1").out_of_sample, expected, rtol=3e-4
    )


def _uniform(key, n):
    return jax.random.uniform(key, (n, 2))


@pytest.mark.parametrize(
    ("truth", "formula", "expected"),
    [
        (lambda: mca.Truth(FRAME, 1 + FRAME.a**2), "a + I(a**2) + g", [1, 0, 1, 0, 0]),
        (lambda: mca.Truth.plasmode(FRAME, COEF, 60), "y ~ a * g", [0, 1, 0, -2, 0, 0]),
        (lambda: mca.Truth.plasmode(FRAME, COEF, 60), "~ a + I(b**2) - 1", [1, np.nan]),
        (lambda: mca.Truth.gaussian(40, [1, 2, 0], intercept=3), "I(2 * x1) + x2 + x1:x3", [3, 0.5, 2, 0]),
        (lambda: mca.Truth.gaussian(40, [1, 2], rho=0.5), "x1", [0, 1]),
        (lambda: mca.Truth.random(40, _uniform, lambda X: X[:, 0] * X[:, 1]), "x1 * x2", [0, 0, 0, 1]),
    ],
)
def test_the_analysts_formula(truth, formula, expected):
    simulation = mca.simulate(truth(), formula=formula, n_replicates=3, keep=True, seed=0)
    assert_allclose(simulation.coefficients().truth, expected, rtol=1e-9)
    X, y = simulation.dataset(2)
    assert_allclose(y, mca.simulate(truth(), n_replicates=3, seed=0).dataset(2)[1])
    fit = mca.fit(f"y ~ {formula.split('~')[-1]}", X.assign(y=y))
    assert_allclose(simulation.coefs.iloc[2][fit.coef.index].astype(float), fit.coef, atol=1e-10)
    assert_allclose(simulation.replicates.train[2], fit.rss / len(y))


def test_a_formulas_errors_are_on_new_rows_of_the_truth(backend):
    simulation = mca.simulate(
        mca.Truth.gaussian(50, [1, 2]), formula="x1 + I(x1**2)", n_replicates=1, keep=True, seed=0
    )
    a, b, c = simulation.coefs.iloc[0, 2:]
    expected = 1 + 4 + (b - 1) ** 2 + (a + c) ** 2 + 2 * c**2
    assert_allclose(simulation.replicates.out_of_sample[0], expected, rtol=0.015)


BINARY = {"family": "binomial"}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mca.Truth.plasmode(FRAME), "either coef or mean"),
        (lambda: mca.Truth.plasmode(FRAME, {"g": 1}), "A name in coef: 'g' is unknown"),
        (lambda: mca.Truth.plasmode(FRAME, mean=MEAN, intercept=1), "no effect beside mean"),
        (lambda: mca.Truth.plasmode(FRAME, COEF, 10, sigma=np.ones(10)), "sigma"),
        (lambda: mca.Truth.plasmode(FRAME, COEF, sigma=lambda X: X.a), "sigma"),
        (lambda: mca.Truth.plasmode(FRAME, COEF, sigma=spread, snr=1), "both given"),
        (lambda: mca.simulate(mca.Truth.plasmode(FRAME, COEF), n_population=99), "plasmode"),
        (lambda: mca.Truth.gaussian(9, [1], sigma=lambda X: X[:, 0]), "positive number"),
        (lambda: mca.Truth.gaussian(9, [1], sigma=lambda X: X.sum()), "one value for each"),
        (lambda: mca.Truth.gaussian(9, [1], sigma=lambda X: X[:, 0], **BINARY), "no effect"),
        (lambda: mca.Truth.gaussian(9, [1], binary={"x2": 0.5}), "binary: 'x2' is unknown"),
        (lambda: mca.Truth.gaussian(9, [1], binary={"x1": 1}), "binary"),
        (lambda: mca.Truth.gaussian(9, [1], auc=0.8), "binomial"),
        (lambda: mca.Truth.gaussian(9, [1], intercept=1, prevalence=0.1, **BINARY), "both given"),
        (lambda: mca.Truth.gaussian(9, [0], auc=0.8, **BINARY), "same risk"),
        (
            lambda: mca.Truth.gaussian(9, [1], binary={0: 0.5}, prevalence=0.1, auc=0.9, **BINARY),
            "cannot be reached",
        ),
        (lambda: mca.simulate(mca.Truth.gaussian(9, [1]), formula="log(x1)"), "formula"),
        (lambda: mca.simulate(mca.Truth.gaussian(9, [1]), formula="x7"), "x7"),
        (lambda: mca.simulate(mca.Truth.gaussian(9, [1]), formula="log(y) ~ x1"), "changes the response"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_logistic_replicates_of_drawn_rows_are_one_kernel():
    truth = mca.Truth.gaussian(25, [2, -1], family="binomial")
    with mca.options(compile_above=0), routes.compiled_kernels() as calls:
        found = mca.simulate(truth, n_replicates=100, seed=0)
    expected = mca.simulate(truth, n_replicates=100, seed=0)
    assert calls["whole_batch"] and found.n_separated == expected.n_separated > 0
    assert_allclose(found.to_frame().estimate, expected.to_frame().estimate, rtol=1e-7)
    assert_allclose(found.coefficients().iloc[:, 2:], expected.coefficients().iloc[:, 2:], rtol=1e-7)


def test_a_tall_truths_population_does_not_grow_with_its_rows(uncompiled, monkeypatch):
    """With so many rows the fit is all but the truth, whose mean squared error is its mean count."""
    truth = mca.Truth.gaussian(60_000, [0.3], family="poisson")
    sampled, joined = [], Population.joined
    monkeypatch.setattr(Population, "joined", lambda *given: sampled.append(given[1]) or joined(*given))
    found = mca.simulate(truth, metrics="mse", n_replicates=2, seed=0)
    assert sampled == [200_000]
    row = found.to_frame().set_index("quantity").loc["out_of_sample"]
    assert row["estimate"] == pytest.approx(np.exp(0.3**2 / 2), abs=4 * row["mcse"])
