import json
import pickle

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

import mcassess as mca
from mcassess._procedures.penalised import lasso, lasso_path

from . import plain

pytestmark = pytest.mark.filterwarnings("ignore:One draw")


def penalised(model, standardize=True, relax=0.0):
    def fitter(X, y, w):
        w = np.ones(len(y)) if w is None else w
        centred = X - np.average(X, 0, w)
        scale = np.sqrt(np.average(centred**2, 0, w)) if standardize else np.ones(X.shape[1])
        scale = np.where(np.ptp(X, 0) > 0, scale, np.inf)
        model.fit(X / scale, y, sample_weight=w)
        coef = np.append(model.intercept_, model.coef_ / scale)
        return (1 - relax) * coef + relax * plain.subset_fit(X, y, np.flatnonzero(coef[1:]), w)[0]

    return fitter


def sk_lasso(alpha):
    return linear_model.Lasso(alpha, tol=1e-14, max_iter=10**6)


def stepwise(backward, select):
    return lambda X, y, w: plain.subset_fit(X, y, plain.stepwise(X, y, backward, select, w), w)[0]


def weighted_ridge(X, y, w):
    A = jnp.column_stack([jnp.ones(len(y)), X])
    return {"coef": jnp.linalg.solve(A.T * w @ A + jnp.diag(jnp.arange(A.shape[1]) > 0), A.T * w @ y)}


CUSTOM = mca.Custom(weighted_ridge, lambda params, X: params["coef"][0] + X @ params["coef"][1:])
PAIRS = [
    (mca.OLS([0, "x4"]), lambda X, y, w: plain.subset_fit(X, y, [0, 3], w)[0]),
    (mca.BestSubset("cp"), lambda X, y, w: plain.choose(X, y, plain.subsets(5), "cp", w)),
    (
        mca.BestSubset(2, include="x3"),
        lambda X, y, w: plain.choose(X, y, plain.subsets(5, [2], max_size=2)[1:], "rss", w),
    ),
    (mca.Nested("aicc"), lambda X, y, w: plain.choose(X, y, [range(j) for j in range(6)], "aicc", w)),
    (mca.Forward("bic"), stepwise(False, "bic")),
    (mca.Forward(3), stepwise(False, 3)),
    (mca.Backward("aic"), stepwise(True, "aic")),
    (mca.Backward("f"), stepwise(True, "f")),
    (mca.Ridge(3.0), penalised(linear_model.Ridge(3.0))),
    (mca.Ridge(3.0, standardize=False), penalised(linear_model.Ridge(3.0), False)),
    (mca.Lasso(0.1), penalised(sk_lasso(0.1))),
    (mca.Lasso(0.05, standardize=False, relax=0.5), penalised(sk_lasso(0.05), False, 0.5)),
]


@pytest.mark.parametrize(("procedure", "fitter"), PAIRS, ids=[repr(pair[0]) for pair in PAIRS])
def test_every_method_equals_a_plain_loop(procedure, fitter, backend):
    assert_equals_a_plain_loop(procedure, fitter)


def test_every_method_of_a_custom_model_equals_a_plain_loop():
    assert_equals_a_plain_loop(CUSTOM, penalised(linear_model.Ridge(1.0), False))


def assert_equals_a_plain_loop(procedure, fitter):
    X, y = plain.data(24, 5)
    X[:, 3], X[:, 4] = 100 + 5 * X[:, 3], np.isin(range(24), [3, 9])
    w, folds = np.linspace(0.5, 2, 24), np.arange(24) % 3
    resamples = np.random.default_rng(0).integers(0, 24, (25, 24))
    expected = plain.estimates(fitter, X, y, resamples, folds, w)
    with mca.options(block_size=20):
        found = mca.assess(
            X, y, procedure, methods=list(expected), resamples=resamples, folds=folds, weights=w
        )
    assert_allclose(found.to_frame().estimate, list(expected.values()), rtol=1e-8)
    fit = pickle.loads(pickle.dumps(mca.fit(X, y, procedure, weights=w)))
    assert_allclose([fit.fitted, fit.predict(X)], [plain.predict(fitter(X, y, w), X)] * 2, rtol=1e-8)


