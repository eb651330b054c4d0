import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mcassess as mca

from . import plain
from .plain import assert_within_mcse, table
from .test_procedures import CUSTOM

X = plain.data(20, 2)[0]
LINEAR = mca.Truth.linear(X, [1, -1], intercept=5, sigma=2)
GAUSSIAN = mca.Truth.gaussian(30, [1, 0, 1, 0], rho=0.5, intercept=2, snr=2)


def test_least_squares_agrees_with_theory(backend):
    found = table(mca.simulate(LINEAR, methods=["cp", "loocv"], n_replicates=60_000, seed=0))
    leverage = mca.fit(X, np.arange(20)).leverage
    theory = {"optimism": 1.2, "df": 3, "bias2": 0, "variance": 0.6, "noise": 4, "in_sample": 4.6, "cp": 4.6}
    for quantity, value in (theory | {"loocv": np.mean(4 / (1 - leverage))}).items():
        assert_within_mcse(found.loc[quantity], value)
    assert found.estimate[["bias2", "variance", "noise"]].sum() == pytest.approx(found.estimate["in_sample"])


EACH_TRUTH = pytest.mark.parametrize("truth", [LINEAR, GAUSSIAN], ids=["fixed", "drawn"])


@EACH_TRUTH
def test_each_replicate_equals_assess_on_its_data_set(truth, backend):
    procedures = {
        "ols": mca.OLS(),
        "one": mca.OLS("x1"),
        "best": mca.BestSubset("cp"),
        "ridge": mca.Ridge(2.0, standardize=False),
    }
    assert_a_replicate_equals_assess(truth, procedures)


@EACH_TRUTH
def test_so_does_each_replicate_of_a_custom_model(truth):
    assert_a_replicate_equals_assess(truth, {"own": CUSTOM})


def assert_a_replicate_equals_assess(truth, procedures):
    resamples = np.random.default_rng(0).integers(0, truth.n, (7, truth.n))
    options = {
        "methods": ["loocv", "kfold", "oob", "boot632plus", "boot_optimism"],
        "resamples": resamples,
        "folds": np.arange(truth.n) % 3,
    }
    found = pickle.loads(
        pickle.dumps(mca.simulate(truth, procedures, n_replicates=25, keep=True, seed=0, **options))
    )
    rows, coefs = (frame.set_index(["procedure", "replicate"]) for frame in (found.replicates, found.coefs))
    with mca.options(compile_above=np.inf):
        for name, procedure in procedures.items():
            expected = mca.assess(*found.dataset(22), procedure, **options).to_frame().estimate
            assert_allclose(rows.loc[name, 22][expected.index], expected, rtol=1e-9)
            assert_allclose(coefs.loc[name, 22], mca.fit(*found.dataset(22), procedure).coef, atol=1e-10)


def test_summaries_equal_those_of_the_replicates():
    mean, sigma = np.sin(X[:, 0]), np.linspace(0.5, 2, 20)
    found = mca.simulate(
        mca.Truth(X, mean, sigma), mca.Forward("aic"), methods="gcv", n_replicates=130, keep=True, seed=1
    )
    rows, summary = found.replicates, table(found)
    fitted = found.coefs[["Intercept"]].to_numpy() + found.coefs[["x1", "x2"]].to_numpy() @ X.T
    y = np.array([found.dataset(i)[1] for i in range(130)])
    assert_allclose(rows.in_sample, ((fitted - mean) ** 2 + sigma**2).mean(1))
    assert_allclose(rows.df, ((fitted - mean) * (y - mean) / sigma**2).sum(1))
    assert summary.estimate["variance"] == pytest.approx(fitted.var(0, ddof=1).mean())
    assert_allclose(summary.loc["gcv", ["estimate", "mcse"]].astype(float), [rows.gcv.mean(), rows.gcv.sem()])
    measures = found.estimators().set_index(["method", "target"]).loc["gcv"]
    gap = rows.gcv - rows.in_sample
    assert_allclose(
        measures.loc["in_sample", ["bias", "rmse", "correlation"]].astype(float),
        [gap.mean(), (gap**2).mean() ** 0.5, rows.gcv.corr(rows.in_sample)],
    )
    assert measures.rmse["mean_in_sample"] == pytest.approx(
        ((rows.gcv - rows.in_sample.mean()) ** 2).mean() ** 0.5
    )


def test_the_stated_mcse_is_the_spread_over_seeds():
    runs = [
        mca.simulate(GAUSSIAN, mca.Ridge(20.0), methods="cp", n_replicates=300, seed=s) for s in range(120)
    ]
    frames, measures = [table(run).drop("noise") for run in runs], [run.estimators().iloc[4] for run in runs]
    assert_allclose(
        np.sqrt(np.mean([f.mcse**2 for f in frames], 0)), np.std([f.estimate for f in frames], 0), rtol=0.25
    )
    for name in ("bias", "rmse", "correlation"):
        assert np.mean([m[f"{name}_mcse"] for m in measures]) == pytest.approx(
            np.std([m[name] for m in measures]), rel=0.25
        )


def test_out_of_sample_error_agrees_with_theory():
    n, p, coef = 30, 4, np.array([1.0, 0, 1, 0])
    drawn = mca.Truth.random(n, lambda key, n: 3 + jax.random.normal(key, (n, p)), lambda X: X @ coef)
    own = mca.Custom(
        lambda X, y, w: jnp.linalg.lstsq(jnp.column_stack([w, X * w[:, None]]), y * w)[0],
        lambda b, X: b[0] + X @ b[1:],
    )
    for truth in (mca.Truth.gaussian(n, coef, cov=np.eye(p) + 1), drawn):
        found = mca.simulate(truth, {"ols": mca.OLS(), "own": own}, n_replicates=4000, seed=0)
        for name in ("ols", "own"):
            rows = table(found, name)
            assert_within_mcse(rows.loc["out_of_sample"], (1 + 1 / n) * (n - 2) / (n - p - 2))
            assert rows.estimate[["bias2", "variance", "noise"]].sum() == pytest.approx(
                rows.estimate["out_of_sample"]
            )
    assert drawn.null_error == pytest.approx(3, rel=0.02)


