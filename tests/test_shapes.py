"""Tall and wide inputs take routes of their own, which must give what the usual ones do."""

import itertools
import threading

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import linear_model
from threadpoolctl import threadpool_info, threadpool_limits

import mcassess as mca
from mcassess._engine import blas
from mcassess._engine.target import job
from mcassess._linear import solve, sweep
from mcassess._methods import nested_cv
from mcassess._search import exact
from mcassess._search.enumeration import last_terms

from . import plain, routes


def figures(result):
    return result.to_frame()[["estimate", "mcse"]]


@pytest.mark.parametrize("wild", [1, 1e7])
def test_wide_refits_equal_a_loop(wild):
    X, y = plain.data(330, 55)
    X[7, 3] *= wild
    X[:, 9] = np.arange(330) < 2
    rng = np.random.default_rng(0)
    resamples, folds, w = rng.integers(0, 330, (6, 330)), np.arange(330) // 110, rng.uniform(1, 3, 330)
    found = mca.assess(X, y, methods=["kfold", "oob"], resamples=resamples, folds=folds, weights=w)

    def loss(train, test):
        coef = np.linalg.lstsq((A * w[:, None] ** 0.5)[train], (y * w**0.5)[train])[0]
        return np.average((y - A @ coef)[test] ** 2, weights=w[test])

    A = np.column_stack([np.ones(330), X])
    kfold = np.average([loss(folds != k, folds == k) for k in range(3)], weights=np.bincount(folds, w))
    assert_allclose(found["kfold"].value, kfold, rtol=1e-7)
    assert_allclose(found["oob"].draws, [loss(r, ~np.isin(range(330), r)) for r in resamples], rtol=1e-7)


X, Y = plain.data(48, 4)
RARE, GROUPS = np.column_stack([X, np.arange(48) == 3]), np.arange(48) // 2
FOLD_JOBS = {
    "folds": lambda: mca.assess(
        RARE, Y, methods=["loocv", "kfold", "nested_cv"], folds=4, repeats=3, weights=1 + GROUPS % 3, seed=0
    ),
    "tuned in resamples": lambda: mca.assess(
        X,
        Y,
        mca.Lasso(n_alphas=6, select="cv1se", folds=3),
        methods="oob",
        groups=GROUPS,
        n_resamples=9,
        seed=0,
    ),
    "a path": lambda: mca.assess(X, Y, mca.Forward(None), methods="nested_cv", folds=3, repeats=2, seed=0),
    "drawn rows": lambda: mca.simulate(
        mca.Truth.gaussian(30, [1, 0, 1]), mca.Ridge(1.0), methods="kfold", n_replicates=7, seed=0
    ),
    "fixed rows": lambda: mca.simulate(mca.Truth(X, Y), methods="kfold", n_replicates=7, seed=0),
}


@pytest.mark.parametrize("name", FOLD_JOBS)
def test_sorting_rows_by_fold_changes_nothing(backend, name, monkeypatch):
    with mca.options(compile_above=np.inf):
        expected = figures(FOLD_JOBS[name]())
    monkeypatch.setattr(nested_cv, "_MOST_PREDICTIONS", 100)
    with routes.taking("sorted folds"), mca.options(block_size=40):
        assert_allclose(figures(FOLD_JOBS[name]()), expected, rtol=1e-9)


@pytest.mark.parametrize("route", [name for name in routes.ROUTES if name.startswith("moments")])
def test_each_way_to_form_moments_gives_the_same_replicates(backend, route):
    def simulate():
        truth = mca.Truth.gaussian(5001, np.ones(3), rho=0.5, intercept=2)
        return mca.simulate(truth, methods=["cp", "loocv", "oob"], n_resamples=3, n_replicates=3, seed=0)

    with mca.options(compile_above=np.inf):
        expected = figures(simulate())
    with routes.taking(route), mca.options(block_size=2):
        assert_allclose(figures(simulate()), expected, rtol=1e-8)