def test_penalties_on_dependent_columns_and_without_an_intercept():
    X, y = plain.data()
    X[:, 4] = X[:, 0]
    for ours, theirs in ((mca.Lasso, sk_lasso(0.05)), (mca.Ridge, linear_model.Ridge(0.05))):
        fit = mca.fit(X, y, ours(0.05, standardize=False), intercept=False)
        assert_allclose(fit.fitted, theirs.set_params(fit_intercept=False).fit(X, y).predict(X), atol=1e-8)
    assert_allclose(mca.fit(X, y, mca.Ridge(0)).fitted, mca.fit(X, y).fitted, atol=1e-10)
    assert mca.fit(X, y, mca.Lasso(n_alphas=5, select=None))[0].selected == ()


@pytest.mark.parametrize("select", ["cv", "cv1se"])
def test_inner_cross_validation_keeps_copies_together(select, backend):
    X, y = plain.data(30, 6, signals=4)
    folds, alphas = np.arange(30) % 5, [0.01, 0.4, 0.1, 0.2]
    resamples = np.random.default_rng(0).integers(0, 30, (8, 30))
    nested = [lambda X, y, w, j=j: plain.subset_fit(X, y, range(j))[0] for j in range(7)]
    shrunk = [penalised(sk_lasso(alpha)) for alpha in sorted(alphas, reverse=True)]

    def tuned(fitters, rows, labels):
        def errors(fitter, label):
            train, test = rows[labels[rows] != label], rows[labels[rows] == label]
            return (y[test] - plain.predict(fitter(X[train], y[train], None), X[test])) ** 2

        losses = [[errors(fitter, label) for label in set(labels[rows])] for fitter in fitters]
        pooled = np.array([np.concatenate(each).mean() for each in losses])
        means = [fold.mean() for fold in losses[pooled.argmin()]]
        margin = np.std(means, ddof=1) / np.sqrt(len(means)) * (select == "cv1se")
        return fitters[np.argmax(pooled <= pooled.min() + margin)](X[rows], y[rows], None)

    cases = [
        (mca.Lasso(alphas, select=select, folds=folds), shrunk, folds),
        (mca.Nested(select, folds=30), nested, np.arange(30)),
    ]
    for procedure, fitters, labels in cases:
        found = mca.stability(X, y, procedure, resamples=resamples)
        assert_allclose(found.coefs, [tuned(fitters, rows, labels) for rows in resamples], atol=1e-8)


@pytest.mark.parametrize("procedure", [mca.BestSubset, mca.Forward, mca.Backward, mca.Nested])
def test_a_path_equals_its_sizes_one_by_one(procedure):
    X, y = plain.data(30, 5)
    options = {"methods": ["kfold", "boot632plus", "covariance"], "n_resamples": 30, "seed": 0}
    path = mca.assess(X, y, procedure(None, include="x2", max_size=4), **options).to_frame()
    assert sorted(set(path.step)) == [1, 2, 3, 4]
    for size, rows in path.groupby("step"):
        assert_allclose(
            rows.iloc[:, :2], mca.assess(X, y, procedure(size, include="x2"), **options).to_frame()
        )


def test_without_residual_degrees_of_freedom():
    X, y = plain.data(10, 14)
    assert mca.fit(X, y, mca.Forward("aic", max_size=7)).rank == 8
    assert len(mca.fit(X, y, mca.Forward("cp"), sigma2=1).selected) < 8
    with pytest.raises(ValueError, match="sigma2"):
        mca.fit(X, y, mca.Forward("cp"))
    with pytest.raises(ValueError, match="Forward"):
        mca.fit(X, y, mca.Backward())