def test_signal_to_noise():
    assert (GAUSSIAN.sigma**2, GAUSSIAN.null_error) == pytest.approx((1.25, 3.75))
    assert mca.Truth.linear(X, [1, 0], snr=4).sigma == pytest.approx(X[:, 0].std() / 2)
    rows = mca.simulate(mca.Truth.gaussian(40_000, [1, 0, 0], rho=0.6), n_replicates=1, seed=0).dataset(0)[0]
    assert_allclose(np.cov(rows.T)[0], [1, 0.6, 0.36], atol=0.03)


NOISES = [
    ("normal", stats.norm()),
    ("laplace", stats.laplace(scale=0.5**0.5)),
    ("t5", stats.t(5, scale=0.6**0.5)),
]


@pytest.mark.parametrize(("noise", "law"), NOISES)
def test_noise_families(noise, law, backend):
    assert_follows(noise, law)


def test_a_users_noise():
    assert_follows(lambda key, shape: jax.random.exponential(key, shape) - 1, stats.expon(-1))


def assert_follows(noise, law):
    y = mca.simulate(mca.Truth(np.arange(30_001), 0.0, noise=noise), n_replicates=1, seed=0).dataset(0)[1]
    assert stats.kstest(y, law.cdf).pvalue > 0.001
    found = mca.simulate(
        mca.Truth(X, 0.7, noise=noise),
        mca.OLS([]),
        intercept=False,
        loss="absolute",
        n_replicates=500,
        seed=0,
    )
    expected = law.expect(lambda e: abs(e + 0.7))
    assert_within_mcse(table(found).loc["train"], expected)
    assert table(found).estimate["in_sample"] == pytest.approx(expected, rel=0.01)


def test_what_selection_costs_on_pure_noise(uncompiled):
    truth = mca.Truth.gaussian(40, np.zeros(8))
    found = table(
        mca.simulate(
            truth,
            mca.BestSubset("cp"),
            methods=["cp", "kfold", "oob"],
            n_resamples=10,
            n_replicates=500,
            seed=0,
        )
    )
    assert found.estimate["cp"] < 1 - 2 * found.mcse["cp"]
    assert (found.estimate[["kfold", "oob", "out_of_sample"]] > 1.1).all()
    assert found.estimate["false_positives"] == found.estimate["model_size"]


def test_degrees_of_freedom_of_searches(uncompiled):
    truth = mca.Truth.linear(plain.data(40, 6)[0], [0.3, 0, 0, 0, 0, 0])
    found = mca.simulate(
        truth, {"best": mca.BestSubset(None), "lasso": mca.Lasso(0.12)}, n_replicates=6000, seed=0
    )
    df = table(found, "best").loc["df"].set_index("step")
    assert_within_mcse(df.loc[0], 1)
    assert_within_mcse(df.loc[6], 7)
    assert (df.estimate - 4 * df.mcse > df.index + 1)[1:5].all()
    assert_within_mcse(table(found, "lasso").loc["df"], table(found, "lasso").estimate["model_size"] + 1)


def test_the_covariance_penalty_counts_the_search():
    X, y = plain.data(40, 6, signals=0)
    full = mca.fit(X, y)
    truth = mca.Truth(X, full.fitted, (full.rss / 33) ** 0.5)
    expected = table(mca.simulate(truth, mca.Forward(2), n_replicates=8000, seed=0)).loc["df"]
    found = mca.optimism(X, y, mca.Forward(2), n_resamples=8000, seed=1)
    scale = 2 * truth.sigma**2 / 40
    assert abs(found.value - scale * expected.estimate) < 4 * np.hypot(found.mcse, scale * expected.mcse)


def test_tuning_on_a_validation_set():
    procedures = {"tuned": mca.Forward("validation"), "path": mca.Forward(None)}
    rows = mca.simulate(
        GAUSSIAN, procedures, n_validation=20_000, n_replicates=30, keep=True, seed=0
    ).replicates
    oracle = rows[rows.procedure == "path"].groupby("replicate").out_of_sample.min()
    assert_allclose(rows[rows.procedure == "tuned"].out_of_sample, oracle, rtol=0.005)


def test_nested_cv_covers_near_its_level(uncompiled):
    truth = mca.Truth.gaussian(100, np.ones(5))
    found = mca.simulate(truth, methods="nested_cv", folds=5, repeats=20, level=0.9, n_replicates=400, seed=0)
    assert (
        0.85
        < found.estimators().set_index(["method", "target"]).coverage["nested_cv", "out_of_sample"]
        < 0.95
    )


def test_errors_without_a_variance_are_warned_of():
    with pytest.warns(UserWarning, match="no finite variance"):
        mca.simulate(mca.Truth.gaussian(9, np.ones(5)), n_replicates=10)


def test_failed_replicates_are_counted_and_left_out():
    fragile = mca.Custom(lambda X, y, w: jnp.where(y[0] > 1, jnp.nan, w @ y / w.sum()), lambda mean, X: mean)
    with pytest.warns(UserWarning, match="NaN"):
        found = mca.simulate(mca.Truth(X, 0.0), fragile, n_replicates=200, keep=True, seed=0)
    assert found.n_failed == found.replicates.train.isna().sum() > 10
    assert table(found).estimate["in_sample"] == pytest.approx(found.replicates.in_sample.mean())
