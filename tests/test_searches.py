"""Every route of the exact search against brute force, in which each subset is coded and fitted alone."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mcassess as mca

from . import plain, routes

EACH_ROUTE = pytest.mark.parametrize("route", routes.SEARCHES)


class Problem(NamedTuple):
    frame: pd.DataFrame  # with the response y
    terms: list  # their names, such as "x1:x3"
    limits: dict  # include, exclude and max_size
    weights: np.ndarray | None = None
    intercept: bool = True

    @property
    def arguments(self):
        return "y ~ " + " + ".join(self.terms), self.frame

    @property
    def fitting(self):
        return {"weights": self.weights, "intercept": self.intercept}


@st.composite
def problems(draw):
    seed = draw(st.integers(0, 10**6))
    n = draw(st.sampled_from([60, 25, 7]))
    p = draw(st.sampled_from([6, 5, 7, 4, 3, 2, 1]))
    X, y = plain.data(n, p, seed, draw(st.sampled_from([0, 0.5, 0.999, 0.99999])), draw(st.integers(0, 3)))
    rng = np.random.default_rng(seed)
    if p > 2 and rng.random() < 0.3:
        X[:, rng.integers(1, p)] = X[:, 0]
    frame = pd.DataFrame(X, columns=plain.names(range(p)))
    terms = list(frame)
    for name in rng.permutation(terms)[: rng.choice([0, 0, 1, 2])]:
        frame[name] = rng.permutation(np.arange(n) % 3).astype(str)
    pairs = [f"{a}:{b}" for a, b in itertools.combinations(terms[:4], 2)]
    terms += [str(pair) for pair in rng.permutation(pairs)[: rng.choice([0, 0, 1, 2]) if p < 7 else 0]]

    include = {name for name in terms if rng.random() < 0.1}
    exclude = {name for name in terms if rng.random() < 0.1} - _with_lower_orders(include)
    least = len(_with_lower_orders(include))
    limits = {"include": include, "exclude": exclude, "max_size": draw(st.none() | st.integers(least, 9))}
    weights = rng.uniform(0.5, 2, n) if draw(st.booleans()) else None
    return Problem(frame.assign(y=y), terms, limits, weights, intercept=rng.random() < 0.7)


def _with_lower_orders(terms):
    return set(terms).union(*(term.split(":") for term in terms))


def coded_alone(frame, term):
    """With a column for every level, which spans all that the term does."""
    columns = np.ones((len(frame), 1))
    for name in term.split(":"):
        own = pd.get_dummies(frame[[name]]).to_numpy(float)
        columns = (columns[:, :, None] * own[:, None]).reshape(len(frame), -1)
    return columns


def allowed(problem):
    """Smallest first, then earliest."""
    limits = problem.limits
    for places in plain.subsets(len(problem.terms), max_size=limits.get("max_size")):
        terms = tuple(problem.terms[place] for place in places)
        whole = _with_lower_orders(terms) & set(problem.terms) == set(terms)
        if (
            whole
            and set(limits.get("include", ())) <= set(terms)
            and not set(limits.get("exclude", ())) & set(terms)
        ):
            yield terms


def brute_force(problem, rows=slice(None)):
    """The RSS and rank of each allowed subset."""
    y = problem.frame.y.to_numpy()[rows]
    root = np.ones(len(y)) if problem.weights is None else np.sqrt(problem.weights[rows])
    columns = {term: coded_alone(problem.frame, term)[rows] * root[:, None] for term in problem.terms}
    found = {}
    for terms in allowed(problem):
        A = np.hstack([root[:, None] * problem.intercept, *(columns[term] for term in terms)])
        left, singular, _ = np.linalg.svd(A, full_matrices=False)
        basis = left[:, singular > 1e-11]
        residuals = y * root - basis @ (basis.T @ (y * root))
        found[terms] = (residuals @ residuals if basis.shape[1] < len(y) else 0), basis.shape[1]
    return found


def assert_leaders(frame, expected, n_best):
    assert list(frame.terms) == plain.leaders(expected, n_best)
    assert_allclose(frame.rss, [expected[terms][0] for terms in frame.terms], rtol=1e-6)


@given(problems(), st.integers(1, 3))
def test_all_subsets_equal_brute_force(problem, n_best):
    expected = brute_force(problem)
    every = mca.all_subsets(*problem.arguments, **problem.limits, **problem.fitting).to_frame()
    assert sorted(every.terms) == sorted(expected)
    assert_allclose(every.rss, [expected[terms][0] for terms in every.terms], rtol=1e-6)
    best = mca.all_subsets(*problem.arguments, n_best=n_best, **problem.limits, **problem.fitting)
    assert_leaders(best.to_frame(), expected, n_best)


@EACH_ROUTE
def test_the_best_of_each_size_equal_brute_force(route):
    @given(problems(), st.integers(1, 3))
    def check(problem, n_best):
        found = mca.best_subsets(*problem.arguments, n_best=n_best, **problem.limits, **problem.fitting)
        assert_leaders(found.to_frame(), brute_force(problem), n_best)

    with routes.taking(route, at_least=5):
        check()


def winner(expected, name, n, most_rank=np.inf):
    values = [
        plain.criterion(name, rss, k, n, 0.8) if k <= most_rank and (k < n or name == "cp") else np.inf
        for rss, k in expected.values()
    ]
    return list(expected)[plain.first_best(values) if np.isfinite(values).any() else 0]


@EACH_ROUTE
def test_a_search_by_a_criterion_equals_brute_force(route):
    @given(problems(), st.sampled_from(["aic", "bic", "aicc", "gcv", "adj_r2", "cp"]))
    def check(problem, name):
        n = len(problem.frame)
        full = mca.fit(*problem.arguments, **problem.fitting)
        name = "cp" if len(full.coef) >= n - 2 else name  # the others may be refused on so many columns
        expected = winner(brute_force(problem), name, n, n - 2 if full.rank == n else np.inf)
        options = {"sigma2": 0.8, **problem.fitting}
        procedure = mca.BestSubset(name, **problem.limits)
        assert mca.fit(*problem.arguments, procedure, **options).selected == expected
        assert (
            mca.best_subsets(*problem.arguments, **problem.limits, **options).best(name).selected == expected
        )

    with routes.taking(route, at_least=5):
        check()


def test_a_winner_may_hold_a_copy_that_an_interaction_needs():
    X, y = plain.data(60, 5, 2, 0.999, 0)
    X[:, 1] = X[:, 0]
    frame = pd.DataFrame(X, columns=plain.names(range(5))).assign(y=y)
    problem = Problem(frame, [*frame.columns[:5], "x1:x4", "x1:x2"], {}, intercept=False)
    expected = winner(brute_force(problem), "aic", 60)
    for search in (mca.best_subsets, mca.all_subsets):
        found = search(*problem.arguments, n_best=1, intercept=False)
        assert expected not in list(found.to_frame().terms)
        assert found.best("aic").selected == expected


def interacting(seed=0):
    frame = plain.with_factors(60, seed)
    return frame.assign(y=frame.y + 3 * frame.a * frame.b + frame.c * (frame.g == "u"))


INTERACTIONS = {
    "pairs": ["a", "b", "c", "d", "a:b", "a:c", "b:c"],
    "three ways": ["a", "b", "c", "g", "a:b", "a:c", "b:c", "a:b:c"],
    "a factor": ["c", "g", "h", "a", "b", "c:g", "a:b"],
    "nested slopes": ["g", "h", "b", "d", "g:c", "h:c"],
}


@pytest.mark.parametrize("route", [name for name in routes.SEARCHES if name != "parts"])
def test_the_rule_for_interactions_holds_in_every_resample(route):
    resamples = np.random.default_rng(0).integers(0, 60, (4, 60))
    with routes.taking(route):
        for terms in INTERACTIONS.values():
            problem = Problem(interacting(), terms, {})
            found = mca.stability(*problem.arguments, mca.BestSubset("aic"), resamples=resamples)
            expected = [
                winner(_hierarchical(brute_force(problem, rows), terms), "aic", 60) for rows in resamples
            ]
            assert sorted(found.models.terms.repeat(found.models["count"])) == sorted(expected)
            best = mca.best_subsets(*problem.arguments, n_best=2).to_frame()
            assert_leaders(best, _hierarchical(brute_force(problem), terms), 2)


def _hierarchical(found, every):
    """`allowed` knows of main effects alone."""

    def is_whole(terms):
        lower = (low for high in terms for low in every if set(low.split(":")) < set(high.split(":")))
        return set(lower) <= set(terms)

    return {terms: value for terms, value in found.items() if is_whole(terms)}


@pytest.mark.parametrize("name", INTERACTIONS)
@pytest.mark.parametrize("limits", [{}, {"max_size": 3}, {"exclude": ["b"]}])
def test_stepwise_paths_hold_whole_models(name, limits):
    problem = Problem(interacting(), INTERACTIONS[name], limits)
    expected = _hierarchical(brute_force(problem), problem.terms)
    for procedure in (mca.Forward, mca.Backward, mca.Nested):
        for fit in mca.fit(*problem.arguments, procedure(None, **limits)):
            assert (fit.rss, fit.rank) == pytest.approx(expected[fit.selected])


@functools.cache
def large():
    """18 terms, with a factor and two interactions; and each allowed subset's RSS by the normal equations."""
    X, y = plain.data(90, 16, rho=0.6, signals=5)
    frame = pd.DataFrame(X, columns=plain.names(range(16)))
    frame["x3"] = np.array(list("uvw"))[np.arange(90) % 3]
    frame["y"] = y + frame.x1 * frame.x2
    problem = Problem(frame, [*plain.names(range(16)), "x1:x2", "x1:x3"], {})
    columns = [coded_alone(frame, term)[:, int("x3" in term) :] for term in problem.terms]
    owner = np.repeat(range(18), [block.shape[1] for block in columns])
    A = np.column_stack([*columns, frame.y])
    M = np.cov(A.T) * 89

    masks = (np.arange(1 << 18)[:, None] >> np.arange(18) & 1).astype(bool)
    masks = masks[(masks[:, 16] <= masks[:, 0] & masks[:, 1]) & (masks[:, 17] <= masks[:, 0] & masks[:, 2])]
    widths = masks[:, owner].sum(1)
    rss = np.empty(len(masks))
    for width in np.unique(widths):
        used = np.nonzero(masks[widths == width][:, owner])[1].reshape((widths == width).sum(), width)
        coef = np.linalg.solve(M[used[:, :, None], used[:, None]], M[used, -1, None])[..., 0]
        rss[widths == width] = M[-1, -1] - (coef * M[used, -1]).sum(1)
    return problem, masks, rss, widths + 1


