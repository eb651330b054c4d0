"""`average`, `Average` and `importance`."""

import contextlib
import itertools
import json
import pickle
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mcassess as mca
from mcassess._search.sums import averaging, gains, shapley, tail, weighing
from mcassess._search.sums.tail import Layout

from . import plain, plain_glm, plain_sums, routes

X, Y = plain.data(50, 6)
RESAMPLES = np.random.default_rng(0).integers(0, 50, (12, 50))


@contextlib.contextmanager
def short_tails(terms):
    """So that a few terms are enough for heads, several tasks, and upper and lower levels."""
    small = {"task_subsets": 32 << terms, "seconds": 1e-12, "task_seconds": 0}
    with (
        mock.patch.object(averaging, "WITH_VARIANCES", averaging.WITH_VARIANCES._replace(**small)),
        mock.patch.object(shapley, "COST", shapley.COST._replace(**small)),
        mock.patch.object(weighing, "_CPU", Layout(128, 2)),
        mock.patch.object(tail, "_UNDER_NUMPY", Layout(128, 2)),
        mock.patch.object(gains, "_CPU", Layout(128, 2)),
    ):
        yield


def assert_as_loop(found, expected, rtol=1e-8):
    frame = found.to_frame()
    assert_allclose(frame.se, expected.se, rtol=rtol, atol=1e-14)
    for column in ("estimate", "conditional"):
        scale = np.where(expected.se > 0, expected.se, 1)
        assert_allclose(frame[column] / scale, getattr(expected, column) / scale, rtol=rtol, atol=rtol)
    assert_allclose(found.inclusion, expected.inclusion, rtol=rtol, atol=1e-290)
    listed = sorted(expected.weights.values(), reverse=True)[: len(found.models)]
    assert_allclose(found.models.weight, listed, rtol=rtol, atol=1e-290)


def by_loop(X, y, by="aicc", **limits):
    model = plain_sums.least_squares(X, y, by)
    return plain_sums.average(model, plain.subsets(X.shape[1], **limits), range(X.shape[1]))


@short_tails(6)
def test_the_average_and_the_shares_are_those_of_r(public, backend):
    expected = json.loads((public / "models.json").read_text())
    data = pd.read_csv(public / "birthwt.csv").drop(columns="low")
    found = mca.average("bwt ~ .", data)
    average = expected["average_aicc"]
    assert_allclose(
        found.inclusion[list(average["inclusion"])], list(average["inclusion"].values()), rtol=1e-10
    )
    for column in ("estimate", "se"):
        assert_allclose(found.to_frame()[column], list(average[column].values()), rtol=1e-10)
    assert_allclose(found.models.weight[0], average["best_weight"], rtol=1e-10)
    shares = mca.importance("bwt ~ .", data).to_frame().r2
    assert_allclose(shares[list(expected["shapley_r2"])], list(expected["shapley_r2"].values()), rtol=1e-10)