def test_body_fat(public, backend):
    expected, frame = (
        json.loads((public / "bodyfat_stability.json").read_text()),
        pd.read_csv(public / "bodyfat.csv"),
    )
    resamples = np.loadtxt(public / "bodyfat_resamples.csv", int, delimiter=",")
    found = mca.stability(
        frame[expected["candidates"]],
        frame.siri,
        mca.Backward("aic", include=expected["include"]),
        resamples=resamples,
    )
    assert (100 * found.inclusion).round(1).to_dict() == expected["inclusion_percent"]
    assert_allclose(
        found.selected.coef[found.selected.coef != 0],
        list(expected["selected_model_coefficients"].values()),
        rtol=1e-10,
    )
    assert list(found.models.terms[0]) == expected["top_model"]
    assert 100 * found.models.frequency[:20].sum() == pytest.approx(expected["top20_cumulative_percent"])


def test_stability_summaries():
    X, y = plain.data()
    found = mca.stability(X, y, n_resamples=50, fraction=0.5, seed=0)
    table, x3 = found.to_frame().loc["x3"], found.coefs["x3"]
    assert table.inclusion == (x3 != 0).mean() == found.inclusion["x3"]
    assert table.conditional_bias == pytest.approx(x3[x3 != 0].mean() / table.full - 1)
    assert table.rmsd_ratio == pytest.approx(np.sqrt(((x3 - table.full) ** 2).mean()) / table.full_se)
    halves = mca.stability(
        np.eye(40), np.ones(40), mca.OLS(), n_resamples=5, fraction=0.5, intercept=False
    ).coefs
    assert (halves.round(9).sum(axis=1) == 20).all()


def test_failed_fits_are_counted_and_left_out():
    X, y = plain.data(20, 1)
    fragile = mca.Custom(lambda X, y, w: jnp.where(w[0] > 1, jnp.nan, w @ y / w.sum()), lambda mean, X: mean)
    with pytest.warns(UserWarning, match="NaN"):
        found = mca.assess(X, y, fragile, methods=["oob", "loo_boot"], n_resamples=40, seed=0)
    good = [rows for i in range(40) if ((rows := found.resample(i)) == 0).sum() <= 1]
    expected = plain.estimates(lambda X, y, w: np.array([y.mean(), 0]), X, y, good, np.arange(20) % 2)
    assert found.n_failed == 40 - len(good) > 0 and not found["oob"].reliable
    assert_allclose(found.to_frame().estimate, [expected["oob"], expected["loo_boot"]])


def test_a_lasso_that_does_not_converge_is_reported(monkeypatch):
    monkeypatch.setattr(lasso, "most_knots", lambda p: 4)
    monkeypatch.setattr(lasso_path, "most_knots", lambda p: 4)
    with pytest.warns(UserWarning, match="converge"):
        assert mca.stability(*plain.data(), mca.Lasso(0.1), n_resamples=30, seed=0).n_failed > 0


def test_a_custom_fit_that_ignores_its_weights_is_refused():
    with pytest.raises(ValueError, match="leak"):
        mca.assess(*plain.data(), mca.Custom(lambda X, y, w: y.mean(), lambda mean, X: mean))


@pytest.mark.parametrize(("n", "p"), [(60, 17), (90, 55)])
def test_wide_models_equal_a_plain_loop(n, p, backend):
    X, y = plain.data(n, p)
    X[:, 2] = np.arange(n) < 2
    resamples, folds = np.random.default_rng(0).integers(0, n, (12, n)), np.arange(n) % 3
    nested = [range(j) for j in range(5)]
    pairs = [
        (mca.OLS(), lambda X, y, w: plain.lm(X, y)[0]),
        (mca.Nested("bic", max_size=4), lambda X, y, w: plain.choose(X, y, nested, "bic")),
    ]
    for procedure, fitter in pairs:
        errors = [np.delete(y - plain.predict(fitter(X[r], y[r], None), X), r) for r in resamples]
        found = mca.assess(X, y, procedure, methods="oob", resamples=resamples, folds=folds)
        assert_allclose(found["oob"].draws, [np.mean(e**2) for e in errors], rtol=1e-6)


def test_a_custom_fit_that_calls_lapack_on_several_threads():
    X, y = plain.data(300, 120)
    with mca.options(threads=8, block_size=20):
        found = mca.oob(X, y, CUSTOM, n_resamples=160, seed=0)
    assert found.value == pytest.approx(
        mca.oob(X, y, mca.Ridge(1.0, standardize=False), n_resamples=160, seed=0).value
    )