@pytest.mark.parametrize("rho", [0, 0.6])
def test_wide_replicates_are_fitted_to_their_own_data(backend, rho):
    with mca.options(block_size=2):
        found = mca.simulate(mca.Truth.gaussian(90, np.ones(50), rho), n_replicates=3, keep=True, seed=0)
    assert_allclose(found.coefs.filter(like="x").iloc[2], plain.lm(*found.dataset(2))[0][1:], rtol=1e-9)


@pytest.mark.parametrize(("n", "p"), [(40, 120), (150, 60)])
def test_wide_lasso_equals_scikit_learns_path(n, p):
    X, y = plain.data(n, p, rho=0.8, signals=9)
    alphas = np.geomspace(2, 0.002, 9)
    found = mca.fit(X, y, mca.Lasso(alphas, select=None, standardize=False)).coef.to_numpy()[:, 1:]
    knots, _, path = linear_model.lars_path(X - X.mean(0), y - y.mean(), method="lasso", max_iter=5000)
    assert ((path[:, :-1] != 0) & (abs(path[:, 1:]) < 1e-14)).any()  # some column leaves
    assert_allclose(found.T, [np.interp(alphas, knots[::-1], row[::-1]) for row in path], atol=1e-9)


@pytest.mark.parametrize(("n", "p", "alpha"), [(30, 4, 3.0), (90, 55, 3.0), (30, 55, 0.5), (9, 8, 1e-9)])
@pytest.mark.parametrize("compile_above", [0, np.inf])
def test_ridge_refits_equal_scikit_learns(compile_above, n, p, alpha):
    X, y = plain.data(n, p)
    resamples = np.random.default_rng(1).integers(0, n, (5, n))
    errors = []
    for rows in resamples:
        model = linear_model.Ridge(alpha, solver="svd").fit(X[rows], y[rows])
        errors.append(np.mean(np.delete(y - model.predict(X), rows) ** 2))
    with mca.options(compile_above=compile_above):
        found = mca.oob(X, y, mca.Ridge(alpha, standardize=False), resamples=resamples)
    assert_allclose(found.draws, errors, rtol=1e-7)


def test_a_large_custom_model_equals_least_squares():
    X, y = plain.data(3000, 20)
    custom = mca.Custom(lambda X, y, w: jnp.linalg.solve(X.T * w @ X, X.T * w @ y), lambda b, X: X @ b)
    found, expected = (mca.oob(X, y, p, intercept=False, n_resamples=5, seed=0) for p in (custom, None))
    assert_allclose(found.draws, expected.draws, rtol=1e-9)


@given(st.integers(1, 14), st.integers(1, 3), st.integers(1, 9))
def test_boxes_hold_each_choice_once(stop, count, side):
    boxes = last_terms._boxes(0, stop, count, side)
    choices = (c for spans in boxes for c in itertools.product(*(range(s.start, s.stop) for s in spans)))
    ascending = sorted(c for c in choices if all(a < b for a, b in itertools.pairwise(c)))
    assert ascending == list(itertools.combinations(range(stop), count))


@pytest.mark.parametrize("score", ["rss", "test_mse", "kfold"])
def test_few_of_many_terms(score, monkeypatch):
    monkeypatch.setattr(last_terms, "_BOX_VALUES", 4000)
    (X, y), folds = plain.data(200, 36), np.arange(100) % 3
    options = {"test": (X[100:], y[100:]), "folds": folds, "include": "x5", "max_size": 5, "by": score}
    frame = mca.all_subsets(X[:100], y[:100], **options).to_frame()
    assert frame.terms.is_unique and len(frame) == 1 + 35 + 595 + 6545 + 52360

    def errors(columns, train, test):
        return (y[test] - plain.predict(plain.subset_fit(X[train], y[train], columns)[0], X[test])) ** 2

    every = np.arange(100)
    for _, row in frame.sample(25, random_state=0).iterrows():
        columns = [int(name[1:]) - 1 for name in row.terms]
        expected = {
            "rss": errors(columns, every, every).sum(),
            "test_mse": errors(columns, every, every + 100).mean(),
            "kfold": sum(errors(columns, every[folds != k], every[folds == k]).sum() for k in range(3)) / 100,
        }
        assert_allclose(row[score], expected[score], rtol=1e-10)
    best = mca.all_subsets(X[:100], y[:100], n_best=2, **options).to_frame()
    assert list(best.terms) == list(frame.groupby("size").head(2).terms)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_search_split_at_its_dependencies_equals_enumeration():
    with routes.taking("parts", at_least=20):
        given(st.data())(assert_a_split_search_equals_enumeration)()