@st.composite
def problems(draw):
    """A frame with factors, its coded columns with their terms, and a call's options."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    widths = draw(st.lists(st.sampled_from([1, 1, 1, 2, 3]), min_size=1, max_size=6))
    intercept = max(widths) > 1 or draw(st.booleans())
    n = 20 + 3 * sum(widths)
    frame, columns = {}, []
    for term, width in enumerate(widths):
        values = rng.normal(3, 1, n) if width == 1 else rng.permutation(np.arange(n) % (width + 1))
        frame[f"t{term}"] = values if width == 1 else np.array(list("abcd"))[values]
        columns += [values] if width == 1 else [values == level for level in range(1, width + 1)]
    coded = np.column_stack(columns).astype(float)
    y = coded[:, :2].sum(1) * draw(st.sampled_from([0, 1, 300])) + rng.normal(size=n)
    roles = draw(st.lists(st.sampled_from("fffie"), min_size=len(widths) - 1, max_size=len(widths) - 1))
    roles.insert(draw(st.integers(0, len(roles))), "f")
    limits = {
        "include": [term for term, role in enumerate(roles) if role == "i"],
        "exclude": [term for term, role in enumerate(roles) if role == "e"],
        "max_size": draw(st.none() | st.integers(roles.count("i") + 1, len(widths))),
    }
    w = rng.uniform(0.5, 3, n) if draw(st.booleans()) else None
    return pd.DataFrame(frame), coded, np.repeat(range(len(widths)), widths), y, w, intercept, limits


@given(problems(), st.sampled_from(["aic", "aicc", "bic"]), st.integers(0, 6), st.integers(1, 70))
def test_an_average_equals_a_loop(problem, by, length, n_best):
    frame, coded, owner, y, w, intercept, limits = problem
    with short_tails(length):
        found = mca.average(frame, y, by, n_best=n_best, weights=w, intercept=intercept, **limits)
    model = plain_sums.least_squares(coded, y, by, w, intercept)
    subsets = plain.subsets(frame.shape[1], **limits)
    expected = plain_sums.average(model, subsets, owner)
    assert_as_loop(found, expected)
    assert (found.n_models, len(found.models)) == (len(subsets), min(n_best, len(subsets)))
    assert_allclose(found.predict(frame), plain.predict(expected.estimate, coded), atol=1e-8)
    best = max(subsets, key=expected.weights.get)
    assert found.models.terms[0] == tuple(f"t{term}" for term in best)
    assert_allclose(found.models[by] - found.models.delta, model(np.flatnonzero(np.isin(owner, best)))[0])


@given(problems(), st.integers(0, 6))
def test_shares_equal_a_loop(problem, length):
    frame, coded, owner, y, w, intercept, limits = problem
    with short_tails(length):
        found = mca.importance(frame, y, weights=w, intercept=intercept, **limits)
    assert_allclose(
        found.shares, plain_sums.shares(coded, y, owner, w, intercept=intercept, **limits), atol=1e-12
    )
    if found.max_size is None:
        assert_allclose(found.shares.sum() + found.r2_included, found.r2, atol=1e-12)


@given(problems(), st.sampled_from(["aic", "aicc", "bic"]))
def test_resamples_in_lanes_equal_a_loop(problem, by):
    frame, coded, owner, y, w, intercept, limits = problem
    resamples = np.random.default_rng(0).integers(0, len(y), (3, len(y)))
    w = np.ones(len(y)) if w is None else w
    options = {"resamples": resamples, "weights": w, "intercept": intercept}
    coefs = mca.stability(frame, y, mca.Average(by, **limits), **options).coefs.to_numpy()
    draws = mca.importance(frame, y, **limits, **options).draws.to_numpy()
    for rows, coef, shares in zip(resamples, coefs, draws, strict=True):
        model = plain_sums.least_squares(coded[rows], y[rows], by, w[rows], intercept)
        expected = plain_sums.average(model, plain.subsets(frame.shape[1], **limits), owner)
        assert_allclose(coef, expected.estimate, rtol=1e-8, atol=1e-9)
        expected = plain_sums.shares(coded[rows], y[rows], owner, w[rows], intercept=intercept, **limits)
        assert_allclose(shares, expected, atol=1e-11)


def test_shares_are_mean_gains_over_every_order():
    X, y = plain.data(30, 4)
    gains = np.zeros(4)
    for order in itertools.permutations(range(4)):
        rss = [plain.subset_fit(X, y, order[:size])[1] for size in range(5)]
        gains[list(order)] -= np.diff(rss) / rss[0] / 24
    assert_allclose(mca.importance(X, y).shares, gains)


@pytest.mark.parametrize("max_size", [None, 6])
def test_compiled_trees_equal_a_loop(max_size):
    X, y = plain.data(60, 10, signals=1)
    with short_tails(7), mca.options(compile_above=0), routes.compiled_kernels() as calls:
        found = mca.average(X, y, max_size=max_size)
        shares = mca.importance(X, y, max_size=max_size).shares
    assert calls["weigh_subsets"] and calls["sum_by_size"]
    assert_as_loop(found, by_loop(X, y, max_size=max_size))
    assert_allclose(shares, plain_sums.shares(X, y, max_size=max_size), atol=1e-13)


def test_long_tails_agree_with_rows_alone():
    X, y = plain.data(80, 16, rho=0.7)
    found = mca.average(X, y, "bic"), mca.importance(X, y)
    with short_tails(0):
        expected = mca.average(X, y, "bic"), mca.importance(X, y)
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one.to_frame(), other.to_frame(), rtol=1e-10)


def test_the_procedure_is_averaged_again_in_every_resample(backend):
    rare = np.column_stack([X[:, :3], np.arange(50) < 1])
    folds = np.arange(50) % 5
    expected = plain.estimates(lambda X, y, w: by_loop(X, y).estimate, rare, Y, RESAMPLES, folds)
    found = mca.assess(rare, Y, mca.Average(), methods=list(expected), resamples=RESAMPLES, folds=folds)
    assert_allclose([found[name].value for name in expected], list(expected.values()), rtol=1e-9)
    refits = mca.stability(rare, Y, mca.Average(), resamples=RESAMPLES)
    assert refits.n_rank_deficient == sum(0 not in rows for rows in RESAMPLES)


def test_drawn_resamples_are_one_kernel():
    def figures():
        oob = mca.oob(X, Y, mca.Average("bic", include=[3]), n_resamples=50, seed=0).draws
        return np.column_stack([oob, mca.importance(X, Y, n_resamples=50, seed=0).draws])

    with mca.options(compile_above=0), routes.compiled_kernels() as calls:
        found = figures()
    assert calls["whole_batch"] >= 2
    assert_allclose(found, figures(), rtol=1e-9)


def test_resamples_of_many_terms_go_one_at_a_time():
    X, y = plain.data(50, 17)
    coefs = mca.stability(X, y, mca.Average(), resamples=RESAMPLES[:2]).coefs
    draws = mca.importance(X, y, resamples=RESAMPLES[:2]).draws
    for place, rows in enumerate(RESAMPLES[:2]):
        assert_allclose(coefs.iloc[place], mca.average(X[rows], y[rows]).coef, rtol=1e-9)
        assert_allclose(draws.iloc[place], mca.importance(X[rows], y[rows]).shares, rtol=1e-9)


def test_it_is_compared_and_simulated_like_any_procedure():
    procedures = {"average": mca.Average(), "select": mca.BestSubset("aicc")}
    compared = mca.compare(X, Y, procedures, seed=0).to_frame()
    assert len(compared) == 2 and np.isfinite(compared.estimate).all()
    truth = mca.Truth.gaussian(30, [1, 0.3, 0])
    simulated = mca.simulate(truth, mca.Average(), n_replicates=3, keep=True, seed=0)
    for replicate, row in simulated.coefs.iterrows():
        assert_allclose(row.iloc[-4:].astype(float), by_loop(*simulated.dataset(replicate)[:2]).estimate)


def test_an_interaction_needs_its_terms():
    frame = plain.with_factors()
    dummies = np.column_stack([frame.g == "v", frame.g == "w"])
    coded = np.column_stack([frame.a, frame.b, dummies, dummies * frame[["a"]].to_numpy()])
    subsets = [s for s in plain.subsets(4) if 3 not in s or {0, 2} <= set(s)]

    def loop(rows):
        model = plain_sums.least_squares(coded[rows], frame.y.to_numpy()[rows], "aicc")
        return plain_sums.average(model, subsets, [0, 1, 2, 2, 3, 3])

    assert_as_loop(mca.average("y ~ a + b + g + a:g", frame), loop(slice(None)))
    resamples = np.random.default_rng(0).integers(0, 60, (3, 60))
    coefs = mca.stability("y ~ a + b + g + a:g", frame, mca.Average(), resamples=resamples).coefs
    assert_allclose(coefs, [loop(rows).estimate for rows in resamples], atol=1e-10)


def _with_column(column, place=3):
    return np.insert(X, place, column, 1)


@pytest.mark.parametrize(
    "X",
    [
        _with_column(X[:, 0]),
        _with_column(X[:, 1] - 2 * X[:, 4], 0),
        _with_column(7.0),
        _with_column(X[:, 1] + 1e-6 * np.cos(np.arange(50))),
        np.vander(1 + np.arange(50) / 50, 7)[:, :-1],
    ],
    ids=["copy", "sum", "constant", "nearly a copy", "powers"],
)
@pytest.mark.parametrize("include", [[], [5]])
@short_tails(6)
def test_dependent_and_badly_conditioned_columns(X, include):
    assert_as_loop(mca.average(X, Y, include=include), by_loop(X, Y, include=include), rtol=1e-7)
    expected = plain_sums.shares(X, Y, include=include)
    assert_allclose(mca.importance(X, Y, include=include).shares, expected, atol=1e-9)


@short_tails(6)
def test_dependent_terms_leave_the_others_to_the_tree():
    with mca.options(compile_above=0), routes.compiled_kernels() as calls:
        mca.average(_with_column(X[:, 0]), Y)
    assert calls["weigh_subsets"]


@pytest.mark.parametrize("max_size", [None, 1, 2])
@short_tails(6)
def test_weights_do_not_underflow_on_many_rows(max_size):
    X, y = plain.data(100_000, 5)
    found = mca.average(X, y, "bic", max_size=max_size)
    assert_as_loop(found, by_loop(X, y, "bic", max_size=max_size))
    assert np.isfinite(found.to_frame()).all(axis=None)


@pytest.mark.parametrize("rows", [9, 50])
@short_tails(6)
def test_a_nearly_perfect_fit(rows):
    y = 2 + X[:rows, 1] - X[:rows, 3] + 1e-7 * Y[:rows]
    assert_as_loop(mca.average(X[:rows, 1:], y, "aic"), by_loop(X[:rows, 1:], y, "aic"), rtol=1e-6)


@short_tails(6)
def test_heads_whose_tails_fit_too_well_are_done_again_from_rows():
    y = 2 + X[:9, 0] - X[:9, 2] + 1e-5 * Y[:9]
    from_rows = averaging._Task._from_rows
    with mock.patch.object(averaging._Task, "_from_rows", autospec=True, side_effect=from_rows) as witness:
        found = mca.average(X[:9, :5], y, "bic")
    assert witness.called
    assert_as_loop(found, by_loop(X[:9, :5], y, "bic"))


@short_tails(6)
def test_among_perfect_fits_the_penalty_decides():
    found = mca.average(X, 2 + X[:, 1], "aic")
    assert_allclose(found.inclusion, np.where(np.arange(6) == 1, 1, 1 / (1 + np.e)))
    assert_allclose(found.to_frame()[["estimate", "se"]].T, [[2, 0, 1, 0, 0, 0, 0], [0] * 7], atol=1e-12)
    assert found.models.terms[0] == ("x2",) and found.models.delta[1] == pytest.approx(2)


def test_terms_that_are_certain_need_no_visits():
    X, _ = plain.data(2000, 36)
    y = X[:, :32].sum(1) + np.random.default_rng(0).normal(size=2000)
    assert_allclose(mca.average(X, y).to_frame(), mca.average(X, y, include=range(32)).to_frame(), rtol=1e-10)


@short_tails(6)
def test_units_and_offsets_change_nothing_else():
    scale = np.array([1e-150, 1, 1e150, 1, 1, 1])
    moved = X * scale + np.array([0, 1e6, 0, 0, 0, 0])
    found, expected = mca.average(moved, Y + 1e6), mca.average(X, Y)
    assert_allclose(found.to_frame()[1:] * scale[:, None], expected.to_frame()[1:], rtol=1e-7)
    assert_allclose(found.predict(moved) - 1e6, expected.predict(X), atol=1e-8)
    assert_allclose(mca.importance(moved, Y + 1e6).shares, mca.importance(X, Y).shares, rtol=1e-7)


def test_more_columns_than_rows_need_a_max_size():
    X, y = plain.data(20, 70)
    assert_as_loop(mca.average(X, y, max_size=1), by_loop_of_singles(X, y))
    with pytest.raises(ValueError, match=r"fit all 8 rows.*max_size"):
        mca.average(X[:8, :9], y[:8])


def by_loop_of_singles(X, y):
    singles = [(), *((j,) for j in range(X.shape[1]))]
    return plain_sums.average(plain_sums.least_squares(X, y, "aicc"), singles, range(X.shape[1]))


@pytest.mark.parametrize(("family", "n"), [("binomial", 60), ("binomial", 12), ("poisson", 40)])
@pytest.mark.parametrize("by", ["aicc", "bic"])
def test_other_families_equal_a_loop(family, n, by):
    X, y = plain_glm.data(family, n, 4)
    if n == 12:
        y = (X[:, 0] > X[:, 1]).astype(float)
    w, offset = 1.0 + np.arange(n) % 2, np.sin(np.arange(n)) / 4
    options = {"family": family, "weights": w, "offset": offset}

    def loop(rows):
        model = plain_sums.likelihood(family, X[rows], y[rows], by, w[rows], offset[rows])
        return plain_sums.average(model, plain.subsets(4), range(4))

    found = mca.average(X, y, by, **options)
    expected = loop(slice(None))
    assert_as_loop(found, expected, rtol=1e-6)
    assert bool(found.n_separated) == (n == 12)
    linear = plain.predict(expected.estimate, X) + offset
    assert_allclose(found.predict(X, offset=offset), plain_glm.mean(family, linear), rtol=1e-6)
    resamples = np.random.default_rng(0).integers(0, n, (2, n))
    coefs = mca.stability(X, y, mca.Average(by), resamples=resamples, **options).coefs
    assert_allclose(coefs, [loop(rows).estimate for rows in resamples], rtol=1e-6, atol=1e-8)


def test_intervals_of_shares_are_percentiles():
    found = mca.importance(X, Y, resamples=RESAMPLES, level=0.8)
    draws = [plain_sums.shares(X[rows], Y[rows]) for rows in RESAMPLES]
    assert_allclose(found.to_frame()[["lower", "upper"]].T, np.quantile(draws, [0.1, 0.9], 0))
    assert list(mca.importance(X, Y).to_frame()) == ["r2"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mca.average(*plain.data(200, 60)), "60 terms would take.*max_size"),
        (lambda: mca.average(*plain.data(200, 2000)), "max_size"),
        (lambda: mca.importance(*plain.data(200, 60)), "60 terms would take.*max_size"),
        (lambda: mca.importance(*plain.data(200, 36), n_resamples=10**5), "n_resamples"),
        (lambda: mca.oob(*plain.data(200, 36), mca.Average(), n_resamples=10**5), "n_resamples"),
        (lambda: mca.average(*plain_glm.data("binomial", 200, 40), family="binomial"), "max_size"),
        (lambda: mca.average(X, Y, "cp"), "by: 'cp' is unknown"),
        (lambda: mca.average(X, Y, n_best=0), "n_best"),
        (lambda: mca.average(X[:3, :1], Y[:3]), "not defined for any model"),
        (lambda: mca.importance(X, Y, n_resamples=-1), "n_resamples"),
        (lambda: mca.importance(X, np.ones(50)), "does not vary"),
        (lambda: mca.importance(X, Y, include=range(6)), "No terms are left"),
        (lambda: mca.importance(X, Y, max_size=0), "max_size=0"),
        (lambda: mca.importance("y ~ a * b", plain.with_factors()), "interaction 'a:b'"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_results_print_and_pickle():
    average = pickle.loads(pickle.dumps(mca.average(X, Y, exclude=[5])))
    assert "Average of 32 models" in repr(average) and "x1, x2" in repr(average)
    assert_allclose(average.intervals(0.95).upper - average.coef, 1.959964 * average.to_frame().se, rtol=1e-6)
    shares = pickle.loads(pickle.dumps(mca.importance(X, Y, include=[0], n_resamples=20, seed=3)))
    assert "Adjusted for x1" in repr(shares) and "Seed 3" in shares._repr_html_()


def test_plots_draw_the_figures():
    average = mca.average(X, Y, n_best=5)
    mesh = average.plot().collections[0]
    assert_allclose(mesh.get_coordinates()[0, 1:, 0], average.models.weight.cumsum())
    assert_allclose(mesh.get_array().sum(0), average.models["size"])
    ax = average.plot(kind="coefficients")
    assert_allclose([line[:, 0] for line in ax.collections[0].get_segments()], average.intervals()[1:])
    assert_allclose(average.plot(kind="standardised").lines[1].get_xdata(), average.coef[1:] * X.std(0))
    shares = mca.importance(X, Y, n_resamples=20, seed=0)
    assert_allclose(shares.plot().lines[0].get_xdata(), np.sort(shares.shares)[::-1])
    plt.close("all")


@pytest.mark.parametrize("score", ["aicc", "adj_r2", "loocv"])
def test_subsets_are_ranked_overall(score):
    subsets = mca.all_subsets(X, Y, scores=["aicc", "adj_r2", "loocv"])
    expected = subsets.to_frame().sort_values(score, ascending=score != "adj_r2").head(7)
    ranked = subsets.ranked(score, 7)
    assert list(ranked.index) == list(expected.index)
    assert_allclose(ranked.delta, abs(expected[score] - expected[score].iloc[0]))
    for label, row in ranked.iterrows():
        assert subsets.fit(label).selected == row.terms
    assert len(subsets.ranked(score, None)) == 64
    (marked,) = (line for line in repr(subsets).split("\n\n")[2].splitlines()[1:] if score in line)
    assert marked.endswith("  " + ", ".join(subsets.best(score).selected))


def test_a_stack_is_ranked_one_data_set_at_a_time():
    stack = mca.best_subsets(np.stack([X, X[::-1]]), np.stack([Y, Y]), n_best=3)
    ranked = stack.ranked("bic", 3, dataset=1)
    assert list(ranked.terms) == list(mca.all_subsets(X[::-1], Y).ranked("bic", 3).terms)
    assert_allclose(stack.fit(ranked.index[1]).rss, ranked.rss.iloc[1])
    with pytest.raises(ValueError, match="Give a dataset"):
        stack.ranked()
    with pytest.raises(ValueError, match="row=99 does not exist"):
        stack.fit(99)


def test_whole_models_are_listed_without_trying_every_subset():
    frame = pd.DataFrame(plain.data(60, 5)[0], columns=list("abcde")).assign(y=plain.data(60, 5)[1])
    found = mca.average("y ~ (a + b + c + d + e)**3", frame, n_best=10**4, max_size=8)
    expected = mca.all_subsets("y ~ (a + b + c + d + e)**3", frame, max_size=8).ranked("aicc", None)
    assert list(found.models.terms) == list(expected.terms)
    assert_allclose(found.models.weight.sum(), 1)


def test_no_subset_is_marked_if_the_winner_is_not_held():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"a": rng.normal(size=40), "g": rng.choice(list("pqrstu"), 40)})
    frame["y"] = 0.5 * frame.a + 0.9 * (frame.g == "p") + rng.normal(size=40)
    found = mca.best_subsets(frame, "y", scores=["aic", "bic"])
    assert found.best("bic").selected == ("a",) and ("a",) not in list(found.to_frame().terms)
    assert "bic" not in "".join(found._table()["best by"]) and "best by bic is not listed" in repr(found)
    with pytest.raises(ValueError, match="not among these"):
        found.ranked("bic")


def test_models_without_an_aicc_are_not_listed():
    assert_as_loop(mca.average(X[:6, :3], Y[:6]), by_loop(X[:6, :3], Y[:6]))
    assert len(mca.average(X[:6, :3], Y[:6]).models) == 7
