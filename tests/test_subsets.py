import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mcassess as mca
from mcassess._engine.target import job
from mcassess._input.prepare import prepare
from mcassess._linear.factor import own_factor
from mcassess._search.enumeration.driver import Enumeration
from mcassess._search.enumeration.scorers import Scorers
from mcassess._search.space import Space

from . import plain, routes


@pytest.mark.parametrize(
    "options", [{"by": "test_mse"}, {"by": "bic", "max_size": 7, "include": "x3"}, {"by": "kfold"}]
)
def test_compiled_enumeration_equals_numpys(options):
    X, y = plain.data(120, 18, signals=4)
    options = {"test": (X[80:], y[80:]), "scores": "kfold", "folds": 4, "seed": 0, **options}
    with mca.options(compile_above=np.inf):
        expected = mca.all_subsets(X[:80], y[:80], **options)
    top = expected.to_frame().groupby("size").head(3)
    with routes.taking("compiled leaves"):
        every, best = (mca.all_subsets(X[:80], y[:80], n_best=n_best, **options) for n_best in (None, 3))
    assert len(every) == len(expected)
    for found in (every.to_frame().groupby("size").head(3), best.to_frame()):
        assert list(found.terms) == list(top.terms)
        assert_allclose(found.iloc[:, 1:], top.iloc[:, 1:], rtol=1e-9)


@pytest.mark.parametrize("rho", [0.35, 0.95])
def test_a_stack_equals_enumeration(backend, rho):
    X, y = map(
        np.stack, zip(*(plain.data(50, 14, seed, rho, 3 * (seed % 2)) for seed in range(40)), strict=True)
    )
    X[3, :, 5], X[4, 7, 2] = X[3, :, 1], np.nan
    with pytest.warns(UserWarning, match="Dropped"):
        found = pickle.loads(pickle.dumps(mca.best_subsets(X, y, n_best=2)))
    frame = found.to_frame()
    for i in range(0, 40, 1):
        rows = ~np.isnan(X[i]).any(1)
        with mca.options(compile_above=np.inf):
            expected = mca.all_subsets(X[i, rows], y[i, rows], n_best=2)
        assert list(frame[frame.dataset == i].terms) == list(expected.to_frame().terms)
        assert_allclose(found.curve("cp").loc[i], expected.curve("cp"), rtol=1e-9)
        assert found.best("aic", i).selected == expected.best("aic").selected


def hard_cases():
    rng, x = np.random.default_rng(0), np.linspace(-9, -3, 40)
    X = rng.normal(size=(40, 7))
    yield x[:, None] ** np.arange(1, 9), np.sin(x) + 0.01 * rng.normal(size=40)
    yield X, X[:, :3].sum(1) + 1e-8 * rng.normal(size=40)
    yield (
        X * [1e-9, 1, 1e9, 1, 1e-3, 1e4, 1] + [0, 1e9, 0, -1e6, 1e4, 1e12, 0],
        1e8 + X.sum(1) + rng.normal(size=40),
    )


@pytest.mark.parametrize(("X", "y"), list(hard_cases()), ids=["polynomial", "nearly perfect", "scales"])
def test_rss_is_that_of_exact_arithmetic(X, y):
    exact = {plain.names(s): (plain.exact_rss(X, y, s),) for s in plain.subsets(X.shape[1])}
    found = mca.all_subsets(X, y).to_frame()
    assert_allclose(found.rss, [exact[terms][0] for terms in found.terms], rtol=1e-6)
    best = [exact[terms][0] for terms in plain.leaders(exact, 1)]
    for route in ("enumeration", "factors"):
        with routes.taking(route):
            assert_allclose(mca.best_subsets(X, y).curve(), best, rtol=1e-6)


@pytest.mark.parametrize("route", ["tree", "enumeration"])
def test_a_search_refits_what_badly_conditioned_moments_put_forward(route):
    x = np.linspace(1, 3, 40)
    X = np.column_stack([x[:, None] ** np.arange(1, 5), plain.data(40, 3)[0]])
    y = np.sin(3 * x) + 0.1 * np.random.default_rng(1).normal(size=40)
    exact = {plain.names(s): (plain.exact_rss(X, y, s),) for s in plain.subsets(7)}
    with routes.taking(route):
        found = mca.best_subsets(X, y).curve()
    assert_allclose(found, [exact[terms][0] for terms in plain.leaders(exact, 1)], rtol=1e-11)


def test_perfect_fits_tie_and_the_search_still_ends():
    X = plain.data(60, 30)[0]
    y = X[:, 20] - X[:, 3]
    found = mca.best_subsets(X, y).to_frame()
    assert list(found.terms[[2, 3, 6]]) == [
        plain.names(s) for s in ([3, 20], [0, 3, 20], [0, 1, 2, 3, 4, 20])
    ]
    assert mca.fit(X, y, mca.BestSubset()).selected == ("x4", "x21")
    for procedure in (mca.BestSubset(), mca.Forward(), mca.Backward()):
        assert mca.fit(X, np.full(60, 0.1), procedure).selected == ()