def assert_a_split_search_equals_enumeration(data):
    seed = data.draw(st.integers(0, 999))
    frame = plain.with_factors(40, seed)
    extras = {
        "twice": frame.b,
        "total": frame.a + 3 * frame.c,
        "constant": 7.0,
        "zero": 0.0,
        "level": frame.g == "v",
        "coarse": frame.h.isin(["j", "k"]).map({True: "p", False: "q"}),
        "late": 1e9 + 1024 * (frame.d > 0),
        "early": 1e9 - 1024 * (frame.d > 0),
    }
    for name in data.draw(st.lists(st.sampled_from(list(extras)), min_size=1, max_size=3, unique=True)):
        frame.insert(data.draw(st.integers(0, 6)), name, extras[name])
    options = {
        "include": data.draw(st.lists(st.sampled_from(list(frame)[:-1]), max_size=2, unique=True)),
        "max_size": data.draw(st.sampled_from([None, 2, 5])),
    }
    n_best, criterion = data.draw(st.sampled_from([1, 3])), data.draw(st.sampled_from(["aic", "bic"]))
    every = mca.all_subsets(frame, "y", **options)
    found = mca.best_subsets(frame, "y", n_best=n_best, **options).to_frame()
    chosen = mca.fit(frame, "y", mca.BestSubset(criterion, **options))
    expected = every.to_frame().groupby("size").head(n_best)
    assert list(found.terms) == list(expected.terms)
    assert_allclose(found[["rss", "aic"]], expected[["rss", "aic"]], rtol=1e-9)
    assert chosen.selected == every.best(criterion).selected


@pytest.mark.parametrize("problems", [1, 40])
def test_indefinite_moments_are_never_called_safe(backend, problems):
    """Two dependencies can round to this, whose inverse has nothing large on its diagonal."""
    M = np.eye(5)
    M[:4, :4] = np.kron(np.ones((2, 2)), np.eye(2))
    M[2, 3] = M[3, 2] = 1e-9
    M[2, 2] += 2**-52
    M = M[..., None].repeat(problems, 2)
    with job():
        assert not solve.solve(M, np.eye(4), np.zeros(4), np.zeros(1)).safe.any()
        condition = sweep.search_forms(M, np.zeros(5), np.arange(5), n_forced=1, invert=True)[3]
    assert not (np.asarray(condition) < 1e14).any()


def test_forced_columns_that_others_depend_on():
    frame = plain.with_factors(40, 1)
    frame = frame.assign(total=frame.a + 3 * frame.c, twice=frame.b)[["total", "twice", *frame]]
    with routes.taking("parts"):
        found = mca.best_subsets(frame, "y", include=["total", "twice"]).curve()
    assert_allclose(
        found[2], plain.subset_fit(frame[["total", "twice"]].to_numpy(), frame.y.to_numpy(), [0, 1])[1]
    )


def test_many_columns_with_dependencies_are_searched_on_moments(monkeypatch):
    X, y = plain.data(90, 26, signals=4)
    monkeypatch.delattr(exact.on_factors, "search")
    found = mca.best_subsets(np.column_stack([X, X[:, 1], np.ones(90)]), y).to_frame()
    expected = mca.best_subsets(X, y).to_frame()
    assert list(found.terms[:27]) == list(expected.terms)
    assert_allclose(found.rss, [*expected.rss, *[expected.rss[26]] * 2], rtol=1e-10)


def test_overlapping_calls_give_blas_its_threads_back():
    def threads():
        return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]

    entered = threading.Event()
    released = threading.Event()

    def hold():
        with blas.one_thread():
            entered.set()
            released.wait(10)

    with threadpool_limits(2, "blas"):
        with blas.one_thread():
            (other := threading.Thread(target=hold)).start()
            entered.wait(10)
            assert 1 in threads()
        released.set()
        other.join()
        assert set(threads()) == {2}
