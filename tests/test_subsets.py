import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mcassess as mca
from mcassess._search import bound, factor_bound

from . import plain


@st.composite
def problems(draw):
    """A frame, each term's columns in X, and the options of a search."""
    seed, n, p = draw(st.integers(0, 10**6)), draw(st.sampled_from([7, 25, 60])), draw(st.integers(1, 8))
    X, y = plain.data(n, p, seed, draw(st.sampled_from([0, 0.5, 0.999, 0.99999])), draw(st.integers(0, 3)))
    rng = np.random.default_rng(seed)
    if p > 2 and draw(st.booleans()):
        X[:, rng.integers(1, p)] = X[:, 0]
    frame = pd.DataFrame(X, columns=plain.names(range(p)))
    for name in draw(st.sets(st.sampled_from(list(frame)), max_size=2)):
        frame[name] = rng.permutation(np.arange(n) % 3).astype(str)
    coded = [pd.get_dummies(frame[[name]], drop_first=True).to_numpy(float) for name in frame]
    include = draw(st.sets(st.integers(0, p - 1), max_size=2))
    exclude = draw(st.sets(st.integers(0, p - 1), max_size=1)) - include
    options = {
        "include": include,
        "exclude": exclude,
        "max_size": draw(st.none() | st.integers(len(include), p)),
    }
    fitting = {"weights": rng.uniform(0.5, 2, n) if draw(st.booleans()) else None, "intercept": True}
    return frame, y, np.hstack(coded), np.repeat(range(p), [c.shape[1] for c in coded]), options, fitting


def brute_force(X, y, owner, options, w):
    found = {}
    for terms in plain.subsets(owner.max() + 1, **options):
        _, rss, rank = plain.subset_fit(X, y, np.flatnonzero(np.isin(owner, terms)), w)
        found[plain.names(terms)] = rss * (rank < len(y)), rank
    return found


def leaders(expected, n_best):
    """By size and RSS, the earlier of tied subsets first."""
    best = []
    for _, group in itertools.groupby(expected, len):
        left = list(group)
        best += [
            left.pop(plain.first_best([expected[s][0] for s in left])) for _ in range(min(n_best, len(left)))
        ]
    return best


@given(problems(), st.integers(1, 3), st.booleans())
def test_searches_equal_brute_force(problem, n_best, cramped):
    frame, y, X, owner, options, fitting = problem
    expected = brute_force(X, y, owner, options, fitting["weights"])
    every = mca.all_subsets(frame, y, **options, **fitting).to_frame()
    assert sorted(every.terms) == sorted(expected)
    assert_allclose(every.rss, [expected[terms][0] for terms in every.terms], rtol=1e-6)
    with pytest.MonkeyPatch.context() as patch:
        if cramped:
            patch.setattr(bound, "_capacity", lambda undecided: 2)
            patch.setattr(factor_bound, "_BATCH", 2)
        for search in (mca.best_subsets, mca.all_subsets):
            found = search(frame, y, n_best=n_best, **options, **fitting).to_frame()
            assert list(found.terms) == leaders(expected, n_best)
            assert_allclose(found.rss, [expected[terms][0] for terms in found.terms], rtol=1e-6)


@given(problems(), st.sampled_from(["aic", "bic", "aicc", "gcv", "adj_r2", "cp"]))
def test_search_by_a_criterion_equals_brute_force(problem, name):
    frame, y, X, owner, options, fitting = problem
    n = len(y)
    saturated = plain.lm(X, y)[1] == n
    if X.shape[1] >= n - 1:
        name = "cp"
    expected = brute_force(X, y, owner, options, fitting["weights"])
    values = [
        np.inf if (saturated and k > n - 2) or k == n else plain.criterion(name, rss, k, n, 0.8)
        for rss, k in expected.values()
    ]
    winner = list(expected)[plain.first_best(values) if np.isfinite(values).any() else 0]
    assert mca.fit(frame, y, mca.BestSubset(name, **options), sigma2=0.8, **fitting).selected == winner
    for search in (mca.all_subsets, mca.best_subsets):
        assert search(frame, y, sigma2=0.8, **options, **fitting).best(name).selected == winner


@given(problems())
def test_held_out_scores_equal_refits(problem):
    frame, y, X, owner, options, fitting = problem
    n, w = len(y), np.ones(len(y)) if fitting["weights"] is None else fitting["weights"]
    folds, new = np.arange(n) % 3, np.stack([y[::-1], y + 1])
    found = mca.all_subsets(
        frame, y, scores=["kfold", "loocv"], folds=folds, test=new, **options, **fitting
    ).to_frame()
    for row in found.sample(min(4, len(found)), random_state=0).itertuples():
        columns = np.flatnonzero(np.isin(owner, [int(name[1:]) - 1 for name in row.terms]))

        def fitted(rows, columns=columns):
            return plain.predict(plain.subset_fit(X[rows], y[rows], columns, w[rows])[0], X)

        for labels, value in ((folds, row.kfold), (np.arange(n), row.loocv)):
            held = sum(fitted(labels != label) * (labels == label) for label in set(labels))
            assert value == pytest.approx(np.average((y - held) ** 2, weights=w), rel=1e-6)
        assert row.test_mse == pytest.approx(np.average(((new - fitted(folds >= 0)) ** 2).mean(0), weights=w))


@pytest.mark.parametrize("formula", ["y ~ (a + b + c)**2 + d", "y ~ g*a + h + bs(b, df=4)", "y ~ a*b*c + g"])
@pytest.mark.parametrize("options", [{}, {"max_size": 3}, {"exclude": "a"}])
def test_interactions_need_their_lower_orders(formula, options, backend):
    frame = plain.with_factors()
    frame["y"] += 3 * frame.a * frame.b
    names, expected = mca.fit(formula, frame).selected, {}
    for chosen in plain.subsets(len(names), max_size=options.get("max_size")):
        terms = tuple(names[j] for j in chosen)
        lower = (low for high in terms for low in names if set(low.split(":")) < set(high.split(":")))
        if all(low in terms for low in lower) and options.get("exclude") not in terms:
            expected[terms] = (mca.fit(formula, frame, mca.OLS(terms)).rss,)
    assert sorted(mca.all_subsets(formula, frame, **options).to_frame().terms) == sorted(expected)
    assert list(mca.best_subsets(formula, frame, n_best=2, **options).to_frame().terms) == leaders(
        expected, 2
    )
    for procedure in (mca.Forward, mca.Backward, mca.BestSubset):
        assert all(fit.selected in expected for fit in mca.fit(formula, frame, procedure(None, **options)))


@pytest.mark.parametrize(
    "options", [{"by": "test_mse"}, {"by": "bic", "max_size": 7, "include": "x3"}, {"by": "kfold"}]
)
def test_compiled_enumeration_equals_numpys(options):
    X, y = plain.data(120, 18, signals=4)
    options = {"test": (X[80:], y[80:]), "scores": "kfold", "folds": 4, "seed": 0, **options}
    with mca.options(compile_above=np.inf):
        expected = mca.all_subsets(X[:80], y[:80], **options)
    top = expected.to_frame().groupby("size").head(3)
    with mca.options(compile_above=0):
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
    assert_allclose(
        mca.best_subsets(X, y).curve(), [exact[terms][0] for terms in leaders(exact, 1)], rtol=1e-6
    )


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
        assert list(search(X, y, n_best=4, max_size=2).to_frame().terms) == leaders(expected, 4)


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
        mca.assess(X, y, seed=3)["kfold"].value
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