@pytest.mark.parametrize("n", [30, 120])
def test_few_of_many_terms(n):
    X, y = plain.data(n, 70)
    y = y + 3 * X[:, 68]
    expected = {
        plain.names(s): plain.subset_fit(X, y, s)[1:]
        for size in range(3)
        for s in itertools.combinations(range(70), size)
    }
    assert len(mca.all_subsets(X, y, max_size=3)) == len(expected) + 70 * 69 * 68 // 6
    for search in (mca.best_subsets, mca.all_subsets):
        assert list(search(X, y, n_best=4, max_size=2).to_frame().terms) == plain.leaders(expected, 4)


@pytest.mark.parametrize(("route", "repeats"), [("last terms by boxes", []), ("last terms by lists", [0])])
def test_the_last_terms_are_added_in_every_way(route, repeats):
    X, y = plain.data(40, 8)
    X = np.column_stack([X, X[:, repeats]])  # a repeated column rules moments out
    with routes.taking(route):
        found = mca.all_subsets(X, y, max_size=4).to_frame()
    expected = {plain.names(s): plain.subset_fit(X, y, s)[1] for s in plain.subsets(X.shape[1], max_size=4)}
    assert sorted(found.terms) == sorted(expected)
    assert_allclose(found.rss, [expected[terms] for terms in found.terms], rtol=1e-9)


class Total:
    """A collector that sums the RSS of all subsets."""

    limit = None
    rss = 0.0

    def digest(self, leaves):
        return leaves.scores["rss"].sum(where=True if leaves.allowed is None else leaves.allowed)

    def collect(self, digest):
        self.rss += digest


@pytest.mark.parametrize("max_size", [None, 7])
def test_a_new_collector_sees_each_subset_once(backend, max_size):
    X, y = plain.data(60, 15)
    design = prepare(X, y, intercept=True)
    space = Space.of(design.sample.terms, max_size=max_size)
    scorers = Scorers.of_rss(space, own_factor(design.block()))
    total = Total()
    with job():
        Enumeration.of(scorers, total).run()
    assert total.rss == pytest.approx(mca.all_subsets(X, y, max_size=max_size).to_frame().rss.sum())


def test_a_time_limit_returns_the_best_so_far():
    X, y = plain.data(200, 60, signals=0)
    found = mca.best_subsets(X, y, time_limit=0.05)
    assert not found.proven and "not proven" in repr(found)
    assert_allclose(
        found.curve()[7], plain.subset_fit(X, y, [int(t[1:]) - 1 for t in found.to_frame().terms[7]])[1]
    )
    assert not mca.best_subsets(X[:40], y[:40], time_limit=0.05).proven


def test_kfold_uses_the_folds_of_assess():
    X, y = plain.data()
    assert mca.all_subsets(X, y, scores="kfold", seed=3).curve("kfold")[5] == pytest.approx(
        mca.assess(X, y, repeats=1, seed=3)["kfold"].value
    )


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize("search", [mca.best_subsets, mca.all_subsets])
@pytest.mark.parametrize("name", ["prostate_train", "hitters", "diabetes64"])
def test_leaps(public, name, search):
    expected, options = json.loads((public / "best_subsets.json").read_text())[name], {}
    frame = pd.read_csv(public / f"{name.removesuffix('_train')}.csv")
    if name == "prostate_train":
        frame, test = (frame[frame.train == flag].drop(columns="train") for flag in (True, False))
        options = {"test": test} if search is mca.all_subsets else {}
    target = {"prostate_train": "lpsa", "hitters": "Salary", "diabetes64": "y"}[name]
    found = search(frame, target, n_best=1, max_size=len(expected["rss"]), **options).to_frame()[1:]
    for score in {"rss", "mallows_cp", "test_mse"} & set(expected) & set(found):
        assert_allclose(found[score], expected[score], rtol=1e-9)
    short = {"DivisionW": "Division", "LeagueN": "League", "NewLeagueN": "NewLeague"}
    assert list(found.terms) == [
        tuple(short.get(c, c) for c in columns) for columns in expected["columns"].values()
    ]


def test_changing_the_data_afterwards_gives_no_wrong_winner():
    X, y = plain.data()
    one, stack = mca.best_subsets(X, y), mca.best_subsets(X[None], y[None])
    expected = one.best().rss
    y *= 2
    assert one.best().rss == expected
    with pytest.raises(ValueError, match="changed"):
        stack.best()


def test_a_fit_through_every_row_has_no_rss_however_badly_conditioned():
    found = mca.all_subsets(*plain.data(7, 7, rho=0.99999)).to_frame()
    assert (found.rss[found["size"] >= 6] == 0).all()