@pytest.mark.parametrize("route", ["tree", "compiled tree", "factors", "enumeration", "compiled enumeration"])
def test_a_search_of_18_terms_equals_brute_force(route):
    problem, masks, rss, rank = large()
    names = np.array(problem.terms)
    order = np.lexsort((rss, masks.sum(1)))
    top = pd.Series(order).groupby(masks.sum(1)[order]).head(2).to_numpy()
    with routes.taking(route):
        found = mca.best_subsets(*problem.arguments, n_best=2).to_frame()
        chosen = mca.fit(*problem.arguments, mca.BestSubset("aic"))
    assert list(found.terms) == [tuple(names[mask]) for mask in masks[top]]
    assert_allclose(found.rss, rss[top], rtol=1e-9)
    assert chosen.selected == tuple(names[masks[(90 * np.log(rss) + 2 * rank).argmin()]])


def test_a_compiled_table_of_18_terms_equals_brute_force():
    problem, masks, rss, _ = large()
    with routes.taking("compiled leaves"):
        found = mca.all_subsets(*problem.arguments, scores=[]).to_frame()
    assert_allclose(found.rss, rss[np.lexsort((rss, masks.sum(1)))], rtol=1e-9)


@given(problems())
def test_held_out_scores_equal_refits(problem):
    frame = problem.frame
    y = frame.y.to_numpy()
    w = np.ones(len(y)) if problem.weights is None else problem.weights
    folds = np.arange(len(y)) % 3
    new = np.stack([y[::-1], y + 1])
    terms = [term for term in problem.terms if ":" not in term]
    limits = {
        "include": problem.limits["include"] & set(terms),
        "exclude": problem.limits["exclude"] & set(terms),
    }
    found = mca.all_subsets(
        frame, "y", scores=["kfold", "loocv"], folds=folds, test=new, weights=problem.weights, **limits
    ).to_frame()
    for row in found.sample(min(4, len(found)), random_state=0).itertuples():
        coded = [pd.get_dummies(frame[[name]], drop_first=True).to_numpy(float) for name in row.terms]
        X = np.hstack([np.empty((len(y), 0)), *coded])

        def fitted(rows, X=X):
            return plain.predict(plain.lm(X[rows], y[rows], w[rows])[0], X)

        for labels, value in ((folds, row.kfold), (np.arange(len(y)), row.loocv)):
            held = sum(fitted(labels != label) * (labels == label) for label in set(labels))
            assert value == pytest.approx(np.average((y - held) ** 2, weights=w), rel=1e-6)
        assert row.test_mse == pytest.approx(np.average(((new - fitted(folds >= 0)) ** 2).mean(0), weights=w))
