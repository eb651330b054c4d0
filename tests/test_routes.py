"""The fused kernels and the other second routes give what plain loops do. Searches have their own file."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mcassess as mca
from mcassess._linear import sweep
from mcassess._simulation.sources import normal

from . import plain, routes
from .test_procedures import penalised, sk_lasso

X, Y = plain.data(36, 4)
X[:, 3] = np.arange(36) < 2  # which some resamples lose
LOSSES = {"squared": lambda y, f: (y - f) ** 2, "absolute": lambda y, f: abs(y - f)}


@pytest.mark.filterwarnings("ignore:One draw")
@pytest.mark.parametrize("route", ["general bootstrap", "fused bootstrap"])
@pytest.mark.parametrize(
    ("loss", "groups", "columns"),
    [("squared", None, [0, 1, 2, 3]), ("absolute", np.arange(36) // 3, [1, 3])],
    ids=["rows", "groups, absolute loss and some terms"],
)
@pytest.mark.parametrize("weights", [None, np.linspace(0.5, 3, 36)], ids=["unweighted", "weighted"])
def test_the_bootstrap_equals_a_plain_loop(route, loss, groups, columns, weights):
    options = {"loss": loss, "groups": groups, "weights": weights, "n_resamples": 40, "seed": 0}
    with routes.taking(route):
        found = mca.assess(X, Y, mca.OLS(columns), methods=["oob", "boot_optimism"], **options)
    resamples = [found.resample(index) for index in range(40)]

    def fitter(X, y, w):
        return plain.subset_fit(X, y, columns, w)[0]

    expected = plain.estimates(fitter, X, Y, resamples, np.arange(36) % 2, weights, LOSSES[loss])
    assert_allclose(found.to_frame().estimate, [expected["oob"], expected["boot_optimism"]], rtol=1e-9)
    assert found.n_rank_deficient == sum(rows.min() >= 2 for rows in resamples) > 0


@pytest.mark.parametrize("route", ["general replicates", "fused replicates"])
def test_replicates_of_several_fixed_models_equal_a_plain_loop(route, backend):
    mean = np.sin(X[:, 0])
    sigma = np.linspace(0.5, 2, 36)
    models = {"one": [0], "two": [1, 3]}
    procedures = {name: mca.OLS(columns) for name, columns in models.items()}
    with routes.taking(route):
        found = mca.simulate(
            mca.Truth(X, mean, sigma),
            procedures,
            methods=["cp", "gcv", "loocv"],
            n_replicates=9,
            keep=True,
            seed=0,
        )
    for row in found.replicates.itertuples():
        y = found.dataset(row.replicate)[1]
        columns = models[row.procedure]
        coef, rss, k = plain.subset_fit(X, y, columns)
        fitted = plain.predict(coef, X)
        s2 = plain.subset_fit(X, y, range(4))[1] / 31
        left_out = [
            y[i] - plain.predict(plain.subset_fit(np.delete(X, i, 0), np.delete(y, i), columns)[0], X[i])
            for i in range(36)
        ]
        assert_allclose(
            [row.train, row.cp, row.gcv, row.loocv, row.in_sample, row.df],
            [
                rss / 36,
                plain.criterion("cp", rss, k, 36, s2),
                plain.criterion("gcv", rss, k, 36),
                np.mean(np.square(left_out)),
                np.mean((fitted - mean) ** 2 + sigma**2),
                ((fitted - mean) * (y - mean) / sigma**2).sum(),
            ],
            rtol=1e-9,
        )


@pytest.mark.parametrize("route", ["steps on moments", "steps on factors"])
def test_stepwise_search_equals_a_plain_loop(route):
    @given(st.integers(0, 10**6), st.booleans(), st.sampled_from(["aic", "bic", "f", 1, 4]), st.booleans())
    def check(seed, backward, select, dependent):
        frame = plain.with_factors(40, seed)
        if dependent:
            frame["d"] = frame.a
        X = pd.get_dummies(frame.drop(columns="y"), drop_first=True).to_numpy(float)
        chosen = plain.stepwise(X, frame.y.to_numpy(), backward, select, owner=[0, 1, 2, 3, 4, 4, 5, 5, 5])
        fit = mca.fit(frame, "y", (mca.Backward if backward else mca.Forward)(select))
        assert fit.selected == tuple(frame.columns[chosen])
        assert fit.steps.rss.iloc[-1] == pytest.approx(fit.rss)

    with routes.taking(route, at_least=20):
        check()


@pytest.mark.parametrize("route", [name for name in routes.ROUTES if name.startswith("lasso")])
def test_the_lasso_equals_scikit_learns(route):
    @given(
        st.integers(0, 10**6), st.sampled_from([(30, 8), (12, 25)]), st.sampled_from([0, 0.9]), st.booleans()
    )
    def check(seed, shape, rho, standardize):
        X, y = plain.data(*shape, seed, rho)
        w = np.random.default_rng(seed).uniform(0.5, 2, len(y))
        alphas = [0.03, 5.0, 0.3]
        path = mca.fit(
            X, y, mca.Lasso(alphas, select=None, standardize=standardize, relax=[0, 0.5]), weights=w
        )
        fitters = [penalised(sk_lasso(alpha), standardize, relax) for alpha in alphas for relax in (0, 0.5)]
        assert_allclose(path.coef, [fitter(X, y, w) for fitter in fitters], atol=1e-7)
        assert_allclose([fit.leverage.sum() for fit in path], [fit.rank for fit in path])

    with routes.taking(route, at_least=20):
        check()


@pytest.mark.parametrize("route", [name for name in routes.ROUTES if name.startswith("solve")])
def test_each_solver_equals_a_plain_loop(route):
    resamples = np.random.default_rng(0).integers(0, 36, (30, 36))
    expected = plain.estimates(lambda *data: plain.lm(*data)[0], X, Y, resamples, np.arange(36) % 2)
    with routes.taking(route):
        found = mca.oob(X, Y, resamples=resamples)
    assert found.value == pytest.approx(expected["oob"], rel=1e-9)


def test_a_stacks_moments_give_each_data_sets_own_winners():
    sets = [plain.data(40, 5, seed) for seed in range(3)]
    with routes.taking("a stack's moments"):
        found = mca.best_subsets(*map(np.stack, zip(*sets, strict=True))).curve()
    for curve, (X, y) in zip(found.to_numpy(), sets, strict=True):
        by_size = [[columns for columns in plain.subsets(5) if len(columns) == size] for size in range(6)]
        assert_allclose(curve, [min(plain.subset_fit(X, y, one)[1] for one in size) for size in by_size])


def test_a_sweep_by_lapack_gives_the_inverse_the_slopes_and_the_rss():
    X, y = plain.data(60, 20)
    Z = np.column_stack([X, y])
    with routes.taking("sweep by LAPACK"):
        swept, _ = sweep.sweep_range(np, (Z.T @ Z)[..., None], 0, 20)
    slopes, rss, *_ = np.linalg.lstsq(X, y)
    assert_allclose(swept[:-1, :-1, 0], -np.linalg.inv(X.T @ X), atol=1e-12)
    assert_allclose(swept[-1, :, 0], [*slopes, *rss])


def test_uncorrelated_rows_need_no_product(backend, monkeypatch):
    truth = mca.Truth.gaussian(60, np.ones(50))
    found = mca.simulate(truth, n_replicates=2, seed=0)
    monkeypatch.setattr(normal, "_WORTH_A_BRANCH", np.inf)
    with mca.options(compile_above=np.inf):
        expected = mca.simulate(truth, n_replicates=2, seed=0)
    assert_allclose(found.to_frame().estimate, expected.to_frame().estimate, rtol=1e-9)
